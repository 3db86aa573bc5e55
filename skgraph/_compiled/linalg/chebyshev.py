"""Chebyshev recurrences in ``S = scale * matrix + shift * I``, on a block of signals.

A block has a row for each node, and is as wide as the tuple of zeros ``blank``. A
tuple's length is part of its type, so each width gets a loop of its own. Blocks are
stacked in 2-D arrays, and ``terms`` is a ring of them. A call does the steps
``first:last`` on the rows ``start:stop``, so it needs all rows or a single step.
"""

from typing import Any

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import inline, kernel
from skgraph._compiled.linalg.product import look_ahead, row_product


@kernel
def analyze(
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray],
    scale_and_shift: tuple[float, float],
    coefficients: np.ndarray,
    blank: tuple[float, ...],
    terms: np.ndarray,
    bands: np.ndarray,
    first: int,
    last: int,
    start: int,
    stop: int,
) -> None:
    """Set band b to ``sum(coefficients[b, k] * T_k(S) x)``; x is the first term.

    The bands take in a whole ring of terms at a time, which spares most of their
    trips to memory.
    """
    n_nodes, width, zero = len(matrix[0]) - 1, len(blank), simd.from_blank(blank)
    n_slots, order = len(terms) // n_nodes, coefficients.shape[1] - 1
    for k in range(first, last):
        slot = k % n_slots
        if k:
            new, old = slot * n_nodes, (k - 1) % n_slots * n_nodes
            older = (k - 2) % n_slots * n_nodes
            for row in range(start, stop):
                term = _shifted(matrix, scale_and_shift, terms, old, row, blank)
                if k > 1:
                    behind = simd.load(terms, older + row, 0, width, zero)
                    term = simd.multiply_add(2, term, _negative(behind, zero))
                simd.store(terms, new + row, 0, width, term)
        if slot == n_slots - 1 or k == order:
            flat = terms.reshape(n_slots, -1), bands.reshape(len(coefficients), -1)
            _mix(coefficients, k - slot, k + 1, *flat, start * width, stop * width)


@kernel
def synthesize(
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray],
    scale_and_shift: tuple[float, float],
    coefficients: np.ndarray,
    blank: tuple[float, ...],
    terms: np.ndarray,
    bands: np.ndarray,
    first: int,
    last: int,
    start: int,
    stop: int,
) -> None:
    """Leave ``sum(coefficients[b, k] * T_k(S) bands[b])`` in the first of two terms.

    This is Clenshaw's recurrence, which costs one product a step for all bands.
    """
    n_nodes, width, zero = len(matrix[0]) - 1, len(blank), simd.from_blank(blank)
    for step in range(first, last):
        k = coefficients.shape[1] - 1 - step
        new, old = k % 2 * n_nodes, (k + 1) % 2 * n_nodes
        for row in range(start, stop):
            total = zero
            if step > 1:
                total = _negative(simd.load(terms, new + row, 0, width, zero), zero)
            for band in range(len(coefficients)):
                given = simd.load(bands, band * n_nodes + row, 0, width, zero)
                total = simd.multiply_add(coefficients[band, k], given, total)
            if step:
                term = _shifted(matrix, scale_and_shift, terms, old, row, blank)
                total = simd.multiply_add(2 if k else 1, term, total)
            simd.store(terms, new + row, 0, width, total)


@kernel
def _mix(
    coefficients: np.ndarray,
    first: int,
    last: int,
    terms: np.ndarray,
    bands: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Add the terms ``first:last`` to the bands. Here each block is one flat row."""
    zero = simd.zeros(terms, 32)

    def fill(column: int, count: int) -> None:
        for band in range(len(bands)):
            total = simd.load(bands, band, column, count, zero) if first else zero
            for k in range(np.uint64(first), np.uint64(last)):
                term = simd.load(terms, k - np.uint64(first), column, count, zero)
                total = simd.multiply_add(coefficients[band, k], term, total)
            simd.store(bands, band, column, count, total)

    end = stop - (stop - start) % 32
    for column in range(start, end, 32):
        fill(column, 32)
    fill(end, stop - end)


@inline
def _shifted(
    matrix: Any,
    scale_and_shift: Any,
    terms: np.ndarray,
    offset: int,
    row: int,
    blank: Any,
) -> Any:
    """Return a row of ``S`` times the block that starts at ``offset``."""
    (scale, shift), width, zero = scale_and_shift, len(blank), simd.from_blank(blank)
    n_ahead = look_ahead(terms, len(matrix[0]))
    total = row_product(matrix, row, terms, offset, 0, width, zero, n_ahead)
    own = simd.load(terms, offset + row, 0, width, zero)
    return simd.multiply_add(scale, total, simd.multiply_add(shift, own, zero))


@inline
def _negative(values: Any, zero: Any) -> Any:
    return simd.multiply_add(-1, values, zero)
