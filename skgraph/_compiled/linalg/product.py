"""The product of a CSR matrix and a dense one."""

from typing import Any

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import kernel

# What one multiply-add costs here, in multiply-adds of a dense product.
COST = 8

_LOOK_AHEAD = 16


@kernel
def sparse_product(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    factor: float,
    plus: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Set rows ``start:stop`` of ``out`` to those of ``factor * matrix @ x + plus``.

    ``plus`` has a row for each row of ``out``, one row for all, or none.
    """
    width, last = x.shape[1], np.uint64(len(indices) - 1)

    def fill(row: int, column: int, count: int, zero: Any) -> None:
        total = zero
        # Unsigned indices spare numba's test for negative ones.
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            ahead = min(np.uint64(entry + _LOOK_AHEAD), last)
            simd.prefetch(x, indices[ahead], column, zero)
            heard = simd.load(x, indices[entry], column, count, zero)
            total = simd.multiply_add(values[entry], heard, total)
        base = zero
        if len(plus):
            base = simd.load(plus, min(row, len(plus) - 1), column, count, zero)
        simd.store(out, row, column, count, simd.multiply_add(factor, total, base))

    wide, narrow = simd.zeros(x, 64), simd.zeros(x, 16)
    wide_end, narrow_end = width - width % 64, width - width % 16
    medium, medium_end = simd.zeros(x, 32), width - width % 32
    for row in range(start, stop):
        for column in range(0, wide_end, 64):
            fill(row, column, 64, wide)
        if wide_end < medium_end:
            fill(row, wide_end, 32, medium)
        for column in range(medium_end, narrow_end, 16):
            fill(row, column, 16, narrow)
        if narrow_end < width:
            fill(row, narrow_end, width - narrow_end, narrow)
