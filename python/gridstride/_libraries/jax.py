import functools
import math
from typing import Any

import jax
import numpy as np

from gridstride import _native
from gridstride._arguments import AnyArray, Shape, numpy_type
from gridstride._libraries.dlpack import DLPackLibrary

_read = jax.jit(lambda token: token + 1)


@functools.cache
def _device(gpu: int) -> Any:
    return next(each for each in jax.local_devices(backend="cuda") if each.local_hardware_id == gpu)


@functools.cache
def _token(gpu: int) -> _native.Array:
    token = jax.device_put(np.zeros(1, np.int32), _device(gpu)).block_until_ready()
    return _native.Array(token.__dlpack__())


class Jax(DLPackLibrary):
    """JAX takes most of a GPU's memory at its start, so results and scratch have to come from it."""

    allocates = True
    may_mean_more = False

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
        wanted = numpy_type(dtype)
        offered = jax.dtypes.canonicalize_dtype(wanted)
        if offered != wanted and math.prod(shape) > 0:
            shape, offered = (math.prod(shape) * wanted.itemsize,), numpy_type("uint8")
        with jax.ensure_compile_time_eval():
            return jax.numpy.empty(shape, offered, device=_device(like.__dlpack_device__()[1]))

    def adopt(self, result: _native.Array) -> AnyArray:
        return jax.dlpack.from_dlpack(result)

    def hold(self, lent: list[Any], gpu: int, stream: int) -> None:
        # JAX refuses to donate an array that is still lent. So nothing is held: its own stream, in whose order it
        # reuses memory, is made to wait for this one by reading a value that only comes after the work.
        with jax.ensure_compile_time_eval():
            _read(jax.dlpack.from_dlpack(_token(gpu).after(stream)))


LIBRARY = Jax("JAX", jax.Array)
