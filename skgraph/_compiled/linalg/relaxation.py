"""One step towards the solution of ``x = matrix @ x + seeds``."""

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import kernel
from skgraph._compiled.linalg.product import look_ahead, row_product

WIDTH = 8


@kernel
def relax(
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray],
    weight: float,
    seeds: np.ndarray,
    x: np.ndarray,
    older: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Move rows of ``older`` by ``weight`` times the way to ``matrix @ x + seeds``.

    The dense arrays have ``WIDTH`` columns.
    """
    zero, n_ahead = simd.zeros(x, WIDTH), look_ahead(x, len(x))
    for row in range(start, stop):
        total = row_product(matrix, row, x, 0, 0, WIDTH, zero, n_ahead)
        total = simd.multiply_add(1, simd.load(seeds, row, 0, WIDTH, zero), total)
        old = simd.load(older, row, 0, WIDTH, zero)
        kept = simd.multiply_add(1 - weight, old, zero)
        simd.store(older, row, 0, WIDTH, simd.multiply_add(weight, total, kept))
