"""A large layer on the CPU, computed on blocks of rows that our threads share out.

A block is propagated and multiplied while it is in the cache. The activation, and
later the gradient, overwrite the input. So training holds one array for each layer.
"""

from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from skgraph._compiled.linalg.product import COST
from skgraph._compiled.nn.dropout import gate
from skgraph._compiled.threads import map_blocks
from skgraph.nn._ops import backend
from skgraph.nn._ops.dense import (
    add_product,
    as_factor,
    product,
    type_for,
    weight_gradient,
)
from skgraph.nn._ops.dropout import Activation
from skgraph.nn._ops.sparse import SparseMatrix, check_operand


def blockwise_linear(
    x: Any,
    weight: Tensor,
    plus: Tensor | None,
    hop: SparseMatrix | None = None,
    own: Tensor | None = None,
) -> Tensor:
    """Return ``hop @ x @ weight + x[:n_targets] @ own + plus``.

    ``plus`` is one row or all. An `Activation` as ``x`` is used up.
    """
    activation, rows = (x, x.x) if isinstance(x, Activation) else (None, x)
    if activation is not None and not rows.is_contiguous():
        activation, rows = None, x.result()
    if hop is not None:
        check_operand(hop, rows)
    csr = None if hop is None else hop.csr
    return _Blockwise.apply(rows.contiguous(), weight, own, plus, csr, activation)


class _Blockwise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, own: Any, plus: Any, hop: Any, pending: Any
    ) -> Tensor:
        ctx.save_for_backward(x, weight, own)
        ctx.hop, ctx.rate = hop, None if pending is None else pending.rate
        ctx.has_bias = plus is not None and plus.ndim == 1
        if pending is not None:
            pending.in_place()
        n_rows = (x if hop is None else hop).shape[0]
        out = backend.new_rows(x, n_rows, weight.shape[1])

        ctx.dtype = dtype = type_for(weight)
        factor, own_factor = weight.to(dtype), None if own is None else own.to(dtype)

        def multiply(start: int, stop: int) -> None:
            received = as_factor(_rows(hop, x, start, stop), dtype)
            rows = product(received, factor, out[start:stop])
            if own_factor is not None:
                add_product(as_factor(x[start:stop], dtype), own_factor, rows)
            if plus is not None:
                rows += plus if ctx.has_bias else plus[start:stop]

        ctx.work = 0 if own is None else n_rows * own.numel()
        ctx.work += 0 if hop is None else COST * hop.matrix.nnz * min(weight.shape)
        over_blocks(multiply, n_rows, weight, ctx.work)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, own = ctx.saved_tensors
        needs_x, _, _, needs_plus, *_ = ctx.needs_input_grad
        grad, back = grad.contiguous(), ctx.hop and ctx.hop.transposed
        grad_x, overwrites = None, needs_x and ctx.rate is not None
        if overwrites:
            grad_x = x.detach()
            torch.autograd.graph.increment_version(x)  # makes a second pass an error
        elif needs_x:
            grad_x = backend.new_rows(x, *x.shape)

        dtype = ctx.dtype
        factor, own_factor = weight.to(dtype), None if own is None else own.to(dtype)

        def multiply(start: int, stop: int) -> tuple[Any, ...]:
            inputs = as_factor(x[start:stop], dtype)
            grad_sent = as_factor(_rows(back, grad, start, stop), dtype)
            direct = grad[start:stop]  # the targets end sooner
            grad_own = direct if own is None else as_factor(direct, dtype)
            parts = (
                weight_gradient(inputs, grad_sent),
                None if own is None else weight_gradient(inputs, grad_own),
                direct.sum(0) if needs_plus and ctx.has_bias else None,
            )
            if grad_x is not None:
                out = grad_x[start:stop]
                grad_rows = backend.new_rows(x, *out.shape) if overwrites else out
                product(grad_sent, factor.T, grad_rows)
                if own_factor is not None:
                    add_product(grad_own, own_factor.T, grad_rows[: len(direct)])
                if overwrites:
                    gate(out.numpy(), grad_rows.numpy(), ctx.rate)
            return parts

        more = ctx.work + needs_x * len(x) * weight.numel()
        by_block = over_blocks(multiply, len(x), weight, more)
        grad_weight, grad_own, grad_bias = map(_total, zip(*by_block, strict=True))
        grad_plus = grad if needs_plus and not ctx.has_bias else grad_bias
        return grad_x, grad_weight, grad_own, grad_plus, None, None


def _rows(hop: Any, x: Tensor, start: int, stop: int) -> Tensor:
    return x[start:stop] if hop is None else hop.multiply_rows(x, start, stop)


def over_blocks(task: Any, n_rows: int, weight: Tensor, more: int = 0) -> list[Any]:
    """Share out a product of some rows with ``weight``, and ``more`` work besides."""

    def in_any_thread(start: int, stop: int) -> Any:
        backend.keep_torch_serial()
        with torch.no_grad():
            return task(start, stop)

    # Each block reads all the weights and holds a gradient for them: keep it tall.
    min_rows = max(256, 8 * min(weight.shape))
    return map_blocks(in_any_thread, n_rows, n_rows * weight.numel() + more, min_rows)


def _total(parts: tuple[Any, ...]) -> Tensor | None:
    return None if parts[0] is None else reduce(Tensor.add_, parts)
