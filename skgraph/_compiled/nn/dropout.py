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
    x: np.ndarray, floor: float, rate: float, nodes: np.ndarray, seed: int
) -> None:
    """Zero the entries up to ``floor`` and a share ``rate`` of all; scale the rest."""
    threshold, scale = np.uint32(rate * 2.0**32), x.dtype.type(1 / (1 - rate))
    low, zero = x.dtype.type(floor), x.dtype.type(0)
    for row in range(x.shape[0]):
        key = _mix(_mix(nodes[row]) + seed)
        for column in range(x.shape[1]):
            value = x[row, column]
            draw = _mix(key + np.uint32(column) * np.uint32(0x9E3779B9))
            is_dropped = (draw < threshold) | (value <= low)  # NaN stays in sight
            x[row, column] = zero if is_dropped else value * scale


@kernel
def gate(output: np.ndarray, gradient: np.ndarray, rate: float) -> None:
    """Overwrite what `drop_dense` left with the gradient for what it was given."""
    scale, zero = output.dtype.type(1 / (1 - rate)), output.dtype.type(0)
    for row in range(output.shape[0]):
        for column in range(output.shape[1]):
            grad = gradient[row, column] * scale
            output[row, column] = grad if output[row, column] != zero else zero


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
