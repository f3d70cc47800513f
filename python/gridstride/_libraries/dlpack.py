import functools
from typing import Any

import numpy as np

from gridstride import _native
from gridstride._arguments import AnyArray
from gridstride._libraries.base import Library
from gridstride._libraries.host import HOST
from gridstride._libraries.keeper import KEEPER

_CUDA_DEVICE_TYPES = (2, 13)  # plain and managed memory
_LEGACY_STREAM = 1  # DLPack's name for stream 0

_own_stream = functools.cache(_native.lasting_stream)


def capsule_of(array: AnyArray, stream: int | None) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # DLPack's way of telling a producer from before version 1.
        return array.__dlpack__(stream=stream)


class DLPackLibrary(Library):
    """A library known only by its `__dlpack__`. The work goes on a stream of gridstride's, ordered at both ends."""

    def __init__(self, name: str, array_class: type) -> None:
        super().__init__(name)
        self.array_class = array_class
        self._namespace: Any = None

    def plain(self, value: Any) -> AnyArray:
        return value if hasattr(value, "ndim") else np.from_dlpack(value)

    def lend(self, name: str, value: Any) -> Any:
        if not isinstance(value, self.array_class):
            return HOST.lend(name, value)
        try:
            return _native.Array(self.export(value))
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"{name} cannot be taken from {self.name} as it lies: {error}") from error

    def lend_output(self, name: str, value: Any) -> Any:
        return self.lend(name, value) if isinstance(value, self.array_class) else HOST.lend_output(name, value)

    def export(self, array: AnyArray) -> object:
        if self._namespace is None and hasattr(array, "__array_namespace__"):
            self._namespace = array.__array_namespace__()
        device_type, gpu = array.__dlpack_device__()
        stream = (self.stream(gpu) or _LEGACY_STREAM) if device_type in _CUDA_DEVICE_TYPES else None
        return capsule_of(array, stream)

    def stream(self, gpu: int) -> int:
        return _own_stream(gpu)

    def adopt(self, result: _native.Array) -> AnyArray:
        if self._namespace is not None:
            return self._namespace.from_dlpack(result)
        return result if result.__dlpack_device__()[0] in _CUDA_DEVICE_TYPES else HOST.adopt(result)

    def hold(self, lent: list[Any], gpu: int, stream: int) -> None:
        KEEPER.hold(lent, gpu, stream)
