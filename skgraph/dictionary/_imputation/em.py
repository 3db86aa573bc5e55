"""Means and covariance of signals with missing values, by expectation maximisation."""

import copy
from functools import partial
from typing import Self

import numpy as np

from skgraph._compiled.dictionary.conditioning import condition
from skgraph._compiled.jit import frozen
from skgraph._compiled.threads import map_blocks
from skgraph.dictionary._imputation.missing import independence, moments
from skgraph.dictionary._imputation.prior import GraphPrior, inverse
from skgraph.graph import Graph
from skgraph.graph._laplacians import laplacian

# Keeps matrices definite where signals leave no variance at all.
_JITTER = 1e-9


def conditioned(
    centred: np.ndarray, missing: np.ndarray, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the imputed rows, and the covariance of their missing values."""
    filled = np.where(missing, 0.0, centred)
    moves, roots = np.zeros(filled.shape), np.sqrt(precision.diagonal())
    scaling, pulls = np.outer(roots, roots), filled @ precision / roots
    arrays = frozen(precision / scaling), frozen(missing), frozen(pulls), moves
    work = int(((missing.sum(axis=1) + 16.0) ** 3).sum())
    rows = max(len(precision) // 32, 1)  # each block pays for a matrix of its own
    doubts = map_blocks(partial(condition, *arrays), len(missing), work, rows)
    return filled - moves / roots, sum(doubts[1:], doubts[0]) / scaling


class Estimate:
    """A Gaussian whose covariance is drawn to a `GraphPrior`, and means to neighbours.

    It holds all in ``units``, one for each node, so that no matrix is badly scaled.
    """

    def __init__(self, graph: Graph, signals: np.ndarray) -> None:
        means, variances, anchors = moments(signals)
        self.units = np.sqrt(anchors)
        self.means = means / self.units
        self.prior = GraphPrior(graph, variances / anchors)
        self.covariance = self.prior.covariance()
        links = laplacian(graph, "combinatorial").toarray()
        links /= links.diagonal().mean() or 1
        # The means have the precision mix @ links: they may be near their neighbours',
        # near the overall mean, or neither.
        pair = np.array([links, np.eye(len(links))]) * np.outer(self.units, self.units)
        self.links = pair.reshape(2, -1)
        bumps = self.links @ np.outer(self.means, self.means).ravel()
        self.mix = np.array([0.9, 0.1]) / (bumps / len(means) + 1e-3)

    def fork(self) -> Self:
        """Return a copy whose steps leave this one alone."""
        twin = copy.copy(self)
        twin.prior = copy.copy(self.prior)
        return twin

    def step(self, signals: np.ndarray, strength: float) -> np.ndarray:
        """Fill the signals and learn from them; the prior counts ``strength`` rows."""
        missing, n_rows = np.isnan(signals), len(signals)
        precision = inverse(self.covariance)
        centred, doubt = conditioned(
            signals / self.units - self.means, missing, precision
        )
        filled = (centred + self.means) * self.units

        # A Newton step for the means: averaging the filled rows would take many.
        reach = np.eye(len(doubt)) - doubt @ precision / n_rows
        smoothing = (self.mix @ self.links).reshape(precision.shape)
        curvature = n_rows * precision @ reach + smoothing
        curvature += np.diag(_JITTER * n_rows * precision.diagonal())
        means_doubt = inverse((curvature + curvature.T) / 2)
        shift = means_doubt @ (precision @ centred.sum(axis=0) - smoothing @ self.means)
        self.means = self.means + shift
        bumps = self.links @ (np.outer(self.means, self.means) + means_doubt).ravel()
        allowed = self.links @ inverse(smoothing).ravel()
        self.mix = self.mix * (allowed + 1e-30) / (bumps + 1e-30)
        self.mix[1] = max(self.mix[1], 1e-4 * self.mix[0])

        centred -= reach @ shift
        scatter = (centred.T @ centred + doubt) / n_rows + reach @ means_doubt @ reach.T
        scatter = (scatter + scatter.T) / 2 + _JITTER * np.eye(len(shift))
        counts = n_rows - missing.sum(axis=0)
        self.prior.update(scatter, counts)
        expected, share = self.prior.covariance(), n_rows / (n_rows + strength)
        surprise = share * (scatter - expected)
        relations = expected + surprise
        np.fill_diagonal(relations, 0)
        surprise -= independence(counts) * relations
        if not counts.all():
            # A node with no reading follows the others as the prior says, exactly.
            seen = np.ix_(counts > 0, counts > 0)
            spread = expected[:, counts > 0] @ inverse(expected[seen])
            surprise = spread @ surprise[seen] @ spread.T
        self.covariance = expected + surprise
        return filled
