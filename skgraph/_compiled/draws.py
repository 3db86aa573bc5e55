"""Random draws for kernels, made by hashing a key and a counter.

A draw depends on what it is for, such as step 3 of walk 17, and not on the draws
before it. So no state is shared, and any number of threads gives the same result.
"""

import numpy as np

from skgraph._compiled.jit import frozen, inline, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(2**32 - 1)


@inline
def random_bits(key: int | np.uint64, counter: int) -> np.uint64:
    """Return 64 bits by SplitMix64. They can be the key of further draws."""
    bits = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def below(bits: np.uint64, count: int) -> int:
    """Turn the high half of the bits into one of ``range(count)``; count < 2**32."""
    return np.int64(((bits >> _HALF) * np.uint64(count)) >> _HALF)  # type: ignore[return-value]


@inline
def uniform(bits: np.uint64) -> float:
    """Turn bits into a number in [0, 1)."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@inline
def draw(bits: np.uint64, table: np.ndarray, start: int, stop: int) -> int:
    """Turn bits into one of ``range(start, stop)``, a segment of an `alias_table`."""
    slot = below(bits, stop - start)
    threshold, alias = table[start + slot, 0], np.int64(table[start + slot, 1])
    return start + (slot if (bits & _LOW_HALF) < threshold else alias)  # type: ignore[return-value]


def alias_table(weights: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray:
    """Prepare to `draw` indices in proportion to ``weights``, in constant time.

    ``bounds`` cuts the weights into segments that are drawn from separately, as the
    ``indptr`` of a CSR matrix does. A segment of zeros is drawn from evenly.
    """
    bounds = np.array([0, len(weights)]) if bounds is None else bounds
    return frozen(_pair_up(frozen(weights, np.float64), frozen(bounds, np.int64)))


@kernel
def _pair_up(weights: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Vose's method: each slot short of the mean is topped up from one above it."""
    table = np.zeros((len(weights), 2), dtype=np.uint32)
    longest = 0
    for segment in range(len(bounds) - 1):
        longest = max(longest, bounds[segment + 1] - bounds[segment])
    levels = np.empty(longest)
    short, tall = np.empty(longest, np.int64), np.empty(longest, np.int64)

    for segment in range(len(bounds) - 1):
        start, size = bounds[segment], bounds[segment + 1] - bounds[segment]
        largest = total = 0.0
        for slot in range(size):
            table[start + slot, 1] = slot
            largest = max(largest, weights[start + slot])
        if not largest:
            continue
        for slot in range(size):
            levels[slot] = weights[start + slot] / largest  # the sum cannot overflow
            total += levels[slot]
        n_short = n_tall = 0
        for slot in range(size):
            levels[slot] *= size / total
            if levels[slot] < 1:
                short[n_short], n_short = slot, n_short + 1
            else:
                tall[n_tall], n_tall = slot, n_tall + 1
        while n_short and n_tall:
            slot, donor = short[n_short - 1], tall[n_tall - 1]
            table[start + slot, 0] = np.uint32(levels[slot] * 2.0**32)
            table[start + slot, 1] = donor
            levels[donor] -= 1 - levels[slot]
            if levels[donor] < 1:
                short[n_short - 1], n_tall = donor, n_tall - 1
            else:
                n_short -= 1
    return table
