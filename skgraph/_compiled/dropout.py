"""ReLU and dropout in one pass.

Whether an entry is dropped is a hash of the seed, its node and its column. That is
far quicker than a generator, and it is the same whichever other rows are computed.
"""

import numpy as np

from skgraph._compiled.jit import inline, kernel

# What one entry costs here, in multiply-adds of a dense product.
COST = 16


@kernel
def drop_dense(
    x: np.ndarray,
    floor: float,
    rate: float,
    nodes: np.ndarray,
    seed: int,
    out: np.ndarray,
    kept: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Zero the entries up to ``floor`` and a share ``rate`` of all; scale the rest."""
    threshold, scale = np.uint32(rate * 2.0**32), x.dtype.type(1 / (1 - rate))
    low, zero = x.dtype.type(floor), x.dtype.type(0)
    for row in range(np.uint64(start), np.uint64(stop)):
        key = _mix(_mix(nodes[row]) + seed)
        for column in range(np.uint64(x.shape[1])):
            value = x[row, column]
            is_drawn = (
                _mix(key + np.uint32(column) * np.uint32(0x9E3779B9)) >= threshold
            )
            keep = is_drawn & (not value <= low)  # so that NaN stays in sight
            kept[row, column] = keep
            out[row, column] = value * scale if keep else zero


@kernel
def scale_kept(
    x: np.ndarray,
    kept: np.ndarray,
    scale: float,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Set ``out`` to ``x * kept * scale`` over a range of the flat arrays."""
    factor, zero = x.dtype.type(scale), x.dtype.type(0)
    for i in range(np.uint64(start), np.uint64(stop)):
        value = x[i] * factor
        out[i] = value if kept[i] else zero


@kernel
def drop_stored(
    values: np.ndarray, keys: np.ndarray, rate: float, seed: int, out: np.ndarray
) -> None:
    """Apply dropout to a sparse matrix's stored entries, known by their keys."""
    threshold, scale = np.uint32(rate * 2.0**32), np.float32(1 / (1 - rate))
    for i in range(len(values)):
        value = values[i] * scale
        out[i] = value if _mix(_mix(keys[i]) + seed) >= threshold else np.float32(0)


@inline
def _mix(key: int) -> np.uint32:
    """Scramble 32 bits, with the constants of MurmurHash3's finaliser."""
    bits = np.uint32(key)
    bits = np.uint32(np.uint32(bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B))
    bits = np.uint32(np.uint32(bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35))
    return np.uint32(bits ^ (bits >> 16))
