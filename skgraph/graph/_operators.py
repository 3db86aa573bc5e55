"""Sparse operators of a graph. Row i of each holds what node i hears."""

import warnings

import numpy as np
from scipy import sparse

from skgraph.graph._cache import per_graph
from skgraph.graph._graph import Graph

DIRECTIONS = frozenset({"both", "in", "out"})


def heard_weights(graph: Graph, direction: str) -> sparse.csr_array:
    """Return W, where ``W[i, j]`` is the weight with which node i hears node j.

    Under ``"in"`` a node hears those that point to it, under ``"out"`` those that
    it points to, and under ``"both"`` either, with the larger weight.
    """
    adjacency = graph.adjacency
    if direction == "out":
        return adjacency
    transposed = adjacency.T.tocsr()
    if direction == "in":
        return transposed
    is_symmetric = all(
        np.array_equal(getattr(adjacency, name), getattr(transposed, name))
        for name in ("indptr", "indices", "data")
    )
    return transposed if is_symmetric else adjacency.maximum(transposed)


@per_graph
def gcn_operator(graph: Graph, direction: str, self_loops: bool) -> sparse.csr_array:
    """Return ``D^-1/2 W D^-1/2``, optionally after giving each node a loop."""
    weights = heard_weights(graph, direction)
    if self_loops:
        _warn_if_loops_outweigh(weights)
        lacks_loop = (weights.diagonal() == 0).astype(np.float64)
        weights = weights + sparse.diags_array(lacks_loop, format="csr")
    return normalized(weights, np.float32)


@per_graph
def chebyshev_operator(graph: Graph, direction: str) -> sparse.csr_array:
    """Return ``L - I``: the normalised Laplacian without loops, moved onto [-1, 1]."""
    return -normalized(loopless_weights(graph, direction), np.float32)


def loopless_weights(graph: Graph, direction: str) -> sparse.csr_array:
    """Return `heard_weights` without the diagonal."""
    weights = heard_weights(graph, direction)
    loops = weights.diagonal()
    return weights - sparse.diags_array(loops, format="csr") if loops.any() else weights


def normalized(weights: sparse.csr_array, dtype: type) -> sparse.csr_array:
    """Return ``D^-1/2 W D^-1/2``."""
    roots = np.sqrt(weights @ np.ones(weights.shape[1]))
    listeners = np.repeat(roots, np.diff(weights.indptr))
    speakers = roots[weights.indices]
    # On a directed graph a node may hear nobody. It must still be heard, so the
    # weight of each of its arcs stands in for its degree.
    is_deaf = speakers == 0
    speakers[is_deaf] = np.sqrt(weights.data[is_deaf])
    # One division rounds both arcs of an edge alike, which keeps symmetry exact.
    values = (weights.data / (listeners * speakers)).astype(dtype, copy=False)
    return sparse.csr_array((values, weights.indices, weights.indptr), weights.shape)


def _warn_if_loops_outweigh(weights: sparse.csr_array) -> None:
    n_listeners = np.count_nonzero(np.diff(weights.indptr))
    if weights.data.sum() < 0.25 * n_listeners:
        warnings.warn(
            f"A node's edges weigh {weights.data.sum() / n_listeners:.2g} in all on "
            "average, so GCN's loops of weight 1 drown them out. Rescale them, as in "
            "adjacency / adjacency.data.mean(), or pass self_loops=False.",
            UserWarning,
            stacklevel=2,
        )
