"""Loops for link prediction: short paths, products of rows, and the loss."""

from typing import Any

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import empty, kernel

N_PATH_SUMS = 5
# Paths of three steps avoid nodes with more neighbours than this. They say little, and
# would cost the square of their number.
HUB = 1000
HEAD_UNITS = 16
_LOOK_AHEAD = 8
_RUN = 64


def new_scratch(n_nodes: int) -> np.ndarray:
    """Return what one call of `path_sums` at a time works in; its last row counts."""
    seen = empty((n_nodes + 1, 4), np.float64)
    seen.fill(0)
    return seen


@kernel
def path_sums(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    pairs: np.ndarray,
    out: np.ndarray,
    seen: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Sum the weights of the paths of two and of three steps between each pair.

    The graph is symmetric and has no loops. A path visits no node twice, so it never
    takes the pair's own edge. ``shares`` has two factors for each node passed through.
    The columns are two steps with no factor, the first and the second, then three steps
    with none and the second. Consecutive pairs with the same first end share work.

    ``seen`` comes from `new_scratch`. A node's row holds only while it bears the latest
    stamp, so nothing needs wiping, and a call costs what its pairs reach.
    """
    zero = simd.zeros(seen, 1)
    ends, values = indices.reshape(-1, 1), weights.reshape(-1, 1)

    def expect(node: int) -> None:
        """Ask for a node's edges, since waiting for memory takes most of the time."""
        simd.prefetch(ends, indptr[node], 0, zero)
        simd.prefetch(values, indptr[node], 0, zero)
        simd.prefetch(shares, node, 0, zero)

    def meet(node: Any, stamp: float, weight: float) -> None:
        seen[node, 0], seen[node, 1] = stamp, weight
        seen[node, 2] = seen[node, 3] = 0

    def spread(node: int, stamp: float) -> None:
        """Note the weight of one step from a node, and the two sums over two steps."""
        for i in range(indptr[node], indptr[node + 1]):
            meet(indices[i], stamp, weights[i])
            expect(indices[i])
        for i in range(indptr[node], indptr[node + 1]):
            near = indices[i]
            if indptr[near + 1] - indptr[near] <= HUB:
                weight, share = weights[i], shares[near, 1]
                for j in range(indptr[near], indptr[near + 1]):
                    far, path = np.uint32(indices[j]), weight * weights[j]
                    ahead = indices[min(j + 2 * _LOOK_AHEAD, len(indices) - 1)]
                    simd.prefetch(seen, ahead, 0, zero)
                    if seen[far, 0] != stamp:
                        meet(far, stamp, 0.0)
                    seen[far, 2] += path
                    seen[far, 3] += path * share

    stamp = 0.0
    for row in range(start, stop):
        first, second = pairs[row, 0], pairs[row, 1]
        expect(pairs[min(row + 2, stop - 1), 1])
        if row == start or first != pairs[row - 1, 0]:
            stamp = seen[-1, 0] = seen[-1, 0] + 1
            spread(first, stamp)
        is_passable = indptr[second + 1] - indptr[second] <= HUB
        own = seen[second, 1] if is_passable and seen[second, 0] == stamp else 0.0
        common = adamic = resource = three = damped = 0.0
        for i in range(indptr[second], indptr[second + 1]):
            near, weight = indices[i], weights[i]
            if near == first or seen[near, 0] != stamp:
                continue
            through = seen[near, 1] * weight
            common += through
            adamic += through * shares[near, 0]
            resource += through * shares[near, 1]
            if indptr[near + 1] - indptr[near] <= HUB:
                detour = own * weight  # first, second, near: that takes the own edge
                three += (seen[near, 2] - detour) * weight
                last = weight * shares[near, 1]
                damped += (seen[near, 3] - detour * shares[second, 1]) * last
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
    for start in range(0, n_pairs, _RUN):
        rows, flat = range(start, min(start + _RUN, n_pairs)), units.ravel()
        for row in rows:
            total = get(weights, width)
            for k in range(width):
                total = simd.multiply_add(pair_features[row, k], get(weights, k), total)
            simd.store(units, row - start, 0, HEAD_UNITS, total)
        for i in range(len(flat)):
            flat[i] = np.float32(0) if flat[i] < 0 else flat[i]  # NaN stays in sight
        for row in rows:
            logits[row] += simd.dot(get(units, row - start), get(outer, 0))
            logits[row] += outer_bias[0]
        for row in rows:
            own, small = logits[row], np.exp(-abs(logits[row]))
            loss += shares[row] * (max(own, 0) - own * y[row] + np.log(1.0 + small))
            probability = 0.5 + np.copysign(1 / (1.0 + small) - 0.5, own)
            grad_logits[row] = shares[row] * (probability - y[row])
        for i in range(len(flat)):
            flat[i] = flat[i] > 0  # from here on, whether the unit is active
        for k in range(width + 1):
            total = get(sums, k)
            for row in rows:
                term = (
                    grad_logits[row] * pair_features[row, k]
                    if k < width
                    else grad_logits[row]
                )
                total = simd.multiply_add(term, get(units, row - start), total)
            simd.store(sums, k, 0, HEAD_UNITS, total)
    first, second = (sums * outer).T, (sums * weights).sum(axis=0).reshape(1, -1)
    last = np.full(1, grad_logits.sum())
    return loss, grad_logits, (first[:, :-1].copy(), first[:, -1:].copy(), second, last)
