"""The product of a CSR matrix and a dense one."""

from typing import Any

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import inline, kernel

# What one multiply-add costs here, in multiply-adds of a dense product.
COST = 8

# A table up to this size stays in the cache, and prefetching only costs time.
_CACHED_BYTES = 2**21
# This much is asked for ahead of its use: enough to hide the wait for memory, and
# little enough to stay in the first cache until then.
_BYTES_AHEAD = 2**14


@inline
def look_ahead(x: np.ndarray, n_rows: int) -> int:
    """Return how many random reads early to prefetch among so many rows, or 0."""
    row_bytes = x.shape[1] * x.itemsize
    if row_bytes < 32 or n_rows * row_bytes <= _CACHED_BYTES:
        return 0
    return min(max(_BYTES_AHEAD // row_bytes, 16), 128)


@inline
def row_product(
    matrix: Any,
    row: int,
    x: np.ndarray,
    offset: int,
    column: int,
    count: int,
    zero: Any,
    n_ahead: int,
) -> Any:
    """Return ``matrix[row] @ x[offset:, column : column + count]`` as a SIMD vector."""
    indptr, indices, values = matrix
    # Unsigned indices spare numba's test for negative ones.
    total, at, last = zero, np.uint64(row), np.uint64(len(indices) - 1)
    for entry in range(np.uint64(indptr[at]), np.uint64(indptr[at + np.uint64(1)])):
        if n_ahead:
            ahead = offset + indices[min(entry + np.uint64(n_ahead), last)]
            simd.prefetch(x, ahead, column, zero)
        neighbor = simd.load(x, offset + indices[entry], column, count, zero)
        total = simd.multiply_add(values[entry], neighbor, total)
    return total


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
    width, matrix = x.shape[1], (indptr, indices, values)
    n_ahead = look_ahead(x, len(x))

    def fill(row: int, column: int, count: int, zero: Any) -> None:
        total = row_product(matrix, row, x, 0, column, count, zero, n_ahead)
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
        if 0 < width - narrow_end <= 4:  # a wider load would touch more cache lines
            fill(row, narrow_end, width - narrow_end, simd.zeros(x, 4))
        elif narrow_end < width:
            fill(row, narrow_end, width - narrow_end, narrow)
