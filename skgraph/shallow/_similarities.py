"""Similarities between nodes as polynomials in a sparse matrix, and their factors."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skgraph.graph._operators import normalized, transitions
from skgraph.shallow._svd import PowerSeries, truncated_svd
from skgraph.spectral._eigenpairs import fix_signs
from skgraph.spectral._embedding import MAJOR_SHARE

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


def factorize(
    series: PowerSeries,
    n_components: int,
    n_iter: int,
    rng: np.random.Generator,
    verbose: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the singular values, and a vector for each node.

    Each stray component has a singular value as large as any, and would take up a
    column for itself. So strays get a random projection of their rows instead.
    """
    labels = connected_components(series.matrix, directed=False)[1]
    sizes = np.bincount(labels)
    is_stray = sizes[labels] < MAJOR_SHARE * sizes.max()
    if not is_stray.any():
        values, vectors = truncated_svd(
            series, n_components, n_iter, rng, verbose=verbose
        )
        return values, fix_signs(vectors)

    major, strays = (
        PowerSeries(series.matrix[rows][:, rows], series.coefficients)
        for rows in (~is_stray, is_stray)
    )
    values, found = factorize(major, n_components, n_iter, rng, verbose)
    projected = rng.standard_normal((is_stray.sum(), n_components), dtype=np.float32)
    strays.apply(projected)
    vectors = np.empty((len(labels), n_components), dtype=np.float32)
    vectors[~is_stray], vectors[is_stray] = found, projected / n_components**0.5
    return values, vectors


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1 in place, however short; zeros stay."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    vectors /= np.where(norms, norms, 1)[:, None]
    return vectors


def _single(matrix: sparse.csr_array) -> sparse.csr_array:
    return matrix.astype(np.float32)
