"""Losses that need no labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from skgraph.graph._samplers.negatives import noise_distribution
from skgraph.graph._samplers.walks import Walker


@dataclass(eq=False)
class WalkObjective:
    """Nodes agree with those near them on a walk, and differ from random ones."""

    weights: sparse.csr_array
    walk_length: int
    n_negatives: int
    temperature: float
    n_views = 1
    edge_dropout = 0.0

    def __post_init__(self) -> None:
        self._walker = Walker(self.weights)
        self._cumulative = np.cumsum(
            noise_distribution(self.weights.sum(axis=1)) + 1e-300
        )

    def rows(self, anchors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the anchors, a partner for each, and negatives that all share."""
        seed = int(rng.integers(2**63))
        walks = self._walker.walk(anchors, self.walk_length + 1, seed)
        steps = rng.integers(1, self.walk_length + 1, len(anchors))
        draws = rng.random(self.n_negatives) * self._cumulative[-1]
        negatives = self._cumulative.searchsorted(draws)
        return np.concatenate([anchors, walks[np.arange(len(walks)), steps], negatives])

    def prepare(self, output: Tensor) -> Tensor:
        return F.normalize(output)

    def loss(self, views: list[Tensor]) -> Tensor:
        n_anchors = (len(views[0]) - self.n_negatives) // 2
        anchors, partners, negatives = views[0].split(
            [n_anchors, n_anchors, self.n_negatives]
        )
        anchors = anchors / self.temperature
        # Cosines cannot reach the logit of one partner among the negatives: add it.
        prior = -math.log(self.n_negatives)
        near, far = (
            (anchors * partners).sum(dim=1) + prior,
            anchors @ negatives.T + prior,
        )
        return (F.softplus(-near).sum() + F.softplus(far).sum()) / n_anchors


@dataclass(eq=False)
class DecorrelationObjective:
    """Two thinned views of the graph agree, in columns that are uncorrelated."""

    strength: float
    edge_dropout: float
    n_views = 2

    def rows(self, anchors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return anchors

    def prepare(self, output: Tensor) -> Tensor:
        """Standardise the columns, so that rows have a mean squared norm of 1."""
        centred = output - output.mean(dim=0)
        variance = centred.square().mean(dim=0)
        return centred * ((variance + 1e-10) * len(variance)).rsqrt()

    def loss(self, views: list[Tensor]) -> Tensor:
        n_rows, width = views[0].shape
        loss = (views[0] - views[1]).square().sum() / (2 * n_rows)
        identity = torch.eye(width, device=loss.device)
        for view in views:
            excess = _Gram.apply(view) * (width / n_rows) - identity
            loss = loss + self.strength * excess.square().mean()
        return loss


class _Gram(torch.autograd.Function):
    """``x.T @ x``, whose gradient takes one product where autograd would take two."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return x.T @ x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return ctx.saved_tensors[0] @ (grad + grad.T)


class EmbeddingLoss(torch.nn.Module):
    """An objective, plus the cross-entropy of a linear model on any labelled rows."""

    def __init__(self, width: int = 0, n_classes: int = 0, weight: float = 0) -> None:
        super().__init__()
        self.head = torch.nn.Parameter(torch.zeros(width, n_classes))
        self.weight = weight

    def forward(
        self, output: Tensor, target: tuple[Any, Tensor, Callable[[Tensor], Tensor]]
    ) -> Tensor:
        """Take the views one below the other, each with the labelled rows first."""
        objective, labels, completed = target
        # These losses compare rows, so they need those of the other processes too.
        views = [completed(view) for view in output.chunk(objective.n_views)]
        views = [objective.prepare(view) for view in views]
        if not len(labels):
            return objective.loss(views)
        scores = views[0][: len(labels)] @ self.head * math.sqrt(len(self.head))
        loss = objective.loss([view[len(labels) :] for view in views])
        return loss + self.weight * F.cross_entropy(scores, labels)
