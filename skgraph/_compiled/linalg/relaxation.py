"""One step towards the solution of ``x = matrix @ x + seeds``."""

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import kernel

WIDTH = 8

_LOOK_AHEAD = 32


@kernel
def relax(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    seeds: np.ndarray,
    x: np.ndarray,
    weight: float,
    older: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Move rows of ``older`` by ``weight`` times the way to ``matrix @ x + seeds``.

    The dense arrays have ``WIDTH`` columns.
    """
    zero, last = simd.zeros(x, WIDTH), np.uint64(len(indices) - 1)
    for row in range(start, stop):
        total = simd.load(seeds, row, 0, WIDTH, zero)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            ahead = min(np.uint64(entry + _LOOK_AHEAD), last)
            simd.prefetch(x, indices[ahead], 0, zero)
            heard = simd.load(x, indices[entry], 0, WIDTH, zero)
            total = simd.multiply_add(values[entry], heard, total)
        old = simd.load(older, row, 0, WIDTH, zero)
        kept = simd.multiply_add(1 - weight, old, zero)
        simd.store(older, row, 0, WIDTH, simd.multiply_add(weight, total, kept))
