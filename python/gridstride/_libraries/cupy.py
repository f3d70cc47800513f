from typing import Any

import cupy

from gridstride import _native
from gridstride._arguments import AnyArray, Shape, numpy_type
from gridstride._libraries.dlpack import DLPackLibrary, capsule_of


class CuPy(DLPackLibrary):
    allocates = True
    shares_stream = True
    may_mean_more = False

    def export(self, array: AnyArray) -> object:
        # The work goes on CuPy's own stream, so there is nothing to order.
        with array.device:
            return capsule_of(array, -1)

    def stream(self, gpu: int) -> int:
        return int(cupy.cuda.get_current_stream(gpu).ptr)

    def empty(self, like: Any, shape: Shape, dtype: str) -> AnyArray:
        with cupy.cuda.Device(like.__dlpack_device__()[1]):
            return cupy.empty(shape, numpy_type(dtype))

    def adopt(self, result: _native.Array) -> AnyArray:
        return cupy.from_dlpack(result)


LIBRARY = CuPy("CuPy", cupy.ndarray)
