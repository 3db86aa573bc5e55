"""Loops that work outwards from some nodes, one ring of neighbours after another."""

import numpy as np

from skgraph._compiled.jit import kernel


@kernel
def breadth_first(
    indptr: np.ndarray, indices: np.ndarray, sources: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes in the order reached, and each node's hops, or -1."""
    hops = np.full(len(indptr) - 1, -1)
    queue = np.empty(len(hops), dtype=np.intp)
    head, tail = 0, 0
    for node in sources:
        hops[node], queue[tail] = 0, node
        tail += 1
    while head < tail:
        node = queue[head]
        head += 1
        for entry in range(indptr[node], indptr[node + 1]):
            if hops[indices[entry]] < 0:
                hops[indices[entry]], queue[tail] = hops[node] + 1, indices[entry]
                tail += 1
    return queue[:tail], hops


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
