import functools
from typing import Any

import torch

from gridstride import _native
from gridstride._arguments import TYPE_NAMES, AnyArray, Shape
from gridstride._libraries.base import Library
from gridstride._libraries.host import HOST
from gridstride._libraries.keeper import KEEPER

TYPES = {name: getattr(torch, name) for name in TYPE_NAMES}


@functools.cache
def _stream_object(gpu: int, stream: int) -> Any:
    """The current stream, whose handle this is. Making the object takes longer than a small `map` does."""
    return torch.cuda.current_stream(gpu)


class Torch(Library):
    allocates = True
    shares_stream = True
    empty_like = staticmethod(torch.empty_like)  # a microsecond quicker than `empty`

    def plain(self, value: Any) -> AnyArray:
        return value.detach() if value.requires_grad else value

    def lend(self, name: str, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return HOST.lend(name, value)
        if value.requires_grad and torch.is_grad_enabled():
            raise TypeError(f"{name} needs a gradient, which this call would lose; pass its detach(), or use no_grad()")
        # DLPack has no word for a view whose sign is flipped on reading.
        return value.resolve_neg() if value.is_neg() else value

    def lend_output(self, name: str, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return HOST.lend_output(name, value)
        if self.lend(name, value) is not value:
            raise ValueError(f"{name} is written to, so it cannot be a negated view")
        torch.autograd.graph.increment_version(value)
        return value

    def empty(self, like: Any, shape: Shape, dtype: str) -> AnyArray:
        return like.new_empty(shape, dtype=TYPES[dtype])

    def part(self, array: AnyArray, start: int, shape: Shape, strides: Shape) -> AnyArray:
        return array.as_strided(shape, strides, start)

    def adopt(self, result: _native.Array) -> AnyArray:
        return torch.from_dlpack(result)

    def hold(self, lent: list[Any], gpu: int, stream: int) -> None:
        current = _stream_object(gpu, stream)
        for tensor in lent:
            tensor.record_stream(current)


class InsideOperator(Torch):
    """Below PyTorch's dispatcher, gradients and views have been seen to."""

    def lend(self, name: str, value: Any) -> Any:
        return value

    def lend_output(self, name: str, value: Any) -> Any:
        return value


class ThroughCapsules(Torch):
    """For a PyTorch from before DLPack's C functions. A call takes some microseconds more."""

    def __init__(self, checks: Torch) -> None:
        super().__init__(checks.name)
        self._checks = checks

    def lend(self, name: str, value: Any) -> Any:
        return _exported(name, self._checks.lend(name, value))

    def lend_output(self, name: str, value: Any) -> Any:
        return _exported(name, self._checks.lend_output(name, value))

    def stream(self, gpu: int) -> int:
        return int(torch.cuda.current_stream(gpu).cuda_stream)

    def empty(self, like: Any, shape: Shape, dtype: str) -> AnyArray:
        return torch.empty(shape, dtype=TYPES[dtype], device=torch.device("cuda", like.__dlpack_device__()[1]))

    def hold(self, lent: list[Any], gpu: int, stream: int) -> None:
        KEEPER.hold(lent, gpu, stream)


def _exported(name: str, lent: Any) -> Any:
    if not isinstance(lent, torch.Tensor):
        return lent
    try:
        return _native.Array(torch.utils.dlpack.to_dlpack(lent))
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"{name} has no plain memory to read: {error}") from error


LIBRARY = Torch("PyTorch")
INSIDE_OPERATOR: Torch = InsideOperator("PyTorch")
if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
    LIBRARY, INSIDE_OPERATOR = ThroughCapsules(LIBRARY), ThroughCapsules(INSIDE_OPERATOR)
