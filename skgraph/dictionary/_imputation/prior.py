"""The covariance that a graph suggests, fitted to that of the signals."""

import numpy as np
from scipy.linalg import eigh, lapack

from skgraph.dictionary._imputation.missing import PRIOR_READINGS, drawn_to
from skgraph.graph import Graph
from skgraph.graph._laplacians import laplacian

_HEAT_TIMES = 1.5, 4, 12, 40
_NOISE_READINGS = 4
_LEAST_NOISE = 1e-6


class GraphPrior:
    """Each node's own noise, a part common to all, heat kernels, and a few patterns.

    The weights of the parts and the noise of each node climb the Gaussian likelihood
    by multiplicative steps, which keep them positive. Updates replace arrays and never
    write to them, so a shallow copy is a model of its own.
    """

    def __init__(self, graph: Graph, variances: np.ndarray) -> None:
        values, vectors = eigh(laplacian(graph, "normalized").toarray(), driver="evd")
        parts = [np.ones_like(vectors)]
        for time in _HEAT_TIMES:
            roots = vectors * np.exp(-time * values / 2)
            roots /= np.linalg.norm(roots, axis=1, keepdims=True)
            parts.append(roots @ roots.T)
        self.parts = np.reshape(parts, (len(parts), -1))
        self.closeness = parts[1].clip(0)
        self.weights = np.full(len(parts), 1 / (len(parts) + 1))
        self.noise = np.full(len(values), self.weights[0])
        self.scales = np.sqrt(variances)
        self.patterns = np.zeros((len(values), 0))

    def covariance(self) -> np.ndarray:
        """Return the prior's covariance."""
        return self._smooth_part() + self.patterns @ self.patterns.T

    def update(self, scatter: np.ndarray, counts: np.ndarray) -> None:
        """Move towards a covariance that rests on ``counts`` readings of each node."""
        for _ in range(2):
            self._update_weights(scatter, counts)
            self._update_scales(scatter, counts)
        self._update_patterns(scatter, counts)

    def _smooth_part(self) -> np.ndarray:
        shape = (self.weights @ self.parts).reshape(len(self.noise), -1)
        np.fill_diagonal(shape, self.weights.sum() + self.noise)
        return shape * self.scales * self.scales[:, None]

    def _update_weights(self, scatter: np.ndarray, counts: np.ndarray) -> None:
        precision = inverse(self.covariance())
        scaling = np.outer(self.scales, self.scales)
        # The likelihood's gradient for a part is its product with seen - expected.
        seen, expected = precision @ scatter @ precision * scaling, precision * scaling
        ratios = (self.parts @ seen.ravel()) / (self.parts @ expected.ravel())
        self.weights = self.weights * np.sqrt(ratios.clip(1e-2))
        wanted = self.noise * (seen.diagonal() / expected.diagonal()).clip(1e-2)
        evidence = counts * self.noise * expected.diagonal()
        usual = np.average(wanted, weights=counts * expected.diagonal())
        self.noise = drawn_to(usual, wanted, evidence, _NOISE_READINGS)
        self.noise += _LEAST_NOISE * self.weights.sum()

    def _update_scales(self, scatter: np.ndarray, counts: np.ndarray) -> None:
        left = scatter.diagonal() - np.square(self.patterns).sum(axis=1)
        left = left.clip(1e-3 * scatter.diagonal())
        variances = left / (self.weights.sum() + self.noise)
        logs, trust = np.log(variances), counts / (counts + PRIOR_READINGS)
        nearby = self.closeness @ (trust * logs) + 0.1 * np.median(logs)
        nearby /= self.closeness @ trust + 0.1
        self.scales = np.sqrt(drawn_to(np.exp(nearby), variances, counts))

    def _update_patterns(self, scatter: np.ndarray, counts: np.ndarray) -> None:
        """Keep what exceeds the smooth part by twice the Marchenko-Pastur bound."""
        smooth, is_seen = self._smooth_part(), counts > 0
        edge = 2 * (1 + np.sqrt(is_seen.sum() / counts[is_seen].mean())) ** 2
        seen = np.ix_(is_seen, is_seen)
        strong = {"subset_by_value": (edge, np.inf), "check_finite": False}
        values, vectors = eigh(scatter[seen], smooth[seen], **strong)
        self.patterns = smooth[:, is_seen] @ vectors * np.sqrt(values - edge)


def inverse(matrix: np.ndarray) -> np.ndarray:
    """Invert a positive definite matrix."""
    factor, failure = lapack.dpotrf(matrix.T)
    if failure:
        raise np.linalg.LinAlgError("A covariance is not positive definite.")
    upper = lapack.dpotri(factor, overwrite_c=True)[0]
    full = upper.T + upper
    np.fill_diagonal(full, upper.diagonal())
    return full
