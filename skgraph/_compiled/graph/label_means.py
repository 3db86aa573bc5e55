"""Turning sums of labels over walks into means that say nothing of a node's own."""

import numpy as np

from skgraph._compiled.draws import random_bits
from skgraph._compiled.jit import inline, kernel

N_FOLDS = 10
"""The noise is that which this many folds of cross-fitting would add."""

_GRID = 2.0**40
_LEAST_WEIGHT = 2.0**-24


@inline
def _bell(bits: np.uint64) -> float:
    """Turn bits into a nearly normal number, by adding their four quarters."""
    total = 0.0
    for shift in range(0, 64, 16):
        total += np.int64((bits >> np.uint64(shift)) & np.uint64(0xFFFF))
    return (total / 0xFFFF - 2) * 3**0.5


@kernel
def remove_own(sums: np.ndarray, own: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """Return the sums less what each node sent itself, given values within [-1, 1].

    Rounding takes away the round-off, by which trees could tell what was subtracted.
    """
    out = np.empty_like(sums)
    for row in range(len(sums)):
        for column in range(sums.shape[1]):
            rest = sums[row, column] - returns[row] * own[row, column]
            out[row, column] = np.rint(rest * _GRID) / _GRID + 0.0
    return out


@kernel
def noisy_means(
    sums: np.ndarray,
    weight_columns: np.ndarray,
    has_squares: bool,
    shares: np.ndarray,
    keys: np.ndarray,
    counter: int,
    out: np.ndarray,
) -> None:
    """Divide the first columns by their weights, and add noise to means of many.

    Numbers are followed by their squares; other labels are 0 or 1. ``shares`` is
    one over the effective number of labels in each row's means.
    """
    width = out.shape[1]
    for row in range(len(out)):
        share = shares[row]
        for column in range(width):
            weight = sums[row, weight_columns[column]]
            if weight < _LEAST_WEIGHT:
                out[row, column] = np.nan
                continue
            mean = sums[row, column] / weight
            if share < 1 / N_FOLDS:
                if has_squares:
                    square = sums[row, width + column] / weight
                    variance = max(square * (1 - 1e-9) - mean**2, 0)
                else:
                    rate = (mean + share / 2) / (1 + share)
                    variance = max(rate * (1 - rate), 0)
                scale = np.sqrt(variance * share * (1 / N_FOLDS - share))
                mean += scale * _bell(random_bits(keys[row], counter + column))
            out[row, column] = mean if has_squares else min(max(mean, 0), 1)
