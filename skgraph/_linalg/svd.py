"""The leading singular vectors of a polynomial in a sparse matrix.

This is subspace iteration from random vectors, for a fixed number of rounds. Where
singular values crowd together, as on roads, converging would take very long and gain
nothing: any mix of those vectors rebuilds the matrix about as well.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from skgraph._compiled.jit import empty
from skgraph._compiled.linalg.product import COST
from skgraph._compiled.threads import limit_blas
from skgraph._linalg.layout import part_of
from skgraph._linalg.product import multiply
from skgraph._linalg.subspace import (
    by_panels,
    random_block,
    subspace_iteration,
    sum_over_rows,
)
from skgraph._memory import require_memory
from skgraph._progress import ProgressBar

_PANEL = 32
# Singular values under this share of the largest are round-off in single precision.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class PowerSeries:
    """The matrix ``c[0] M + c[1] M^2 + ...``, which is never formed."""

    matrix: sparse.csr_array
    coefficients: np.ndarray

    def transposed(self) -> "PowerSeries":
        return PowerSeries(self.matrix.T.tocsr(), self.coefficients)

    def among(self, mask: np.ndarray) -> "PowerSeries":
        """Return the part for some whole components."""
        part = part_of(self.matrix, np.flatnonzero(mask))
        return PowerSeries(part, self.coefficients)

    def apply(self, block: np.ndarray) -> None:
        """Multiply a float32 block in place, a few columns at a time."""
        matrix = self.matrix.astype(np.float32, copy=False)
        # Horner's rule, with each coefficient as a multiple of the one before.
        factors = self.coefficients / np.r_[1, self.coefficients[:-1]]

        def horner(given: np.ndarray, _: slice, shares_rows: bool) -> np.ndarray:
            total, sums = given, empty((2, *given.shape), given.dtype)
            for k in reversed(range(len(factors))):
                terms = total, factors[k], given if k else None, sums[k % 2]
                total = multiply(matrix, *terms, parallel=shares_rows)
            return total

        work = COST * (matrix.nnz + len(block))
        by_panels(horner, block, np.float32, work, len(factors))


def truncated_svd(
    series: PowerSeries,
    n_wanted: int,
    n_iter: int,
    rng: np.random.Generator,
    *,
    n_at_once: int = 1,
    verbose: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest singular values ``s`` and the vectors ``U sqrt(s)``.

    Both are zero beyond the rank of the matrix. The block is made orthonormal after
    ``n_at_once`` products; more than one suits values that are all of about one size.
    """
    n_rows = series.matrix.shape[0]
    width = min(_PANEL * -(-(n_wanted + n_wanted // 5 + 8) // _PANEL), n_rows)
    require_memory(
        4 * n_rows * (width + n_wanted) + 48 * width**2,
        f"Finding {n_wanted:,} singular vectors for {n_rows:,} nodes",
        "Ask for fewer, as in n_components=32.",
    )
    if width == n_rows:
        block, sides = np.eye(width, dtype=np.float32), []
    else:
        block = random_block((n_rows, width), np.float32, rng)
        sides = [series, series.transposed()] * n_iter

    def apply(first: int, block: np.ndarray) -> None:
        for side in sides[first : first + n_at_once]:
            side.apply(block)

    firsts, solve = range(0, len(sides), n_at_once), partial(_principal_axes, width, 1)
    rounds: list[Any] = [(partial(apply, first), solve) for first in firsts]
    rounds.append((series.apply, partial(_principal_axes, n_wanted, 0.5)))

    # The threads are ours, and those of BLAS could round differently by their number.
    with limit_blas(1):
        shown = ProgressBar(rounds, "factorising", disable=not verbose)
        *_, values = subspace_iteration(block, shown)
    missing = 0, n_wanted - len(values)
    return np.pad(values, missing), np.pad(block[:, :n_wanted], ((0, 0), missing))


def _principal_axes(
    count: int, power: float, block: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest singular values, and the right vectors over a power of them.

    Beyond the rank, both are zero.
    """

    def gram(rows: slice) -> np.ndarray:
        chunk = block[rows].astype(np.float64)
        return chunk.T @ chunk

    n_rows, width = block.shape
    squares, axes = np.linalg.eigh(
        sum_over_rows(gram, n_rows, n_rows * width**2, 8 * width)
    )
    values, axes = np.sqrt(squares[::-1][:count].clip(0)), axes[:, ::-1][:, :count]
    is_real = values > _NEGLIGIBLE * values[0]
    return values * is_real, axes * is_real / np.where(is_real, values, 1) ** power
