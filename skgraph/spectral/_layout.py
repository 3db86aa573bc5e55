"""Arranging a sparse matrix so that compiled loops run fast on it."""

import numpy as np
from scipy import sparse

from skgraph._compiled.jit import frozen


def by_row_length(matrix: sparse.csr_array) -> np.ndarray:
    """Order the nodes so that the processor can predict the loop over each row."""
    return np.argsort(-np.diff(matrix.indptr), kind="stable")


def reordered(matrix: sparse.csr_array, order: np.ndarray) -> sparse.csr_array:
    """Return ``matrix[order][:, order]`` for a permutation, in half the time."""
    place = np.empty(len(order), dtype=matrix.indices.dtype)
    place[order] = np.arange(len(order))
    rows = matrix[order]
    return sparse.csr_array((rows.data, place[rows.indices], rows.indptr), rows.shape)


def pattern(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return where a matrix has entries, as kernels take it."""
    return frozen(matrix.indptr), frozen(matrix.indices)
