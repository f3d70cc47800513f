from typing import Any

import torch
from torch.autograd import forward_ad

from gridstride import _native
from gridstride._arguments import TYPE_NAMES, AnyArray, Shape
from gridstride._libraries.base import Library
from gridstride._libraries.host import HOST
from gridstride._libraries.keeper import KEEPER

TYPES = {name: getattr(torch, name) for name in TYPE_NAMES}


def in_forward_mode() -> bool:
    return getattr(forward_ad, "_current_level", 0) >= 0


def has_tangent(tensor: Any) -> bool:
    # Outside forward mode no tensor has one, and asking takes a microsecond.
    return in_forward_mode() and forward_ad.unpack_dual(tensor).tangent is not None


class Torch(Library):
    """Without `tensors`, which need DLPack's C functions, it lends capsules, which takes some microseconds more."""

    allocates = True
    shares_stream = True
    may_mean_more = False

    def __init__(self, tensors: _native.Tensors | None, guards_gradients: bool = True) -> None:
        super().__init__("PyTorch")
        self.tensors = tensors
        self._guards_gradients = guards_gradients

    def plain(self, value: Any) -> AnyArray:
        return value.detach() if value.requires_grad or has_tangent(value) else value

    def lend(self, name: str, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return HOST.lend(name, value)
        if self._guards_gradients and ((value.requires_grad and torch.is_grad_enabled()) or has_tangent(value)):
            raise TypeError(f"{name} needs a gradient, which this call would lose; pass its detach(), or use no_grad()")
        # DLPack has no word for a view whose sign is flipped on reading.
        tensor = value.resolve_neg() if value.is_neg() else value
        if self.tensors is not None:
            return tensor
        try:
            if tensor.is_conj():
                return _native.Array(torch.utils.dlpack.to_dlpack(tensor.conj())).conj()
            return _native.Array(torch.utils.dlpack.to_dlpack(tensor))
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"{name} has no plain memory to read: {error}") from error

    def lend_output(self, name: str, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return HOST.lend_output(name, value)
        if value.is_neg():
            raise ValueError(f"{name} is written to, so it cannot be a negated view")
        lent = self.lend(name, value)
        if self._guards_gradients:
            torch.autograd.graph.increment_version(value)
        return lent

    def stream(self, gpu: int) -> int:
        return int(torch.cuda.current_stream(gpu).cuda_stream)

    def empty(self, like: Any, shape: Shape, dtype: str) -> AnyArray:
        if self.tensors is not None:
            return like.new_empty(shape, dtype=TYPES[dtype])
        return torch.empty(shape, dtype=TYPES[dtype], device=torch.device("cuda", like.__dlpack_device__()[1]))

    def part(self, array: AnyArray, start: int, shape: Shape, strides: Shape) -> AnyArray:
        return array.as_strided(shape, strides, start)

    def adopt(self, result: _native.Array) -> AnyArray:
        return torch.from_dlpack(result)

    def hold(self, lent: list[Any], gpu: int, stream: int) -> None:
        KEEPER.hold(lent, gpu, stream)


_HAS_TABLE = type(getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)).__name__ == "PyCapsule"
LIBRARY = Torch(_native.Tensors(torch) if _HAS_TABLE else None)
#: Below PyTorch's dispatcher, gradients have been seen to.
INSIDE_OPERATOR = Torch(LIBRARY.tensors, guards_gradients=False)
