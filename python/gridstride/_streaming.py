"""Walks a `numpy.memmap` in slabs, so that neither the host nor a GPU has to hold it whole."""

import contextlib
import itertools
import math
import mmap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from gridstride._arguments import AnyArray, Shape

SLAB_BYTES = 32 << 20

Slab: TypeAlias = tuple[slice, ...]


def large_mappings(values: Iterable[object]) -> list[np.memmap[Any, Any]]:
    return [value for value in values if isinstance(value, np.memmap) and value.nbytes > SLAB_BYTES]


def slabs(shape: Shape, element_bytes: int, order: Sequence[int] | None = None) -> Iterator[Slab]:
    """Blocks that cover `shape`. Each is one run of an array whose axes lie in `order`, the slowest first."""
    axes = list(range(len(shape)) if order is None else order)
    steps = [1] * len(shape)
    room = max(SLAB_BYTES // element_bytes, 1)
    for axis in reversed(axes):
        steps[axis] = max(min(shape[axis], room), 1)
        room //= max(shape[axis], 1)
    for corner in itertools.product(*(range(0, shape[axis], steps[axis]) for axis in axes)):
        starts = [start for _, start in sorted(zip(axes, corner, strict=True))]
        yield tuple(slice(start, min(start + step, end)) for start, step, end in zip(starts, steps, shape, strict=True))


def walk(
    shape: Shape, mappings: Sequence[np.memmap[Any, Any]], *, row_major: bool = False, row_bytes: int = 0
) -> Iterator[Slab]:
    """Slabs in the order of the largest file. What each has brought into this process is then let go."""
    largest = max(mappings, key=lambda mapping: mapping.nbytes)
    order = None
    if not row_major and largest.shape == shape:
        order = sorted(range(len(shape)), key=lambda axis: -abs(largest.strides[axis]))
    for slab in slabs(shape, row_bytes or sum(mapping.itemsize for mapping in mappings), order):
        yield slab
        for mapping in mappings:
            _let_go(mapping)


def _let_go(array: np.memmap[Any, Any]) -> None:
    base: Any = array
    while isinstance(base, np.ndarray):
        base = base.base
    # Changes to a copy-on-write mapping live only in its pages. Locked pages cannot go, and need not.
    if isinstance(base, mmap.mmap) and array.mode != "c":
        with contextlib.suppress(OSError):
            base.madvise(mmap.MADV_DONTNEED)


def part(array: AnyArray, slab: Slab) -> AnyArray:
    """What an array that broadcasts to the whole gives to one slab."""
    if not isinstance(array, np.ndarray) or array.ndim == 0:
        return array
    return array[tuple(slice(None) if n == 1 else cut for n, cut in zip(array.shape, slab[-array.ndim :], strict=True))]


def start_of(slab: Slab) -> Shape:
    return tuple(cut.start for cut in slab)


def position_of(slab: Slab, shape: Shape) -> int:
    return sum(start * math.prod(shape[axis + 1 :]) for axis, start in enumerate(start_of(slab)))


def can_write_in_slabs(out: object, inputs: Iterable[object]) -> bool:
    """Whether `out` is an array that no slab can spoil for a later one."""
    return isinstance(out, np.ndarray) and all(
        value is out or not (isinstance(value, np.ndarray) and np.may_share_memory(value, out)) for value in inputs
    )


def stand_in(array: AnyArray) -> AnyArray:
    """The same shape and type in no memory, for checking a call before any of it is read."""
    shape = [1 if math.isnan(extent) else extent for extent in array.shape]
    return np.broadcast_to(np.zeros((), array.dtype.newbyteorder("=")), shape)
