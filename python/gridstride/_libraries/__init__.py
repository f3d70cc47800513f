"""Which library an array belongs to. One that has not been imported has no arrays, so none is ever imported here."""

import importlib
import sys
from typing import Any

import numpy as np

from gridstride._arguments import AnyArray
from gridstride._libraries.base import Library
from gridstride._libraries.dlpack import DLPackLibrary
from gridstride._libraries.host import HOST

__all__ = ["DASK", "HOST", "Library", "as_array", "library_of"]

#: Its arrays have no memory to lend, so each operation hands them to `gridstride._dask`.
DASK = Library("Dask")

_ADAPTED = {"torch": "Tensor", "cupy": "ndarray", "jax": "Array"}
_by_type: dict[type, Library] = {}


def _holds(module: str, array_class: str, value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), array_class, ()))


def _identify(value: Any) -> Library:
    if _holds("dask.array", "Array", value):
        return DASK
    for module, array_class in _ADAPTED.items():
        if _holds(module, array_class, value):
            adapter: Library = importlib.import_module(f"gridstride._libraries.{module}").LIBRARY
            return adapter
    if hasattr(type(value), "__dlpack__") and not isinstance(value, np.ndarray | np.generic):
        return DLPackLibrary(type(value).__name__, type(value))
    return HOST


def library_of(*values: object) -> Library:
    """The library of a call's arguments. NumPy's arrays, lists and numbers go with any other."""
    found: Library = HOST
    for value in values:
        library = _by_type.get(type(value)) or _by_type.setdefault(type(value), _identify(value))
        if library is found or library is HOST:
            continue
        if found is not HOST:
            raise TypeError(f"one array is {found.name}'s and another {library.name}'s; convert one of them")
        found = library
    return found


def as_array(value: Any) -> AnyArray:
    """Something with a shape and a type, and no gradient."""
    return value if type(value) is np.ndarray else library_of(value).plain(value)
