"""Telling a later state of a graph from another graph that reuses its ids."""

import numpy as np
import pandas as pd

from skgraph.graph._graph import Graph

_N_EDGES = 256


def some_edges(graph: Graph) -> pd.DataFrame:
    """Return the ids at both ends of some edges, by which to know the graph again."""
    adjacency, ids = graph.adjacency, graph.nodes
    count = min(_N_EDGES, adjacency.nnz)
    entries = np.unique(np.linspace(0, adjacency.nnz - 1, count).astype(np.intp))
    sources = adjacency.indptr.searchsorted(entries, side="right") - 1
    targets = adjacency.indices[entries]
    ends = {"source": sources, "target": targets}
    return pd.DataFrame(
        {
            name: ids[end[sources != targets]].to_flat_index()
            for name, end in ends.items()
        }
    )


def has_most(graph: Graph, edges: pd.DataFrame) -> bool:
    """Tell whether a graph has most of those edges whose ends it has."""
    ends = np.array([graph.nodes.get_indexer(column) for _, column in edges.items()])
    sources, targets = ends[:, (ends >= 0).all(axis=0)]
    return bool(len(sources) and (graph.adjacency[sources, targets] > 0).mean() > 0.5)
