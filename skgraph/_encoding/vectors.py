"""Inputs under which a first layer's weights are a vector for each node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._io.storage import stored_part
from skgraph.graph import Graph
from skgraph.graph._node_sets import NodeSet
from skgraph.graph._operators import gcn_operator
from skgraph.graph._recognition import has_most, some_edges

SCALING = {"keep_sparse": True, "unit_rows": True}


@stored_part
@dataclass(frozen=True, eq=False)
class NodeVectors:
    """Which nodes have a vector. In any other graph they are found by id."""

    node_sets: list[NodeSet]
    edges: pd.DataFrame
    """Some edges by which to know the graph again."""

    @classmethod
    def of(cls, graph: Graph, node_sets: Sequence[NodeSet]) -> Self:
        return cls([replace(n, features=None) for n in node_sets], some_edges(graph))

    @property
    def size(self) -> int:
        return sum(nodes.size for nodes in self.node_sets)

    def columns(self, graph: Graph) -> np.ndarray:
        """Return the number of each node's vector, or -1 if it has none."""
        columns, left = np.full(graph.n_nodes, -1, graph.adjacency.indices.dtype), 0
        for known in self.node_sets:
            nodes = graph._node_set(known.name if len(graph.node_types) > 1 else None)
            places = np.arange(known.size)
            if not nodes.ids[: known.size].equals(known.ids):  # as after Graph.extend
                places = nodes.ids.get_indexer(known.ids)
            found = np.flatnonzero(places >= 0)
            columns[nodes.start + places[found]] = left + found
            left += known.size
        return columns

    def propagated(self, graph: Graph, direction: str) -> sparse.csr_array:
        """Return each node's share of its own vector and of its neighbours'.

        Alone, its own would memorise its label. A new node has its neighbours' only.
        """
        operator, columns = gcn_operator(graph, direction, True), self.columns(graph)
        if self.size == len(columns) and (columns == np.arange(self.size)).all():
            return operator
        return (operator @ self.one_hot(columns)).sorted_indices()

    def one_hot(self, columns: np.ndarray) -> sparse.csr_array:
        """Return a row for each of these numbers of vectors."""
        indptr = np.cumsum(np.append(0, columns >= 0), dtype=columns.dtype)
        arrays = np.ones(indptr[-1], np.float32), columns[columns >= 0], indptr
        return sparse.csr_array(arrays, (len(columns), self.size))

    def check(self, graph: Graph) -> None:
        """Refuse a graph that is no other state of the fitted one."""
        if len(self.edges) and not has_most(graph, self.edges):
            raise ValueError(
                "The model learned a vector for each node without features, and the "
                "new graph lacks most of the fitted one's edges, so its ids mean other "
                "nodes. Fit the model there instead: "
                "clone(model).set_params(graph=new_graph).fit(X, y)."
            )
