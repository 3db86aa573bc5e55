"""Subspace iteration for the lowest eigenvalues above 0 of a connected Laplacian.

A block of vectors is filtered and orthogonalised in turns. Unlike Lanczos from one
vector, this finds every copy of a repeated eigenvalue, of which grids have many.
"""

from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy import linalg, sparse

from skgraph._compiled.jit import empty, frozen
from skgraph._compiled.linalg.panels import PANEL
from skgraph._compiled.linalg.product import COST, sparse_product
from skgraph._compiled.threads import map_blocks
from skgraph._linalg.blocks import rotate, sum_over_rows
from skgraph._linalg.polynomial_filters import (
    ROUND_OFF,
    PolynomialFilter,
    diagonal_bound,
)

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
    block = rng.random(out=empty((matrix.shape[0], block_width(n_wanted)), np.float64))
    block -= 0.5
    cut, degree, n_done = matrix.diagonal().mean(), polynomial.first_degree, 0
    values = np.zeros(block.shape[1])
    for n_iter in count(1):
        pending = slice(n_done - n_done % PANEL, None)
        _filter(polynomial, block[:, pending], values[pending], cut, degree)
        values, residuals = _rayleigh_ritz(matrix, block)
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
    """Turn the block into the best eigenvectors within its span, in place.

    Return their eigenvalues and the norms of their residuals.
    """

    entries, x = (frozen(matrix.indices), frozen(matrix.data)), frozen(block)

    def product(rows: slice) -> np.ndarray:
        out, indptr = empty(x[rows].shape, x.dtype), frozen(matrix.indptr[rows.start :])
        sparse_product(indptr, *entries, x, 1.0, x[:0], out, 0, len(out))
        return out

    def grams(rows: slice) -> np.ndarray:
        return np.array([x[rows].T @ x[rows], x[rows].T @ product(rows)])

    def squared_residuals(rows: slice) -> np.ndarray:
        residuals = product(rows)
        residuals -= x[rows] * values
        return np.einsum("ij,ij->j", residuals, residuals)

    n_rows, work = len(block), block.size * block.shape[1]
    gram, energy = sum_over_rows(grams, n_rows, 4 * work)
    scale = np.outer(*[gram.diagonal() ** -0.5] * 2)
    if np.linalg.eigvalsh(gram * scale)[0] < 1e-13:
        block[:] = linalg.qr(block, mode="economic")[0]
        return _rayleigh_ritz(matrix, block)
    values, rotation = linalg.eigh(energy * scale, gram * scale)
    rotation *= np.sqrt(scale.diagonal())[:, None]
    rotate(block, rotation, block)
    residuals = np.sqrt(sum_over_rows(squared_residuals, n_rows, 2 * work))
    return np.maximum(values, 0), residuals
