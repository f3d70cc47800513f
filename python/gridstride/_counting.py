"""Runs a histogram whose arguments have been checked: at once, in slabs, or through Dask."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridstride import _native, _streaming
from gridstride._arguments import AnyArray, Shape
from gridstride._bins import Bins
from gridstride._libraries import DASK, HOST, library_of


@dataclass(slots=True)
class Job:
    dimensions: list[AnyArray]
    bins: Sequence[Bins]  #: one a dimension
    weights: AnyArray | None = None
    axes: Shape | None = None
    density: bool = False
    joint: bool = False  #: by histogramdd's rules, so the counts are floats
    device: str | None = None
    out: AnyArray | None = None
    accumulate: bool = False

    def split(self) -> list[AnyArray]:
        """One array a dimension. A single one for several dimensions is a table, with a column for each."""
        if len(self.dimensions) == len(self.bins):
            return self.dimensions
        return [self.dimensions[0][:, column] for column in range(len(self.bins))]


def count(job: Job) -> tuple[AnyArray, list[AnyArray]]:
    """The counts, and the edges of each dimension; bincount has none."""
    if job.accumulate and (job.out is None or job.density):
        raise ValueError("histogram: accumulate adds counts to `out`, so it needs `out` and cannot go with density")
    if job.accumulate and any(bins.depends_on_values for bins in job.bins):
        raise ValueError("histogram: accumulate needs a range or edges, so that each call counts in the same bins")
    library = library_of(*job.dimensions, job.weights, job.out, *[bins.edges for bins in job.bins])
    if library is DASK:
        from gridstride import _dask

        _dask.check_options(job.out, job.device)
        return _dask.count(job)

    counter = _native.Counter(library, job.device, job.bins, job.axes, job.density, job.joint, job.out)
    if library is HOST and (mappings := _streaming.large_mappings([*job.dimensions, job.weights])):
        _count_in_slabs(counter, job, mappings)
    else:
        counter.count(job.dimensions, job.weights)
    return counter.take(bool(job.accumulate))


def _count_in_slabs(counter: _native.Counter, job: Job, mappings: list[np.memmap[Any, Any]]) -> None:
    dimensions = job.split()
    shape = dimensions[0].shape
    slabs = functools.partial(_streaming.walk, shape, mappings * len(job.bins), row_major=job.axes is not None)
    if any(bins.depends_on_values for bins in job.bins):
        for slab in slabs():
            counter.survey([values[slab] for values in dimensions])
    for slab in slabs():
        piece = None if job.axes is None else (shape, _streaming.position_of(slab, shape))
        counter.add([values[slab] for values in dimensions], _streaming.part(job.weights, slab), piece)
