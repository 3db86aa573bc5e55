"""The network that scores pairs of nodes."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skgraph._compiled.jit import frozen
from skgraph._compiled.linalg.product import COST
from skgraph._compiled.nn.adam import adam_step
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

_PRETRAIN_STEPS = 6000
_PRETRAIN_PAIRS = 2048
_PRETRAIN_LR = 0.02
_PAIRS_PER_STEP = 20


class PairNetwork(Network):
    """The logit of a link: a product of node vectors, plus an MLP on pair features.

    If ``directed``, an output row is the node as a source, and then as a target.
    """

    def __init__(self, *, n_evidence: int, directed: bool, **stack: Any) -> None:
        super().__init__(**stack)
        self.directed = directed
        self.head = torch.nn.ParameterList(_new_head(n_evidence, self.seed))
        self.float()

    def score(
        self, vectors: Tensor, pairs: np.ndarray, pair_features: np.ndarray
    ) -> Tensor:
        """Return the logit of each pair, given the output for all nodes.

        A column beyond those that the head reads is added as it is.
        """
        vectors, pairs = self.ends(vectors, pairs)
        inner, inner_bias, outer, outer_bias = self.head
        # With a pair in each column, the narrow products run along the long axis.
        columns = upload(pair_features, vectors.device).T
        read, added = columns[: inner.shape[1]], columns[inner.shape[1] :].sum(dim=0)
        hidden = torch.addmm(inner_bias, inner, read).relu_()
        logits = torch.addmm(outer_bias, outer, hidden)[0]
        return logits + added + pair_dots(vectors, pairs)

    def ends(self, vectors: Tensor, pairs: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """Return the vectors that get multiplied, and each pair's two rows of them."""
        if self.directed:
            return vectors.reshape(2 * len(vectors), -1), 2 * pairs + [0, 1]
        return vectors, pairs


def _new_head(n_inputs: int, seed: int) -> list[Tensor]:
    generator = torch.Generator().manual_seed(seed + 2)
    return [
        new_weight(HEAD_UNITS, n_inputs, generator),
        torch.zeros(HEAD_UNITS, 1),
        new_weight(1, HEAD_UNITS, generator),
        torch.zeros(1),
    ]


def pretrain_head(
    network: PairNetwork, pair_features: np.ndarray, y: np.ndarray, shares: np.ndarray
) -> None:
    """Fit a new head alone by Adam, whose steps cost little without the layers."""
    rng = np.random.default_rng(network.seed)
    order = rng.permutation(len(y))[: _PRETRAIN_STEPS * _PRETRAIN_PAIRS]
    arrays = (x.astype(np.float32, copy=False) for x in (pair_features, y, shares))
    n_parts = 1 + len(order) // _PRETRAIN_PAIRS
    columns = [np.array_split(x.take(order, axis=0), n_parts) for x in arrays]
    parts = [(x, y, own / own.sum()) for x, y, own in zip(*columns, strict=True)]
    initial = _new_head(pair_features.shape[1], network.seed)
    flat = torch.cat([part.float().ravel() for part in initial]).numpy(force=True)
    pieces = np.split(flat, np.cumsum([part.numel() for part in initial[:-1]]))
    head = tuple(x.reshape(p.shape) for x, p in zip(pieces, initial, strict=True))
    moments = np.zeros_like(flat), np.zeros_like(flat)
    n_steps = min(len(y) // _PAIRS_PER_STEP, _PRETRAIN_STEPS)
    for step in range(1, n_steps + 1):
        part = parts[step % n_parts]
        *_, gradients = head_loss(head, *part, np.zeros_like(part[1]))
        lr = _PRETRAIN_LR * (1 - step / n_steps) * (1 - 0.9**step)
        settings = lr, 0.9, 0.99, 1e-6, 0.0, float(step)
        gradient = np.concatenate(gradients, axis=None)
        adam_step(flat, gradient, *moments, settings, 0, len(flat))
    with torch.no_grad():
        for parameter, values in zip(network.head, head, strict=True):
            parameter.copy_(upload(values, parameter.device))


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
