"""Core numbers and triangles."""

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import kernel

_LOOK_AHEAD = 8


@kernel
def core_numbers(indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the core numbers of an undirected graph without self-loops."""
    degrees = (indptr[1:] - indptr[:-1]).astype(np.int32)
    left = np.arange(len(degrees)).astype(indices.dtype)
    # One slot is spare, since each neighbour is written before it is known to belong.
    queue = np.empty(len(degrees) + 1, indices.dtype)
    while len(left):
        core, n_queued, n_done = degrees[left].min(), 0, 0
        for node in left:
            queue[n_queued] = node
            n_queued += degrees[node] == core
        while n_done < n_queued:
            node = queue[n_done]
            n_done += 1
            for entry in range(indptr[node], indptr[node + 1]):
                other = np.uint64(indices[entry])
                degree = degrees[other]
                degrees[other] = degree - (degree > core)
                queue[n_queued] = other
                n_queued += degree == core + 1
        left = left[degrees[left] > core]
    return degrees


@kernel
def upward_edges(indptr: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, ...]:
    """Point each edge to its busier end, so that no hub costs its degree squared.

    Return that pattern, the places of its entries among the given ones, and the running
    total of the visits that `add_triangles` makes.
    """
    degrees = indptr[1:] - indptr[:-1]
    bounds, visits = np.zeros_like(indptr), np.zeros(len(indptr), np.int64)
    # One slot is spare, since each entry is written before it is known to belong.
    ahead = np.empty(len(indices) + 1, indices.dtype)
    places, count = np.empty(len(ahead), indptr.dtype), 0
    for row in range(len(degrees)):
        for entry in range(indptr[row], indptr[row + 1]):
            other = indices[entry]
            ahead[count], places[count] = other, entry
            count += degrees[np.uint64(other)] + (other > row) > degrees[row]
        bounds[row + 1] = count
    for row in range(len(degrees)):
        total = visits[row]
        for entry in range(bounds[row], bounds[row + 1]):
            second = np.uint64(ahead[entry])
            total += bounds[second + np.uint64(1)] - bounds[second]
        visits[row + 1] = total
    return bounds, ahead[:count], places[:count], visits


@kernel
def add_triangles(
    indptr: np.ndarray,
    indices: np.ndarray,
    places: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    totals: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Add the triangles that begin at these nodes to the totals of their corners.

    One column counts them. If there are weights, the other adds their products, for
    both ways round.
    """
    marks = np.zeros(len(totals), np.uint8)
    entries = np.empty(len(totals), indptr.dtype)
    hits = np.empty(len(totals) + 1, np.uint64)
    last, one = len(indices) - 1, np.uint64(1)
    for first in range(start, stop):
        for a in range(indptr[first], indptr[first + 1]):
            marks[indices[a]], entries[indices[a]] = 1, places[a]
        for a in range(indptr[first], indptr[first + 1]):
            ahead = indptr[indices[min(a + _LOOK_AHEAD, last)]]
            simd.prefetch_item(indices, ahead)
            simd.prefetch_item(indices, ahead + 7)
            second, n_hits = np.uint64(indices[a]), np.uint64(0)
            for b in range(np.uint64(indptr[second]), np.uint64(indptr[second + one])):
                hits[n_hits] = b  # a branch would be mispredicted
                n_hits += marks[np.uint64(indices[b])]
            if not n_hits:
                continue
            total = 0.0
            for hit in range(n_hits):
                third = np.uint64(indices[hits[hit]])
                totals[third, 0] += 1
                if len(forward):
                    i, j, k = places[a], places[hits[hit]], entries[third]
                    weight = forward[i] * forward[j] * backward[k]
                    weight += forward[k] * backward[j] * backward[i]
                    totals[third, 1] += weight
                    total += weight
            for corner in first, np.int64(second):
                totals[corner, 0] += n_hits
                totals[corner, 1] += total
        for a in range(indptr[first], indptr[first + 1]):
            marks[indices[a]] = 0
