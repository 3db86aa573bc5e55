"""Pairing the nodes of a graph, and pooling the rows of clusters."""

import numpy as np

from skgraph._compiled.jit import kernel
from skgraph._compiled.simd import prefetch_item

# What one pooled value costs here, in multiply-adds of a dense product.
COST = 16

_NODES_AHEAD = 32


@kernel
def match(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    visits: np.ndarray,
) -> np.ndarray:
    """Pair each free node with its best free neighbour; return the lower of each pair.

    A node that finds none stands alone. Of equal neighbours, the first is taken.
    """
    leaders = np.full(len(degrees), -1)
    for visit, node in enumerate(visits):
        prefetch_item(indptr, visits[min(visit + 2 * _NODES_AHEAD, len(visits) - 1)])
        later = indptr[visits[min(visit + _NODES_AHEAD, len(visits) - 1)]]
        prefetch_item(indices, later)
        prefetch_item(weights, later)
        prefetch_item(weights, later + 7)
        if leaders[node] >= 0:
            continue
        leaders[node], partner, best = node, node, -1.0
        for entry in range(indptr[node], indptr[node + 1]):
            other, weight = indices[entry], weights[entry]
            if leaders[other] < 0:
                gain = weight / degrees[node] + weight / degrees[other]
                if gain > best:
                    partner, best = other, gain
        leaders[node] = leaders[partner] = min(node, partner)
    return leaders


@kernel
def pool(
    bounds: np.ndarray,
    members: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
    winners: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Give clusters the maximum of their members' rows, and note whose each was."""
    for cluster in range(start, stop):
        best, winner = out[cluster], winners[cluster]
        first = members[bounds[cluster]]
        row = x[first]
        for i in range(len(row)):
            best[i], winner[i] = row[i], first
        for node in members[bounds[cluster] + 1 : bounds[cluster + 1]]:
            row = x[node]
            for i in range(len(row)):
                value, held, holder = row[i], best[i], winner[i]
                best[i] = value if value > held else held
                winner[i] = node if value > held else holder


@kernel
def unpool(
    bounds: np.ndarray,
    members: np.ndarray,
    gradients: np.ndarray,
    out: np.ndarray,
    winners: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Hand the clusters' gradients to the members that won, and zeros to the others."""
    for cluster in range(start, stop):
        gradient, winner = gradients[cluster], winners[cluster]
        for node in members[bounds[cluster] : bounds[cluster + 1]]:
            row = out[node]
            for i in range(len(row)):
                value = gradient[i]
                row[i] = value if winner[i] == node else np.float32(0)
