"""A large layer on the CPU, computed on blocks of rows that our threads share out.

A block is propagated and multiplied while it is in the cache. The activation, and
later the gradient, overwrite the input. So training holds one array for each layer.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from skgraph._compiled.dropout import COST, gate
from skgraph._compiled.threads import map_blocks
from skgraph.nn import _device
from skgraph.nn._dropout import Activation
from skgraph.nn._sparse import SparseMatrix, check_operand


def blockwise_linear(
    x: Tensor | Activation,
    weight: Tensor,
    bias: Tensor | None,
    hop: SparseMatrix | None,
) -> Tensor:
    """Return ``hop @ x @ weight + bias``. An `Activation` is used up by it."""
    activation, rows = (x, x.x) if isinstance(x, Activation) else (None, x)
    if hop is not None:
        check_operand(hop, rows)
    csr = None if hop is None else hop.csr
    return _Blockwise.apply(rows.contiguous(), weight, bias, csr, activation)


class _Blockwise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Any, hop: Any, activation: Any
    ) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.hop, ctx.rate = hop, None if activation is None else activation.rate
        if activation is not None:
            array = x.numpy(force=True)
            map_blocks(
                lambda start, stop: activation.apply_to(array[start:stop], start),
                len(array),
                array.size * COST,
            )
        n_rows = (x if hop is None else hop).shape[0]
        out = _device.new_rows(x, n_rows, weight.shape[1])

        def multiply(start: int, stop: int) -> None:
            rows = _rows(hop, x, start, stop)
            rows = torch.mm(rows, weight, out=out[start:stop])
            if bias is not None:
                rows += bias

        _over_blocks(multiply, n_rows, weight)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        needs_x, _, needs_bias, *_ = ctx.needs_input_grad
        grad, back = grad.contiguous(), ctx.hop and ctx.hop.transposed
        grad_x = None
        if needs_x and ctx.rate is not None:
            grad_x = x.detach()
            torch.autograd.graph.increment_version(x)  # makes a second pass an error
        elif needs_x:
            grad_x = _device.new_rows(x, *x.shape)

        def multiply(start: int, stop: int) -> Tensor:
            rows = _rows(back, grad, start, stop)
            grad_weight = x[start:stop].T @ rows
            if grad_x is not None and ctx.rate is not None:
                gate(grad_x[start:stop].numpy(), (rows @ weight.T).numpy(), ctx.rate)
            elif grad_x is not None:
                torch.mm(rows, weight.T, out=grad_x[start:stop])
            return grad_weight

        grad_weight = _total(_over_blocks(multiply, len(x), weight))
        grad_bias = None
        if needs_bias:
            sums = _over_blocks(lambda a, b: grad[a:b].sum(0), len(grad), weight)
            grad_bias = _total(sums)
        return grad_x, grad_weight, grad_bias, None, None


def _rows(hop: Any, x: Tensor, start: int, stop: int) -> Tensor:
    return x[start:stop] if hop is None else hop.multiply_rows(x, start, stop)


def _over_blocks(task: Any, n_rows: int, weight: Tensor) -> list[Any]:
    def in_any_thread(start: int, stop: int) -> Any:
        _device.keep_torch_serial()
        with torch.no_grad():
            return task(start, stop)

    # Each block reads all the weights and holds a gradient for them: keep it tall.
    min_rows = max(256, 8 * min(weight.shape))
    return map_blocks(in_any_thread, n_rows, n_rows * weight.numel(), min_rows)


def _total(parts: list[Tensor]) -> Tensor:
    for part in parts[1:]:
        parts[0] += part
    return parts[0]
