"""Chebyshev-filtered subspace iteration, for a Laplacian's lowest eigenvalues."""

from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from scipy import linalg, sparse

from skgraph._compiled.jit import empty, frozen
from skgraph._compiled.linalg.panels import PANEL
from skgraph._compiled.linalg.product import sparse_product
from skgraph._linalg.polynomial_filters import (
    ROUND_OFF,
    PolynomialFilter,
    diagonal_bound,
)
from skgraph._linalg.subspace import random_block, subspace_iteration, sum_over_rows

# How far one vector may outgrow another between two orthogonalisations.
_RANGES = {np.float32: 1e5, np.float64: 1e6}
# Relative to the largest eigenvalue, the residuals that single precision may reach,
# and those that it surely does.
_SINGLE_BEST, _SINGLE_SURE = 2e-7, 1e-5


@dataclass(frozen=True)
class Estimate:
    """Eigenpairs, and how far they are from good enough."""

    values: np.ndarray
    vectors: np.ndarray
    excess: float
    """The largest residual over what the tolerance allows; 1 or less is done."""
    n_iter: int


def block_width(n_wanted: int) -> int:
    """Spare vectors put a gap between the wanted eigenvalues and the damped ones."""
    return PANEL * -(-(n_wanted + max(n_wanted // 3, 8)) // PANEL)


def iterate(
    polynomial: PolynomialFilter,
    n_wanted: int,
    tol: float,
    max_iter: int,
    rng: np.random.Generator,
    max_steps: float = np.inf,
) -> Estimate:
    """Refine random vectors until each residual is within ``tol`` of its eigenvalue.

    The filter works in single precision while that will do, and all else in double.
    """
    matrix = polynomial.matrix
    top = diagonal_bound(matrix)
    block = random_block((matrix.shape[0], block_width(n_wanted)), np.float64, rng)
    cut, degree, n_done = matrix.diagonal().mean(), polynomial.first_degree, 0
    values, n_iter, n_misses = np.zeros(block.shape[1]), 0, 0
    excess = enough = np.inf
    dtype: Any = np.float32 if polynomial.has_single else np.float64

    def filter_pending(block: np.ndarray) -> None:
        pending = slice(n_done - n_done % PANEL, None)
        polynomial.apply(block[:, pending], values[pending], cut, degree, dtype)

    rounds = repeat((filter_pending, partial(_rayleigh_ritz, matrix)))
    for found in subspace_iteration(block, rounds):
        values, residuals = found.clip(0), _residuals(matrix, block, found)
        n_iter += 1
        allowed = np.maximum(tol * values, ROUND_OFF * top)
        excesses = (residuals / allowed)[:n_wanted]
        max_steps -= degree
        if excesses.max() <= 1 or max_steps <= 0 or n_iter == max_iter:
            break
        n_done = int(np.argmax(excesses > 1))
        # The margin keeps a gap where one eigenvalue repeats to the end of the block.
        cut = max(values[-1], 1.02 * values[n_wanted - 1], ROUND_OFF * top)
        is_slow, excess = 2 * excesses.max() > excess, excesses.max()
        if allowed[n_done] < top * (_SINGLE_SURE if is_slow else _SINGLE_BEST):
            dtype = np.float64
        growth = polynomial.growth(values[:n_wanted], cut).clip(1e-9)
        # Where eigenvalues crowd, rounds keep falling short of what growth promises.
        n_misses += degree >= enough
        enough = np.ceil((np.log(np.maximum(3 * excesses, 1)) / growth).max())
        enough *= max(n_misses, 1)
        safe = _safe_degree(polynomial, values, residuals, cut, dtype)
        # The cut falls fast at first, and a high one would waste a long polynomial.
        degree = max(int(min(enough, safe, 3 * degree, max_steps + 1)), 1)
    vectors = np.empty((len(block), n_wanted))
    vectors[polynomial.order] = block[:, :n_wanted]
    return Estimate(values[:n_wanted], vectors, excesses.max(), n_iter)


def _safe_degree(
    polynomial: PolynomialFilter,
    values: np.ndarray,
    residuals: np.ndarray,
    cut: float,
    dtype: Any,
) -> float:
    """Return the number of steps beyond which the vectors would turn parallel."""
    # The other vectors hold as much of an eigenvector as its own estimate misses.
    traces = residuals / np.maximum(cut - values, 1e-9 * cut)
    room = np.log(_RANGES[dtype] / traces.clip(np.finfo(dtype).eps / 2, 1))
    fastest = polynomial.growth(np.maximum(values - residuals, values / 4), cut)
    return min((room / fastest.clip(1e-9)).min(), polynomial.max_degree(cut, dtype))


def _rayleigh_ritz(
    matrix: sparse.csr_array, block: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the Ritz values, and the rotation that gives the Ritz vectors."""

    def grams(rows: slice) -> np.ndarray:
        chunk = block[rows]
        return np.array([chunk.T @ chunk, chunk.T @ _product(matrix, block, rows)])

    gram, energy = sum_over_rows(grams, len(block), 4 * block.size * block.shape[1])
    scale = np.outer(*[gram.diagonal() ** -0.5] * 2)
    if np.linalg.eigvalsh(gram * scale)[0] < 1e-13:
        block[:] = linalg.qr(block, mode="economic")[0]
        return _rayleigh_ritz(matrix, block)
    values, rotation = linalg.eigh(energy * scale, gram * scale)
    return values, rotation * np.sqrt(scale.diagonal())[:, None]


def _residuals(
    matrix: sparse.csr_array, block: np.ndarray, values: np.ndarray
) -> np.ndarray:
    def squares(rows: slice) -> np.ndarray:
        residuals = _product(matrix, block, rows)
        residuals -= block[rows] * values
        return np.einsum("ij,ij->j", residuals, residuals)

    return np.sqrt(sum_over_rows(squares, len(block), 2 * block.size * block.shape[1]))


def _product(matrix: sparse.csr_array, block: np.ndarray, rows: slice) -> np.ndarray:
    parts = matrix.indptr[rows.start :], matrix.indices, matrix.data, block
    out = empty(block[rows].shape, block.dtype)
    sparse_product(*map(frozen, parts), 1.0, frozen(block[:0]), out, 0, len(out))
    return out
