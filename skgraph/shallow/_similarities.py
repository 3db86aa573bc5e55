"""Similarities between nodes as polynomials in a sparse matrix."""

import numpy as np
from scipy import sparse

from skgraph._linalg.svd import PowerSeries, truncated_svd
from skgraph.graph._operators import normalized, transitions

SIMILARITIES = frozenset({"adjacency", "katz", "transition", "cooccurrence"})


def similarity_series(
    weights: sparse.csr_array, similarity: str, order: int, decay: float = 0.5
) -> PowerSeries:
    """Return one of the `SIMILARITIES`. None depends on the unit of the weights."""
    if similarity == "transition":
        return PowerSeries(transitions(weights, np.float32), np.full(order, 1 / order))
    # The floor keeps the roots of all degrees within single precision.
    shares = np.maximum(weights.data / weights.data.max(), 1e-60)
    weights = sparse.csr_array((shares, weights.indices, weights.indptr), weights.shape)
    if similarity == "cooccurrence":
        return PowerSeries(normalized(weights, np.float32), np.full(order, 1 / order))
    adjacency = PowerSeries(_single(weights), np.ones(1))
    if similarity == "adjacency":
        return adjacency
    # Unlike the largest eigenvalue, the norm is not 0 on a graph without cycles.
    norm = truncated_svd(adjacency, 1, 4, np.random.default_rng(0))[0][0]
    powers = decay ** np.arange(float(order))
    return PowerSeries(_single(weights / norm), powers[powers > 1e-30])


def _single(matrix: sparse.csr_array) -> sparse.csr_array:
    return matrix.astype(np.float32)
