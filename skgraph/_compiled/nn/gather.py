"""Copying scattered rows, which are asked for well before they are read."""

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import kernel

_ROWS_AHEAD = 12


@kernel
def gather_rows(x: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Set the last columns of ``out`` to ``x[rows]``."""
    width, line = x.shape[1], simd.zeros(x, 16)
    first = out.shape[1] - width
    for i in range(len(rows)):
        coming = rows[min(i + _ROWS_AHEAD, len(rows) - 1)]
        for column in range(0, width, 16):
            count = min(width - column, 16)
            simd.prefetch(x, coming, column, line)
            values = simd.load(x, rows[i], column, count, line)
            simd.store(out, i, first + column, count, values)
