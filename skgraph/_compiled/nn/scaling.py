"""The steps around the arcsinh that scales features, for dense and sparse tables."""

from typing import Any

import numpy as np

from skgraph._compiled.jit import kernel

# What scaling one value costs, in multiply-adds of a dense product.
COST = 60
_TILE = 32  # rows


@kernel
def gather_in_units(
    table: np.ndarray,
    rows: np.ndarray,
    offset: np.ndarray,
    unit: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set ``out`` to ``(table[rows] - offset) / unit``."""
    for i in range(len(rows)):
        row = table[rows[i]]
        for j in range(len(offset)):
            out[i, j] = (row[j] - offset[j]) / unit[j]


@kernel
def gather_columns(
    table: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """Set ``out`` to ``table[np.ix_(rows, columns)].T``."""
    for first in range(0, len(rows), _TILE):
        for j in range(len(columns)):
            for i in range(first, min(first + _TILE, len(rows))):
                out[j, np.uint64(i)] = table[np.uint64(rows[i]), np.uint64(columns[j])]


@kernel
def multiply_columns(table: np.ndarray, gain: np.ndarray) -> None:
    """Multiply each column by its gain, in place."""
    for i in range(len(table)):
        for j in range(len(gain)):
            table[i, j] *= gain[j]


@kernel
def gather_stored_in_units(
    matrix: Any,
    rows: np.ndarray,
    offset: np.ndarray,
    unit: np.ndarray,
    shifted: np.ndarray,
    out: Any,
) -> None:
    """Do as `gather_in_units` for the arrays of two CSR matrices with sorted rows.

    ``shifted`` has the columns whose offset is not 0, and then the number of columns.
    """
    (indptr, indices, values), (out_indptr, out_indices, out_values) = matrix, out
    n, end = 0, len(offset)
    for i in range(len(rows)):
        entry, stop, k = np.int64(indptr[rows[i]]), indptr[rows[i] + 1], 0
        while True:  # unsigned indices spare numba's test for negative ones
            stored = indices[np.uint64(entry)] if entry < stop else end
            column = min(stored, shifted[np.uint64(k)])
            if column == end:
                break
            deviation = -offset[np.uint64(column)]
            if column == stored:
                deviation += values[np.uint64(entry)]
                entry += 1
            k += column == shifted[np.uint64(k)]
            out_indices[np.uint64(n)] = column
            out_values[np.uint64(n)] = deviation / unit[np.uint64(column)]
            n += deviation != 0
        out_indptr[i + 1] = n


@kernel
def multiply_stored(indices: np.ndarray, values: np.ndarray, gain: np.ndarray) -> None:
    """Multiply each stored entry by the gain of its column, in place."""
    for entry in range(len(values)):
        values[entry] *= gain[np.uint64(indices[entry])]


@kernel
def add_stored(indices: np.ndarray, values: np.ndarray, totals: np.ndarray) -> None:
    """Add each stored entry to the total of its column."""
    for entry in range(len(values)):
        totals[np.uint64(indices[entry])] += values[entry]
