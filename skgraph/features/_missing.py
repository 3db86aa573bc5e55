"""Columns with missing values."""

import numpy as np


def presence(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct masks of present values as columns, and each column's."""
    is_present = ~np.isnan(values)
    seen: dict[bytes, int] = {}
    packed = np.packbits(is_present, axis=0).T
    which = np.array([seen.setdefault(c.tobytes(), len(seen)) for c in packed])
    return is_present[:, np.unique(which, return_index=True)[1]], which


def empty_columns(values: np.ndarray) -> np.ndarray:
    """Return the positions of the columns in which every value is missing."""
    suspects = np.flatnonzero(np.isnan(values[:64]).all(axis=0))
    return suspects[[bool(np.isnan(values[:, i]).all()) for i in suspects]]


def zero_filled(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Put 0 for the missing values of some columns, in place."""
    for i in columns:
        values[np.isnan(values[:, i]), i] = 0
    return values
