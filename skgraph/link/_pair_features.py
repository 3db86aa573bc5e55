"""Features of a pair of nodes, with the pair's own edge left out of the graph."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from skgraph._compiled.jit import frozen
from skgraph._compiled.nn.pairs import N_PATH_SUMS, new_scratch, path_sums, sparse_dots
from skgraph._compiled.threads import map_blocks
from skgraph.graph import Graph
from skgraph.graph._operators import loopless_weights
from skgraph.link._links import weights_at

# These bring the sums over paths to about one size. Stored models rely on them.
_GAINS = np.array([4, 8, 30, 2, 300], dtype=np.float32)
_COSINE_GAIN = 5
_COST = 100  # of a visit to a neighbour, in multiply-adds of a dense product


def n_columns(directed: bool) -> int:
    """Return the number of pair features."""
    return N_PATH_SUMS + 1 + (4 if directed else 2)


class PairFeatures:
    """Describes pairs by short paths, the cosine of their features, and their degrees.

    A pair's row is the same whether or not the graph joins the pair. Paths ignore the
    direction of edges, and weights count in multiples of ``unit``.
    """

    def __init__(
        self, graph: Graph, features: Any, directed: bool, unit: float
    ) -> None:
        self._weights = weights = loopless_weights(graph, "both") / unit
        self._edges = loopless_weights(graph, "out") / unit if directed else weights
        self._directed, self._counts = directed, np.diff(weights.indptr)
        self._out, self._in = self._edges.sum(axis=1), self._edges.sum(axis=0)
        strengths = np.where(self._counts, weights.sum(axis=1), 1)
        shares = np.column_stack([1 / np.log1p(strengths), 1 / strengths])
        self._graph = *_arrays(weights), frozen(shares)
        self._spare: list[np.ndarray] = []
        self._features = None
        if features is not None:
            rows = normalize(sparse.csr_array(features))
            self._features = *_arrays(rows), rows.shape[1]

    def of(self, pairs: np.ndarray, *, grouped: bool = False) -> np.ndarray:
        """Return a float32 row for each pair. ``grouped`` ones share first ends."""
        out = np.zeros((len(pairs), n_columns(self._directed)), dtype=np.float32)
        if not len(pairs):
            return out
        if grouped:
            out[:, : N_PATH_SUMS + 1] = self._shared(pairs)
        else:  # the busier end goes first, where all its pairs share the work on it
            ranks = self._counts[pairs].astype(np.int64) * len(self._counts) + pairs
            ends = np.where(ranks[:, :1] > ranks[:, 1:], pairs, pairs[:, ::-1])
            order = ends[:, 0].argsort()
            out[order, : N_PATH_SUMS + 1] = self._shared(ends[order])
        for column, degrees in enumerate(self._degrees(*pairs.T), N_PATH_SUMS + 1):
            out[:, column] = np.log1p(degrees.clip(0).astype(np.float32)) - 1
        return out

    def _shared(self, pairs: np.ndarray) -> np.ndarray:
        """Return the columns that do not depend on the order of the ends."""
        pairs, n_pairs, n_nodes = frozen(pairs, np.int64), len(pairs), len(self._counts)
        sums = np.empty((n_pairs, N_PATH_SUMS), dtype=np.float32)
        work = n_pairs * _COST * (1 + self._weights.nnz // n_nodes)
        run = partial(map_blocks, n_rows=n_pairs, work=work)
        run(partial(self._sum_paths, pairs, sums))
        cosines = np.zeros(n_pairs, dtype=np.float32)
        if self._features is not None:
            run(partial(sparse_dots, *self._features, pairs, cosines))
        return np.column_stack(
            [np.log1p(sums.clip(0) * _GAINS), cosines * _COSINE_GAIN]
        )

    def _sum_paths(self, pairs: Any, sums: Any, start: int, stop: int) -> None:
        try:
            scratch = self._spare.pop()
        except IndexError:  # none yet, or other threads have them all
            scratch = new_scratch(len(self._counts))
        path_sums(*self._graph, pairs, sums, scratch, start, stop)
        self._spare.append(scratch)

    def _degrees(self, first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
        there = weights_at(self._edges, first, second)
        degrees = self._out[first] - there, self._in[second] - there
        if not self._directed:
            return [np.minimum(*degrees), np.maximum(*degrees)]
        back = weights_at(self._edges, second, first)
        return [*degrees, self._in[first] - back, self._out[second] - back]


def _arrays(matrix: sparse.csr_array) -> tuple[np.ndarray, ...]:
    indptr, indices = frozen(matrix.indptr, np.int64), frozen(matrix.indices, np.int32)
    return indptr, indices, frozen(matrix.data)
