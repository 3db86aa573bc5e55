"""Denoising wavelet coefficients, of shape (n_bands, n_nodes, n_signals)."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from skgraph._validation.signals import allocate
from skgraph.graph import Graph
from skgraph.graph._laplacians import degrees
from skgraph.graph._operators import loopless_weights
from skgraph.graph._weighting import learn_weighting, reweighted
from skgraph.spectral._filters.design import Filters
from skgraph.spectral._filters.estimates import random_signs
from skgraph.spectral._filters.exact import ExactFilters

_THRESHOLDS = {"garrote": 2.0, "hard": 3.0, "soft": 1.5}
_MEDIAN_OF_ABSOLUTE_NORMAL = 0.6744897501960817
_HUB = 3  # times the median degree
_PROBES = 64
_PROBES_AT_ONCE = 16


class Denoiser:
    """Wavelet shrinkage by one bank on one graph. Signals are columns."""

    def __init__(self, filters: Filters, n_bands: int, n_nodes: int) -> None:
        self.filters, self.gains = filters, noise_gains(filters, n_bands, n_nodes)

    def finest(self, signals: np.ndarray) -> np.ndarray:
        """Return the finest band, in which white noise keeps its variance.

        A bank may reach beyond the spectrum, so what passes next to nothing is skipped.
        """
        energies = (self.gains**2).sum(axis=1)
        return self._band(
            signals, np.flatnonzero(energies >= 0.02 * energies.max())[-1]
        )

    def coarse(self, signals: np.ndarray) -> np.ndarray:
        """Return likewise the wavelet band at the lower quartile of the spectrum."""
        below = (self.gains**2).sum(axis=1).cumsum()
        band = max(int(np.searchsorted(below, below[-1] / 4)), 1)
        return self._band(signals, min(band, len(below) - 1))

    def noise(self, signals: np.ndarray) -> np.ndarray:
        """Return each signal's noise level, from the median of the finest band.

        Few fine coefficients hold signal, and a median ignores them (Donoho's rule).
        """
        return robust_std(self.finest(signals), axis=0)

    def denoise(self, signals: np.ndarray, limits: np.ndarray, mode: str) -> np.ndarray:
        """Shrink each signal by its limit, which is for atoms of length 1."""
        means, bands = self._decompose(signals)
        for band, gain in zip(bands[1:], self.gains[1:], strict=True):
            shrink(band, np.outer(gain, limits), mode)
        return self.filters.invert(bands) + means

    def _band(self, signals: np.ndarray, band: int) -> np.ndarray:
        if not band or not (gains := self.gains[band]).any():
            return np.zeros((1, signals.shape[1]))
        kept = gains >= 0.1 * gains.max()
        return self._decompose(signals)[1][band, kept] / gains[kept, None]

    def _decompose(self, signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means = signals.mean(axis=0, dtype=np.float64).astype(signals.dtype)
        bands = allocate((len(self.gains), *signals.shape), signals.dtype)
        self.filters.analyze(signals - means, bands)
        return means, bands


def robust_std(values: np.ndarray, axis: int | None = None) -> Any:
    """Return the standard deviation around 0, from the median absolute value."""
    return np.median(np.abs(values), axis=axis) / _MEDIAN_OF_ABSOLUTE_NORMAL


def evened(graph: Graph) -> list[Graph]:
    """Return graphs on which a bank's bands are of use at all nodes, the surest first.

    The heaviest node sets the top of the combinatorial spectrum, and so may push all
    other nodes into the low-pass band.
    """
    graph = reweighted(graph, learn_weighting(graph))
    degree = degrees(graph)
    if not degree.any() or degree.max() <= _HUB * np.median(degree[degree > 0]):
        return [graph]
    edges = loopless_weights(graph, "both").tocoo()
    metropolis = edges.data / np.maximum(degree[edges.row], degree[edges.col])
    return [Graph(sparse.csr_array((metropolis, edges.coords), edges.shape)), graph]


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


def check_noise(noise: Any, n_signals: int) -> np.ndarray:
    """Return a noise level for each signal."""
    levels = np.asarray(noise, dtype=np.float64)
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
