"""Breadth-first search from a few nodes, at a cost that follows what it finds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skgraph._compiled.graph.rings import breadth_first
from skgraph._compiled.jit import frozen


@dataclass(frozen=True)
class Neighborhood:
    """The nodes within some hops of a few centres."""

    nodes: np.ndarray
    """The distinct centres, then one ring after another."""
    bounds: list[int]
    """Where each ring starts, and the last one ends."""
    numbers: np.ndarray
    """For each node of the graph its place in ``nodes``, counted from 1, or 0."""

    def hops(self) -> np.ndarray:
        """Return each node's distance from the centres, or -1 if it was not reached."""
        hops, sizes = np.full(len(self.numbers), -1), np.diff(self.bounds)
        hops[self.nodes] = np.repeat(np.arange(len(sizes)), sizes)
        return hops

    def places(self, nodes: np.ndarray) -> np.ndarray:
        """Return where these nodes of the graph stand in ``nodes``."""
        return self.numbers[nodes] - 1

    def cut(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """Return the matrix on ``nodes``. The last ring has columns, but no rows."""
        rows, size = matrix[self.nodes[: self.bounds[-2]]], len(self.nodes)
        indptr = np.pad(rows.indptr, (0, size - self.bounds[-2]), "edge")
        parts = rows.data, self.places(rows.indices), indptr
        return sparse.csr_array(parts, (size, size))


def k_hop(
    matrix: sparse.csr_array,
    centres: Any,
    n_hops: int | None = None,
    max_entries: float | None = None,
) -> Neighborhood:
    """Search ``n_hops`` far, or to the end; find no node if that reads too much."""
    numbers = np.zeros(matrix.shape[0], matrix.indices.dtype)
    nodes, centres = np.empty(len(numbers), np.intp), frozen(centres, np.intp)
    n_hops = len(nodes) if n_hops is None else int(n_hops)
    limit = int(matrix.nnz if max_entries is None else max_entries)
    pattern = frozen(matrix.indptr), frozen(matrix.indices)
    bounds = breadth_first(*pattern, centres, n_hops, numbers, nodes, limit)
    return Neighborhood(nodes[: bounds[-1]], bounds, numbers)
