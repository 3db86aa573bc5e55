"""Exact Shapley values of the stored boosted trees and of the linear model."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from skgraph._compiled.jit import frozen
from skgraph._compiled.shapley import COST, add_shapley_values
from skgraph._compiled.threads import map_blocks


@dataclass(frozen=True, eq=False)
class LinearShapley:
    """A feature that is not given has its median."""

    model: Any

    @property
    def base(self) -> np.ndarray:
        """The outputs if no feature is given."""
        return self.model(self.model.medians[None])[0]

    def __call__(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the features' effects on each row's weighted sum of the outputs."""
        model = self.model
        change = model._design(x) - model._design(model.medians[None])
        return (change * (weights @ model.weights.T))[:, :-1]


@dataclass(frozen=True, eq=False)
class TreeShapley:
    """A split on a feature that is not given goes both ways, as training rows did."""

    trees: Any
    outputs: np.ndarray
    """That of each node's tree."""
    parents: np.ndarray
    shares: np.ndarray
    base: np.ndarray
    """The outputs if no feature is given."""
    depth: int

    @classmethod
    def of(cls, trees: Any) -> Self:
        links, n_nodes = trees.links, len(trees.links)
        outputs, parents = np.empty(n_nodes, np.intp), np.full(n_nodes, -1)
        shares, reach = np.ones(n_nodes), np.ones(n_nodes)
        # Trees that were stored without counts take both ways of a split alike.
        counts = getattr(trees, "counts", None)
        counts = np.ones(n_nodes) if counts is None else counts
        level, depth = trees.roots[:, 0], 0
        outputs[level] = trees.roots[:, 1]
        while len(level := level[links[level, 0] >= 0]):
            children = links[level, 1:3].T
            parents[children], outputs[children] = level, outputs[level]
            shares[children] = counts[children] / counts[children].sum(axis=0)
            reach[children] = reach[level] * shares[children]
            level, depth = children.ravel(), depth + 1
        means = np.where(links[:, 0] < 0, reach * trees.values, 0)
        base = trees.offsets + np.bincount(outputs, means, len(trees.offsets))
        return cls(trees, outputs, parents, shares, base, depth)

    def __call__(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the features' effects on each row's weighted sum of the outputs."""
        links, out = self.trees.links, np.zeros(x.shape)
        shape = np.flatnonzero(links[:, 0] < 0), self.outputs, self.parents, self.shares
        rules = _gauss_rules((self.depth + 1) // 2)
        arrays = map(frozen, (*shape, links, self.trees.values, rules, x, weights))
        task = partial(add_shapley_values, *arrays, out)
        map_blocks(task, len(x), COST * len(x) * len(links))
        return out


def _gauss_rules(most: int) -> np.ndarray:
    """Return the points on [0, 1] and their weights, for each number of points."""
    rules = np.zeros((most + 1, 2, most))
    for n in range(1, most + 1):
        points, weights = np.polynomial.legendre.leggauss(n)
        rules[n, :, :n] = (points + 1) / 2, weights / 2
    return rules
