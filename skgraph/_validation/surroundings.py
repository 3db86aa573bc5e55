"""The few nodes of a large graph that a small request depends on."""

import numpy as np
from scipy import sparse

from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._operators import message_weights
from skgraph.graph._samplers.k_hop import k_hop

# Past this share of the nodes, cutting them out costs more than it saves.
_MAX_SHARE = 0.125


def kept_weights(graph: Graph, direction: str) -> sparse.csr_array:
    """Return `message_weights`, which are worked out once for all requests."""
    kept, key = kept_for(graph), ("weights", direction)
    if (weights := kept.get(key)) is None:
        weights = kept[key] = message_weights(graph, direction)
    return weights


def surroundings(
    graph: Graph, direction: str, rows: np.ndarray, n_hops: int
) -> np.ndarray | None:
    """Return the sorted nodes within some hops of ``rows``, or None if many."""
    limit, nodes = _MAX_SHARE * graph.n_nodes, np.unique(rows)
    if n_hops and 0 < len(nodes) <= limit:
        weights = kept_weights(graph, direction)
        nodes = k_hop(weights, nodes, n_hops, weights.nnz / 2).nodes
        return np.sort(nodes) if 0 < len(nodes) <= limit else None
    return nodes if len(nodes) <= limit else None
