import math
from typing import Any

import jax

from gridstride import _native
from gridstride._arguments import AnyArray, Shape, numpy_type
from gridstride._libraries.dlpack import DLPackLibrary


class Jax(DLPackLibrary):
    """JAX takes most of a GPU's memory at its start, so results and scratch have to come from it."""

    allocates = True

    def lend(self, name: str, value: Any) -> Any:
        if isinstance(value, jax.core.Tracer):
            raise TypeError(
                f"{name} is being traced by JAX, and has no values yet; "
                "call gridstride outside jit, grad and vmap, or through jax.pure_callback"
            )
        return super().lend(name, value)

    def lend_output(self, name: str, value: Any) -> Any:
        if isinstance(value, jax.Array):
            raise TypeError(f"{name} is written to, but JAX's arrays cannot be changed")
        return super().lend_output(name, value)

    def empty(self, like: Any, shape: Shape, dtype: str) -> AnyArray:
        gpu = next(
            each for each in jax.local_devices(backend="cuda") if each.local_hardware_id == like.__dlpack_device__()[1]
        )
        wanted = numpy_type(dtype)
        offered = jax.dtypes.canonicalize_dtype(wanted)
        if offered != wanted and math.prod(shape) > 0:
            shape, offered = (math.prod(shape) * wanted.itemsize,), numpy_type("uint8")
        return jax.numpy.empty(shape, offered, device=gpu)

    def adopt(self, result: _native.Array) -> AnyArray:
        return jax.dlpack.from_dlpack(result)


LIBRARY = Jax("JAX", jax.Array)
