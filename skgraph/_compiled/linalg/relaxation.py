"""One step towards the solution of ``x = matrix @ x + seeds``."""

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import kernel
from skgraph._compiled.linalg.product import look_ahead, row_product


@kernel
def relax(
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray],
    blank: tuple[float, ...],
    weight: float,
    seeds: np.ndarray,
    x: np.ndarray,
    older: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Move rows of ``older`` by ``weight`` times the way to ``matrix @ x + seeds``.

    The dense arrays are as wide as the tuple of zeros ``blank``.
    """
    width, zero, n_ahead = len(blank), simd.from_blank(blank), look_ahead(x, len(x))
    for row in range(start, stop):
        total = row_product(matrix, row, x, 0, 0, width, zero, n_ahead)
        total = simd.multiply_add(1, simd.load(seeds, row, 0, width, zero), total)
        old = simd.load(older, row, 0, width, zero)
        kept = simd.multiply_add(1 - weight, old, zero)
        simd.store(older, row, 0, width, simd.multiply_add(weight, total, kept))
