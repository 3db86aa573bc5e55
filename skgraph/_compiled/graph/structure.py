"""Core numbers, and the weights of walks that return after three steps."""

import numpy as np

from skgraph._compiled.jit import kernel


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
def weigh_triangles(
    indptr: np.ndarray,
    indices: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    totals: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Add the triangles that begin at these nodes to the totals of their corners.

    Each edge is given once, with its weights both ways, and the directions make no
    cycle. A triangle adds the products of its weights, for both ways round it.
    """
    entries = np.zeros(len(totals), dtype=np.int32)  # from 1, within the first's row
    for first in range(start, stop):
        begin, end = indptr[first], indptr[first + 1]
        for a in range(begin, end):
            entries[indices[a]] = a - begin + 1
        for a in range(begin, end):
            second, found = indices[a], 0.0
            for b in range(indptr[second], indptr[second + 1]):
                third = np.uint64(indices[b])
                if entries[third]:
                    c = begin + entries[third] - 1
                    weight = forward[a] * forward[b] * backward[c]
                    weight += forward[c] * backward[b] * backward[a]
                    totals[third] += weight
                    found += weight
            if found:
                totals[first] += found
                totals[second] += found
        for a in range(begin, end):
            entries[indices[a]] = 0
