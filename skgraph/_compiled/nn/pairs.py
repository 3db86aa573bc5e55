"""Loops for link prediction: short paths, products of rows, and the loss."""

from math import factorial
from typing import Any

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import inline, kernel

N_PATH_SUMS = 5
# Paths of three steps avoid nodes with more neighbours than this. They say little, and
# would cost the square of their number.
HUB = 1000
HEAD_UNITS = 16
_LOOK_AHEAD = 8
_CACHED_PLACES = 2**18
_RUN = 64
# The series of 2**x, and of log((1 + x) / (1 - x)) / x in x**2, from their last terms.
_POWER_OF_TWO = np.array(
    [np.log(2) ** k / factorial(k) for k in range(7, -1, -1)], "f4"
)
_LOG_OF_RATIO = np.array(2 / np.arange(13, 0, -2), "f4")


def new_scratch(n_nodes: int) -> tuple[np.ndarray, ...]:
    """Return what one call of `path_sums` at a time works in."""
    places = np.zeros(n_nodes + 1, np.uint32)
    places[-1] = 1
    return places, np.empty((n_nodes + 1, 3)), np.empty(n_nodes + 1, np.uint64)


@kernel
def path_sums(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    pairs: np.ndarray,
    out: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    start: int,
    stop: int,
) -> None:
    """Sum the weights of the paths of two and of three steps between each pair.

    The graph is symmetric and has no loops. A path visits no node twice, so it never
    takes the pair's own edge. ``shares`` has two factors for each node passed through.
    The columns are two steps with no factor, the first and the second, then three steps
    with none and the second. Consecutive pairs with the same first end share work.

    ``scratch`` comes from `new_scratch`. The nodes that a first end reaches get rows of
    ``seen``, whose numbers count on from those of the last end. So nothing needs
    wiping, and a call costs what its pairs reach.
    """
    places, seen, hits = scratch
    one = np.uint64(1)

    def edges(node: Any) -> Any:
        return range(np.uint64(indptr[node]), np.uint64(indptr[node + one]))

    def is_passable(node: Any) -> Any:
        return indptr[node + one] - indptr[node] <= HUB

    def expect(node: Any) -> None:
        """Ask for a node's edges, since waiting for memory takes most of the time."""
        for entry in range(indptr[node], indptr[node] + 17, 8):
            simd.prefetch_item(indices, entry)
            simd.prefetch_item(weights, entry)

    base = count = np.uint32(0)
    for row in range(start, stop):
        first, second = np.uint32(pairs[row, 0]), np.uint32(pairs[row, 1])
        for end in range(2):
            simd.prefetch_item(indptr, pairs[min(row + 4, stop - 1), end])
            expect(pairs[min(row + 2, stop - 1), end])
        if row == start or first != pairs[row - 1, 0]:
            if places[-1] > 2**32 - 1 - len(places):
                places[:], places[-1] = 0, 1
            # Note the weight of one step from the first end, and the sums over two.
            base, count = places[-1], np.uint32(0)
            for i in edges(first):
                near = np.uint32(indices[i])
                expect(near)
                simd.prefetch_item(shares, near)
                places[near], count = base + count, np.uint32(count + 1)
                seen[count - one, 0] = weights[i]
                seen[count - one, 1] = seen[count - one, 2] = 0
            for i in edges(first):
                near = np.uint32(indices[i])
                if len(places) > _CACHED_PLACES and is_passable(near):
                    for j in edges(near):
                        simd.prefetch_item(places, indices[j])
            for i in edges(first):
                near = np.uint32(indices[i])
                if is_passable(near):
                    weight, share = weights[i], shares[near, 1]
                    for j in edges(near):  # a branch would be mispredicted
                        far, path = np.uint32(indices[j]), weight * weights[j]
                        seen[count, 0] = seen[count, 1] = seen[count, 2] = 0
                        place = min(np.uint32(places[far] - base), count)
                        places[far] = base + place
                        count = np.uint32(count + (place == count))
                        seen[place, 1] += path
                        seen[place, 2] += path * share
            places[-1] = base + count
        place, n_hits = np.uint32(places[second] - base), np.uint64(0)
        own = seen[place, 0] if place < count and is_passable(second) else 0.0
        for i in edges(second):
            hits[n_hits] = i
            n_hits += np.uint64(np.uint32(places[np.uint32(indices[i])] - base) < count)
        common = adamic = resource = three = damped = 0.0
        for hit in range(n_hits):
            near, weight = np.uint32(indices[hits[hit]]), weights[hits[hit]]
            if near == first:
                continue
            place = np.uint32(places[near] - base)
            through = seen[place, 0] * weight
            common += through
            adamic += through * shares[near, 0]
            resource += through * shares[near, 1]
            if is_passable(near):
                detour = own * weight  # first, second, near: that takes the own edge
                three += (seen[place, 1] - detour) * weight
                last = weight * shares[near, 1]
                damped += (seen[place, 2] - detour * shares[second, 1]) * last
        out[row, 0], out[row, 1], out[row, 2] = common, adamic, resource
        out[row, 3], out[row, 4] = three, damped


