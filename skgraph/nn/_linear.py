"""The linear map of node features, be they dense or sparse."""

from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from skgraph._compiled.threads import BLOCK_WORK, map_blocks
from skgraph.nn import _device
from skgraph.nn._sparse import SparseMatrix, propagate

Features: TypeAlias = Tensor | SparseMatrix


def new_weight(
    n_inputs: int, n_outputs: int, generator: torch.Generator | None
) -> torch.nn.Parameter:
    """Draw a weight matrix by Glorot's rule."""
    weight = torch.empty(n_inputs, n_outputs)
    return torch.nn.Parameter(
        torch.nn.init.xavier_uniform_(weight, generator=generator)
    )


def head(x: Tensor, n_rows: int) -> Tensor:
    """Return the first rows; unlike a slice, it is free if those are all."""
    return x if x.shape[0] == n_rows else x[:n_rows]


def linear(
    x: Features, weight: Tensor, bias: Tensor | None = None, n_rows: int | None = None
) -> Tensor:
    """Return ``x @ weight + bias``, or its first ``n_rows`` rows."""
    n_rows = x.shape[0] if n_rows is None else n_rows
    if isinstance(x, SparseMatrix):
        return head(propagate(x, weight, plus=bias), n_rows)
    x = head(x, n_rows)
    is_large = n_rows * weight.numel() >= 2 * BLOCK_WORK
    if is_large and _device.uses_numba(x.device) and torch.get_num_threads() == 1:
        return _BlockedLinear.apply(x, weight, bias)
    return x @ weight if bias is None else torch.addmm(bias, x, weight)


class _BlockedLinear(torch.autograd.Function):
    """torch's matrix product on blocks of rows, shared out among our threads."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        out = _device.new_rows(x, x.shape[0], weight.shape[1])

        @torch.no_grad()
        def multiply(start: int, stop: int) -> None:
            _device.keep_torch_serial()
            rows = torch.mm(x[start:stop], weight, out=out[start:stop])
            if bias is not None:
                rows += bias

        _over_blocks(multiply, x, weight)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        needs_x, _, needs_bias = ctx.needs_input_grad
        grad_x = _device.new_rows(x, *x.shape) if needs_x else None

        @torch.no_grad()
        def multiply(start: int, stop: int) -> tuple[Tensor, Tensor | None]:
            _device.keep_torch_serial()
            rows = grad[start:stop]
            if grad_x is not None:
                torch.mm(rows, weight.T, out=grad_x[start:stop])
            return x[start:stop].T @ rows, rows.sum(0) if needs_bias else None

        weights, biases = zip(*_over_blocks(multiply, x, weight), strict=True)
        grad_bias = sum(biases[1:], biases[0]) if needs_bias else None
        return grad_x, sum(weights[1:], weights[0]), grad_bias


def _over_blocks(task: Any, x: Tensor, weight: Tensor) -> list[Any]:
    # Each block reads all the weights and holds a gradient for them: keep it tall.
    min_rows = max(256, 8 * min(weight.shape))
    return map_blocks(task, x.shape[0], x.shape[0] * weight.numel(), min_rows)
