"""Skip-gram with negative sampling: updating one table while the other stands still.

Rows then have no bearing on each other, so threads can share them out in any way and
the result is that of one thread. Tables are padded to a multiple of ``len(blank)``.
A walk that ended early is filled up with -1.
"""

from typing import Any

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.draws import below, draw, random_bits
from skgraph._compiled.jit import inline, kernel

# What a visit costs for each column, in multiply-adds of a dense product.
COST = 64

# This many negatives stand for those of all the pairs of a visit, and weigh as much.
_N_DRAWN = 8
# Visits along a walk share negatives, which keeps those in the cache: one is replaced
# after this many steps.
_STRIDE = 2
# So many bytes of a table's rows are asked for ahead of their use.
_BYTES_AHEAD = 2048
# No step moves the scores that it aims at by more than this on average, so training
# cannot blow up, whatever the rate, the window or the number of negatives.
_MAX_SHIFT = np.float32(0.5)

_LIMIT, _STEPS = 16, 32
_SCORES = (np.arange(2 * _LIMIT * _STEPS + 1) + 0.5) / _STEPS - _LIMIT
_SIGMOID = (1 / (1 + np.exp(-_SCORES))).astype(np.float32)


@kernel
def count_pairs(walks: np.ndarray, window: int, counts: np.ndarray) -> None:
    """Add to each node's count the number of pairs that `update` should find for it."""
    one_side = np.zeros(walks.shape[1])
    for room in range(1, len(one_side)):
        one_side[room] = one_side[room - 1] + max(window - room + 1, 0) / window
    for walk in walks:
        length = len(walk)
        while walk[length - 1] < 0:
            length -= 1
        for step in range(length):
            counts[walk[step]] += one_side[step] + one_side[length - 1 - step]


@kernel
def update(
    moving: np.ndarray,
    fixed: np.ndarray,
    noise: np.ndarray,
    strengths: np.ndarray,
    blank: tuple[float, ...],
    offset: float,
    window: int,
    walks: np.ndarray,
    rate: float,
    seed: int,
    low: int,
    high: int,
) -> None:
    """Take a step for each visit of ``walks`` to a row ``low:high`` of ``moving``.

    The row is pulled to the ``fixed`` row of each node around the visit, and for each
    pushed from those of the alias table ``noise``, by its two ``strengths``. The
    score of a pair is its dot product plus ``offset``.
    """
    length, flat, key = walks.shape[1], walks.ravel(), random_bits(seed, 0)
    negatives = np.empty(len(flat) // _STRIDE + 1 + _N_DRAWN, dtype=np.int32)
    for i in range(len(negatives)):
        later = random_bits(key, len(flat) + i + 64)
        simd.prefetch_item(noise, below(later, len(noise)))
        negatives[i] = draw(random_bits(key, len(flat) + i), noise, 0, len(noise))
    visits, n_visits = np.empty(len(flat), dtype=np.int64), 0
    for place in range(len(flat)):
        visits[n_visits] = place
        n_visits += (low <= flat[place]) & (flat[place] < high)

    others = np.empty(_N_DRAWN + length, dtype=np.uint32)
    gradients, step = np.empty(len(others), dtype=np.float32), np.empty_like(moving[:1])
    n_ahead = max(_BYTES_AHEAD // moving.strides[0], 4)
    for visit in range(n_visits):
        ahead = visits[min(visit + n_ahead, n_visits - 1)]
        simd.prefetch_item(strengths, flat[ahead])
        _prefetch(moving, flat[ahead], blank)
        _prefetch(fixed, flat[min(ahead + window, len(flat) - 1)], blank)
        _prefetch(fixed, negatives[ahead // _STRIDE + _N_DRAWN], blank)

        place = visits[visit]
        node, first = flat[place], place - place % length
        for i in range(_N_DRAWN):
            others[i] = negatives[place // _STRIDE + i]
        # As in word2vec, a random reach makes near nodes count for more.
        reach, count = 1 + below(random_bits(key, place), window), _N_DRAWN
        stop = min(place + reach + 1, first + length)
        for at in range(max(place - reach, first), stop):
            others[count] = flat[at]
            count += (at != place) & (flat[at] >= 0)

        _score(moving, node, fixed, others, count, blank, offset, gradients)
        pull = np.float32(rate * strengths[node, 0])
        push = np.float32(rate * strengths[node, 1] * (count - _N_DRAWN) / _N_DRAWN)
        for i in range(_N_DRAWN):
            gradients[i] = -push * _sigmoid(gradients[i])
        for i in range(_N_DRAWN, count):
            gradients[i] = pull * _sigmoid(-gradients[i])
        _move(moving, node, fixed, others, count, blank, gradients, step)


@inline
def _prefetch(table: np.ndarray, row: int, blank: Any) -> None:
    for column in range(0, table.shape[1], len(blank)):
        simd.prefetch(table, row, column, simd.from_blank(blank))


@inline
def _score(
    moving: np.ndarray,
    node: int,
    fixed: np.ndarray,
    others: np.ndarray,
    count: int,
    blank: Any,
    offset: float,
    scores: np.ndarray,
) -> None:
    width, zero = len(blank), simd.from_blank(blank)
    for column in range(0, moving.shape[1], width):
        own = simd.load(moving, node, column, width, zero)
        for i in range(np.uint64(count)):
            other = simd.load(fixed, others[i], column, width, zero)
            so_far = scores[i] if column else np.float32(offset)
            scores[i] = so_far + simd.dot(own, other)


@inline
def _move(
    moving: np.ndarray,
    node: int,
    fixed: np.ndarray,
    others: np.ndarray,
    count: int,
    blank: Any,
    gradients: np.ndarray,
    step: np.ndarray,
) -> None:
    """Add the other rows, times their gradients, to the node's: within `_MAX_SHIFT`."""
    width, zero = len(blank), simd.from_blank(blank)
    square = total = np.float32(0)
    for column in range(0, moving.shape[1], width):
        change, total = zero, np.float32(0)
        for i in range(np.uint64(count)):
            other = simd.load(fixed, others[i], column, width, zero)
            change = simd.multiply_add(gradients[i], other, change)
            total += abs(gradients[i])
        simd.store(step, 0, column, width, change)
        square += simd.dot(change, change)
    allowed = _MAX_SHIFT * total
    share = allowed / square if square > allowed else np.float32(1)
    for column in range(0, moving.shape[1], width):
        change = simd.load(step, 0, column, width, zero)
        own = simd.load(moving, node, column, width, zero)
        simd.store(moving, node, column, width, simd.multiply_add(share, change, own))


@inline
def _sigmoid(score: np.float32) -> np.float32:
    limit = np.float32(_LIMIT)
    score = score if score > -limit else -limit  # NaN too stays within the table
    score = score if score < limit else limit
    return _SIGMOID[np.uint32((score + limit) * np.float32(_STEPS))]
