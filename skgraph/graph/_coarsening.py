"""Graclus coarsening: merging nodes in pairs, level by level."""

from numbers import Integral

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state, check_scalar

from skgraph._compiled.graph.clusters import match
from skgraph._compiled.jit import frozen
from skgraph._typing import GraphLike, RandomStateLike
from skgraph.graph._graph import Graph, as_graph
from skgraph.graph._operators import message_weights


def coarsen(
    graph: GraphLike, n_levels: int = 1, *, random_state: RandomStateLike = None
) -> tuple[Graph, np.ndarray]:
    """Merge neighbours in pairs by the Graclus rule, which about halves a graph.

    Nodes are visited from the lowest degree up. Each one that is still free pairs
    with the free neighbour of largest ``w_ij (1/d_i + 1/d_j)``, or else stays alone.
    An edge counts in both directions.

    Parameters
    ----------
    graph : Graph, sparse matrix, array, NetworkX graph or PyG Data
        The graph to coarsen.
    n_levels : int, default=1
        The rounds of pairing. A cluster has at most ``2 ** n_levels`` nodes.
    random_state : int, RandomState instance or None, default=None
        Fixes the order among nodes of equal degree.

    Returns
    -------
    coarse : Graph
        A node for each cluster, without features. The weights between two clusters
        add up, and those within one become its loop, so degrees add up too.
    clusters : ndarray of shape (n_nodes,)
        For each of ``graph.nodes``, its node in ``coarse``. Clusters are numbered in
        the order of their first members.

    Examples
    --------
    >>> from skgraph import Graph
    >>> from skgraph.graph import coarsen
    >>> coarse, clusters = coarsen(Graph.from_edges([(0, 1), (1, 2), (2, 3)]))
    >>> clusters.tolist()
    [0, 0, 1, 1]
    >>> coarse.adjacency.toarray().tolist()
    [[2.0, 1.0], [1.0, 2.0]]
    """
    check_scalar(n_levels, "n_levels", Integral, min_val=0)
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    weights = message_weights(as_graph(graph), "both")
    clusters = np.arange(weights.shape[0])
    for _ in range(n_levels):
        pairs = _pair(weights, rng)
        if pairs[-1] == len(pairs) - 1:  # no edge is left
            break
        weights, clusters = _merge(weights, pairs), pairs[clusters]
    return Graph(weights), clusters


def _pair(weights: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """Return the number of each node's pair."""
    degrees = weights.sum(axis=1)
    shuffled = rng.permutation(len(degrees))
    visits = shuffled[np.argsort(degrees[shuffled], kind="stable")]
    edges = frozen(weights.indptr, np.int64), frozen(weights.indices, np.int32)
    leaders = match(*edges, frozen(weights.data), degrees, visits)
    return (np.cumsum(leaders == np.arange(len(leaders))) - 1)[leaders]


def _merge(weights: sparse.csr_array, pairs: np.ndarray) -> sparse.csr_array:
    pairs, size = pairs.astype(weights.indices.dtype), pairs.max() + 1
    ends = np.repeat(pairs, np.diff(weights.indptr)), pairs.take(weights.indices)
    merged = sparse.csr_array((weights.data, ends), shape=(size, size))
    return merged.maximum(merged.T)  # the two sums may be rounded differently
