"""What two nodes share: short paths between them, and the cosine of their features."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from skgraph._compiled.jit import frozen
from skgraph._compiled.nn.pairs import (
    N_PATH_SUMS,
    entries,
    new_scratch,
    path_sums,
    sparse_dots,
)
from skgraph._compiled.threads import map_blocks

_COST = 100  # of a visit to a neighbour, in multiply-adds of a dense product


def weights_at(matrix: sparse.csr_array, rows: Any, columns: Any) -> np.ndarray:
    """Return ``matrix[rows, columns]``. SciPy would read a hub's row for each."""
    arrays = map(frozen, (matrix.indptr, matrix.indices, matrix.data))
    return entries(*arrays, frozen(rows, np.int64), frozen(columns, np.int64))


class PathSums:
    """The columns of `path_sums`, which are the same with or without a pair's edge.

    ``weights`` is symmetric and has no loops; ``shares`` has two factors for each node.
    """

    def __init__(self, weights: sparse.csr_array, shares: np.ndarray) -> None:
        self._graph = *_arrays(weights), frozen(shares)
        self._counts = np.diff(weights.indptr)
        self._work = _COST * (1 + weights.nnz // max(len(self._counts), 1))
        self._spare: list[Any] = []

    def grouped(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return an order, and the pairs in it with the busier end first.

        All pairs of that end then share the work on it.
        """
        ranks = self._counts[pairs].astype(np.int64) * len(self._counts) + pairs
        ends = np.where(ranks[:, :1] > ranks[:, 1:], pairs, pairs[:, ::-1])
        order = ends[:, 0].argsort()
        return order, ends[order]

    def of(self, pairs: np.ndarray) -> np.ndarray:
        """Return a float32 row for each pair."""
        sums = np.empty((len(pairs), N_PATH_SUMS), dtype=np.float32)
        task = partial(self._sum_paths, frozen(pairs, np.int64), sums)
        map_blocks(task, len(pairs), len(pairs) * self._work)
        return sums.clip(0)

    def _sum_paths(self, pairs: Any, sums: Any, start: int, stop: int) -> None:
        try:
            scratch = self._spare.pop()
        except IndexError:  # none yet, or other threads have them all
            scratch = new_scratch(len(self._counts))
        path_sums(*self._graph, pairs, sums, scratch, start, stop)
        self._spare.append(scratch)


class Cosines:
    """The cosine between two rows of a matrix, and 0 where one is all zeros."""

    def __init__(self, features: Any) -> None:
        rows = normalize(sparse.csr_array(features))
        self._rows = *_arrays(rows), rows.shape[1]
        self._work = _COST * (1 + rows.nnz // (4 * rows.shape[0]))

    def of(self, pairs: np.ndarray) -> np.ndarray:
        """Return a float32 number for each of at least one pair."""
        out = np.zeros(len(pairs), dtype=np.float32)
        task = partial(sparse_dots, *self._rows, frozen(pairs, np.int64), out)
        map_blocks(task, len(pairs), len(pairs) * self._work)
        return out


def _arrays(matrix: sparse.csr_array) -> tuple[np.ndarray, ...]:
    indptr, indices = frozen(matrix.indptr, np.int64), frozen(matrix.indices, np.int32)
    return indptr, indices, frozen(matrix.data)
