"""Kernels for one filter. Their parameters are in the units of the eigenvalues."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.special import expit

from skgraph._compat.sklearn import Interval
from skgraph._validation.constraints import NOT_NEGATIVE, POSITIVE
from skgraph.kernels._base import Kernel, check_coefficients, public


@public
@dataclass(repr=False, eq=False)
class Heat(Kernel):
    """Diffusion: ``exp(-scale * λ)``.

    Parameters
    ----------
    scale : float, default=1.0
        How long heat flows. More is smoother.

    Examples
    --------
    >>> from skgraph.kernels import Heat
    >>> Heat(scale=2)([0, 1]).round(3).tolist()
    [1.0, 0.135]
    """

    scale: float = 1.0
    _parameter_constraints: ClassVar[dict[str, Any]] = {"scale": [NOT_NEGATIVE]}

    def _gain(self, eigenvalues: np.ndarray) -> np.ndarray:
        return np.exp(-self.scale * eigenvalues)


@public
@dataclass(repr=False, eq=False)
class Tikhonov(Kernel):
    """``1 / (1 + alpha * λ)``, which minimises ``|f - x|² + alpha * f'Lf``.

    Parameters
    ----------
    alpha : float, default=1.0
        The price of roughness. More is smoother.

    Examples
    --------
    >>> from skgraph.kernels import Tikhonov
    >>> Tikhonov(alpha=3)([0, 1]).tolist()
    [1.0, 0.25]
    """

    alpha: float = 1.0
    _parameter_constraints: ClassVar[dict[str, Any]] = {"alpha": [NOT_NEGATIVE]}

    def _gain(self, eigenvalues: np.ndarray) -> np.ndarray:
        return 1 / (1 + self.alpha * eigenvalues)


@dataclass(repr=False, eq=False)
class _Cutoff(Kernel):
    cutoff: float = 0.5
    _: KW_ONLY
    steepness: float = 8.0
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "cutoff": [POSITIVE],
        "steepness": [POSITIVE],
    }


@public
class LowPass(_Cutoff):
    """Keep what varies slowly: ``1 / (1 + (λ / cutoff) ** steepness)``.

    Parameters
    ----------
    cutoff : float, default=0.5
        The eigenvalue at which the gain is 1/2.
    steepness : float, default=8.0
        A steeper edge needs a polynomial of higher order.

    Examples
    --------
    >>> from skgraph.kernels import LowPass
    >>> LowPass(cutoff=1)([0, 1, 2]).round(2).tolist()
    [1.0, 0.5, 0.0]
    """

    def _gain(self, eigenvalues: np.ndarray) -> np.ndarray:
        return _edge(eigenvalues, self.cutoff, -self.steepness)


@public
class HighPass(_Cutoff):
    """Keep what varies quickly: one minus `LowPass`.

    Parameters
    ----------
    cutoff : float, default=0.5
        The eigenvalue at which the gain is 1/2.
    steepness : float, default=8.0
        A steeper edge needs a polynomial of higher order.

    Examples
    --------
    >>> from skgraph.kernels import HighPass
    >>> HighPass(cutoff=1)([0, 1, 2]).round(2).tolist()
    [0.0, 0.5, 1.0]
    """

    def _gain(self, eigenvalues: np.ndarray) -> np.ndarray:
        return _edge(eigenvalues, self.cutoff, self.steepness)


@public
@dataclass(repr=False, eq=False)
class BandPass(Kernel):
    """The product of a `HighPass` at ``low`` and a `LowPass` at ``high``.

    Parameters
    ----------
    low, high : float, default=0.5 and 1.5
        The eigenvalues at the edges of the band.
    steepness : float, default=8.0
        Steeper edges need a polynomial of higher order.

    Examples
    --------
    >>> from skgraph.kernels import BandPass
    >>> BandPass(0.2, 1)([0, 0.5, 2]).round(2).tolist()
    [0.0, 1.0, 0.0]
    """

    low: float = 0.5
    high: float = 1.5
    _: KW_ONLY
    steepness: float = 8.0
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "low": [POSITIVE],
        "high": [POSITIVE],
        "steepness": [POSITIVE],
    }

    def _gain(self, eigenvalues: np.ndarray) -> np.ndarray:
        if self.low >= self.high:
            raise ValueError(
                f"The band is empty: low={self.low} must be below high={self.high}."
            )
        rising = _edge(eigenvalues, self.low, self.steepness)
        return rising * _edge(eigenvalues, self.high, -self.steepness)


@public
@dataclass(repr=False, eq=False)
class Gaussian(Kernel):
    """A bump: ``exp(-((λ - center) / width) ** 2)``.

    Parameters
    ----------
    center : float, default=0.0
        The eigenvalue at which the gain is 1.
    width : float, default=0.5
        The distance at which it has fallen to 1/e.

    Examples
    --------
    >>> from skgraph.kernels import Gaussian
    >>> Gaussian(center=1, width=1)([0, 1]).round(3).tolist()
    [0.368, 1.0]
    """

    center: float = 0.0
    width: float = 0.5
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "center": [Interval(Real, None, None, closed="neither")],
        "width": [POSITIVE],
    }

    def _gain(self, eigenvalues: np.ndarray) -> np.ndarray:
        return np.exp(-(((eigenvalues - self.center) / self.width) ** 2))


@public
@dataclass(repr=False, eq=False)
class Polynomial(Kernel):
    """``sum(coefficients[k] * λ ** k)``, which reaches as many hops as its degree.

    Parameters
    ----------
    coefficients : sequence of float, default=(1.0, -0.5)
        From the constant term upwards.

    Examples
    --------
    >>> from skgraph.kernels import Polynomial
    >>> Polynomial([1, 0, 2])([0, 3]).tolist()
    [1.0, 19.0]
    """

    coefficients: Sequence[float] = (1.0, -0.5)
    _parameter_constraints: ClassVar[dict[str, Any]] = {"coefficients": ["array-like"]}

    def _gain(self, eigenvalues: np.ndarray) -> np.ndarray:
        check_coefficients(self)
        return np.asarray(polyval(eigenvalues, self.coefficients))


def _edge(eigenvalues: np.ndarray, cutoff: float, steepness: float) -> np.ndarray:
    """Return ``1 / (1 + (cutoff / λ) ** steepness)`` without overflow."""
    with np.errstate(divide="ignore"):
        return expit(steepness * np.log(eigenvalues.clip(0) / cutoff))
