"""The kernels that a dictionary ends up with, for use as any other kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.polynomial.chebyshev import chebval

from skgraph._compat.sklearn import Interval
from skgraph._validation.constraints import COUNT, POSITIVE
from skgraph.kernels._base import Bank, Kernel, check_coefficients, public


@public
@dataclass(repr=False, eq=False)
class Chebyshev(Kernel):
    """A polynomial in the Chebyshev basis, which stays accurate at any degree.

    Parameters
    ----------
    coefficients : sequence of float, default=(0.5, -0.5)
        Of ``T_k(2 * λ / max_eigenvalue - 1)``, from k = 0 upwards.
    max_eigenvalue : float, default=2.0
        The end of the interval that the series is meant for.

    Examples
    --------
    >>> from skgraph.kernels import Chebyshev
    >>> Chebyshev([0, 0, 1])([0, 1, 2]).tolist()
    [1.0, -1.0, 1.0]
    """

    coefficients: Sequence[float] | np.ndarray = (0.5, -0.5)
    max_eigenvalue: float = 2.0
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "coefficients": ["array-like"],
        "max_eigenvalue": [POSITIVE],
    }

    def _gain(self, eigenvalues: np.ndarray) -> np.ndarray:
        check_coefficients(self)
        points = 2 * eigenvalues / self.max_eigenvalue - 1
        return np.asarray(chebval(points, self.coefficients))


@public
@dataclass(repr=False, eq=False)
class Tabulated(Kernel):
    """Given gains at given eigenvalues, joined by straight lines and level beyond.

    Parameters
    ----------
    eigenvalues : sequence of float, default=(0.0, 2.0)
        In rising order.
    gains : sequence of float, default=(1.0, 0.0)
        One for each eigenvalue.

    Examples
    --------
    >>> from skgraph.kernels import Tabulated
    >>> Tabulated([0, 1], [1, 0])([0.25, 2]).tolist()
    [0.75, 0.0]
    """

    eigenvalues: Sequence[float] | np.ndarray = (0.0, 2.0)
    gains: Sequence[float] | np.ndarray = (1.0, 0.0)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "eigenvalues": ["array-like"],
        "gains": ["array-like"],
    }

    def _gain(self, eigenvalues: np.ndarray) -> np.ndarray:
        points, gains = np.asarray(self.eigenvalues), np.asarray(self.gains)
        is_table = points.ndim == 1 and len(points) and points.shape == gains.shape
        if not is_table or (np.diff(points) <= 0).any():
            raise ValueError(
                "eigenvalues must rise, and gains must hold one number for each, as in "
                "Tabulated([0, 1, 2], [1, 0.5, 0])."
            )
        return np.asarray(np.interp(eigenvalues, points, gains))


@public
@dataclass(repr=False, eq=False)
class Band(Kernel):
    """One band of a bank, as a kernel of its own.

    Parameters
    ----------
    bank : Bank
    index : int, default=0
        0 is the low-pass band, and ``n_scales`` the highest.
    n_scales : int, default=4
    max_eigenvalue : float, default=2.0
        The end of the spectrum that the bank covers.

    Examples
    --------
    >>> from skgraph.kernels import Band, Itersine
    >>> Band(Itersine(), 1, n_scales=2)([0, 1]).round(2).tolist()
    [0.0, 1.0]
    """

    bank: Bank
    index: int = 0
    n_scales: int = 4
    max_eigenvalue: float = 2.0
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "bank": [Bank],
        "index": [Interval(Integral, 0, None, closed="left")],
        "n_scales": [COUNT],
        "max_eigenvalue": [POSITIVE],
    }

    def _gain(self, eigenvalues: np.ndarray) -> np.ndarray:
        if self.index > self.n_scales:
            raise ValueError(
                f"A bank of {self.n_scales} scales has the bands 0 to {self.n_scales}; "
                f"got index={self.index}."
            )
        gains = self.bank(eigenvalues.ravel(), self.n_scales, self.max_eigenvalue)
        return gains[self.index].reshape(eigenvalues.shape)
