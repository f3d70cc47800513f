"""Runs a histogram whose arguments have been checked: at once, in slabs, or through Dask."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridstride import _native, _streaming
from gridstride._arguments import AnyArray, Shape
from gridstride._bins import Bins
from gridstride._libraries import DASK, HOST, library_of


@dataclass(slots=True)
class Job:
    dimensions: Sequence[AnyArray]
    bins: Sequence[Bins]  #: one a dimension
    weights: AnyArray | None = None
    axes: Shape | None = None
    density: bool = False
    joint: bool = False  #: by histogramdd's rules, so the counts are floats
    device: str | None = None
    out: AnyArray | None = None
    accumulate: bool = False

    def split(self) -> Sequence[AnyArray]:
        """One array a dimension. A single one for several dimensions is a table, with a column for each."""
        if len(self.dimensions) == len(self.bins):
            return self.dimensions
        return [self.dimensions[0][:, column] for column in range(len(self.bins))]


def count(job: Job) -> tuple[AnyArray, list[AnyArray]]:
    """The counts, and the edges of each dimension; bincount has none."""
    if job.accumulate and (job.out is None or job.density):
        raise ValueError("histogram: accumulate adds counts to `out`, so it needs `out` and cannot go with density")
    library = library_of(*job.dimensions, job.weights, job.out, *[bins.edges for bins in job.bins])
    if library is DASK:
        from gridstride import _dask

        _dask.refuse_out(job.out)
        return _dask.count(job)

    call = _native.Call(library, job.device)
    out = None if job.out is None else call.take_output("out", job.out)
    mappings = _streaming.large_mappings([*job.dimensions, job.weights]) if library is HOST else []
    counter = _count_in_slabs(call, job, mappings) if mappings else _count_whole(call, job)
    counts, edges = counter.take(job.joint, not job.bins[0].is_bincount, out, bool(job.accumulate))
    return counts if out is None else job.out, edges


def _counter(call: _native.Call, job: Job) -> _native.Counter:
    bins = [
        (number, bounds, None if edges is None else call.take_table("bins", edges), is_bincount)
        for number, bounds, edges, is_bincount in job.bins
    ]
    return _native.Counter(call, bins, job.axes, job.density, job.joint)


def _count_whole(call: _native.Call, job: Job) -> _native.Counter:
    dimensions = [call.take("the sample", values) for values in job.dimensions]
    if len(dimensions) < len(job.bins):  # Slicing would copy in JAX.
        dimensions = [dimensions[0].column(column) for column in range(len(job.bins))]
    weights = None if job.weights is None else call.take("weights", job.weights)
    counter = _counter(call, job)
    counter.count(dimensions, weights)
    return counter


def _count_in_slabs(call: _native.Call, job: Job, mappings: list[np.memmap[Any, Any]]) -> _native.Counter:
    dimensions = job.split()
    shape = dimensions[0].shape
    counter = _counter(call, job)

    def batches() -> Iterator[tuple[_streaming.Slab, list[_native.Array]]]:
        for slab in _streaming.walk(shape, mappings * len(job.bins), row_major=job.axes is not None):
            yield slab, [call.take("the sample", values[slab]) for values in dimensions]

    if counter.needs_survey():
        for _, batch in batches():
            counter.survey(batch)
    for slab, batch in batches():
        weights = None if job.weights is None else call.take("weights", _streaming.part(job.weights, slab))
        counter.add(batch, weights, None if job.axes is None else (shape, _streaming.position_of(slab, shape)))
    return counter
