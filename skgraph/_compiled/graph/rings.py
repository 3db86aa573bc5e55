"""Loops that work outwards from some nodes, one ring of neighbours after another."""

import numpy as np

from skgraph._compiled.jit import kernel
from skgraph._compiled.simd import prefetch_item

_NODES_AHEAD = 16


@kernel
def average_inner_ring(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    nodes: np.ndarray,
    hops: np.ndarray,
    values: np.ndarray,
) -> None:
    """Give each of ``nodes`` in turn the mean row of its neighbours at fewer hops."""
    for node in nodes:
        total = 0.0
        for entry in range(indptr[node], indptr[node + 1]):
            neighbor = indices[entry]
            if hops[neighbor] == hops[node] - 1:
                total += weights[entry]
                share = weights[entry] / total
                for column in range(values.shape[1]):
                    values[node, column] *= 1 - share
                    values[node, column] += share * values[neighbor, column]


@kernel
def breadth_first(
    indptr: np.ndarray,
    indices: np.ndarray,
    centres: np.ndarray,
    n_hops: int,
    numbers: np.ndarray,
    nodes: np.ndarray,
    max_entries: int,
) -> list[int]:
    """List the ``nodes`` within some hops of ``centres``, ring by ring.

    ``numbers`` is all zeros, and gets each one's place in the list, counted from 1.
    Return the bounds of the rings, up to the first empty one; or of one empty ring,
    rather than go through more than ``max_entries`` entries.
    """
    tail = 0
    for node in centres:
        if not numbers[node]:
            nodes[tail], numbers[node] = node, tail + 1
            tail += 1
    bounds = [0, tail]
    while len(bounds) - 2 < n_hops and bounds[-2] < tail:
        ring = nodes[bounds[-2] : tail]
        for node in ring:
            max_entries -= indptr[node + 1] - indptr[node]
        if max_entries < 0:
            return [0, 0]
        for place in range(bounds[-2], tail):
            later = indptr[nodes[min(place + _NODES_AHEAD, tail - 1)]]
            prefetch_item(indices, later)
            prefetch_item(indices, later + 15)
            node = nodes[place]
            for entry in range(indptr[node], indptr[node + 1]):
                if not numbers[indices[entry]]:
                    nodes[tail], numbers[indices[entry]] = indices[entry], tail + 1
                    tail += 1
        bounds.append(tail)
    return bounds
