"""Lanczos's recurrence on a symmetric CSR matrix, without orthogonalisation."""

import numpy as np

from skgraph._compiled.jit import kernel


@kernel
def tridiagonalize(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    vector: np.ndarray,
    other: np.ndarray,
    diagonal: np.ndarray,
    norms: np.ndarray,
) -> int:
    """Fill in the tridiagonal matrix; return its size, which is less after a breakdown.

    ``vector`` has length 1 and ``other`` holds zeros. Both are overwritten.
    """
    norm = 0.0
    for step in range(len(diagonal)):
        along = square = 0.0
        for row in range(len(vector)):
            total = -norm * other[row]
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                total += values[entry] * vector[np.uint64(indices[entry])]
            other[row] = total
            along += total * vector[row]
        for row in range(len(vector)):
            other[row] -= along * vector[row]
            square += other[row] * other[row]
        diagonal[step] = along
        norms[step] = norm = np.sqrt(square)
        if norm <= 1e-10:
            return step + 1
        for row in range(len(vector)):
            other[row] *= 1 / norm
        vector, other = other, vector
    return len(diagonal)
