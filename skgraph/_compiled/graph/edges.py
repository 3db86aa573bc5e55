"""Passes over all edges that need no array of their size besides the result."""

import numpy as np

from skgraph._compiled.draws import random_bits
from skgraph._compiled.jit import kernel
from skgraph._compiled.simd import prefetch_item


@kernel
def is_symmetric(indptr: np.ndarray, indices: np.ndarray, values: np.ndarray) -> bool:
    """Tell whether a square matrix equals its transpose, reading it once in order.

    Looking up each mirror image would cost a read of the disk an edge in a large file.
    Instead an edge adds a hash of its ends and weight, which its mirror image takes
    away. Those of another matrix cancel with a probability of 2**-64.
    """
    n_rows, balance = len(indptr) - 1, np.uint64(0)
    for row in range(n_rows):
        for entry in range(indptr[row], indptr[row + 1]):
            column = indices[entry]
            ends = random_bits(0, min(row, column) * n_rows + max(row, column))
            bits = random_bits(ends, np.float64(values[entry]).view(np.int64))
            balance += bits * np.uint64(np.sign(column - row))
    return bool(balance == 0)


@kernel
def divide_by_roots(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    roots: np.ndarray,
    out: np.ndarray,
) -> None:
    """Divide each weight by the roots of the degrees at both ends."""
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            prefetch_item(roots, indices[min(entry + 64, len(indices) - 1)])
            # On a directed graph a node may receive no message. It must still send, so
            # the weight of each of its edges stands in for its degree.
            speaker = roots[indices[entry]] or np.sqrt(weights[entry])
            # One division rounds (i, j) and (j, i) alike: symmetry stays exact.
            out[entry] = weights[entry] / (roots[row] * speaker)


@kernel
def divide_by_sums(indptr: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Divide each weight by the sum of its row."""
    for row in range(len(indptr) - 1):
        largest = total = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            largest = max(largest, weights[entry])
        for entry in range(indptr[row], indptr[row + 1]):
            total += weights[entry] / largest  # so that the sum cannot overflow
        for entry in range(indptr[row], indptr[row + 1]):
            out[entry] = weights[entry] / largest / total


@kernel
def count_columns(indices: np.ndarray, counts: np.ndarray) -> None:
    """Add each column's number of entries to ``counts``."""
    for column in indices:
        counts[column] += 1


@kernel
def scatter_columns(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    first: int,
    cursor: np.ndarray,
    rows_out: np.ndarray,
    values_out: np.ndarray,
) -> None:
    """Write the entries of the columns from ``first`` on, each at its ``cursor``."""
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            column = indices[entry] - first
            if 0 <= column < len(cursor):
                place = cursor[column]
                rows_out[place], values_out[place] = row, values[entry]
                cursor[column] += 1
