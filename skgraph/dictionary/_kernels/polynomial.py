"""Polynomial kernels that cover the spectrum (Thanou, Shuman and Frossard, 2014)."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import clarabel
import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy import sparse
from scipy.linalg import block_diag

from skgraph._linalg.series import bands_between, on_grid
from skgraph.dictionary._kernels.family import Family, Kernels
from skgraph.dictionary._kernels.problem import Problem
from skgraph.kernels import Chebyshev

# The solver sees the constraints at this many points for each degree.
_POINTS_PER_DEGREE = 12
_FINE_POINTS = 8192
_NEAR = 0.03
# What it costs to change a kernel's height, as a share of what the kernels explain.
_INERTIA = 1e-3


@dataclass(frozen=True)
class Polynomials(Family):
    """Each kernel lies in [0, 1], and their sum within ``epsilon`` of 1.

    The penalty is the squared coefficients of each kernel, and of ``(sum - 1) /
    epsilon``. Atoms say nothing of the kernels' heights; the second term settles them.
    """

    n_kernels: int
    _: KW_ONLY
    order: int
    epsilon: float

    def start(self, edges: np.ndarray) -> Kernels:
        return self._kernels(bands_between(edges, self.order))

    def nearest(self, points: np.ndarray, gains: np.ndarray) -> Kernels:
        terms, each = self._terms(points), np.eye(self.n_kernels)
        hessian = block_diag(np.kron(each, terms @ terms.T), each)
        linear = np.r_[(gains @ terms.T).ravel(), np.zeros(self.n_kernels)]
        guess, count = np.linalg.lstsq(terms.T, gains.T)[0].T.ravel(), len(points)
        return self._kernels(self._solve(hessian / count, linear / count, guess))

    def improve(self, kernels: Kernels, problem: Problem) -> Kernels:
        terms = self.space.functions(self._terms, self.order)
        hessian, linear = problem.quadratic(np.stack([terms] * self.n_kernels))
        # The next codes will absorb any change in a kernel's height, so the loss must
        # not resist one: it is taken at g - t * last, with a free t for each kernel.
        last = block_diag(*(kernel.coefficients for kernel in kernels))
        guess = last.sum(axis=0)
        explained = abs(guess @ linear) + self.regularization
        mix = np.vstack([np.eye(len(hessian)), -last])
        inertia = np.r_[
            np.zeros(len(hessian)), np.full(len(last), _INERTIA * explained)
        ]
        return self._kernels(
            self._solve(mix @ hessian @ mix.T + np.diag(inertia), mix @ linear, guess)
        )

    def penalty(self, kernels: Kernels) -> float:
        rows, targets = self._penalty_terms()
        flat = np.concatenate([kernel.coefficients for kernel in kernels])
        return np.sum((rows @ flat - targets) ** 2)

    def _penalty_terms(self) -> tuple[np.ndarray, np.ndarray]:
        size = self.n_kernels * (self.order + 1)
        sums = np.tile(np.eye(self.order + 1), self.n_kernels) / self.epsilon
        return np.vstack([np.eye(size), sums]), np.r_[np.zeros(size), sums[:, 0]]

    @cached_property
    def _constraints(self) -> tuple[sparse.csr_matrix, np.ndarray]:
        """A and b of ``A w <= b``, which bounds -g, g, -sum(g) and sum(g) on a grid."""
        each, ones = np.eye(self.n_kernels), np.ones(self.n_kernels)
        terms = on_grid(np.eye(self.order + 1), _POINTS_PER_DEGREE * self.order).T
        signs = sparse.coo_array(np.vstack([-each, each, -ones, ones]))
        limits = sparse.kron(signs, terms, "csc")
        limits.eliminate_zeros()
        limits.resize(limits.shape[0], limits.shape[1] + self.n_kernels)
        # Between its points a polynomial exceeds them by the inverse of this at most.
        slack = self.epsilon * np.cos(np.pi / 2 / _POINTS_PER_DEGREE)
        bounds = np.r_[0 * ones, ones, slack - 1, 1 + slack]
        return sparse.csr_matrix(limits), np.repeat(bounds, len(terms))

    def _solve(
        self, hessian: np.ndarray, linear: np.ndarray, guess: np.ndarray
    ) -> np.ndarray:
        """Minimise ``w'Hw - 2b'w`` plus the penalty; w is the coefficients, then t."""
        count, (rows, targets) = self.n_kernels, self._penalty_terms()
        size = rows.shape[1]
        hessian[:size, :size] += self.regularization * rows.T @ rows
        linear[:size] += self.regularization * rows.T @ targets
        unit, (limits, bounds) = np.abs(hessian).max() or 1.0, self._constraints
        objective = sparse.csc_matrix(np.triu(hessian) / unit), -linear / unit
        # Most constraints are far from binding. They join once a solution nears them.
        slack = bounds - limits @ np.r_[guess, np.zeros(count)]
        is_used = slack < _NEAR
        while True:
            solution = _minimize(*objective, limits[is_used].tocsc(), bounds[is_used])
            slack = bounds - limits @ solution
            if not (slack[~is_used] < 0).any():
                return self._within(solution[:size].reshape(count, -1))
            is_used |= slack < _NEAR

    def _within(self, series: np.ndarray) -> np.ndarray:
        """Move towards equal constants until the constraints hold between points."""
        epsilon, gains = self.epsilon, on_grid(series, _FINE_POINTS)
        level = 1 / max(self.n_kernels, 1 + epsilon / 2)
        total, sums = self.n_kernels * level, gains.sum(axis=0)
        excess = max(
            1,
            (level - gains.min()) / level,
            (gains.max() - level) / (1 - level),
            (total - sums.min()) / (total - 1 + epsilon),
            (sums.max() - total) / (1 + epsilon - total),
        )
        series = series / excess
        series[:, 0] += level * (1 - 1 / excess)
        return series

    def _terms(self, eigenvalues: np.ndarray) -> np.ndarray:
        return chebvander(2 * eigenvalues / self.space.top - 1, self.order).T

    def _kernels(self, series: np.ndarray) -> Kernels:
        return [Chebyshev(row.copy(), self.space.top) for row in series]


def _minimize(
    hessian: sparse.csc_matrix,
    linear: np.ndarray,
    limits: sparse.csc_matrix,
    bounds: np.ndarray,
) -> np.ndarray:
    """Minimise ``w'Hw / 2 + linear'w``, where ``limits @ w <= bounds``."""
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    settings.iterative_refinement_enable = False  # a third of the time, for no gain
    cones = [clarabel.NonnegativeConeT(len(bounds))]
    solver = clarabel.DefaultSolver(hessian, linear, limits, bounds, cones, settings)
    # If it stopped early, its last point will do: only the best iterate is kept.
    return np.array(solver.solve().x)
