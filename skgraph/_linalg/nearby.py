"""The part of a sparse matrix around a few nodes, at a cost that follows its size."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skgraph._compiled.graph.rings import list_near
from skgraph._compiled.jit import frozen
from skgraph._linalg.layout import pattern


@dataclass(frozen=True)
class Neighborhood:
    """The nodes within some hops of a few centres."""

    nodes: np.ndarray
    """The distinct centres, then one ring after another."""
    n_inner: int
    """How many come before the last ring."""
    numbers: np.ndarray
    """For each node of the graph its place in ``nodes``, counted from 1, or 0."""

    def places(self, nodes: np.ndarray) -> np.ndarray:
        """Return where these nodes of the graph stand in ``nodes``."""
        return self.numbers[nodes] - 1

    def cut(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """Return the matrix on ``nodes``. The last ring is heard, but has no rows."""
        rows, size = matrix[self.nodes[: self.n_inner]], len(self.nodes)
        indptr = np.pad(rows.indptr, (0, size - self.n_inner), "edge")
        parts = rows.data, self.places(rows.indices), indptr
        return sparse.csr_array(parts, (size, size))


def nearby(
    matrix: sparse.csr_array, centres: Any, n_hops: int, share: float = 1.0
) -> Neighborhood:
    """Go outwards from ``centres``; find no node if that reads over a share of all."""
    numbers = np.zeros(matrix.shape[0], matrix.indices.dtype)
    nodes, centres = np.empty(len(numbers), np.intp), frozen(centres, np.intp)
    arrays = *pattern(matrix), centres, n_hops, numbers, nodes
    n_inner, count = list_near(*arrays, int(share * matrix.nnz))
    return Neighborhood(nodes[:count], n_inner, numbers)
