"""Kernels with a free gain at each eigenvalue (Zhang, Dong and Frossard, 2012)."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from skgraph._linalg.series import bands_between, evaluate
from skgraph.dictionary._codes.spaces import Eigenbasis
from skgraph.dictionary._kernels.family import Family, Kernels
from skgraph.dictionary._kernels.problem import Problem
from skgraph.kernels import Tabulated

_START_ORDER = 8
_MASKED_STEPS = 8


@dataclass(frozen=True)
class Tables(Family):
    """Equal eigenvalues share a gain, so the choice of eigenvectors does not matter."""

    space: Eigenbasis
    n_kernels: int

    def start(self, edges: np.ndarray) -> Kernels:
        series, points = bands_between(edges, _START_ORDER), self._distinct()[0]
        return self._kernels(evaluate(series, self.space.top, points))

    def nearest(self, points: np.ndarray, gains: np.ndarray) -> Kernels:
        own = self._distinct()[0]
        return self._kernels(np.array([np.interp(own, points, row) for row in gains]))

    def improve(self, kernels: Kernels, problem: Problem) -> Kernels:
        """Solve a small system at each eigenvalue.

        Missing values couple those systems. They then precondition conjugate gradients.
        """
        vectors, (_, firsts, groups) = self.space.eigenvectors, self._distinct()
        products, targets = problem.by_frequency(self.space)
        ridge = self.regularization * problem.energy / len(vectors)
        ridges = ridge + (problem.shares @ vectors**2).T
        ridges += 1e-12 * (products.max() or 1.0)
        blocks = np.add.reduceat(
            products + ridges[..., None] * np.eye(len(kernels)), firsts
        )
        inverses, wanted = np.linalg.inv(blocks), np.add.reduceat(targets, firsts)

        def solve(flat: np.ndarray) -> np.ndarray:
            return np.vecdot(inverses, flat.reshape(len(firsts), 1, -1)).ravel()

        def multiply(flat: np.ndarray) -> np.ndarray:
            gains = flat.reshape(wanted.shape)[groups]
            return np.add.reduceat(
                self._masked_product(problem, gains) + ridges * gains, firsts
            ).ravel()

        last = np.transpose([kernel.gains for kernel in kernels])
        if np.isnan(problem.signals.min()):
            shape = wanted.size, wanted.size
            system, guess = (
                LinearOperator(shape, f, dtype=float) for f in (multiply, solve)
            )
            flat, _ = cg(
                system, wanted.ravel(), last.ravel(), M=guess, maxiter=_MASKED_STEPS
            )
        else:
            flat = solve(wanted)
        gains = flat.reshape(wanted.shape)
        is_used = products.diagonal(axis1=1, axis2=2).any(axis=0) & gains.any(axis=0)
        return self._kernels(np.where(is_used, gains, last).T)

    def penalty(self, kernels: Kernels) -> float:
        groups = self._distinct()[2]
        return sum(np.mean(kernel.gains[groups] ** 2) for kernel in kernels)

    def _masked_product(self, problem: Problem, gains: np.ndarray) -> np.ndarray:
        """Multiply gains, of shape (n_nodes, n_bands), by the Hessian of the error."""
        vectors, total = self.space.eigenvectors, np.zeros_like(gains)
        for rows, spectra in problem.atoms.spectra(problem.codes, self.space):
            fitted = np.einsum("sl,sml->ml", gains.T.copy(), spectra) @ vectors.T
            fitted *= ~np.isnan(problem.signals[rows])
            total += np.einsum("sml,ml->sl", spectra, fitted @ vectors).T
        return total

    def _distinct(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the distinct eigenvalues, their first places, and each one's group."""
        values = self.space.eigenvalues
        is_new = np.diff(values, prepend=-np.inf) > 1e-9 * self.space.top
        return values[is_new], np.flatnonzero(is_new), is_new.cumsum() - 1

    def _kernels(self, gains: np.ndarray) -> Kernels:
        """Scale each kernel so that its largest gain is 1; atoms stay the same."""
        points = self._distinct()[0]
        peaks = np.take_along_axis(gains, np.abs(gains).argmax(1)[:, None], 1)
        return [Tabulated(points, row) for row in gains / np.where(peaks, peaks, 1)]
