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
from skgraph._compiled.linalg.panels import PANEL, deflate_panel, solve_panel
from skgraph._compiled.linalg.product import COST
from skgraph._linalg.layout import by_row_length, pattern, reordered
from skgraph._linalg.product import multiply
from skgraph._linalg.recurrence import chebyshev_terms
from skgraph._linalg.subspace import by_panels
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
    has_single: bool
    """Whether it can work in single precision."""

    def growth(self, values: np.ndarray, cut: float) -> np.ndarray:
        """Return the logarithm of what one step multiplies each eigenvector by."""

    def max_degree(self, cut: float, dtype: Any) -> int:
        """Return the number of steps beyond which round-off takes over."""

    def apply(
        self, block: np.ndarray, values: np.ndarray, cut: float, degree: int, dtype: Any
    ) -> None:
        """Filter the block in place, working in ``dtype``, and remove ``null``.

        ``values`` are the estimates of its eigenvalues so far.
        """


class Polynomial:
    """Chebyshev polynomials in the Laplacian.

    In ``D - W`` a few hubs can stretch the spectrum a thousandfold. Their rows of
    ``L - estimate`` are then shrunk, which leaves an eigenvector as it is and still
    brings out whatever lies below its eigenvalue.
    """

    first_degree, has_single = 8, True

    def __init__(self, matrix: sparse.csr_array, null: np.ndarray) -> None:
        self.order = by_row_length(matrix)
        self.matrix, self.null = reordered(matrix, self.order), null[self.order]
        indptr, indices = self.matrix.indptr, self.matrix.indices
        rows = np.repeat(np.arange(len(null), dtype=indices.dtype), np.diff(indptr))
        self._diagonal = np.flatnonzero(rows == indices)

        degrees = self.matrix.diagonal()
        has_hubs = degrees.max() > 8 * degrees.mean()
        self._cap = 2 * degrees.mean() if has_hubs else degrees.max()
        self._hubs = np.flatnonzero(degrees > self._cap)
        self._shrink = self._cap / np.maximum(degrees, self._cap)
        self._data = self.matrix.data
        if has_hubs:
            self._data = self._data * self._shrink[rows]

    def growth(self, values: np.ndarray, cut: float) -> np.ndarray:
        centre, radius = self._interval(cut)
        return np.arccosh(np.maximum((centre - values) / radius, 1))

    def max_degree(self, cut: float, dtype: Any) -> int:
        # Eigenvalue 0 grows fastest. Its trace is round-off, unless hubs are shrunk.
        room = np.log(1e4 if len(self._hubs) else 200 / np.finfo(dtype).eps)
        return int(min(room / self.growth(np.zeros(1), cut)[0], 1000))

    def apply(
        self, block: np.ndarray, values: np.ndarray, cut: float, degree: int, dtype: Any
    ) -> None:
        centre, radius = self._interval(cut)
        data, hubs = np.empty(len(self._data), dtype), self._hubs
        np.divide(self._data, radius, out=data)
        data[self._diagonal] = (self._data[self._diagonal] - centre) / radius
        mapped = sparse.csr_array((data, self.matrix.indices, self.matrix.indptr))
        hub_diagonal = np.outer(1 - self._shrink[hubs], values / radius)

        def recur(panel: np.ndarray, columns: slice, shares_rows: bool) -> np.ndarray:
            def product(_: Any, x: np.ndarray, factor: float, plus: Any) -> np.ndarray:
                out = multiply(mapped, x, factor, plus, plus, parallel=shares_rows)
                if len(hubs):
                    out[hubs] += factor * hub_diagonal[:, columns] * x[hubs]
                return out

            *_, panel = chebyshev_terms(product, [mapped] * degree, panel)
            return panel

        by_panels(recur, block, dtype, COST * len(data), degree)
        for first in range(0, block.shape[1], PANEL):
            panel = block[:, first : first + PANEL]
            deflate_panel(panel, self.null, 0.0, panel)

    def _interval(self, cut: float) -> tuple[float, float]:
        """Return the centre and radius of what is damped: from ``cut`` to the top."""
        top = 2 * self._cap + (cut if len(self._hubs) else 0)
        top = max(top, 1.1 * cut)
        return (top + cut) / 2, (top - cut) / 2


class Inverse:
    """Chebyshev polynomials in the inverse of the Laplacian."""

    first_degree, has_single = 2, False

    def __init__(self, matrix: sparse.csr_array, null: np.ndarray) -> None:
        self._shift = ROUND_OFF * diagonal_bound(matrix)
        order = minimum_degree(*pattern(matrix), np.zeros(len(null), RECORD))
        parents, counts = cholesky.count_columns(*pattern(reordered(matrix, order)))
        by_subtree = np.empty_like(order)
        by_subtree[cholesky.postorder(parents)] = np.arange(len(order))
        self.order, starts = order[by_subtree], np.r_[0, counts[by_subtree].cumsum()]
        self.matrix, self.null = reordered(matrix, self.order), null[self.order]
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

    def max_degree(self, cut: float, dtype: Any) -> int:
        return 10  # applied root by root, a longer polynomial is unstable

    def apply(
        self, block: np.ndarray, values: np.ndarray, cut: float, degree: int, dtype: Any
    ) -> None:
        # The last root is moved onto 0, the inverse of the highest eigenvalues: a
        # trace of those would otherwise make up most of the residual.
        roots = np.cos(np.pi * (np.arange(degree) + 0.5) / degree)
        roots = (roots - roots[-1]) / (1 - roots[-1]) / (cut + self._shift)

        def solve(panel: np.ndarray, *_: Any) -> np.ndarray:
            solved = empty(panel.shape, dtype)
            deflate_panel(panel, self.null, 0.0, solved)
            for root in roots:
                solve_panel(*self._factor, panel, solved)
                deflate_panel(solved, self.null, -root, panel)
                panel, solved = solved, panel
            return panel

        work = 2 * COST * len(self._factor[1])
        by_panels(solve, block, dtype, work, degree, can_share=False)


def diagonal_bound(matrix: sparse.csr_array) -> float:
    """Bound the eigenvalues of a symmetric Laplacian of either kind."""
    return 2 * float(matrix.diagonal().max())
