"""Types, shapes and axes as users write them, in the one form that the native module takes."""

import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

#: An array of NumPy, PyTorch, CuPy, JAX or Dask, or anything that `numpy.asarray` takes.
AnyArray: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]
Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

_MOST_AXES = 32
_FAMILIES = {"i": ("int", (8, 16, 32, 64)), "u": ("uint", (8, 16, 32, 64)), "f": ("float", (16, 32, 64))}
_SHORT_NAMES = {"bool": "bool", "bf16": "bfloat16", "c64": "complex64", "c128": "complex128"} | {
    f"{letter}{bits}": f"{family}{bits}" for letter, (family, widths) in _FAMILIES.items() for bits in widths
}
TYPE_NAMES = frozenset(_SHORT_NAMES.values())
# A dtype works out its name in Python each time that it is asked.
NUMPY_TYPES = {np.dtype(name): name for name in TYPE_NAMES - {"bfloat16"}}
TYPES_TAKEN = "the types are bool, integers, floats of 16 to 64 bits, complex64 and complex128"


def type_name(dtype: Any) -> str:
    """NumPy's name for a type of any library. It may be one of gridstride's short names, such as "f32"."""
    if isinstance(dtype, np.dtype) and dtype in NUMPY_TYPES:
        return NUMPY_TYPES[dtype]
    if isinstance(dtype, str) and dtype in ("i8", "u8"):
        family = _FAMILIES[dtype[0]][0]
        raise ValueError(f'"{dtype}" is 8 bytes to NumPy and 8 bits to the command; write "{family}64" or "{family}8"')
    name = _SHORT_NAMES.get(dtype, dtype) if isinstance(dtype, str) else str(dtype).removeprefix("torch.")
    if name not in TYPE_NAMES and not str(dtype).startswith("torch."):
        name = np.dtype(dtype).name
    if name not in TYPE_NAMES:
        raise TypeError(f"gridstride has no {name}; {TYPES_TAKEN}")
    return name


def numpy_type(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise TypeError("NumPy has no bfloat16 of its own; run `pip install ml_dtypes`, or use float32") from None
    brain: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return brain


def text(what: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be text, not a {type(value).__name__}")
    value.encode()  # Refuses half of a surrogate pair, which the native module could only call the wrong type.
    return value


def integer(what: str, value: Any, bits: int = 64) -> int:
    try:
        whole = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} must be an integer, not {value!r}") from None
    if whole.bit_length() >= bits:
        raise ValueError(f"{what} is too large: {whole}")
    return whole


def has_length(value: Any) -> bool:
    """Whether it is a sequence. `numpy.iterable` would split a tensor into one object an element."""
    return hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0


def integers(what: str, values: Any, bits: int = 64) -> Shape:
    """One integer or several, as for a shape or an axis."""
    if not has_length(values):
        return (integer(what, values, bits),)
    if len(values) > _MOST_AXES:
        raise ValueError(f"{what} has {len(values)} entries, and an array has at most {_MOST_AXES} axes")
    return tuple(integer(what, value, bits) for value in values)
