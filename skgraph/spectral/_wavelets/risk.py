"""Choosing how far to shrink by Stein's unbiased risk estimate (SURE).

If white noise of variance 1 is added to a signal to give ``y``, subtracting ``h(y)``
changes the squared error by ``|h|² - 2 div h`` on average. That is 0 for the input
itself, and quadratic in the weights of a mixture of several ``h``.
"""

import numpy as np

from skgraph.spectral._filters.estimates import random_signs
from skgraph.spectral._wavelets.thresholding import Denoiser

_FACTORS = 0.5, 1.0, 2.0  # of the usual threshold
_ENOUGH_VALUES = 30_000
_STEP = 0.2  # of the finite difference, in standard deviations of the noise


def least_risk(
    denoisers: list[Denoiser],
    signals: np.ndarray,
    levels: np.ndarray,
    threshold: float,
    mode: str,
) -> np.ndarray:
    """Return the mixture of the signals and their shrunk forms with the least risk."""
    denoised = signals.copy(order="K")
    if not levels.any():
        return denoised
    rules = [(one, factor * threshold) for one in denoisers for factor in _FACTORS]
    shares = _shares(rules, signals, levels, mode)
    for (denoiser, limit), share in zip(rules, shares.tolist(), strict=True):
        if share > 1e-6:
            denoised += share * (
                denoiser.denoise(signals, limit * levels, mode) - signals
            )
    return denoised


def _shares(
    rules: list[tuple[Denoiser, float]],
    signals: np.ndarray,
    levels: np.ndarray,
    mode: str,
) -> np.ndarray:
    from scipy.optimize import nnls  # slow to import

    # Many signals are thinned, and few are repeated, each time with another probe.
    noisy, count = np.flatnonzero(levels), -(-_ENOUGH_VALUES // len(signals))
    chosen = noisy[np.arange(count) * len(noisy) // count]
    sample = signals[:, chosen].astype(np.float64)
    sample = (sample - sample.mean(axis=0)) / levels[chosen]
    probes = random_signs(*sample.shape)
    both = np.hstack([sample, sample + _STEP * probes])
    removed, divergences = [], []
    for denoiser, limit in rules:
        rest = both - denoiser.denoise(both, np.full(2 * count, limit), mode)
        removed.append(rest[:, :count].ravel())
        divergences.append(
            np.mean(probes * (rest[:, count:] - rest[:, :count])) / _STEP
        )
    gram = np.inner(removed, removed) / sample.size
    root = np.linalg.cholesky(gram + 1e-6 * np.eye(len(rules)))
    shares = nnls(root.T, np.linalg.solve(root, divergences))[0]
    return shares / max(shares.sum(), 1)