@kernel
def entries(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    """Look entries of a sorted CSR matrix up by bisection."""
    out = np.zeros(len(rows), values.dtype)
    for i in range(len(rows)):
        start, stop = indptr[rows[i]], indptr[rows[i] + 1]
        place = start + np.searchsorted(indices[start:stop], columns[i])
        if place < stop and indices[place] == columns[i]:
            out[i] = values[place]
    return out


@kernel
def sparse_dots(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    width: int,
    pairs: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Set ``out`` to the product of each pair's two rows of a CSR matrix."""
    dense, held = np.zeros(width, np.float32), pairs[start, 0]
    for row in range(start, stop):
        first, second = pairs[row, 0], pairs[row, 1]
        if row == start or first != held:
            for i in range(indptr[held], indptr[held + 1]):
                dense[indices[i]] = 0
            for i in range(indptr[first], indptr[first + 1]):
                dense[indices[i]] = values[i]
            held = first
        total = 0.0
        for i in range(np.uint64(indptr[second]), np.uint64(indptr[second + 1])):
            total += dense[np.uint32(indices[i])] * values[i]
        out[row] = total


@kernel
def dense_dots(
    x: np.ndarray, pairs: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    """Set ``out`` to the product of each pair's two rows of ``x``."""
    zero, width = simd.zeros(x, 32), x.shape[1]
    for row in range(start, stop):
        total, ahead = 0.0, min(row + _LOOK_AHEAD, stop - 1)
        for column in range(0, width, 32):
            simd.prefetch(x, pairs[ahead, 0], column, zero)
            simd.prefetch(x, pairs[ahead, 1], column, zero)
            left = simd.load(x, pairs[row, 0], column, width - column, zero)
            right = simd.load(x, pairs[row, 1], column, width - column, zero)
            total += simd.dot(left, right)
        out[row] = total


@kernel
def dense_dots_gradient(
    x: np.ndarray, pairs: np.ndarray, grad: np.ndarray, out: np.ndarray
) -> None:
    """Set ``out`` to the gradient in ``x`` of ``grad @ dense_dots(x, pairs)``."""
    zero, width = simd.zeros(x, 32), x.shape[1]
    out[:] = 0
    for row in range(len(pairs)):
        for end in range(2):
            node, other = pairs[row, end], pairs[row, 1 - end]
            ahead = pairs[min(row + _LOOK_AHEAD, len(pairs) - 1), end]
            for column in range(0, width, 32):
                simd.prefetch(x, ahead, column, zero)
                simd.prefetch(out, ahead, column, zero)
                count = width - column
                total = simd.load(out, node, column, count, zero)
                partner = simd.load(x, other, column, count, zero)
                total = simd.multiply_add(grad[row], partner, total)
                simd.store(out, node, column, count, total)


@kernel
def head_loss(
    head: tuple[np.ndarray, ...],
    pair_features: np.ndarray,
    y: np.ndarray,
    shares: np.ndarray,
    logits: np.ndarray,
) -> tuple[float, np.ndarray, tuple[np.ndarray, ...]]:
    """Add the head's output to ``logits``, and take their weighted cross-entropy.

    Return that, its gradient in the logits, and its gradient in each part of the head.
    """
    inner, inner_bias, outer, outer_bias = head
    n_pairs, width = pair_features.shape
    zero = simd.zeros(inner, HEAD_UNITS)

    def get(array: np.ndarray, row: int) -> Any:
        return simd.load(array, row, 0, HEAD_UNITS, zero)

    # A unit's output is linear in the features wherever it is active, so one sum over
    # those pairs, with a last row for the bias, gives the gradients of both layers.
    weights = np.ascontiguousarray(np.hstack((inner, inner_bias)).T)
    sums, grad_logits, loss = np.zeros_like(weights), np.empty_like(logits), 0.0
    units = np.zeros((_RUN, HEAD_UNITS), np.float32)
    losses, real = np.zeros(_RUN, np.float32), np.float32
    for start in range(0, n_pairs, _RUN):
        x, own = pair_features[start : start + _RUN], logits[start : start + _RUN]
        answers, parts = y[start : start + _RUN], shares[start : start + _RUN]
        grads, flat, size = grad_logits[start : start + _RUN], units.ravel(), len(own)
        for row in range(size):
            simd.store(units, row, 0, HEAD_UNITS, get(weights, width))
        for k in range(width):
            column = get(weights, k)
            for row in range(size):
                total = simd.multiply_add(x[row, k], column, get(units, row))
                simd.store(units, row, 0, HEAD_UNITS, total)
        for i in range(len(flat)):
            flat[i] = real(0) if flat[i] < 0 else flat[i]  # NaN stays in sight
        for row in range(size):
            own[row] += simd.dot(get(units, row), get(outer, 0)) + outer_bias[0]
        for row in range(size):
            losses[row], grads[row] = _cross_entropy(own[row], answers[row])
        for row in range(size):
            grads[row] *= parts[row]
            loss += parts[row] * losses[row]
        for i in range(len(flat)):
            flat[i] = flat[i] > 0  # from here on, whether the unit is active
        for k in range(0, width + 1, 2):  # two sums at once, or each step would wait
            other = min(k + 1, width)
            total, second_total = get(sums, k), get(sums, other)
            for row in range(size):
                active, grad = get(units, row), grads[row]
                term = grad * x[row, k] if k < width else grad
                total = simd.multiply_add(term, active, total)
                term = grad * x[row, other] if other < width else grad
                second_total = simd.multiply_add(term, active, second_total)
            simd.store(sums, k, 0, HEAD_UNITS, total)
            simd.store(sums, other, 0, HEAD_UNITS, second_total)
    first, second = (sums * outer).T, (sums * weights).sum(axis=0).reshape(1, -1)
    last = np.full(1, grad_logits.sum())
    return loss, grad_logits, (first[:, :-1].copy(), first[:, -1:].copy(), second, last)


@inline
def _cross_entropy(logit: Any, answer: Any) -> tuple[Any, Any]:
    """Return a float32 loss and its gradient. Calls of exp would not vectorise."""
    real, size = np.float32, abs(logit)
    power = real(-1 / np.log(2)) * (size if size < real(80) else real(80))
    whole, small = np.int32(power - real(0.5)), real(0)
    for coefficient in _POWER_OF_TWO:
        small = small * (power - real(whole)) + coefficient
    small *= np.int32((whole + 127) << 23).view(np.float32)  # now exp(-size)
    ratio, log = small / (real(2) + small), real(0)
    for coefficient in _LOG_OF_RATIO:
        log = log * ratio * ratio + coefficient
    is_link = logit > 0
    loss = (logit if is_link else real(0)) - logit * answer + log * ratio
    return loss, (real(1) if is_link else small) / (real(1) + small) - answer
