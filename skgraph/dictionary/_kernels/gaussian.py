"""Gaussian kernels with learned centres and widths (after Turhan and Vural, 2021)."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from skgraph.dictionary._kernels.family import Family, Kernels
from skgraph.dictionary._kernels.problem import Problem
from skgraph.kernels import Gaussian

# In shares of the spectrum. A narrower bump would need a series of very high order.
_MIN_WIDTH, _MAX_WIDTH = 0.02, 4.0
# One update moves a centre by this many widths at most, and a log width by this much.
_MAX_STEP = 0.3


@dataclass(frozen=True)
class Gaussians(Family):
    """The penalty pulls centres to 0, and widths to an even share of the spectrum."""

    n_kernels: int
    needs_few_readings: ClassVar[bool] = True

    def start(self, edges: np.ndarray) -> Kernels:
        centres = np.r_[0, (edges[1:-1] + edges[2:]) / 2]
        return self._kernels(centres, np.diff(edges))

    def openings(self, n_kernels: int) -> list[Kernels]:
        """Add nested low-pass kernels, which suit smooth signals."""
        ladder = np.geomspace(_MIN_WIDTH, 1 / n_kernels, n_kernels)
        return [*super().openings(n_kernels), self._kernels(0 * ladder, ladder)]

    def nearest(self, points: np.ndarray, gains: np.ndarray) -> Kernels:
        shares, points = gains / gains.sum(axis=1)[:, None], points / self.space.top
        centres = shares @ points
        variances = np.vecdot(shares, (points - centres[:, None]) ** 2)
        return self._kernels(centres, np.sqrt(2 * variances))

    def improve(self, kernels: Kernels, problem: Problem) -> Kernels:
        """Take a Gauss-Newton step, within the range where a bump is nearly linear.

        Heights are free too, since the next codes will absorb them.
        """
        count, (centres, widths) = self.n_kernels, self._parameters(kernels)
        terms = self.space.functions(partial(_terms, kernels))
        hessian, linear = problem.quadratic(terms.reshape(count, 3, -1))
        pull = linear - hessian @ np.tile([1.0, 0, 0], count)
        # The penalty is the sum of (offsets + gradients * step) ** 2.
        zeros, ones = np.zeros(count), np.ones(count)
        offsets = np.c_[zeros, centres, np.log(count * widths)].ravel()
        derivatives = np.c_[zeros, widths, ones].ravel()
        hessian += np.diag(self.regularization * derivatives**2)
        pull -= self.regularization * derivatives * offsets
        low = np.c_[-ones, -centres / widths, np.log(_MIN_WIDTH / widths)].ravel()
        high = np.c_[ones, (1 - centres) / widths, np.log(_MAX_WIDTH / widths)].ravel()
        bounds = low.clip(-_MAX_STEP), high.clip(None, _MAX_STEP)
        _, shift, stretch = _minimize(hessian, pull, bounds).reshape(count, 3).T
        return self._kernels(centres + shift * widths, widths * np.exp(stretch))

    def penalty(self, kernels: Kernels) -> float:
        centres, widths = self._parameters(kernels)
        return np.sum(centres**2 + np.log(self.n_kernels * widths) ** 2)

    def _parameters(self, kernels: Kernels) -> np.ndarray:
        return np.transpose([(k.center, k.width) for k in kernels]) / self.space.top

    def _kernels(self, centres: np.ndarray, widths: np.ndarray) -> Kernels:
        pairs = np.c_[centres.clip(0, 1), widths.clip(_MIN_WIDTH, _MAX_WIDTH)]
        return [Gaussian(*pair) for pair in (self.space.top * pairs).tolist()]


def _terms(kernels: Kernels, eigenvalues: np.ndarray) -> np.ndarray:
    """Return each bump, then its derivatives by centre / width and by log width."""
    rows = []
    for kernel in kernels:
        bump, z = kernel(eigenvalues), (eigenvalues - kernel.center) / kernel.width
        rows += [bump, 2 * z * bump, 2 * z**2 * bump]
    return np.array(rows)


def _minimize(
    hessian: np.ndarray, pull: np.ndarray, bounds: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """Minimise ``step' H step - 2 pull' step`` within a box."""
    from scipy.optimize import lsq_linear  # slow to import

    size = np.abs(hessian).max() or 1.0
    root = np.linalg.cholesky(hessian / size + 1e-9 * np.eye(len(hessian)))
    return lsq_linear(root.T, np.linalg.solve(root, pull / size), bounds, "bvls").x
