"""A softmax over each node's edges and the sum that it weighs, as one operation.

On the CPU, training holds a few numbers for each edge and head, and never a row of
features for each edge. Inference holds them for one block of rows at a time.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from skgraph._compiled.jit import frozen
from skgraph._compiled.nn import attention as loops
from skgraph.nn._ops import backend
from skgraph.nn._ops.dropout import random_scales
from skgraph.nn._ops.edgewise import Edges, Rows
from skgraph.nn._ops.index import Index
from skgraph.nn._ops.sparse import check_operand
from skgraph.nn.conv.block import Block


class Scorer(Protocol):
    """A way to score edges from the rows ``x`` and some parameters, for one step."""

    n_heads: int

    def __init__(self, x: np.ndarray, n_targets: int, *parameters: np.ndarray) -> None:
        """Do the work that is needed once for each node."""

    def fill(self, part: Rows, out: np.ndarray) -> None:
        """Write the scores for some rows."""

    def backward(
        self, edges: Edges, grad_scores: np.ndarray, grad: np.ndarray
    ) -> list[Any]:
        """Given the scores' gradient, add to that of ``x``; return the others."""

    @staticmethod
    def by_torch(x: Tensor, *parameters: Tensor) -> Callable[[Index, Index], Tensor]:
        """Return what scores edges by their targets and sources, on any device."""


def has_attention(conv: object) -> bool:
    """Tell whether a layer or its class has a `Scorer`, and fills `Block.attention`."""
    return hasattr(conv, "scorer")


def attend(
    x: Tensor,
    block: Block,
    kind: type[Scorer],
    parameters: tuple[Tensor, ...],
    rate: float = 0.0,
) -> Tensor:
    """Return ``Σ_j a_ij x_j`` for each head, where ``a_ij ∝ w_ij exp(score_ij)``."""
    check_operand(block.hops[0], x)
    seed = block.draw_seed() if rate else 0
    if not backend.uses_numba(x.device):
        return _attend_by_torch(x, block, kind, parameters, rate, seed)
    keeps = torch.is_grad_enabled() or block.attention is not None
    tensors = (tensor.contiguous() for tensor in (x, *parameters))
    return _Attend.apply((block, kind, rate, seed, keeps), *tensors)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, job: tuple[Any, ...], *tensors: Tensor) -> Tensor:
        block, kind, rate, seed, keeps = job
        edges, nodes = block.hops[0].csr.edges, frozen(block.source_nodes(), np.int64)
        x, *parameters = (tensor.numpy(force=True) for tensor in tensors)
        scorer = kind(x, block.n_targets, *parameters)
        values = frozen(edges.matrix.data, x.dtype)
        out = backend.new_rows(tensors[0], block.n_targets, x.shape[1])
        weights = np.empty((len(values) * keeps, scorer.n_heads), x.dtype)
        kept = np.empty_like(weights) if rate else weights

        def task(part: Rows) -> None:
            if keeps:
                own, used = weights[part.entries], kept[part.entries]
            else:
                own = used = np.empty((len(part.columns), scorer.n_heads), x.dtype)
            scorer.fill(part, own)
            loops.subtract_maxima(part.bounds, own)
            np.exp(own, out=own)  # numba's is not vectorised
            loops.normalize(part.bounds, values[part.entries], own)
            if rate:
                ends = part.bounds, part.columns, nodes[part.rows], nodes
                loops.drop_weights(*ends, own, rate, seed, used)
            part.multiply(used, x, out.numpy())

        edges.map(task, 2 * x.shape[1] + 16 * scorer.n_heads)
        if block.attention is not None:
            block.attention.append(torch.from_numpy(weights))
        ctx.save_for_backward(*tensors)
        ctx.job = edges, scorer, weights, kept
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        edges, scorer, weights, kept = ctx.job
        x = ctx.saved_tensors[0].numpy(force=True)
        rows, grad_scores = grad.contiguous().numpy(force=True), np.empty_like(weights)

        def task(part: Rows) -> None:
            at = part.entries
            loops.dot_scores(
                part.bounds, part.columns, rows[part.rows], x, grad_scores[at]
            )
            loops.softmax_gradient(part.bounds, weights[at], kept[at], grad_scores[at])

        edges.map(task, x.shape[1] + 16 * scorer.n_heads)
        grad_x = edges.multiply(kept, rows, transposed=True)
        others = scorer.backward(edges, grad_scores, grad_x)
        return None, *map(torch.from_numpy, (grad_x, *others))


def _attend_by_torch(
    x: Tensor,
    block: Block,
    kind: type[Scorer],
    parameters: tuple[Tensor, ...],
    rate: float,
    seed: int,
) -> Tensor:
    csr: Any = block.hops[0].csr
    targets, sources, values = csr.entries
    scores = kind.by_torch(x, *parameters)(targets, sources)
    zeros = scores.new_zeros(block.n_targets, scores.shape[1])
    owners = targets.tensor[:, None].expand_as(scores)
    highest = zeros.scatter_reduce(
        0, owners, scores.detach(), "amax", include_self=False
    )
    scores = scores - targets.gather(highest)
    weights = scores.exp() * values.clamp_min(1e-37)[:, None]
    weights = weights / targets.gather(targets.sum(weights))
    if block.attention is not None:
        block.attention.append(weights.detach())
    if rate:
        weights = weights * random_scales(weights, rate, seed)

    heads = sources.gather(x).unflatten(1, (scores.shape[1], -1))
    return targets.sum((heads * weights[:, :, None]).flatten(1))
