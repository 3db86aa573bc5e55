"""Denoising wavelet coefficients, of shape (n_bands, n_nodes, n_signals)."""

from numbers import Real
from typing import Any

import numpy as np

from skgraph.spectral._design import Filters
from skgraph.spectral._estimates import random_signs
from skgraph.spectral._exact import ExactFilters

_THRESHOLDS = {"garrote": 2.0, "hard": 3.0, "soft": 1.5}
_MEDIAN_OF_ABSOLUTE_NORMAL = 0.6744897501960817
_PROBES = 64
_PROBES_AT_ONCE = 16


def noise_gains(filters: Filters, n_bands: int, n_nodes: int) -> np.ndarray:
    """Return the standard deviation of each coefficient under unit white noise.

    That is the length of its atom. On a large graph it is estimated, to about 9%.
    """
    if isinstance(filters, ExactFilters) or n_nodes <= _PROBES:
        batches = [np.eye(n_nodes)]
    else:
        probes = random_signs(n_nodes, _PROBES) / _PROBES**0.5
        batches = np.hsplit(probes, _PROBES // _PROBES_AT_ONCE)
    variances = np.zeros((n_bands, n_nodes))
    bands = np.empty((n_bands, *batches[0].shape), batches[0].dtype)
    for batch in batches:
        filters.analyze(batch, bands)
        variances += np.einsum("bns,bns->bn", bands, bands)
    return np.sqrt(variances)


def estimate_noise(bands: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Return each signal's noise level, from the median of the finest band.

    Few fine coefficients hold signal, and a median ignores them (Donoho's rule). A
    bank may reach beyond the spectrum, so bands that pass next to nothing are skipped.
    """
    energies = (gains**2).sum(axis=1)
    finest = np.flatnonzero(energies >= 0.02 * energies.max())[-1]
    heard = gains[finest] >= 0.1 * gains[finest].max()
    if not finest or not gains[finest].any():
        return np.zeros(bands.shape[2])
    sizes = np.abs(bands[finest, heard]) / gains[finest, heard, None]
    return np.median(sizes, axis=0) / _MEDIAN_OF_ABSOLUTE_NORMAL


def noise_levels(noise: Any, bands: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Return each signal's noise level: as given, or else estimated."""
    if noise is None:
        return estimate_noise(bands, gains)
    levels, n_signals = np.asarray(noise, dtype=np.float64), bands.shape[2]
    if levels.shape not in [(), (n_signals,)] or not (levels >= 0).all():
        raise ValueError(
            "noise is a standard deviation: a number that is not negative, or one for "
            f"each of the {n_signals} signals. Leave it out to have it estimated."
        )
    return np.broadcast_to(levels, n_signals)


def check_rule(mode: str, threshold: float | None) -> float:
    """Return the threshold to use with a mode."""
    if mode not in _THRESHOLDS:
        raise ValueError(f"mode must be one of {list(_THRESHOLDS)}; got {mode!r}.")
    if threshold is None:
        return _THRESHOLDS[mode]
    if not isinstance(threshold, Real) or not 0 <= threshold < np.inf:
        raise ValueError(
            "threshold counts standard deviations of the noise, as in threshold=3; "
            f"got {threshold!r}."
        )
    return threshold


def shrink(band: np.ndarray, limits: np.ndarray, mode: str) -> None:
    """Zero the coefficients within their limits, and shrink the others, in place."""
    sizes = np.abs(band)
    ratios = np.divide(limits, sizes, out=np.ones_like(band), where=sizes > limits)
    if mode == "hard":
        band *= ratios < 1
    else:
        band *= 1 - (ratios if mode == "soft" else ratios**2)
