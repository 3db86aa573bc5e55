"""Loops on a panel: as many vectors, side by side, as fit in a few registers."""

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import kernel

PANEL = 16


@kernel
def solve_panel(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    inverse_pivots: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set ``out`` to ``(F D F.T)^-1 x``, for ``PANEL`` columns.

    The first three arrays hold what lies below the unit diagonal of F, by columns.
    """
    zero = simd.zeros(out, PANEL)
    for node in range(len(x)):
        simd.store(out, node, 0, PANEL, simd.load(x, node, 0, PANEL, zero))
    for node in range(len(x)):
        known = simd.load(out, node, 0, PANEL, zero)
        for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            later = simd.load(out, indices[entry], 0, PANEL, zero)
            later = simd.multiply_add(-values[entry], known, later)
            simd.store(out, indices[entry], 0, PANEL, later)
    for node in range(len(x) - 1, -1, -1):
        total = simd.load(out, node, 0, PANEL, zero)
        total = simd.multiply_add(inverse_pivots[node], total, zero)
        for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            later = simd.load(out, indices[entry], 0, PANEL, zero)
            total = simd.multiply_add(-values[entry], later, total)
        simd.store(out, node, 0, PANEL, total)


@kernel
def deflate_panel(
    panel: np.ndarray, unit: np.ndarray, factor: float, plus: np.ndarray
) -> None:
    """Add ``factor * plus`` to ``panel``, then remove the direction ``unit``."""
    overlap = zero = simd.zeros(panel, PANEL)
    for node in range(len(panel)):
        row = simd.load(panel, node, 0, PANEL, zero)
        if factor:
            added = simd.load(plus, node, 0, PANEL, zero)
            row = simd.multiply_add(factor, added, row)
            simd.store(panel, node, 0, PANEL, row)
        overlap = simd.multiply_add(unit[node], row, overlap)
    for node in range(len(panel)):
        row = simd.load(panel, node, 0, PANEL, zero)
        row = simd.multiply_add(-unit[node], overlap, row)
        simd.store(panel, node, 0, PANEL, row)
