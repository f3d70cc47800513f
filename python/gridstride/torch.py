"""Makes an unchanged float32 PyTorch model multiply with gridstride.

Importing this module also registers `torch.ops.gridstride.matmul`, which a saved graph may refer to.
"""

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gridstride import _native, _torch_operator  # noqa: F401
from gridstride._libraries.torch import INSIDE_OPERATOR

__all__ = ["Tally", "accelerate"]


@dataclass
class Tally:
    """Where the calls of mm, bmm and addmm on a GPU have gone."""

    routed: int = 0
    left_to_pytorch: int = 0


@contextlib.contextmanager
def accelerate() -> Iterator[Tally]:
    """Route float32 CUDA `mm`, `bmm` and `addmm` to gridstride, where that is faster, until the block ends.

    That covers `@`, `nn.Linear` and `einsum`, forward and backward, compiled or not. The accuracy stays float32's.
    No other operator is touched. Backward passes run on threads of PyTorch's, so this holds for the whole process.
    Blocks may nest.

    Yields:
        A tally of the calls made since the outermost block began.
    """
    with _CUDA_ROUTES.opened() as tally:
        yield tally


@functools.cache
def _architecture(gpu: int) -> tuple[bool, int, int]:
    """Whether it is NVIDIA's, and its capability. ROCm's PyTorch calls AMD's GPUs CUDA too, and an MI200 9.0."""
    major, minor = torch.cuda.get_device_capability(gpu)
    return torch.version.hip is None, major, minor


def _is_faster(a: Tensor, b: Tensor) -> bool:
    n: int = b.size(-1)
    # Small products are the ones that would notice the time taken to ask.
    if a.numel() * n < _native.least_multiply_adds or torch.backends.cuda.matmul.fp32_precision == "tf32":
        return False
    return _native.is_faster_than_vendor(a.shape, n, *_architecture(a.get_device()))


def _is_sound(rank: int, a: Tensor, b: Tensor, addend: Tensor | None, out: Tensor | None) -> bool:
    """Anything else is left to PyTorch, which has its own messages, and resizes an `out`."""
    if not (a.dim() == rank == b.dim() and a.shape[:-2] == b.shape[:-2] and a.shape[-1] == b.shape[-2]):
        return False
    shape = (*a.shape[:-1], b.shape[-1])
    return (
        all(each is None or (each.dtype is torch.float32 and each.device == a.device) for each in (b, addend, out))
        and (out is None or (out.shape == shape and out.is_contiguous()))
        and (addend is None or addend.shape in ((), (1,), shape[1:], (1, 1), (1, shape[1]), (shape[0], 1), shape))
    )


class _Routes:
    """Stands in for the three operators' kernels under one dispatch key, so that no other operator pays anything."""

    def __init__(self, key: str, is_faster: Callable[[Tensor, Tensor], bool]) -> None:
        self._key = key
        self._is_faster = is_faster
        self._lock = threading.Lock()
        self._users = 0
        self._overrides: Any = None
        self._tally = Tally()

    @contextlib.contextmanager
    def opened(self) -> Iterator[Tally]:
        with self._lock:
            if self._users == 0:
                self._override()
            self._users += 1
        try:
            yield self._tally
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._overrides._destroy()

    def _override(self) -> None:
        if not hasattr(torch.library, "get_kernel"):
            raise RuntimeError(f"gridstride.torch.accelerate needs PyTorch 2.9 or later, not {torch.__version__}")
        self._tally = Tally()
        self._overrides = torch.library.Library("aten", "IMPL")
        # Compiled graphs call the forms with `out`.
        for name in ("mm", "mm.out", "bmm", "bmm.out", "addmm", "addmm.out"):
            kernel = self._kernel_for(name, torch.library.get_kernel(f"aten::{name}", self._key))
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
                self._overrides.impl(name, kernel, self._key, with_keyset=True, allow_override=True)

    def _kernel_for(self, name: str, original: Any) -> Callable[..., Tensor]:
        rank = 3 if name.startswith("bmm") else 2
        has_addend = name.startswith("addmm")
        tally, is_faster, float32 = self._tally, self._is_faster, torch.float32

        def kernel(keys: Any, *tensors: Tensor, **options: Any) -> Tensor:
            a, b = tensors[-2:]
            if a.dtype is float32 and a.dim() == rank == b.dim() and is_faster(a, b):
                addend, out = tensors[0] if has_addend else None, options.get("out")
                alpha, beta = options.get("alpha", 1), options.get("beta", int(has_addend))
                if _is_sound(rank, a, b, addend, out) and not isinstance(alpha * beta, complex):
                    tally.routed += 1
                    return _native.multiply_add(INSIDE_OPERATOR, a, b, addend, out, float(alpha), float(beta))
            tally.left_to_pytorch += 1
            return original.call_boxed(keys, *tensors, **options)

        return kernel


_CUDA_ROUTES = _Routes("CUDA", _is_faster)
