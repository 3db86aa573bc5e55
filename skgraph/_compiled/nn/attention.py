"""The passes of attention over some rows of a CSR pattern.

The entries of row i are ``bounds[i]:bounds[i + 1]``, and ``columns`` names their
sources. Scores and weights have a row for each entry and a column for each head. The
heads share the columns of node features equally.
"""

from typing import Any

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import inline, kernel
from skgraph._compiled.nn.dropout import _mix

NEGATIVE_SLOPE = 0.2
_LOOK_AHEAD = 24  # entries


@inline
def _entries(bounds: np.ndarray, row: int) -> Any:
    # Unsigned indices spare numba's test for negative ones.
    return range(np.uint64(bounds[row]), np.uint64(bounds[row + 1]))


@inline
def _expect(x: np.ndarray, columns: np.ndarray, entry: int) -> None:
    """Ask for the row of ``x`` that a later entry will read."""
    later: Any = np.int64(entry) + _LOOK_AHEAD
    source = columns[min(later, len(columns) - 1)]
    simd.prefetch(x, source, 0, simd.zeros(x, 32))


@kernel
def additive_scores(
    bounds: np.ndarray,
    columns: np.ndarray,
    own: np.ndarray,
    neighbor: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set ``out`` to ``LeakyReLU(own[row] + neighbor[column])``."""
    slope = out.dtype.type(NEGATIVE_SLOPE)
    for row in range(len(bounds) - 1):
        for entry in _entries(bounds, row):
            source = np.uint64(columns[entry])
            for head in range(out.shape[1]):
                total = own[row, head] + neighbor[source, head]
                out[entry, head] = max(total, slope * total)


@kernel
def additive_gradient(
    bounds: np.ndarray,
    columns: np.ndarray,
    own: np.ndarray,
    neighbor: np.ndarray,
    grad: np.ndarray,
    grad_own: np.ndarray,
    grad_neighbor: np.ndarray,
) -> None:
    """Add the gradients of `additive_scores` given ``grad``, that of its output."""
    low, one = grad.dtype.type(NEGATIVE_SLOPE), grad.dtype.type(1)
    for row in range(len(bounds) - 1):
        for entry in _entries(bounds, row):
            _expect(neighbor, columns, entry)
            _expect(grad_neighbor, columns, entry)
            source = np.uint64(columns[entry])
            for head in range(grad.shape[1]):
                is_positive = own[row, head] + neighbor[source, head] > 0
                term = grad[entry, head] * (one if is_positive else low)
                grad_own[row, head] += term
                grad_neighbor[source, head] += term


@kernel
def dot_scores(
    bounds: np.ndarray,
    columns: np.ndarray,
    own: np.ndarray,
    neighbor: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set ``out`` to each head's ``own[row] · neighbor[column]``."""
    width = own.shape[1] // out.shape[1]

    def part(row: int, source: int, start: int, count: int, zero: Any) -> Any:
        first = simd.load(own, row, start, count, zero)
        return simd.dot(first, simd.load(neighbor, source, start, count, zero))

    wide, narrow = simd.zeros(own, 64), simd.zeros(own, 16)
    wide_end = width - width % 64
    for row in range(len(bounds) - 1):
        for entry in _entries(bounds, row):
            _expect(neighbor, columns, entry)
            source = columns[entry]
            for head in range(out.shape[1]):
                total, start = out.dtype.type(0), head * width
                for i in range(0, wide_end, 64):
                    total += part(row, source, start + i, 64, wide)
                for i in range(wide_end, width, 16):
                    total += part(row, source, start + i, width - i, narrow)
                out[entry, head] = total


@kernel
def subtract_maxima(bounds: np.ndarray, scores: np.ndarray) -> None:
    """Make each row's highest score 0, so that no exponential overflows."""
    highest = np.empty(scores.shape[1], scores.dtype)
    for row in range(len(bounds) - 1):
        highest[:] = -np.inf
        for entry in _entries(bounds, row):
            for head in range(len(highest)):
                highest[head] = max(highest[head], scores[entry, head])
        for entry in _entries(bounds, row):
            for head in range(len(highest)):
                scores[entry, head] -= highest[head]


@kernel
def normalize(bounds: np.ndarray, values: np.ndarray, weights: np.ndarray) -> None:
    """Multiply ``weights`` by the entries' ``values``, and make each row sum to 1."""
    totals = np.empty(weights.shape[1], weights.dtype)
    tiny = weights.dtype.type(1e-37)
    for row in range(len(bounds) - 1):
        totals[:] = 0
        for entry in _entries(bounds, row):
            value = max(values[entry], tiny)
            for head in range(len(totals)):
                weights[entry, head] *= value
                totals[head] += weights[entry, head]
        for entry in _entries(bounds, row):
            for head in range(len(totals)):
                weights[entry, head] /= totals[head]


@kernel
def drop_weights(
    bounds: np.ndarray,
    columns: np.ndarray,
    targets: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    rate: float,
    seed: int,
    out: np.ndarray,
) -> None:
    """Apply dropout by a hash of the seed, the two nodes and the head."""
    threshold, scale = np.uint32(rate * 2.0**32), out.dtype.type(1 / (1 - rate))
    zero = out.dtype.type(0)
    for row in range(len(bounds) - 1):
        row_key = _mix(_mix(targets[row]) + seed)
        for entry in _entries(bounds, row):
            key = _mix(row_key + sources[columns[entry]])
            for head in range(out.shape[1]):
                draw = _mix(key + np.uint32(head) * np.uint32(0x9E3779B9))
                weight = weights[entry, head] * scale
                out[entry, head] = zero if draw < threshold else weight


@kernel
def softmax_gradient(
    bounds: np.ndarray, weights: np.ndarray, kept: np.ndarray, grad: np.ndarray
) -> None:
    """Turn the gradient of the ``kept`` weights into that of the scores."""
    totals = np.empty(weights.shape[1], weights.dtype)
    for row in range(len(bounds) - 1):
        totals[:] = 0
        for entry in _entries(bounds, row):
            for head in range(len(totals)):
                grad[entry, head] *= kept[entry, head]
                totals[head] += grad[entry, head]
        for entry in _entries(bounds, row):
            for head in range(len(totals)):
                grad[entry, head] -= weights[entry, head] * totals[head]


@kernel
def heads_product(
    bounds: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set ``out`` to each head's weighted sum of its columns of ``x``."""
    width, zero = x.shape[1] // weights.shape[1], simd.zeros(x, 16)
    for row in range(len(out)):
        for entry in _entries(bounds, row):
            _expect(x, columns, entry)
        for head in range(weights.shape[1]):
            for i in range(0, width, 16):
                total, start = zero, head * width + i
                for entry in _entries(bounds, row):
                    message = simd.load(x, columns[entry], start, width - i, zero)
                    total = simd.multiply_add(weights[entry, head], message, total)
                simd.store(out, row, start, width - i, total)
