"""Rows that are consecutive times: a power spectrum for each principal component.

``rows @ basis`` gives the components, and a cosine transform along time their waves.
These are taken to be independent, with a power for each octave of frequency.
"""

from collections.abc import Callable

import numpy as np
from scipy.fft import dct, idct

from skgraph._linalg.conjugate_gradients import conjugate_gradients

_LOWEST_BAND = 8
_PRIOR_FREQUENCIES = 4
_FINEST_GRID = 512


def flat_spectra(n_times: int, variances: np.ndarray) -> np.ndarray:
    """Return the powers of white noise, as (n_octaves, n_components)."""
    n_octaves = 1 + max(int(np.log2(n_times / _LOWEST_BAND)), 1)
    return np.tile(variances, (n_octaves, 1))


def learn_spectra(
    centred: np.ndarray,
    missing: np.ndarray,
    basis: np.ndarray,
    spectra: np.ndarray,
    n_rounds: int,
    rng: np.random.Generator,
    tick: Callable[[], object],
) -> np.ndarray:
    """Improve the spectra by sampling the missing values and measuring the result.

    Expected values would not do: they are smoother than the readings they stand for.
    """
    n_times, sample = len(centred), centred.copy()
    shape = _on_grid(spectra, _FINEST_GRID).mean(axis=0)
    members = _octave_weights(len(spectra), n_times)
    for _ in range(n_rounds):
        powers = _on_grid(spectra, n_times)
        noise = rng.standard_normal(sample.shape) / np.sqrt(powers)
        target = idct(noise, axis=0, norm="ortho") @ basis.T
        _solve(sample, missing, basis, powers, max_steps=12, target=target)
        seen = dct(sample @ basis, axis=0, norm="ortho") ** 2
        counts = members.sum(axis=0)[:, None]
        ratios = (
            spectra * (members.T @ (seen / powers) + 1e-3) / (counts + 1e-3) / shape
        )
        usual = np.exp(np.log(ratios).mean(axis=1, keepdims=True))
        drawn = counts * ratios + _PRIOR_FREQUENCIES * usual
        spectra = shape * (drawn / (counts + _PRIOR_FREQUENCIES)).clip(1e-6)
        tick()
    return spectra


def fill_in_time(
    centred: np.ndarray, missing: np.ndarray, basis: np.ndarray, spectra: np.ndarray
) -> np.ndarray:
    """Return the rows imputed by the values expected from all rows."""
    filled = centred.copy()
    _solve(filled, missing, basis, _on_grid(spectra, len(filled)), max_steps=1000)
    return filled


def towards_lines(filled: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Return the way to straight lines between a node's readings, less if far apart.

    Spectra describe the usual behaviour, and miss what one node does for a while.
    """
    times = np.arange(len(missing))[:, None]
    before = np.maximum.accumulate(np.where(missing, -1, times))
    after = np.minimum.accumulate(np.where(missing, len(missing), times)[::-1])[::-1]
    is_between, spans = (before >= 0) & (after < len(missing)), (after - before).clip(2)
    first, last = (
        np.take_along_axis(filled, t % len(missing), 0) for t in (before, after)
    )
    lines = first + (last - first) * (times - before) / spans
    return is_between * (lines - filled) * 2 / spans


def _solve(
    x: np.ndarray,
    missing: np.ndarray,
    basis: np.ndarray,
    powers: np.ndarray,
    max_steps: int,
    target: np.ndarray | float = 0.0,
) -> None:
    def precision(rows: np.ndarray) -> np.ndarray:
        waves = dct(rows @ basis, axis=0, norm="ortho", overwrite_x=True) / powers
        return idct(waves, axis=0, norm="ortho", overwrite_x=True) @ basis.T

    steps = missing / (basis**2 @ (1 / powers).mean(axis=0))
    conjugate_gradients(precision, x, steps, max_steps=max_steps, target=target)


def _on_grid(spectra: np.ndarray, n_times: int) -> np.ndarray:
    """Return the power of each cosine. Of a few times, each covers a wide band."""
    n_parts = -(-_FINEST_GRID // n_times)
    fine = np.exp(_octave_weights(len(spectra), n_times * n_parts) @ np.log(spectra))
    return fine.reshape(n_times, n_parts, -1).mean(axis=1)


def _octave_weights(n_octaves: int, n_times: int) -> np.ndarray:
    """Share each frequency between the two nearest octaves, the highest first."""
    places = -np.log2((np.arange(n_times) + 0.5) / n_times) - 0.25
    distances = places.clip(0, n_octaves - 1)[:, None] - np.arange(n_octaves)
    return (1 - np.abs(distances)).clip(0)
