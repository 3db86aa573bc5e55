"""The network that scores pairs of nodes."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skgraph._compiled.jit import frozen
from skgraph._compiled.linalg.product import COST
from skgraph._compiled.nn.pairs import (
    HEAD_UNITS,
    dense_dots,
    dense_dots_gradient,
    head_loss,
)
from skgraph._compiled.threads import map_blocks
from skgraph._gpu.transfer import upload
from skgraph.nn._ops import backend
from skgraph.nn._ops.index import Index
from skgraph.nn._ops.linear import new_weight
from skgraph.nn.models.inputs import PairBatch
from skgraph.nn.models.node import Network


class PairNetwork(Network):
    """The logit of a link: a product of node vectors, plus an MLP on pair features.

    If ``directed``, an output row is the node as a source, and then as a target.
    """

    def __init__(self, *, n_evidence: int, directed: bool, **stack: Any) -> None:
        super().__init__(**stack)
        generator = torch.Generator().manual_seed(self.seed + 2)
        self.directed = directed
        self.head = torch.nn.ParameterList(
            [
                new_weight(HEAD_UNITS, n_evidence, generator),
                torch.zeros(HEAD_UNITS, 1),
                new_weight(1, HEAD_UNITS, generator),
                torch.zeros(1),
            ]
        )
        self.float()

    def score(
        self, vectors: Tensor, pairs: np.ndarray, pair_features: np.ndarray
    ) -> Tensor:
        """Return the logit of each pair, given the output for all nodes."""
        vectors, pairs = self.ends(vectors, pairs)
        inner, inner_bias, outer, outer_bias = self.head
        # With a pair in each column, the narrow products run along the long axis.
        columns = upload(pair_features, vectors.device).T
        hidden = torch.addmm(inner_bias, inner, columns).relu_()
        return torch.addmm(outer_bias, outer, hidden)[0] + pair_dots(vectors, pairs)

    def ends(self, vectors: Tensor, pairs: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """Return the vectors that get multiplied, and each pair's two rows of them."""
        if self.directed:
            return vectors.reshape(2 * len(vectors), -1), 2 * pairs + [0, 1]
        return vectors, pairs


def pair_dots(x: Tensor, pairs: np.ndarray) -> Tensor:
    """Return the product of each pair's two rows of ``x``. Bounds go unchecked."""
    if backend.uses_numba(x.device) and not x.requires_grad:  # no copy of the rows
        return torch.from_numpy(_dots(x.contiguous(), frozen(pairs, np.int64)))
    first, second = (Index(ends, len(x), x.device).gather(x) for ends in pairs.T)
    return (first * second).sum(dim=1)


class FusedLinkLoss(torch.autograd.Function):
    """`PairNetwork.score` and the weighted `LinkLoss`, in one node of autograd."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, pairs: np.ndarray, batch: PairBatch, y: Tensor, *head: Any
    ) -> tuple[Tensor, np.ndarray]:
        ctx.save_for_backward(x)
        ctx.pairs, logits = pairs, _dots(x, pairs)
        parts = tuple(part.numpy(force=True) for part in head)
        loss, ctx.grad_logits, ctx.head = head_loss(
            parts, batch.pair_features, y.numpy(), batch.weights.numpy(), logits
        )
        return torch.scalar_tensor(loss, dtype=x.dtype), logits

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: None) -> tuple[Tensor | None, ...]:
        (x,), factor = ctx.saved_tensors, grad.item()
        head = (torch.from_numpy(factor * part) for part in ctx.head)
        grad_x = _dots_gradient(x, ctx.pairs, factor * ctx.grad_logits)
        return grad_x, None, None, None, *head


def _dots(x: Tensor, pairs: np.ndarray) -> np.ndarray:
    rows = x.numpy(force=True)
    out = np.empty(len(pairs), rows.dtype)
    task = partial(dense_dots, rows, pairs, out)
    map_blocks(task, len(pairs), len(pairs) * x.shape[1] * COST)
    return out


def _dots_gradient(x: Tensor, pairs: np.ndarray, grad_logits: np.ndarray) -> Tensor:
    out = backend.new_rows(x, *x.shape)
    dense_dots_gradient(x.numpy(force=True), pairs, grad_logits, out.numpy())
    return out
