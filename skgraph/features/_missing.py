"""Columns with missing values."""

import numpy as np


def presence(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct masks of present values as columns, and each column's."""
    is_present = ~np.isnan(values)
    seen: dict[bytes, int] = {}
    packed = np.packbits(is_present, axis=0).T
    which = np.array([seen.setdefault(c.tobytes(), len(seen)) for c in packed])
    return is_present[:, np.unique(which, return_index=True)[1]], which


def values_needed(n_rows: int) -> int:
    """Return how many values a column needs, or scikit-learn's boosted trees fail.

    Of over 10,000 rows they hold some out, which may take all of a few values.
    """
    return 8 if n_rows > 10_000 else 1


def empty_columns(values: np.ndarray) -> np.ndarray:
    """Return the positions of the columns with fewer than `values_needed`."""
    least = values_needed(len(values))
    suspects = np.flatnonzero((~np.isnan(values[:64])).sum(axis=0) < least)
    return suspects[[bool((~np.isnan(values[:, i])).sum() < least) for i in suspects]]


def zero_filled(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Put 0 for the missing values of some columns, in place."""
    for i in columns:
        values[np.isnan(values[:, i]), i] = 0
    return values
