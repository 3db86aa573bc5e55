"""Chebyshev series of functions on a spectrum, and the order that they need."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.chebyshev import chebval
from scipy.fft import dct

MAX_ORDER = 4096

_MAX_INVERSE_ORDER = 2**18

Responses = Callable[[np.ndarray], np.ndarray]
"""Maps eigenvalues to gains of shape (n_bands, n_eigenvalues)."""


def grid(max_eigenvalue: float, n_intervals: int) -> np.ndarray:
    """Return the Chebyshev points of [0, max_eigenvalue], from the top down to 0."""
    cosines = np.cos(np.linspace(0, np.pi, n_intervals + 1))
    return max_eigenvalue * (1 + cosines) / 2


def expand(responses: Responses, max_eigenvalue: float, order: int) -> np.ndarray:
    """Return the series that equal the bands at the roots of ``T_(order + 1)``.

    These are the polynomials of Hammond's toolbox and of PyGSP.
    """
    roots = grid(max_eigenvalue, 2 * order + 2)[1::2]
    series = dct(responses(roots)) / len(roots)
    series[:, 0] /= 2
    return series


def expand_within(
    responses: Responses, max_eigenvalue: float, tol: float
) -> np.ndarray | None:
    """Return a shortest series that errs by ``tol`` times the largest gain at most.

    It is exact at eigenvalue 0, where the error would be multiplied by the offset of
    a signal. Return None if that takes an order above `MAX_ORDER`.
    """
    gains = responses(grid(max_eigenvalue, 2 * MAX_ORDER))
    series, allowed = _coefficients(gains), tol * np.abs(gains).max()

    def shortened(order: int) -> np.ndarray:
        head, at_zero = series[:, : order + 1], (-1.0) ** np.arange(order + 1)
        # Shared among all terms, the correction is a narrow peak at 0.
        return head + np.outer(gains[:, -1] - head @ at_zero, at_zero / (order + 1))

    def fits(order: int) -> bool:
        errors = on_grid(shortened(order), 2 * MAX_ORDER) - gains
        return np.abs(errors).max() <= allowed

    # The norm of the tail bounds the error from below, and twice its sum from above.
    backwards = np.abs(series[:, :0:-1])
    low = int((np.sqrt((backwards**2).cumsum(1).max(0) / 2) > allowed).sum())
    high = int((2 * backwards.cumsum(1).max(0) > allowed).sum())
    if high > MAX_ORDER and not fits(high := MAX_ORDER):
        return None
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if fits(middle) else (middle + 1, high)
    return shortened(high)


def evaluate(
    coefficients: np.ndarray, max_eigenvalue: float, eigenvalues: np.ndarray
) -> np.ndarray:
    """Return the gain of each series at the given eigenvalues."""
    return chebval(2 * eigenvalues / max_eigenvalue - 1, coefficients.T)


def on_grid(coefficients: np.ndarray, n_intervals: int | None = None) -> np.ndarray:
    """Return the gain of each series on a `grid`, by default one that resolves it."""
    n_intervals = n_intervals or _n_intervals(coefficients.shape[1])
    halved = np.zeros((len(coefficients), n_intervals + 1))
    halved[:, : coefficients.shape[1]] = coefficients
    halved[:, 1:-1] /= 2
    return dct(halved, type=1)


def power(gains: np.ndarray) -> np.ndarray:
    """Return the sum of the squared bands, which an inverse has to divide by."""
    total = (gains**2).sum(axis=0)
    if total.min() <= 1e-10 * total.max():
        raise _not_invertible()
    return total


def reciprocal_power(coefficients: np.ndarray, tol: float) -> np.ndarray:
    """Return the series of ``1 / sum(bands ** 2)``, down to terms of size ``tol``."""
    n_intervals = _n_intervals(coefficients.shape[1])
    while n_intervals <= 2 * _MAX_INVERSE_ORDER:
        gains = 1 / power(on_grid(coefficients, n_intervals))[None]
        series = _coefficients(gains)
        floor = max(tol / 100, 1e-15) * gains.max()
        order = np.flatnonzero(np.abs(series[0]) > floor)[-1]
        if 2 * order < n_intervals:
            return series[:, : order + 1]
        n_intervals *= 2
    raise _not_invertible()


def _not_invertible() -> ValueError:
    return ValueError(
        "All bands are close to zero on some part of the spectrum, so what a signal "
        "had there is lost. Use a bank that covers it, such as kernel='itersine', more "
        "scales, or a higher order; skgraph.plot.response(model) shows the gap."
    )


def _n_intervals(order: int) -> int:
    return max(1 << (8 * order).bit_length(), 512)


def _coefficients(gains: np.ndarray) -> np.ndarray:
    series = dct(gains, type=1) / (gains.shape[1] - 1)
    series[:, [0, -1]] /= 2
    return series


def bands_between(edges: np.ndarray, order: int) -> np.ndarray:
    """Return series that are never negative and sum to 1, one between each two edges.

    The edges rise from 0 to 1, in shares of the spectrum. Each series is a band's
    indicator blurred by Jackson's kernel, the sharpest one that is not negative.
    """
    angles, k = np.arccos(2 * edges - 1)[:, None], np.arange(order + 1)
    integrals = angles * np.sinc(angles * k / np.pi) * np.where(k, 2, 1) / np.pi
    window = np.sin(np.pi * (k + 1) / (order + 2))
    damping = np.correlate(window, window, "full")[order:] / (window @ window)
    return -np.diff(integrals, axis=0) * damping
