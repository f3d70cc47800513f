"""`torch.ops.gridstride.matmul`, with its shape rule and its gradient."""

from typing import Any

import torch
from torch import Tensor, _is_functional_tensor, strided
from torch._C import _are_functorch_transforms_active, _len_torch_dispatch_stack
from torch.compiler import is_compiling
from torch.overrides import has_torch_function_variadic

from gridstride import _native
from gridstride._arguments import type_name
from gridstride._libraries.torch import INSIDE_OPERATOR, TYPES, has_tangent, in_forward_mode

_is_jit_tracing = getattr(torch._C, "_is_tracing", bool)  # PyTorch is removing its old tracer.

_OPERATORS = torch.library.Library("gridstride", "DEF")
_OPERATORS.define("matmul(Tensor a, Tensor b, bool fma=False) -> Tensor", tags=(torch.Tag.pt2_compliant_tag,))


def multiply(a: Tensor, b: Tensor, cast: str | None, fma: bool) -> Tensor:
    if a.layout != strided or b.layout != strided:
        raise TypeError("matmul: a sparse tensor has no plain memory to read; pass its to_dense()")
    if cast is not None:
        if (a.is_complex() or b.is_complex()) and not TYPES[cast].is_complex:
            raise TypeError(f"matmul: a cast to {cast} takes real numbers, not {torch.result_type(a, b)}")
        a, b = a.to(TYPES[cast]), b.to(TYPES[cast])
    if _are_functorch_transforms_active() or (in_forward_mode() and (has_tangent(a) or has_tangent(b))):
        return _Transformable.apply(a, b, fma)
    if _is_watched(a, b):
        return torch.ops.gridstride.matmul.default(a, b, fma)
    return _native.matmul(INSIDE_OPERATOR, a, b, None, None, fma, None)


def _is_watched(a: Tensor, b: Tensor) -> bool:
    """Whether anything has to see the operator. Going through the dispatcher takes as long as the rest of a call."""
    return bool(
        is_compiling()
        or type(a) is not Tensor
        or type(b) is not Tensor
        or a.requires_grad
        or b.requires_grad
        or a.is_meta
        or _is_functional_tensor(a)
        or _is_functional_tensor(b)
        or has_torch_function_variadic(a, b)
        or _len_torch_dispatch_stack()
        or _is_jit_tracing()
    )


def _compute(a: Tensor, b: Tensor, fma: bool = False) -> Tensor:
    return _native.matmul(INSIDE_OPERATOR, a, b, None, None, fma, None)


def _describe(a: Tensor, b: Tensor, fma: bool = False) -> Tensor:
    torch._check_value(a.dim() > 0 and b.dim() > 0, lambda: "matmul: an input is a scalar")
    torch._check_value(
        a.shape[-1] == b.shape[-min(b.dim(), 2)],
        lambda: f"matmul: the inputs are {a.shape} and {b.shape}; the first's columns must equal the second's rows",
    )
    shape = (
        *torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]),
        *a.shape[-2:-1],
        *(b.shape[-1:] if b.dim() > 1 else ()),
    )
    return a.new_empty(shape, dtype=TYPES[_native.product_type(type_name(a.dtype), type_name(b.dtype), None)])


def _remember(ctx: Any, inputs: tuple[Tensor, Tensor, bool], output: Tensor) -> None:
    a, b, ctx.fma = inputs
    ctx.shapes, ctx.is_complex = (a.shape, b.shape), (a.is_complex(), b.is_complex())
    # Each input is only needed for the other's gradient.
    ctx.save_for_backward(a if ctx.needs_input_grad[1] else None, b if ctx.needs_input_grad[0] else None)


def _summed_over_batches(left: Tensor, right: Tensor, shape: tuple[int, ...], fma: bool) -> Tensor:
    """`left @ right`, summed to `shape`. For one matrix, the batches join the inner sum and are never written out."""
    if len(shape) == 2 and left.dim() > 2:
        left, right = left.movedim(-2, 0).flatten(1), right.flatten(0, -2)
    return multiply(left, right, None, fma).sum_to_size(shape)


def _differentiate(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
    a, b = ctx.saved_tensors
    a_shape, b_shape = ctx.shapes
    # A vector is a matrix of one row on the left, and of one column on the right.
    a_matrix = a_shape if len(a_shape) > 1 else (1, *a_shape)
    b_matrix = b_shape if len(b_shape) > 1 else (*b_shape, 1)
    if len(b_shape) == 1:
        gradient = gradient.unsqueeze(-1)
    if len(a_shape) == 1:
        gradient = gradient.unsqueeze(-2)
    of_a = of_b = None
    if b is not None:
        of_a = _summed_over_batches(gradient, b.reshape(b_matrix).mH, a_matrix, ctx.fma).reshape(a_shape)
        of_a = of_a if ctx.is_complex[0] else of_a.real
    if a is not None:
        of_b = _summed_over_batches(a.reshape(a_matrix).mH, gradient, b_matrix, ctx.fma).reshape(b_shape)
        of_b = of_b if ctx.is_complex[1] else of_b.real
    return of_a, of_b, None


class _Transformable(torch.autograd.Function):  # type: ignore[misc]
    """`torch.library` takes no rule for forward mode or `torch.func`, and would give a tangent of zero."""

    generate_vmap_rule = True
    backward = staticmethod(_differentiate)

    @staticmethod
    def forward(a: Tensor, b: Tensor, fma: bool) -> Tensor:
        return torch.ops.gridstride.matmul.default(a, b, fma)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor, bool], output: Tensor) -> None:
        a, b, ctx.fma = inputs
        ctx.shapes, ctx.is_complex = (a.shape, b.shape), (a.is_complex(), b.is_complex())
        ctx.save_for_backward(a, b)
        ctx.save_for_forward(a, b)

    @staticmethod
    def jvp(ctx: Any, of_a: Tensor, of_b: Tensor, _: None) -> Tensor:
        a, b = ctx.saved_tensors
        return multiply(of_a, b, None, ctx.fma) + multiply(a, of_b, None, ctx.fma)


def _batched(info: Any, axes: tuple[int | None, ...], a: Tensor, b: Tensor, fma: bool = False) -> tuple[Tensor, int]:
    """For vmap: its axis becomes the first batch axis of both inputs."""
    a, b = (
        each.unsqueeze(0) if axis is None else each.movedim(axis, 0) for each, axis in zip((a, b), axes, strict=False)
    )
    vector_axes = [axis for axis, each in ((-2, a), (-1, b)) if each.dim() == 2]
    a, b = a.unsqueeze(-2) if a.dim() == 2 else a, b.unsqueeze(-1) if b.dim() == 2 else b
    rank = max(a.dim(), b.dim())
    a, b = (each.reshape(len(each), *[1] * (rank - each.dim()), *each.shape[1:]) for each in (a, b))
    return torch.ops.gridstride.matmul.default(a, b, fma).squeeze(vector_axes), 0


_OPERATORS.impl("matmul", _compute, "CompositeExplicitAutograd")
# The product reads a conjugated view in place, where the dispatcher would first copy it.
_OPERATORS.impl("matmul", torch.library.fallthrough_kernel, "Conjugate")
torch.library.register_fake("gridstride::matmul", _describe, lib=_OPERATORS)
torch.library.register_autograd("gridstride::matmul", _differentiate, setup_context=_remember, lib=_OPERATORS)
torch.library.register_vmap("gridstride::matmul", _batched, lib=_OPERATORS)
