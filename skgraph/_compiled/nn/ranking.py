"""Loops for recommendation: low-pass scores, and a shortlist for each node."""

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import inline, kernel

RANKS = (8, 16, 32, 64, 128, 256)
_LOOK_AHEAD = 4
_INFINITY_BITS = 0x7F800000


@kernel
def dots_by_rank(
    x: np.ndarray, pairs: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    """Set ``out`` to the product of each pair's rows, over the first `RANKS` columns.

    The number of columns is one of those ranks.
    """
    zero, width = simd.zeros(x, 16), x.shape[1]
    for row in range(start, stop):
        first, second = pairs[row, 0], pairs[row, 1]
        ahead, total, done = min(row + _LOOK_AHEAD, stop - 1), np.float32(0), 0
        for column in range(0, width, 16):
            simd.prefetch(x, pairs[ahead, 0], column, zero)
            simd.prefetch(x, pairs[ahead, 1], column, zero)
        for band, rank in enumerate(RANKS):
            for column in range(done, min(rank, width), 16):
                left = simd.load(x, first, column, rank - column, zero)
                right = simd.load(x, second, column, rank - column, zero)
                total += simd.dot(left, right)
            out[row, band], done = total, rank


@kernel
def shortlists(
    walks: tuple[np.ndarray, np.ndarray, np.ndarray],
    linked: tuple[np.ndarray, np.ndarray],
    most_neighbors: int,
    n_onward: int,
    columns: np.ndarray,
    candidates: np.ndarray,
    asked: np.ndarray,
    scores: np.ndarray,
    n_by_walks: int,
    out: np.ndarray,
) -> None:
    """Fill a row of ``out`` with distinct candidates for each node that is asked about.

    Up to ``n_by_walks`` are those that walks of up to three steps from the node reach
    most. The rest have the highest ``scores``, which are overwritten, and may cover
    only the first candidates. The node itself and those ``linked`` to it are left out,
    and -1 fills up a row.

    ``walks`` is a symmetric CSR matrix, and ``columns`` has each node's place among the
    ``candidates``, or -1. Walks go on from no node with over ``most_neighbors``, and
    take their third step from the ``n_onward`` nodes that two steps reach most.
    """
    indptr, indices, weights = walks
    n_nodes = len(indptr) - 1
    two, both = np.zeros(n_nodes, np.float32), np.zeros(n_nodes, np.float32)
    reached = np.empty(n_nodes + 1, np.uint32)
    by_walks = np.empty(n_nodes, np.float32)
    onward = np.empty(n_onward, np.int64)
    low, high = candidates.min(), candidates.max() + 1
    among, others = both[low:high], np.flatnonzero(columns[low:high] < 0)
    for row, node in enumerate(asked):
        n_reached = 0
        for i in range(indptr[node], indptr[node + 1]):
            near = indices[i]
            if indptr[near + 1] - indptr[near] <= most_neighbors:
                for j in range(np.uint64(indptr[near]), np.uint64(indptr[near + 1])):
                    far = reached[n_reached] = np.uint32(indices[j])
                    n_reached += two[far] == 0
                    two[far] += max(weights[i] * weights[j], np.float32(1e-30))
        for k in range(n_reached):
            near = reached[k]
            both[near] = by_walks[k] = two[near]
            two[near] = 0
        n_found = _select(by_walks[:n_reached], 0.0, onward)
        for number in range(n_found):
            ahead = indptr[reached[onward[min(number + _LOOK_AHEAD, n_found - 1)]]]
            for entry in range(ahead, ahead + 33, 16):
                simd.prefetch_item(indices, entry)
                simd.prefetch_item(weights, entry)
            near, weight = reached[onward[number]], by_walks[onward[number]]
            if indptr[near + 1] - indptr[near] <= most_neighbors:
                for j in range(np.uint64(indptr[near]), np.uint64(indptr[near + 1])):
                    both[np.uint32(indices[j])] += weight * weights[j]
        for i in range(indptr[node], indptr[node + 1]):
            both[indices[i]] += 1  # joined by another relation, if it is a candidate
        for other in others:
            among[np.uint64(other)] = 0

        by_scores, found = scores[row], out[row]
        for i in range(linked[0][node] - 1, linked[0][node + 1]):
            taken = node if i < linked[0][node] else linked[1][i]
            both[taken] = 0
            if 0 <= columns[taken] < len(by_scores):
                by_scores[columns[taken]] = -np.inf
        count = _select(among, 0.0, found[:n_by_walks])
        both[:] = 0
        for k in range(count):
            found[k] = columns[low + found[k]]
            if found[k] < len(by_scores):
                by_scores[found[k]] = -np.inf
        count += _select(by_scores, -np.inf, found[count:])
        for k in range(count):
            found[k] = candidates[found[k]]


@kernel
def _select(values: np.ndarray, floor: float, found: np.ndarray) -> int:
    """Put the places of the largest values above a floor in ``found``; count them."""
    size, found[:] = len(found), -1
    # Taken as a table, only the columns with the highest maxima need a closer look.
    width = max(min(len(values), 8 * size), 1)
    maxima = np.full(width, floor, np.float32)
    for start in range(0, len(values), width):
        row = values[start : start + width]
        for i in range(len(row)):
            maxima[i] = row[i] if row[i] > maxima[i] else maxima[i]
    bound, n_high = _threshold(maxima, size), 0
    high, places = np.empty(len(values), np.float32), np.empty(len(values), np.int32)
    for column in range(width):
        if maxima[column] >= bound and maxima[column] > floor:
            for place in range(column, len(values), width):
                high[n_high] = value = values[np.uint64(place)]
                places[n_high] = place
                n_high += (value >= bound) & (value > floor)
    bound, count = _threshold(high[:n_high], size), 0
    for is_tied in False, True:
        for i in range(n_high):
            if count < size and (high[i] == bound if is_tied else high[i] > bound):
                found[count] = places[i]
                count += 1
    return count


@inline
def _threshold(values: np.ndarray, count: int) -> np.float32:
    """Return a number that parts the largest values from the rest, but for ties.

    It is found by bisection of the floats' bits, since counting vectorises well.
    """
    low, high, found = -_INFINITY_BITS, _INFINITY_BITS, np.float32(-np.inf)
    while low < high:
        middle = (low + high + 1) // 2
        size = np.int32(abs(middle)).view(np.float32)
        guess, n_above = size if middle >= 0 else -size, np.int32(0)
        for i in range(len(values)):
            n_above = np.int32(n_above + (values[i] >= guess))
        if n_above < count:
            high = middle - 1
        else:
            low, found = high if n_above == count else middle, guess
    return found
