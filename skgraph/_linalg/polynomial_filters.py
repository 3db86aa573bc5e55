"""Two polynomial filters that bring out the low end of a Laplacian's spectrum.

Both apply a Chebyshev polynomial that stays within [-1, 1] for the eigenvalues above
a ``cut`` and grows exponentially below it. A polynomial in the Laplacian needs more
steps the smaller the eigenvalues are. One in its inverse does not, but needs a
factorisation, which is cheap only if the graph has small separators.
"""

from typing import Any, Protocol

import numpy as np
from scipy import sparse

from skgraph._compiled.jit import empty, frozen
from skgraph._compiled.linalg import cholesky
from skgraph._compiled.linalg.ordering import RECORD, minimum_degree
from skgraph._compiled.linalg.panels import deflate_panel, solve_panel
from skgraph._compiled.linalg.product import sparse_product
from skgraph._linalg.layout import by_row_length, pattern, reordered
from skgraph._linalg.recurrence import chebyshev_terms
from skgraph._memory import require_memory

# Relative to the largest eigenvalue, what float64 cannot tell from zero.
ROUND_OFF = 2e-14


class PolynomialFilter(Protocol):
    """What subspace iteration needs of either method."""

    matrix: sparse.csr_array
    """The Laplacian, with the nodes in the order that `apply` works in."""
    order: np.ndarray
    """For each row of ``matrix``, its row in the Laplacian as given."""
    null: np.ndarray
    """The unit eigenvector of eigenvalue 0."""
    first_degree: int
    step_entries: int
    """How many matrix entries one step reads."""

    def growth(self, values: np.ndarray, cut: float) -> np.ndarray:
        """Return the logarithm of what one step multiplies each eigenvector by."""

    def max_degree(self, cut: float) -> int:
        """Return the number of steps beyond which round-off takes over."""

    def apply(
        self, panel: np.ndarray, values: np.ndarray, cut: float, degree: int
    ) -> np.ndarray:
        """Return the filtered panel, orthogonal to ``null``; overwrite the input.

        ``values`` are the estimates of its eigenvalues so far.
        """


class Polynomial:
    """Chebyshev polynomials in the Laplacian.

    In ``D - W`` a few hubs can stretch the spectrum a thousandfold. Their rows of
    ``L - estimate`` are then shrunk, which leaves an eigenvector as it is and still
    brings out whatever lies below its eigenvalue.
    """

    first_degree = 8

    def __init__(self, matrix: sparse.csr_array, null: np.ndarray) -> None:
        self.order = by_row_length(matrix)
        self.matrix, self.null = reordered(matrix, self.order), null[self.order]
        self.step_entries = matrix.nnz
        rows = np.repeat(np.arange(len(null)), np.diff(self.matrix.indptr))
        self._diagonal = np.flatnonzero(rows == self.matrix.indices)

        degrees = self.matrix.diagonal()
        has_hubs = degrees.max() > 8 * degrees.mean()
        self._cap = 2 * degrees.mean() if has_hubs else degrees.max()
        self._hubs = np.flatnonzero(degrees > self._cap)
        self._shrink = self._cap / np.maximum(degrees, self._cap)
        self._data = self.matrix.data * self._shrink[rows]

    def growth(self, values: np.ndarray, cut: float) -> np.ndarray:
        centre, radius = self._interval(cut)
        return np.arccosh(np.maximum((centre - values) / radius, 1))

    def max_degree(self, cut: float) -> int:
        # Eigenvalue 0 grows fastest. Its trace is round-off, unless hubs are shrunk.
        room = np.log(1e4 if len(self._hubs) else 1e18)
        return int(min(room / self.growth(np.zeros(1), cut)[0], 1000))

    def apply(
        self, panel: np.ndarray, values: np.ndarray, cut: float, degree: int
    ) -> np.ndarray:
        centre, radius = self._interval(cut)
        data = self._data / radius
        data[self._diagonal] -= centre / radius
        mapped, hubs = (*pattern(self.matrix), frozen(data)), self._hubs
        hub_diagonal = np.outer(1 - self._shrink[hubs], values / radius)
        spare = empty(panel.shape, panel.dtype)
        spare.fill(0)

        def product(_: object, x: np.ndarray, factor: float, plus: Any) -> np.ndarray:
            out = spare if plus is None else plus
            if len(hubs):
                out[hubs] += factor * hub_diagonal * x[hubs]
            sparse_product(*mapped, frozen(x), factor, frozen(out), out, 0, len(x))
            return out

        *_, older, panel = chebyshev_terms(product, [self.matrix] * degree, panel)
        deflate_panel(panel, self.null, 0.0, older)
        return panel

    def _interval(self, cut: float) -> tuple[float, float]:
        """Return the centre and radius of what is damped: from ``cut`` to the top."""
        top = 2 * self._cap + (cut if len(self._hubs) else 0)
        top = max(top, 1.1 * cut)
        return (top + cut) / 2, (top - cut) / 2


class Inverse:
    """Chebyshev polynomials in the inverse of the Laplacian."""

    first_degree = 2

    def __init__(self, matrix: sparse.csr_array, null: np.ndarray) -> None:
        self._shift = ROUND_OFF * diagonal_bound(matrix)
        order = minimum_degree(*pattern(matrix), np.zeros(len(null), RECORD))
        parents, counts = cholesky.count_columns(*pattern(reordered(matrix, order)))
        by_subtree = np.empty_like(order)
        by_subtree[cholesky.postorder(parents)] = np.arange(len(order))
        self.order, starts = order[by_subtree], np.r_[0, counts[by_subtree].cumsum()]
        self.matrix, self.null = reordered(matrix, self.order), null[self.order]
        self.step_entries = 2 * int(starts[-1])
        self.require_room(12 * starts[-1])

        factor = starts, np.empty(starts[-1], np.int32), np.empty(starts[-1])
        edges, data = pattern(self.matrix), frozen(self.matrix.data)
        cholesky.find_rows(*edges, *factor[:2])
        pivots = cholesky.find_values(*edges, data, self._shift, *factor)
        self._factor = *factor, 1 / pivots

    @staticmethod
    def require_room(n_bytes: float) -> None:
        """Refuse a factor of this size, be it estimated or counted, if too large."""
        require_memory(
            n_bytes,
            "Factorising the Laplacian of this graph",
            "Use solver='chebyshev', which needs no factorisation.",
        )

    def growth(self, values: np.ndarray, cut: float) -> np.ndarray:
        ratios = (cut + self._shift) / (values + self._shift)
        return np.arccosh(np.maximum(2 * ratios - 1, 1))

    def max_degree(self, cut: float) -> int:
        return 10  # applied root by root, a longer polynomial is unstable

    def apply(
        self, panel: np.ndarray, values: np.ndarray, cut: float, degree: int
    ) -> np.ndarray:
        # The last root is moved onto 0, the inverse of the highest eigenvalues: a
        # trace of those would otherwise make up most of the residual.
        roots = np.cos(np.pi * (np.arange(degree) + 0.5) / degree)
        roots = (roots - roots[-1]) / (1 - roots[-1]) / (cut + self._shift)
        solved = empty(panel.shape, panel.dtype)
        deflate_panel(panel, self.null, 0.0, solved)
        for root in roots:
            solve_panel(*self._factor, panel, solved)
            deflate_panel(solved, self.null, -root, panel)
            panel, solved = solved, panel
        return panel


def diagonal_bound(matrix: sparse.csr_array) -> float:
    """Bound the eigenvalues of a symmetric Laplacian of either kind."""
    return 2 * float(matrix.diagonal().max())
