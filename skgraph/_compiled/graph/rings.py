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


@kernel
def list_near(
    indptr: np.ndarray,
    indices: np.ndarray,
    centres: np.ndarray,
    n_hops: int,
    numbers: np.ndarray,
    nodes: np.ndarray,
    max_entries: int,
) -> tuple[int, int]:
    """List the ``nodes`` within some hops of ``centres``, ring by ring.

    ``numbers`` is all zeros, and gets each one's place in the list, counted from 1.
    Return where the last ring starts and ends; or zeros, rather than go through more
    than ``max_entries`` entries.
    """
    head, tail = 0, 0
    for node in centres:
        if not numbers[node]:
            nodes[tail], numbers[node] = node, tail + 1
            tail += 1
    for _ in range(n_hops):
        ring, head = nodes[head:tail], tail
        for node in ring:
            max_entries -= indptr[node + 1] - indptr[node]
        if max_entries < 0:
            return 0, 0
        for node in ring:
            for entry in range(indptr[node], indptr[node + 1]):
                if not numbers[indices[entry]]:
                    nodes[tail], numbers[indices[entry]] = indices[entry], tail + 1
                    tail += 1
    return head, tail
