"""Counting and weighing the triangles at each node."""

import numpy as np
from scipy import sparse

from skgraph._compiled.graph.structure import add_triangles, upward_edges
from skgraph._compiled.jit import frozen
from skgraph._compiled.threads import map_blocks
from skgraph.graph._blocks import cut

_VISITS_PER_CALL = 2**26  # Ctrl-C waits for the end of a compiled loop
_COST = 64  # of a visit, in multiply-adds of a dense product
_N_SLOTS = 4  # each has its own totals, so threads neither clash nor change the sums


def triangles(
    matrix: sparse.csr_array,
    forward: np.ndarray | None = None,
    backward: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of triangles at each node of a symmetric, loopless pattern.

    With a weight for each entry and for its mirror image, also return the sums over
    each node's cycles of three steps of the products of their weights.
    """
    *edges, visits = upward_edges(frozen(matrix.indptr), frozen(matrix.indices))
    weights = [frozen(np.zeros(0) if w is None else w) for w in (forward, backward)]
    runs = cut(visits, min(_VISITS_PER_CALL, visits[-1] // _N_SLOTS + 1))
    totals = np.zeros((_N_SLOTS, matrix.shape[0], 2))

    def work_through(batch: list[tuple[int, int]]) -> None:
        def add(first: int, last: int) -> None:
            for slot in range(first, last):
                add_triangles(*edges, *weights, totals[slot], *batch[slot])

        map_blocks(add, len(batch), _COST * int(visits[-1]))

    for first in range(0, len(runs), _N_SLOTS):
        work_through(runs[first : first + _N_SLOTS])
    counts, sums = totals.sum(axis=0).T
    return counts.astype(np.int64), sums.copy()


def clustering(matrix: sparse.csr_array, n_triangles: np.ndarray) -> np.ndarray:
    """Return the share of the pairs of each node's neighbours that an edge joins."""
    counts = np.diff(matrix.indptr)
    return n_triangles / np.maximum(counts * (counts - 1.0) / 2, 1)
