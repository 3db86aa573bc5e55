"""The product of a CSR matrix and a dense one, with the maximum in place of the sum."""

import numpy as np

from skgraph._compiled.jit import kernel

# What one comparison costs here, in multiply-adds of a dense product.
COST = 16


@kernel
def max_product(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Set these rows of ``out`` to the largest of 0 and their weighted sources."""
    best = np.empty(x.shape[1], x.dtype)
    for row in range(start, stop):
        best[:] = 0
        for entry in range(indptr[row], indptr[row + 1]):
            source, value = np.uint64(indices[entry]), values[entry]
            for column in range(len(best)):
                term = value * x[source, column]
                best[column] = term if term > best[column] else best[column]
        for column in range(len(best)):
            out[row, column] = best[column]


@kernel
def max_gradient(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
    grad_out: np.ndarray,
    grad_x: np.ndarray,
) -> None:
    """Pass each positive maximum's gradient to the first source that gave it."""
    left, zero = np.empty(x.shape[1], x.dtype), x.dtype.type(0)
    for row in range(len(out)):
        for column in range(len(left)):
            left[column] = grad_out[row, column] if out[row, column] > 0 else zero
        for entry in range(indptr[row], indptr[row + 1]):
            source, value = np.uint64(indices[entry]), values[entry]
            for column in range(len(left)):
                is_best = value * x[source, column] == out[row, column]
                share = left[column] if is_best else zero
                grad_x[source, column] += value * share
                left[column] -= share
