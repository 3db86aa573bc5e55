"""A dense product of any shape on our threads, where `linear` needs many rows."""

from typing import Any

import torch
from torch import Tensor

from skgraph._compiled import threads
from skgraph.nn._ops import backend
from skgraph.nn._ops.dense import product, type_for

# Each block packs the other factor anew, so blocks are kept few and wide.
_BLOCKS_IN_ONE = 4
_MIN_WIDTH = 128
_MIN_ROUNDED = 32  # a narrower product takes less time than rounding its factors


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """Return ``a @ b`` for two matrices, differentiable in both."""
    is_large = len(a) * b.numel() >= threads.BLOCK_WORK
    return _Product.apply(a, b) if is_large and backend.uses_numba(a.device) else a @ b


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.dtype, is_wide = a.dtype, min(len(a), *b.shape) >= _MIN_ROUNDED
        if is_wide and (dtype := type_for(b)) != b.dtype:
            a, b = a.to(dtype), b.to(dtype)
        ctx.save_for_backward(a, b)
        return _by_blocks(a, b, ctx.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (a, b), (needs_a, needs_b) = ctx.saved_tensors, ctx.needs_input_grad
        grad = grad.to(a.dtype)
        return (
            _by_blocks(grad, b.T, ctx.dtype) if needs_a else None,
            _by_blocks(a.T, grad, ctx.dtype) if needs_b else None,
        )


def _by_blocks(a: Tensor, b: Tensor, dtype: torch.dtype) -> Tensor:
    """Share out the longer side of the result."""
    a, b = a.detach(), b.detach()
    out = backend.new_rows(a.new_empty(0, dtype=dtype), len(a), b.shape[1])

    def task(start: int, stop: int) -> None:
        backend.keep_torch_serial()
        if len(a) >= b.shape[1]:
            product(a[start:stop], b, out[start:stop])
        else:
            product(a, b[:, start:stop], out[:, start:stop])

    work = len(a) * b.numel() // _BLOCKS_IN_ONE
    threads.map_blocks(task, max(out.shape), work, _MIN_WIDTH)
    return out
