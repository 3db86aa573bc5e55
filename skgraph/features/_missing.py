"""Preparing columns with missing values for weighted means."""

import numpy as np


def presence(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct masks of present values as columns, and each column's."""
    is_present = ~np.isnan(values)
    seen: dict[bytes, int] = {}
    packed = np.packbits(is_present, axis=0).T
    which = np.array([seen.setdefault(c.tobytes(), len(seen)) for c in packed])
    return is_present[:, np.unique(which, return_index=True)[1]], which
