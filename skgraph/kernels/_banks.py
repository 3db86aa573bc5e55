"""Banks of wavelet kernels. Each stretches itself over the graph's spectrum."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from skgraph._compat.sklearn import Interval
from skgraph.kernels._base import Bank, public


@dataclass(repr=False, eq=False)
class _Dilations(Bank):
    """One wavelet at geometric scales, as in Hammond et al. (2011)."""

    lowpass_factor: float = 20.0
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "lowpass_factor": [Interval(Real, 1, None, closed="left")]
    }

    def _gains(self, relative: np.ndarray, n_scales: int) -> np.ndarray:
        scales = (2 * self.lowpass_factor) ** np.linspace(1, 0, n_scales)
        lowpass = self._lowpass(self.lowpass_factor * relative)
        return np.vstack([lowpass, self._wavelet(np.outer(scales, relative))])

    def _lowpass(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _wavelet(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError


@public
class Spline(_Dilations):
    """Hammond's wavelets: ``x²``, then a cubic on [1, 2], then ``4 / x²``.

    Parameters
    ----------
    lowpass_factor : float, default=20.0
        The low-pass band ends near the top eigenvalue divided by this.

    Examples
    --------
    >>> from skgraph.kernels import Spline
    >>> Spline()([0.0], n_scales=2).round(3).tolist()
    [[1.385], [0.0], [0.0]]
    """

    def _lowpass(self, x: np.ndarray) -> np.ndarray:
        peak_of_wavelet = 1 + 2 / 27**0.5
        return peak_of_wavelet * np.exp(-np.square((x / 0.6) ** 2))

    def _wavelet(self, x: np.ndarray) -> np.ndarray:
        cubic = ((x - 6) * x + 11) * x - 5
        return np.where(x < 1, x**2, np.where(x < 2, cubic, 4 / x.clip(2) ** 2))


@public
class MexicanHat(_Dilations):
    """``x exp(-x)``: smooth, so it needs a low order and its atoms are compact.

    Parameters
    ----------
    lowpass_factor : float, default=20.0
        The low-pass band ends near the top eigenvalue divided by this.

    Examples
    --------
    >>> from skgraph.kernels import MexicanHat
    >>> MexicanHat()([0.0, 2.0], n_scales=2).round(2).tolist()
    [[0.44, 0.0], [0.0, 0.0], [0.0, 0.37]]
    """

    def _lowpass(self, x: np.ndarray) -> np.ndarray:
        return 1.2 / np.e * np.exp(-np.square((x / 0.4) ** 2))

    def _wavelet(self, x: np.ndarray) -> np.ndarray:
        return x * np.exp(-x)


@public
class Meyer(Bank):
    """A tight frame of octaves: the squared gains sum to 1.

    Examples
    --------
    >>> from skgraph.kernels import Meyer
    >>> (Meyer()([0.1, 1.3]) ** 2).sum(axis=0).round(9).tolist()
    [1.0, 1.0]
    """

    def _gains(self, relative: np.ndarray, n_scales: int) -> np.ndarray:
        t = (np.outer(2.0 ** np.arange(n_scales, 0, -1), relative) - 1).clip(0, 1)
        angles = np.pi / 2 * t**4 * (35 + t * (-84 + t * (70 - 20 * t)))
        ones = np.ones_like(relative)
        return np.vstack([ones, np.sin(angles)]) * np.vstack([np.cos(angles), ones])


@public
class Itersine(Bank):
    """A tight frame of evenly spaced bands: the squared gains sum to 1.

    Examples
    --------
    >>> from skgraph.kernels import Itersine
    >>> Itersine()([0.0, 1.0], n_scales=2).round(2).tolist()
    [[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]]
    """

    def _gains(self, relative: np.ndarray, n_scales: int) -> np.ndarray:
        offsets = n_scales * relative - np.arange(n_scales + 1)[:, None]
        return np.sin(np.pi / 2 * np.cos(np.pi / 2 * offsets.clip(-1, 1)) ** 2)


@public
class HalfCosine(Bank):
    """A tight frame of evenly spaced Hann windows: the squared gains sum to 9/8.

    It needs at least two scales.

    Examples
    --------
    >>> from skgraph.kernels import HalfCosine
    >>> (HalfCosine()([0.1, 1.3]) ** 2).sum(axis=0).round(9).tolist()
    [1.125, 1.125]
    """

    def _gains(self, relative: np.ndarray, n_scales: int) -> np.ndarray:
        if n_scales < 2:
            raise ValueError("Half-cosine bands overlap in threes: set n_scales >= 2.")
        phases = (n_scales - 1) * relative + 2 - np.arange(n_scales + 1)[:, None]
        return np.sin(np.pi / 3 * phases.clip(0, 3)) ** 2


@public
@dataclass(repr=False, eq=False)
class SpectrumAdapted(Bank):
    """A bank warped so that its bands follow the eigenvalues (Shuman et al., 2015).

    Bands are narrow where eigenvalues are dense. A tight bank stays tight.

    Parameters
    ----------
    bank : Bank, optional
        The bank to warp; `Itersine` by default.
    distribution : sequence of float, optional
        The share of the eigenvalues below evenly spaced points, rising from 0 at the
        bottom of the spectrum to 1 at its top. `GraphWaveletTransform` estimates it
        from its graph, without eigenvectors.

    Examples
    --------
    >>> from skgraph.kernels import SpectrumAdapted
    >>> bank = SpectrumAdapted(distribution=[0, 0.5, 0.8, 0.9, 1])
    >>> bank([0.5], n_scales=2).round(2).tolist()
    [[0.0], [1.0], [0.0]]
    """

    bank: Bank | None = None
    _: KW_ONLY
    distribution: Sequence[float] | np.ndarray | None = None
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "bank": [Bank, None],
        "distribution": ["array-like", None],
    }

    def _gains(self, relative: np.ndarray, n_scales: int) -> np.ndarray:
        from scipy.interpolate import PchipInterpolator  # slow to import

        shares = np.asarray(self.distribution, dtype=np.float64)
        if shares.ndim != 1 or len(shares) < 2 or not (np.diff(shares) >= 0).all():
            raise ValueError(
                "distribution must rise from 0 to 1. To estimate it from a graph, fit "
                "GraphWaveletTransform(graph=graph, kernel=SpectrumAdapted()) and use "
                "its kernel_."
            )
        warp = PchipInterpolator(np.linspace(0, 1, len(shares)), shares)
        return (self.bank or Itersine())(warp(relative), n_scales, 1)
