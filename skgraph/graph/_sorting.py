"""Sorting edges by their ends, and finding the runs of equal rows."""

import numpy as np
from scipy import sparse


def sort_rows(*columns: np.ndarray) -> list[np.ndarray]:
    """Sort rows of natural numbers stably. Return the order, and the sorted columns.

    Sorting keys with their places in the low bits is far quicker than argsort, and
    leaves nothing to gather.
    """
    size = len(columns[0])
    order = np.arange(size, dtype=sparse.get_index_dtype(maxval=size))
    parts = [*columns, order]
    widths = [int(part.max(initial=0)).bit_length() for part in parts]
    if sum(widths) > 64:
        for column in columns[::-1]:
            fits = len(columns) > 1
            own = sort_rows(column[order])[0] if fits else column.argsort(kind="stable")
            order = order[own]
        return [order, *(column[order] for column in columns)]
    keys = columns[0].astype(np.uint64)
    for part, width in zip(parts[1:], widths[1:], strict=True):
        keys <<= width
        np.bitwise_or(keys, part, out=keys, dtype=np.uint64, casting="unsafe")
    if (keys[:-1] < keys[1:]).all():
        return [order, *map(np.array, columns)]
    keys.sort()
    parts = [*map(np.empty_like, columns), order]
    for part, width in zip(parts[::-1], widths[::-1], strict=True):
        np.bitwise_and(keys, 2**width - 1, out=part, casting="unsafe")
        keys >>= width
    return [order, *parts[:-1]]


def pair_order(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the stable order by source and then by target."""
    return sort_rows(sources, targets)[0]


def by_key(keys: np.ndarray, n_keys: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort numbers below ``n_keys``, stably. Return the order, and each one's start."""
    order, keys = sort_rows(keys)
    return order, key_starts(keys, n_keys).astype(order.dtype)


def key_starts(keys: np.ndarray, n_keys: int) -> np.ndarray:
    """Return where each of 0..n_keys begins among sorted numbers."""
    if len(keys) < 16 * n_keys:
        return np.append(0, np.bincount(keys, minlength=n_keys).cumsum())
    return np.append(keys.searchsorted(np.arange(n_keys, dtype=keys.dtype)), len(keys))


def run_starts(*columns: np.ndarray) -> np.ndarray:
    """Mark the rows that differ from the one before them."""
    is_first = np.zeros(len(columns[0]), bool)
    is_first[:1] = True
    for column in columns:
        is_first[1:] |= column[1:] != column[:-1]
    return is_first


def in_long_runs(is_first: np.ndarray) -> np.ndarray:
    """Mark the rows that are not alone in their run, given `run_starts`."""
    return ~(is_first & np.roll(is_first, -1))
