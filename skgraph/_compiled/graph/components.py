"""Connected components by union-find, in one pass over the edges as they are stored."""

import numpy as np

from skgraph._compiled.jit import inline, kernel


@kernel
def label_components(
    indptr: np.ndarray, indices: np.ndarray, labels: np.ndarray
) -> None:
    """Number the components in the order of their first nodes; edges go both ways."""
    parents = labels  # a parent is never after its child
    for node in range(len(parents)):
        parents[node] = node
    for node in range(len(parents)):
        own = _root(parents, node)
        for entry in range(indptr[node], indptr[node + 1]):
            other = _root(parents, indices[entry])
            if other != own:
                own, other = min(own, other), max(own, other)
                parents[other] = own
    count = 0
    for node in range(len(parents)):
        is_root = parents[node] == node
        labels[node] = count if is_root else labels[parents[node]]
        count += is_root


@inline
def _root(parents: np.ndarray, node: int) -> int:
    """Find it, and halve the way there for the next search."""
    while parents[parents[node]] != parents[node]:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return parents[node]
