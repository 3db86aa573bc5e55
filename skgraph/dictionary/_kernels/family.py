"""What the alternating loop asks of a family of kernels, and the family of one."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from skgraph.dictionary._codes.atoms import Atoms, unit_atoms
from skgraph.dictionary._codes.spaces import Space
from skgraph.dictionary._kernels.problem import Problem
from skgraph.kernels import Band, Chebyshev, Gaussian
from skgraph.spectral._filters.design import gains_of

Kernels = list[Any]

_IDLE_SHARE = 0.5
_N_POINTS = 257


@dataclass(frozen=True)
class Family:
    """The kernels that may be learned on a space."""

    space: Space
    regularization: float
    needs_few_readings: ClassVar[bool] = False
    """Whether held-out readings alone are enough to improve the kernels."""

    def start(self, edges: np.ndarray) -> Kernels:
        """Return kernels that part the spectrum near ``edges``, which span [0, 1]."""
        raise NotImplementedError

    def openings(self, n_kernels: int) -> list[Kernels]:
        """Return starts for the first run: even bands, and narrower at either end."""
        even = np.linspace(0, 1, n_kernels + 1)
        return [self.start(even**power) for power in (1, 2, 0.6)]

    def nearest(self, points: np.ndarray, gains: np.ndarray) -> Kernels:
        """Return kernels that are near the given gains at evenly spaced points."""
        raise NotImplementedError

    def improve(self, kernels: Kernels, problem: Problem) -> Kernels:
        """Return kernels with a lower loss plus penalty."""
        raise NotImplementedError

    def penalty(self, kernels: Kernels) -> float:
        """Return the term of the objective that ``regularization`` weighs."""
        raise NotImplementedError

    def reassign(self, kernels: Kernels, uses: np.ndarray) -> Kernels | None:
        """Give the least used kernel half the band of the most used, if they differ.

        Alternation often settles with one kernel standing in for two patterns and
        another idle, and no small step leads out of that.
        """
        idle, busy = uses.argmin(), uses.argmax()
        if uses[idle] >= _IDLE_SHARE * uses[busy]:
            return None
        points = np.linspace(0, self.space.top, _N_POINTS)
        gains = responses(kernels, points)
        lengths = np.linalg.norm(gains, axis=1).clip(1e-100)
        likeness = gains @ gains[idle] / lengths
        likeness[idle] = -np.inf
        gains[likeness.argmax()] += gains[idle]
        upper = np.cumsum(gains[busy] ** 2) / np.sum(gains[busy] ** 2)
        gains[idle], gains[busy] = gains[busy] * upper, gains[busy] * (1 - upper)
        return self.nearest(points, gains)


@dataclass(frozen=True)
class Fixed(Family):
    """Given kernels, which stay as they are."""

    kernels: Kernels

    def openings(self, n_kernels: int) -> list[Kernels]:
        return [self.kernels]

    def improve(self, kernels: Kernels, problem: Problem) -> Kernels:
        return kernels

    def penalty(self, kernels: Kernels) -> float:
        return 0.0

    def reassign(self, kernels: Kernels, uses: np.ndarray) -> None:
        return None


def responses(kernels: Kernels, eigenvalues: np.ndarray) -> np.ndarray:
    """Return gains of shape (n_kernels, n_eigenvalues)."""
    return np.array([gains_of(kernel, eigenvalues) for kernel in kernels])


def atoms_of(kernels: Kernels, space: Space) -> Atoms:
    """Return the dictionary of some kernels."""
    order = None
    if all(isinstance(kernel, Chebyshev) for kernel in kernels):
        order = max(np.size(kernel.coefficients) for kernel in kernels) - 1
    return unit_atoms(space, space.functions(partial(responses, kernels), order))


def stretched(kernel: Any, factor: float) -> Any:
    """Adapt a kernel of a learned kind to a spectrum ``factor`` times as long."""
    if isinstance(kernel, Chebyshev | Band):
        return replace(kernel, max_eigenvalue=factor * kernel.max_eigenvalue)
    if isinstance(kernel, Gaussian):
        return Gaussian(factor * kernel.center, factor * kernel.width)
    return kernel
