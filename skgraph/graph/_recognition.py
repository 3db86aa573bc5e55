"""Telling a later state of a graph from another graph that reuses its ids."""

import numpy as np
import pandas as pd

from skgraph.graph._graph import Graph

_N_EDGES = 256


def some_edges(graph: Graph) -> pd.DataFrame:
    """Return the ids at both ends of some edges, by which to know the graph again."""
    adjacency = graph.adjacency
    count = min(_N_EDGES, adjacency.nnz)
    entries = np.arange(count) * (adjacency.nnz - 1) // max(count - 1, 1)
    sources = adjacency.indptr.searchsorted(entries, side="right") - 1
    targets = adjacency.indices[entries]
    ends = {"source": sources, "target": targets}
    ids = {name: _ids_at(graph, end[sources != targets]) for name, end in ends.items()}
    return pd.DataFrame(ids, copy=False)


def _ids_at(graph: Graph, positions: np.ndarray) -> pd.Index:
    """Return some of ``graph.nodes``, which is slow to build for several types."""
    if len(graph.node_types) == 1:
        return graph.nodes[positions].to_flat_index()
    pairs = np.empty(len(positions), object)
    for name, nodes in graph._node_sets.items():
        own = np.flatnonzero((positions >= nodes.start) & (positions < nodes.stop))
        for place, id_ in zip(
            own, nodes.ids[positions[own] - nodes.start], strict=True
        ):
            pairs[place] = name, id_
    return pd.Index(pairs, dtype=object, tupleize_cols=False)


def has_most(graph: Graph, edges: pd.DataFrame) -> bool:
    """Tell whether a graph has most of those edges whose ends it has."""
    ends = np.array([graph.nodes.get_indexer(column) for _, column in edges.items()])
    sources, targets = ends[:, (ends >= 0).all(axis=0)]
    return bool(len(sources) and (graph.adjacency[sources, targets] > 0).mean() > 0.5)
