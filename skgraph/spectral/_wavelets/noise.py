"""The level of white noise in signals, which are columns here.

What is rough from node to node need not be noise. But white noise is in every band,
at every node and in every direction, so each of those gives an upper bound on it,
and the lowest counts. Too high a level does harm; too low a one only does less good.
"""

import numpy as np
from scipy.special import chdtri

from skgraph.spectral._wavelets.thresholding import Denoiser, robust_std

_MOST_SIGNALS = 1024
_MOST_VALUES = 1_000_000
_SHARES = 0.1, 0.25, 0.5  # the quantiles that are compared with those of pure noise
_DOUBT = 1.5  # standard errors that are added to a bound, since the lowest is taken
_WHITE = 0.9  # a lowest bound within this share of Donoho's level confirms it
_FLAT = 1.25  # so does a band with at most this many times the noise's variance
_LEAST_ENERGY = 150  # in variances of the noise; with less, chance hides roughness


def noise_floor(denoiser: Denoiser, signals: np.ndarray) -> np.ndarray:
    """Return the standard deviation of the noise in each signal."""
    levels = denoiser.noise(signals).astype(np.float64)
    noisy = np.flatnonzero(levels)
    if not len(noisy):
        return levels
    most = int(np.clip(_MOST_VALUES // len(signals), 16, _MOST_SIGNALS))
    chosen = noisy[:: -(-len(noisy) // most)]
    sample = signals[:, chosen].astype(np.float64)
    varies = np.ptp(sample, axis=1) > 0  # a stuck sensor says nothing of the others
    sample -= sample.mean(axis=0)
    factors = 1 / levels[chosen]
    share = max(_bound(denoiser, sample, factors, varies), 1e-3)
    factors /= min(share, 1)
    roughness = _roughness(denoiser, sample * factors, share)
    return levels * min(share, 1) * max(1 - roughness, 0) ** 0.5


def _roughness(denoiser: Denoiser, scaled: np.ndarray, share: float) -> float:
    """Return how much of the lowest bound's variance, here 1, may still be signal.

    The weights are empirical, from sensor readings and from waves with steps.
    """
    n_nodes, n_signals = scaled.shape
    # Under white noise the bounds agree, the upper spectrum is flat, and the finest
    # band has no heavy tails.
    disagreement = max((_WHITE / share) ** 2 - 1, 0)
    slope = max(robust_std(denoiser.coarse(scaled)) ** 2 - _FLAT, 0)
    tails = max(np.square(denoiser.finest(scaled)).mean() - _FLAT, 0)
    # Slope and tails matter less the smaller their part in the variance, as beside a
    # step, and the more signals there are to show roughness in the bounds.
    variance = scaled.var()
    weight = 100 / (variance * n_signals * n_nodes**0.5)
    leakage = weight * (slope + 2 * tails) + 3 * slope / n_nodes
    chance = (_LEAST_ENERGY / (variance * scaled.size)) ** 3
    caution = min(0.5 + 6 / n_signals**0.5 + 20 / n_nodes, 3)
    return float(caution * disagreement + leakage + chance)


def _bound(
    denoiser: Denoiser, signals: np.ndarray, factors: np.ndarray, varies: np.ndarray
) -> float:
    """Bound the noise that the signals have in common once multiplied by factors."""
    scaled = signals * factors
    bounds = [_by_nodes(denoiser.finest(scaled))]
    if len(factors) > 1 and varies.any():
        # What all signals share is no noise. The rest has one degree of freedom less.
        basis = np.linalg.qr(factors[:, None], mode="complete")[0][:, 1:]
        changes = scaled @ basis
        bounds += [_by_nodes(denoiser.finest(changes)), _by_nodes(changes[varies])]
        if len(factors) > 3:
            bounds.append(_by_directions(changes[varies]))
    return min(bounds)


def _by_nodes(values: np.ndarray) -> float:
    """Compare the quietest nodes with the chi-squared distribution."""
    (n_nodes, freedom), shares = values.shape, np.array(_SHARES)
    found = np.quantile(np.square(values).sum(axis=1), shares)
    lowest = shares - _DOUBT * np.sqrt(shares * (1 - shares) / n_nodes)
    return float(np.sqrt(found / chdtri(freedom, 1 - lowest.clip(1e-6))).min())


def _by_directions(changes: np.ndarray) -> float:
    """Compare the smallest singular values with those of a matrix of pure noise."""
    noise = np.random.default_rng(0).standard_normal(changes.shape)
    found, pure = (_singular_values(m - m.mean(axis=0)) for m in (changes, noise))
    ratios = []
    for share in _SHARES:
        count = min(max(int(share * len(pure)), 4), len(pure))
        freedom = count * (count + abs(changes.shape[0] - changes.shape[1]))
        ratio = np.linalg.norm(found[:count]) / (np.linalg.norm(pure[:count]) + 1e-30)
        ratios.append(ratio * (1 + _DOUBT / freedom**0.5))
    return float(min(ratios))


def _singular_values(matrix: np.ndarray) -> np.ndarray:
    """Return them in rising order."""
    gram = matrix.T @ matrix if len(matrix) > matrix.shape[1] else matrix @ matrix.T
    return np.sqrt(np.linalg.eigvalsh(gram).clip(0))
