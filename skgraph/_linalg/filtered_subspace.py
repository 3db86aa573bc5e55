"""Chebyshev-filtered subspace iteration, for a Laplacian's lowest eigenvalues."""

from dataclasses import dataclass
from functools import partial
from itertools import repeat

import numpy as np
from scipy import linalg, sparse

from skgraph._compiled.jit import empty, frozen
from skgraph._compiled.linalg.panels import PANEL
from skgraph._compiled.linalg.product import COST, sparse_product
from skgraph._compiled.threads import map_blocks
from skgraph._linalg.polynomial_filters import (
    ROUND_OFF,
    PolynomialFilter,
    diagonal_bound,
)
from skgraph._linalg.subspace import random_block, subspace_iteration, sum_over_rows

# How far one vector may outgrow another between two orthogonalisations.
_LOG_RANGE = np.log(1e6)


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
    """Refine random vectors until each residual is within ``tol`` of its eigenvalue."""
    matrix = polynomial.matrix
    top = diagonal_bound(matrix)
    block = random_block((matrix.shape[0], block_width(n_wanted)), np.float64, rng)
    cut, degree, n_done = matrix.diagonal().mean(), polynomial.first_degree, 0
    values, n_iter = np.zeros(block.shape[1]), 0

    def filter_pending(block: np.ndarray) -> None:
        pending = slice(n_done - n_done % PANEL, None)
        _filter(polynomial, block[:, pending], values[pending], cut, degree)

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
        # The cut falls fast at first, and a high one would waste a long polynomial.
        longest = min(3 * degree, polynomial.max_degree(cut), max_steps + 1)
        wanted = _next_degree(polynomial, values, residuals, excesses, cut)
        degree = max(int(min(wanted, longest)), 1)
    vectors = np.empty((len(block), n_wanted))
    vectors[polynomial.order] = block[:, :n_wanted]
    return Estimate(values[:n_wanted], vectors, excesses.max(), n_iter)


def _next_degree(
    polynomial: PolynomialFilter,
    values: np.ndarray,
    residuals: np.ndarray,
    excesses: np.ndarray,
    cut: float,
) -> float:
    """Take enough steps to finish, but not so many that the vectors turn parallel."""
    growth = polynomial.growth(values[: len(excesses)], cut)
    enough = (np.log(np.maximum(3 * excesses, 1)) / np.maximum(growth, 1e-9)).max()

    # The other vectors hold as much of an eigenvector as its own estimate misses.
    traces = np.clip(residuals / np.maximum(cut - values, 1e-9 * cut), 1e-16, 1)
    fastest = polynomial.growth(np.maximum(values - residuals, values / 4), cut)
    safe = ((_LOG_RANGE - np.log(traces)) / np.maximum(fastest, 1e-9)).min()
    return min(np.ceil(enough), safe)


def _filter(
    polynomial: PolynomialFilter,
    block: np.ndarray,
    values: np.ndarray,
    cut: float,
    degree: int,
) -> None:
    def filter_panels(start: int, stop: int) -> None:
        panel = empty((len(block), PANEL), block.dtype)
        for first in range(start * PANEL, stop * PANEL, PANEL):
            columns = slice(first, first + PANEL)
            panel[:] = block[:, columns]
            block[:, columns] = polynomial.apply(panel, values[columns], cut, degree)

    work = COST * polynomial.step_entries * degree * block.shape[1]
    map_blocks(filter_panels, block.shape[1] // PANEL, work)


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
