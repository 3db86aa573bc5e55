"""Columns that place a node among the others: a small factorisation embedding."""

import numpy as np
import pandas as pd

from skgraph.graph import Graph
from skgraph.graph._new_nodes import carry_over
from skgraph.graph._operators import loopless_weights
from skgraph.shallow._factors import factorize, unit_rows
from skgraph.shallow._similarities import similarity_series

_ORDER = 4
_N_ITER = 2


def embed(graph: Graph, n_components: int, seed: int) -> np.ndarray:
    """Return a vector for each node. Directions are ignored."""
    weights = loopless_weights(graph, "both")
    if not (weights.nnz and n_components):
        return np.zeros((graph.n_nodes, n_components), np.float32)
    series = similarity_series(weights, "cooccurrence", _ORDER)
    rng = np.random.default_rng(seed)
    return unit_rows(factorize(series, n_components, _N_ITER, rng, 0)[1])


def embedding_on(
    graph: Graph, vectors: np.ndarray, nodes: pd.Index, direction: str
) -> np.ndarray:
    """Return the vectors by id, or from the neighbours; all NaN if no id is known."""
    if nodes.equals(graph.nodes):
        return vectors
    if len(nodes) and vectors.size:
        values, is_new = carry_over(vectors, nodes, graph, direction)
        if not is_new.all():
            values[is_new] = unit_rows(values[is_new])
            return values
    return np.full((graph.n_nodes, vectors.shape[1]), np.nan, np.float32)
