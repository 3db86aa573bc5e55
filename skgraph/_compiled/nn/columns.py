"""Passes over dense rows with one number for each column, for batch normalisation."""

import numpy as np

from skgraph._compiled.jit import kernel

# What one entry costs here, in multiply-adds of a dense product: it comes from memory.
COST = 64

_RUN = 64


@kernel
def column_sums(
    x: np.ndarray, x_origin: np.ndarray, y: np.ndarray, y_origin: np.ndarray
) -> np.ndarray:
    """Return the column sums of u and of ``u * v``: x and y, less their origins."""
    totals, part = np.zeros((2, x.shape[1])), np.empty((2, x.shape[1]), x.dtype)
    # Short runs in single precision are quick, and their totals lose nothing.
    for start in range(0, len(x), _RUN):
        part[:] = 0
        for row in range(start, min(start + _RUN, len(x))):
            for column in range(x.shape[1]):
                value = x[row, column] - x_origin[column]
                part[0, column] += value
                part[1, column] += value * (y[row, column] - y_origin[column])
        for column in range(x.shape[1]):
            totals[0, column] += part[0, column]
            totals[1, column] += part[1, column]
    return totals


@kernel
def map_columns(
    x: np.ndarray, y: np.ndarray, factors: np.ndarray, out: np.ndarray
) -> None:
    """Set ``out`` to ``(x - origin) * a + y * b + c``, the four rows of ``factors``."""
    origin, a, b, c = factors[0], factors[1], factors[2], factors[3]
    for row in range(len(x)):
        for i in range(x.shape[1]):
            out[row, i] = (x[row, i] - origin[i]) * a[i] + y[row, i] * b[i] + c[i]
