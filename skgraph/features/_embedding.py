"""Columns that place a node among the others: a small factorisation embedding."""

import numpy as np
import pandas as pd

from skgraph.graph import Graph
from skgraph.graph._operators import loopless_weights
from skgraph.shallow._factors import factorize, unit_rows
from skgraph.shallow._similarities import similarity_series
from skgraph.spectral._extension import extend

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


def carry_over(
    vectors: np.ndarray, nodes: pd.Index, graph: Graph, direction: str
) -> np.ndarray:
    """Return the vectors by id, or from the neighbours; all NaN if no id is known."""
    places = nodes.get_indexer(graph.nodes)
    known = np.flatnonzero(places >= 0)
    shape = graph.n_nodes, vectors.shape[1]
    values = np.full(shape, 0 if len(known) else np.nan, np.float32)
    values[known] = vectors[places[known]]
    if values.size and 0 < len(known) < graph.n_nodes:
        extend(loopless_weights(graph, direction), values, known)
        values[places < 0] = unit_rows(values[places < 0])
    return values
