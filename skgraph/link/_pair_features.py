"""The pair features that a network reads: few, and of about one size."""

from typing import Any

import numpy as np

from skgraph._compiled.nn.pairs import N_PATH_SUMS
from skgraph.features._pairs.paths import Cosines, PathSums, weights_at
from skgraph.graph import Graph
from skgraph.graph._operators import loopless_weights

# These bring the sums over paths to about one size. Stored models rely on them.
GAINS = np.array([4, 8, 30, 2, 300], dtype=np.float32)
_COSINE_GAIN = 5


def n_columns(directed: bool) -> int:
    """Return the number of pair features."""
    return N_PATH_SUMS + 1 + (4 if directed else 2)


class ScaledPairFeatures:
    """Describes pairs by short paths, the cosine of their features, and their degrees.

    A pair's row is the same whether or not the graph joins the pair. Paths ignore the
    direction of edges, and weights count in multiples of ``unit``.
    """

    def __init__(
        self, graph: Graph, features: Any, directed: bool, unit: float
    ) -> None:
        weights = loopless_weights(graph, "both") / unit
        self._edges = loopless_weights(graph, "out") / unit if directed else weights
        self._directed, self._is_symmetric = directed, not graph.directed
        self._out, self._in = self._edges.sum(axis=1), self._edges.sum(axis=0)
        strengths = np.where(np.diff(weights.indptr), weights.sum(axis=1), 1)
        shares = np.column_stack([1 / np.log1p(strengths), 1 / strengths])
        self._paths = PathSums(weights, shares)
        self._cosines = None if features is None else Cosines(features)

    def of(self, pairs: np.ndarray, *, grouped: bool = False) -> np.ndarray:
        """Return a float32 row for each pair. ``grouped`` ones share first ends."""
        out = np.zeros((len(pairs), n_columns(self._directed)), dtype=np.float32)
        if not len(pairs):
            return out
        order, ends = (slice(None), pairs) if grouped else self._paths.grouped(pairs)
        out[order, :N_PATH_SUMS] = np.log1p(self._paths.of(ends) * GAINS)
        if self._cosines is not None:
            out[order, N_PATH_SUMS] = self._cosines.of(ends) * _COSINE_GAIN
        for column, degrees in enumerate(self._degrees(*pairs.T), N_PATH_SUMS + 1):
            out[:, column] = np.log1p(degrees.clip(0).astype(np.float32)) - 1
        return out

    def _degrees(self, first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
        there = weights_at(self._edges, first, second)
        degrees = self._out[first] - there, self._in[second] - there
        if not self._directed:
            return [np.minimum(*degrees), np.maximum(*degrees)]
        back = there if self._is_symmetric else weights_at(self._edges, second, first)
        return [*degrees, self._in[first] - back, self._out[second] - back]
