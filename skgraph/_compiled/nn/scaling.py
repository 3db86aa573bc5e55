"""The steps before and after the arcsinh that scales features, each in one pass."""

import numpy as np

from skgraph._compiled.jit import kernel

# What scaling one value costs, in multiply-adds of a dense product.
COST = 60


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
def multiply_columns(table: np.ndarray, gain: np.ndarray) -> None:
    """Multiply each column by its gain, in place."""
    for i in range(len(table)):
        for j in range(len(gain)):
            table[i, j] *= gain[j]
