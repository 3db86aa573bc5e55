"""Sparse operators of a graph. Row i of each holds the weights of messages to i.

Those of a mapped adjacency are built in temporary files, and are mapped too.
"""

import numpy as np
from scipy import sparse

from skgraph._compiled.graph.edges import divide_by_roots, divide_by_sums
from skgraph._compiled.jit import frozen
from skgraph._io.mapped import empty_beside
from skgraph.graph._blocks import by_rows, transposed
from skgraph.graph._cache import per_graph
from skgraph.graph._graph import Graph

DIRECTIONS = frozenset({"both", "in", "out", "separate"})


def message_weights(graph: Graph, direction: str) -> sparse.csr_array:
    """Return W, where ``W[i, j]`` is the weight of the message from j to i.

    Under ``"in"`` a node aggregates from those that point to it, under ``"out"`` those
    that it points to, and under ``"both"`` either, with the larger weight. One
    matrix cannot keep the two apart, so here ``"separate"`` is ``"both"``.
    """
    adjacency = graph.adjacency
    if direction == "out" or not graph.directed:
        return adjacency
    incoming = transposed(adjacency)
    if direction == "in":
        return incoming

    def either_way(rows: sparse.csr_array, start: int) -> sparse.csr_array:
        is_all = rows.shape == incoming.shape
        return rows.maximum(
            incoming if is_all else incoming[start : start + rows.shape[0]]
        )

    return by_rows(adjacency, either_way, adjacency.nnz)


@per_graph
def gcn_operator(graph: Graph, direction: str, self_loops: bool) -> sparse.csr_array:
    """Return ``D^-1/2 W D^-1/2``, optionally after giving each node a loop."""
    weights = message_weights(graph, direction)
    if self_loops:
        loops = (weights.diagonal() == 0).astype(np.float64)
        weights = _plus_diagonal(weights, loops)
    return normalized(weights, np.float32)


@per_graph
def mean_operator(graph: Graph, direction: str, self_loops: bool) -> sparse.csr_array:
    """Return ``D^-1 W``, optionally after giving each node a loop.

    A new loop has the mean weight of its node's edges, so their unit does not matter.
    """
    weights = message_weights(graph, direction)
    if self_loops:
        counts = np.diff(weights.indptr)
        means = np.where(counts, weights.sum(axis=1) / counts.clip(1), 1)
        weights = _plus_diagonal(weights, means * (weights.diagonal() == 0))
    return transitions(weights, np.float32)


@per_graph
def relative_weights(graph: Graph, direction: str) -> sparse.csr_array:
    """Return each weight over the largest in its row."""
    return by_rows(message_weights(graph, direction), _over_largest)


def _over_largest(weights: sparse.csr_array, start: int) -> sparse.csr_array:
    counts = np.diff(weights.indptr)
    largest = np.maximum.reduceat(weights.data, weights.indptr[:-1][counts > 0])
    shares = (weights.data / np.repeat(largest, counts[counts > 0])).astype(np.float32)
    return sparse.csr_array((shares, weights.indices, weights.indptr), weights.shape)


@per_graph
def sum_operator(graph: Graph, direction: str, plus_own: bool) -> sparse.csr_array:
    """Return W, or ``W + I``."""
    weights = message_weights(graph, direction)
    if plus_own:
        weights = _plus_diagonal(weights, np.ones(graph.n_nodes))
    return by_rows(weights, lambda rows, _: rows.astype(np.float32))


@per_graph
def chebyshev_operator(graph: Graph, direction: str) -> sparse.csr_array:
    """Return ``L - I``: the normalised Laplacian without loops, moved onto [-1, 1]."""
    operator = normalized(loopless_weights(graph, direction), np.float32)
    operator.data *= -1
    return operator


def loopless_weights(graph: Graph, direction: str) -> sparse.csr_array:
    """Return `message_weights` without the diagonal."""
    weights = message_weights(graph, direction)
    loops = weights.diagonal()
    return _plus_diagonal(weights, -loops) if loops.any() else weights


def normalized(weights: sparse.csr_array, dtype: type) -> sparse.csr_array:
    """Return ``D^-1/2 W D^-1/2``."""
    roots = np.sqrt(weights @ np.ones(weights.shape[1]))
    values = empty_beside(weights, (weights.nnz,), dtype)
    divide_by_roots(*_arrays(weights), roots, values)
    return sparse.csr_array((values, weights.indices, weights.indptr), weights.shape)


def transitions(weights: sparse.csr_array, dtype: type) -> sparse.csr_array:
    """Return ``D^-1 W``: the probability of each step of a walk."""
    indptr, _, data = _arrays(weights)
    values = empty_beside(weights, (weights.nnz,), dtype)
    divide_by_sums(indptr, data, values)
    return sparse.csr_array((values, weights.indices, weights.indptr), weights.shape)


def _arrays(weights: sparse.csr_array) -> tuple[np.ndarray, ...]:
    return frozen(weights.indptr), frozen(weights.indices), frozen(weights.data, float)


def _plus_diagonal(weights: sparse.csr_array, loops: np.ndarray) -> sparse.csr_array:
    def add(rows: sparse.csr_array, start: int) -> sparse.csr_array:
        own = loops[start : start + rows.shape[0]]
        index_type = rows.indices.dtype
        steps = np.arange(len(own) + 1, dtype=index_type)
        return rows + sparse.csr_array((own, start + steps[:-1], steps), rows.shape)

    return by_rows(weights, add, len(loops))
