"""The concatenation of aggregated messages and own features, in one pass."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from skgraph._compiled.jit import frozen
from skgraph._compiled.linalg.product import COST
from skgraph._compiled.nn.dropout import gate
from skgraph._compiled.nn.gather import gather_rows
from skgraph._compiled.threads import map_blocks
from skgraph.nn._ops import backend
from skgraph.nn._ops.dropout import Activation, activated
from skgraph.nn._ops.sparse import SparseMatrix, check_operand, head, propagate


def concat_with_own(hop: SparseMatrix, x: Any, targets: Tensor | None = None) -> Tensor:
    """Return ``hop @ x`` concatenated with ``x[targets]``, by default the first rows.

    An `Activation` as ``x`` is used up.
    """
    pending, rows = (x, x.x) if isinstance(x, Activation) else (None, x)
    check_operand(hop, rows)
    is_plain = targets is None or not rows.requires_grad
    if backend.uses_numba(rows.device) and rows.is_contiguous() and is_plain:
        return _Concat.apply(rows, hop.csr, targets, pending)
    rows = activated(x)
    own = head(rows, hop.shape[0]) if targets is None else rows[targets]
    return torch.cat([propagate(hop, rows), own], dim=1)


class _Concat(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, hop: Any, targets: Any, pending: Any) -> Tensor:
        ctx.hop, ctx.rate = hop, None if pending is None else pending.rate
        if pending is not None:
            pending.in_place()
            ctx.save_for_backward(x)
        n_rows, width = hop.shape[0], x.shape[1]
        out = backend.new_rows(x, n_rows, 2 * width)
        sources, both = x.numpy(force=True), out.numpy()
        own = frozen(
            np.arange(n_rows) if targets is None else targets.numpy(), np.int64
        )

        def fill(start: int, stop: int) -> None:
            hop.fill_rows(sources, 1.0, sources[:0], both[start:stop], start)
            gather_rows(sources, own[start:stop], both[start:stop])

        map_blocks(fill, n_rows, (hop.matrix.nnz + n_rows) * width * COST)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        messages, own = grad.chunk(2, dim=1)
        grad_x = ctx.hop.transposed.multiply(messages, 1.0, None, 0.0, 0)
        grad_x[: len(own)] += own
        if ctx.rate is None:
            return grad_x, None, None, None
        (x,) = ctx.saved_tensors
        torch.autograd.graph.increment_version(x)  # makes a second pass an error
        gate(x.numpy(force=True), grad_x.numpy(), ctx.rate)
        return x.detach(), None, None, None
