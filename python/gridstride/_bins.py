"""NumPy's `bins` and `range` arguments, for one dimension."""

from typing import Any, NamedTuple

import numpy as np

from gridstride import _native
from gridstride._arguments import AnyArray, integer, type_name
from gridstride._libraries import DASK, HOST, as_array, library_of
from gridstride._libraries.host import to_numpy

MOST_BINS = 1 << 30


class Bins(NamedTuple):
    """Even bins, over a range that is given or that the values give; or explicit edges; or one for each of 0, 1, 2..."""

    number: int = 1
    range: tuple[float, float] | None = None
    edges: AnyArray | None = None
    is_bincount: bool = False

    @property
    def depends_on_values(self) -> bool:
        return self.range is None and self.edges is None


def on_host(name: str, value: Any) -> Any:
    """An array of any library as NumPy's, which waits for a GPU."""
    library = library_of(value)
    if library is HOST or library is DASK:
        return np.asarray(value)
    call = _native.Call(library, None)
    return to_numpy(call.take(name, as_array(value)), call.stream)


def for_histogram(values: AnyArray, bins: Any, range: Any, weighted: bool) -> Bins:
    if isinstance(bins, str):
        return _estimated(values, bins, range, weighted)
    found = _plain(bins, range, "`bins`")
    if found is not None:
        return found
    no_values = np.empty(0, _edge_source(values))
    return Bins(edges=np.histogram_bin_edges(no_values, _count(bins, "`bins`"), _bounds(range)))


def for_dimension(bins: Any, range: Any, dimension: int) -> Bins:
    what = f"`bins[{dimension}]`"
    found = _plain(bins, range, what)
    if found is not None:
        return found
    low, high = _bounds(range)
    if not (np.isfinite(low) and np.isfinite(high) and low <= high):
        raise ValueError(f"histogram: the range {low} to {high} must be finite, with the lesser first")
    if low == high:
        low, high = low - 0.5, high + 0.5
    return Bins(edges=np.linspace(low, high, _count(bins, what) + 1))


def _plain(bins: Any, range: Any, what: str) -> Bins | None:
    """None where the bounds have types of their own, which then decide how NumPy rounds the edges."""
    if type(bins) is not int and (edges := as_array(bins)).ndim > 0:
        if edges.ndim > 1:
            raise ValueError(f"histogram: {what} must be one-dimensional when it is an array, not {tuple(edges.shape)}")
        return Bins(edges=edges)
    count = _count(bins, what)
    if range is None:
        return Bins(count)
    low, high = _bounds(range)
    if type(low) in (int, float) and type(high) in (int, float):
        return Bins(count, (float(low), float(high)))
    return None


def _count(bins: Any, what: str) -> int:
    count = integer(f"histogram: {what}, when it is not a list of edges,", bins)
    if not 1 <= count <= MOST_BINS:
        raise ValueError(f"histogram: {what} must be positive, and at most {MOST_BINS}, not {count}")
    return count


def _bounds(range: Any) -> tuple[Any, Any]:
    if not np.iterable(range):
        raise TypeError(f"histogram: a range must be a pair (low, high), not {range!r}")
    bounds = [bound if type(bound) in (int, float) else on_host("a range", bound)[()] for bound in range]
    if len(bounds) != 2 or not all(type(bound) in (int, float) or bound.ndim == 0 for bound in bounds):
        raise ValueError(f"histogram: a range must be a pair of numbers (low, high), not {range!r}")
    return _without_bfloat16(bounds[0]), _without_bfloat16(bounds[1])


def _without_bfloat16(values: Any) -> Any:
    return values.astype(np.float32) if str(getattr(values, "dtype", "")) == "bfloat16" else values


def _edge_source(values: AnyArray) -> str:
    """The type by which NumPy would choose the edges' own."""
    name = type_name(values.dtype)
    return {"bool": "uint8", "bfloat16": "float32"}.get(name, name)


def _estimated(values: AnyArray, estimator: str, range: Any, weighted: bool) -> Bins:
    if weighted:
        raise TypeError(f"histogram: the estimator {estimator!r} cannot take weights; give a number of bins")
    if library_of(values) is DASK:
        raise TypeError(f"histogram: the estimator {estimator!r} needs all the values at once; give a number of bins")
    host = on_host("a", values).astype(_edge_source(values), copy=False)
    return Bins(edges=np.histogram_bin_edges(host, estimator, None if range is None else _bounds(range)))  # type: ignore[arg-type]
