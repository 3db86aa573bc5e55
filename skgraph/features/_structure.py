"""Columns that describe a node's place in the graph, whatever its features."""

import numpy as np
from scipy import sparse

from skgraph._compiled.graph.structure import core_numbers
from skgraph._linalg.layout import pattern
from skgraph._linalg.product import multiply
from skgraph.features._metapaths import column_name
from skgraph.features._relations import Relations, steps
from skgraph.features._returns import triangle_counts
from skgraph.graph import Graph
from skgraph.graph._operators import loopless_weights
from skgraph.graph._triangles import clustering

_DAMPING = 0.85
_TOLERANCE = 1e-5
_MOST_STEPS = 100


def structure_names(relations: Relations) -> list[str]:
    """Return the names of the columns of `structure`."""
    degrees = ["degree"] if len(relations) == 1 else [f"{r}_degree" for r in relations]
    means = [column_name("mean", r, name) for r in relations for name in degrees]
    return [*degrees, *means, "pagerank", "triangles", "clustering", "core_number"]


def structure(graph: Graph, relations: Relations) -> np.ndarray:
    """Return a row for each node. The last three columns ignore directions."""
    operators = [steps(graph, direction) for direction in relations.values()]
    degrees = np.column_stack([np.diff(m.indptr) for m in operators])
    means = [
        np.where(counts[:, None], multiply(matrix, degrees), np.nan)
        for matrix, counts in zip(operators, degrees.T, strict=True)
    ]
    direction = next(iter(relations.values()))
    undirected, counts = (
        loopless_weights(graph, "both"),
        triangle_counts(graph, direction),
    )
    others = (
        _pagerank(loopless_weights(graph, direction)),
        counts,
        clustering(undirected, counts),
        core_numbers(*pattern(undirected)),
    )
    return np.stack([*degrees.T, *np.hstack(means).T, *others], 1, dtype=np.float32)


def _pagerank(weights: sparse.csr_array) -> np.ndarray:
    """Return ranks that flow as messages do. Their mean is 1 on any graph."""
    sent = weights.T @ np.ones(weights.shape[0])
    shares = np.empty(weights.nnz, np.float32)
    np.divide(weights.data, sent.take(weights.indices), out=shares)
    flow = sparse.csr_array((shares, weights.indices, weights.indptr), weights.shape)
    ranks = np.ones((len(sent), 1), np.float32)
    for _ in range(_MOST_STEPS):
        old, ranks = ranks, multiply(flow, ranks, _DAMPING)
        ranks += np.float32(1 - ranks.mean(dtype=np.float64))
        if np.abs(ranks - old).mean() < _TOLERANCE:
            break
    return ranks[:, 0]
