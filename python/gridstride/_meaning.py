"""Warns where an array means more than its numbers: by a mask, a unit, or labels that its position contradicts."""

import itertools
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

_PLAIN = frozenset({np.ndarray, np.memmap, int, float, bool, str, type(None)})
# Longer lists hold numbers, and not one array or bound for each dimension.
_MOST_ITEMS = 8
_PACKAGE = os.path.dirname(__file__) + os.sep


def warn_of_lost_meaning(
    operation: str, arrays: Mapping[str, Any], others: Mapping[str, Any] | None = None, counts_masked: bool = False
) -> None:
    """`arrays` are paired by position, and `others`, such as edges, are not.

    Without `counts_masked`, NumPy's masked arrays are left for the operation to refuse.
    """
    if others is None and _PLAIN.issuperset(map(type, arrays.values())):
        return
    paired = list(_rich(arrays))
    for name, value in paired + list(_rich(others or {})):
        if unit := _unit_of(value):
            _warn(f"{operation}: {name} is in {unit}, and the unit is dropped with no conversion; pass plain numbers")
        if _has_masked_values(value) and (counts_masked or not isinstance(value, np.ma.MaskedArray)):
            _warn(f"{operation}: the mask of {name} is ignored, so its masked values count; leave them out first")
    for (first, a), (second, b) in itertools.combinations(paired, 2):
        if clash := _clash(a, b):
            _warn(f"{operation}: {first} and {second} are paired by position, {clash}; align them first")
            return


def _rich(values: Mapping[str, Any], depth: int = 0) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if type(value) in _PLAIN:
            continue
        if type(value) not in (list, tuple):
            yield name, value
        elif depth < 2 and len(value) <= _MOST_ITEMS and not _PLAIN.issuperset(map(type, value)):
            yield from _rich({f"{name}[{k}]": item for k, item in enumerate(value)}, depth + 1)


def _own(value: Any, attribute: str) -> Any:
    """pandas and xarray also answer for any column or note of that name."""
    is_own = hasattr(type(value), attribute) or attribute in getattr(value, "__dict__", ())
    return getattr(value, attribute, None) if is_own else None


def _inner(value: Any) -> Any:
    """The array inside one of xarray's. Its `data` would read a lazy one."""
    return getattr(_own(value, "variable"), "_data", value)


def _unit_of(value: Any) -> str:
    """astropy calls it `unit`; Pint and unyt call it `units`."""
    for attribute in ("unit", "units"):
        unit = _own(_inner(value), attribute)
        if unit is not None and not isinstance(unit, str) and str(unit) != "dimensionless":
            return str(unit)
    return ""


def _has_masked_values(value: Any) -> bool:
    mask = _own(value, "mask")
    return isinstance(mask, np.ndarray | np.bool_) and bool(mask.any())


def _axes_of(value: Any) -> list[tuple[Any, Any]]:
    """Each axis's name and labels, from the last. Either may be None."""
    if isinstance(dims := _own(value, "dims"), tuple):
        indexes = _own(value, "indexes") or {}
        return [(name, indexes.get(name)) for name in reversed(dims)]
    axes = _own(value, "axes")
    return [(None, labels) for labels in reversed(axes) if hasattr(labels, "equals")] if isinstance(axes, list) else []


def _clash(a: Any, b: Any) -> str:
    for (name, labels), (other, other_labels) in zip(_axes_of(a), _axes_of(b), strict=False):
        if name is not None and other is not None and name != other:
            return f"which matches the dimension {name!r} with {other!r}"
        if labels is not None and other_labels is not None and not labels.equals(other_labels):
            return "though their labels differ" + ("" if name is None else f" along {name!r}")
    return ""


def _warn(message: str) -> None:
    """At the line that called the package."""
    level, frame = 1, sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)
