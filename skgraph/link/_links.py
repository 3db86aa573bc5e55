"""A graph as a set of links: pairs of distinct nodes with an edge either way."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skgraph._compiled.jit import frozen
from skgraph._compiled.nn.pairs import entries
from skgraph.graph import Graph
from skgraph.graph._negative_sampling import pair_keys, sample_non_edges


def weights_at(matrix: sparse.csr_array, rows: Any, columns: Any) -> np.ndarray:
    """Return ``matrix[rows, columns]``. SciPy would read a hub's row for each."""
    arrays = map(frozen, (matrix.indptr, matrix.indices, matrix.data))
    return entries(*arrays, frozen(rows, np.int64), frozen(columns, np.int64))


class Links:
    """The links of a graph, numbered in the order of their keys."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        ends = np.column_stack(graph.adjacency.tocoo().coords)
        self._is_link = ends[:, 0] != ends[:, 1]
        self.edges = ends[self._is_link]
        self.keys, self.link_of_edge = np.unique(
            pair_keys(self.edges), return_inverse=True
        )

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def n_non_edges(self) -> int:
        """The number of pairs that are no link."""
        return self.graph.n_nodes * (self.graph.n_nodes - 1) // 2 - len(self)

    def without(self, is_hidden: np.ndarray) -> Graph:
        """Return the graph without any edge of the links in a mask. Loops stay."""
        adjacency, features = self.graph.adjacency, self.graph.edge_features
        stays = np.ones(adjacency.nnz, dtype=bool)
        stays[self._is_link] = ~is_hidden[self.link_of_edge]
        before = np.zeros(adjacency.nnz + 1, dtype=adjacency.indptr.dtype)
        np.cumsum(stays, out=before[1:])
        rest = adjacency.data[stays], adjacency.indices[stays], before[adjacency.indptr]
        return self.graph._replace(
            adjacency=sparse.csr_array(rest, shape=adjacency.shape),
            edge_features=None if features is None else features[stays],
        )

    def sample_non_edges(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw distinct pairs that are no link, uniformly and in random order."""
        return sample_non_edges(self.graph.n_nodes, self.keys, count, rng)


def mean_weight(graph: Graph) -> float:
    """Return the mean weight of the edges between distinct nodes, or 1 without any."""
    edges = graph.adjacency.tocoo()
    weights = edges.data[edges.row != edges.col]
    return float(weights.mean()) if len(weights) else 1.0


def with_links(graph: Graph, pairs: np.ndarray) -> Graph:
    """Add edges of the mean weight where there are none; both ways if undirected."""
    old = graph.adjacency
    if len(pairs):
        pairs = pairs[weights_at(old, *pairs.T) == 0].astype(old.indices.dtype)
        weights = np.full(len(pairs), mean_weight(graph))
        new = sparse.csr_array((weights, tuple(pairs.T)), shape=old.shape)
        old = old + (new if graph.directed else new + new.T)
    return graph._replace(adjacency=old, edge_features=None)
