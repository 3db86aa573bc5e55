"""The three Laplacians of a graph, in float64.

Self-loops are ignored, as in SciPy and scikit-learn. A node without neighbours has
a row of zeros, so every connected component gives exactly one eigenvalue 0.
"""

import numpy as np
from scipy import sparse

from skgraph.graph._cache import per_graph
from skgraph.graph._graph import Graph
from skgraph.graph._operators import loopless_weights, normalized, transitions

LAPLACIANS = frozenset({"normalized", "combinatorial", "random_walk"})

# Symmetrising is half the work of a Laplacian, and the degrees need it too.
_weights = per_graph(loopless_weights)


@per_graph
def laplacian(graph: Graph, kind: str, direction: str = "both") -> sparse.csr_array:
    """Return ``I - D^-1/2 W D^-1/2``, ``D - W`` or ``I - D^-1 W``.

    The first two are symmetric when the weights are, as under ``direction="both"``.
    """
    weights = _weights(graph, direction)
    degree = weights.sum(axis=1)
    if kind == "combinatorial":
        return sparse.diags_array(degree, format="csr") - weights
    scale = normalized if kind == "normalized" else transitions
    weights = scale(weights, np.float64)
    return sparse.diags_array(np.sign(degree), format="csr") - weights


def degrees(graph: Graph, direction: str = "both") -> np.ndarray:
    """Return the diagonal of the ``D`` in `laplacian`."""
    return _weights(graph, direction).sum(axis=1)


def eigenvalue_bound(graph: Graph, kind: str, direction: str = "both") -> float:
    """Return a positive number that no eigenvalue of the Laplacian exceeds."""
    if kind != "combinatorial":
        return 2.0
    weights = _weights(graph, direction)
    if not weights.nnz:
        return 2.0
    degree, rows = weights.sum(axis=1), np.flatnonzero(np.diff(weights.indptr))
    largest = np.maximum.reduceat(degree.take(weights.indices), weights.indptr[rows])
    return float((degree[rows] + largest).max())
