"""Arranging a sparse matrix so that compiled loops run fast on it."""

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from skgraph._compiled.jit import frozen
from skgraph.graph._samplers.k_hop import k_hop

# The rows of a block of signals for this many nodes stay in the cache.
_CACHED_NODES = 2**13
_N_SAMPLES = 256


def by_row_length(matrix: sparse.csr_array) -> np.ndarray:
    """Order the nodes so that the processor can predict the loop over each row."""
    return np.argsort(-np.diff(matrix.indptr), kind="stable")


def by_rings(matrix: sparse.csr_array) -> np.ndarray | None:
    """Order the nodes by their hops from one, if that brings neighbours together.

    It does on a large mesh or map whose nodes are numbered at random. Return None if
    they are close as it is, or cannot be, as in a social graph.
    """
    n_nodes = matrix.shape[0]
    if n_nodes < 8 * _CACHED_NODES or not matrix.nnz:
        return None
    entries = np.linspace(0, matrix.nnz - 1, _N_SAMPLES).astype(matrix.indptr.dtype)
    rows = matrix.indptr.searchsorted(entries, "right") - 1
    if np.mean(np.abs(matrix.indices[entries] - rows) > _CACHED_NODES) < 1 / 4:
        return None
    near = k_hop(matrix, rows[[_N_SAMPLES // 2]])
    if 2 * len(near.nodes) < n_nodes or 8 * np.diff(near.bounds).max() > n_nodes:
        return None
    return np.r_[near.nodes, np.flatnonzero(near.numbers == 0)]


def inverted(order: np.ndarray, dtype: DTypeLike = np.intp) -> np.ndarray:
    """Return each node's place in an order, as ``argsort`` would but in linear time."""
    places = np.empty(len(order), dtype)
    places[order] = np.arange(len(order))
    return places


def reordered(matrix: sparse.csr_array, order: np.ndarray) -> sparse.csr_array:
    """Return ``matrix[order][:, order]`` for a permutation, in half the time."""
    places, rows = inverted(order, matrix.indices.dtype), matrix[order]
    return sparse.csr_array((rows.data, places[rows.indices], rows.indptr), rows.shape)


def pattern(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return where a matrix has entries, as kernels take it."""
    return frozen(matrix.indptr), frozen(matrix.indices)
