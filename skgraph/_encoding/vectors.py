"""Inputs under which a first layer's weights are a vector for each node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._encoding.timeline import known_before
from skgraph._io.storage import stored_part
from skgraph.graph import Graph
from skgraph.graph._convert.spelling import id_hashes
from skgraph.graph._operators import gcn_operator
from skgraph.graph._recognition import has_most, some_edges
from skgraph.graph._types.node_sets import NodeSet

SCALING = {"keep_sparse": True, "unit_rows": True}
MAX_VECTORS = 2**17
"""So many nodes of a typed graph get one; each step of training updates them all."""
_FIRST_EVENTS = 32


@stored_part
@dataclass(frozen=True, eq=False)
class NodeVectors:
    """Which nodes have a vector. In any other graph they are found by id."""

    node_sets: list[NodeSet]
    edges: pd.DataFrame
    """Some edges by which to know the graph again."""
    first_edges: pd.DataFrame | None = None
    """Its earliest events, by which to know an earlier state of it."""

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
            nodes = graph._fitted_node_set(known.name)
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
        if self.size != len(columns) or (columns != np.arange(self.size)).any():
            operator = (operator @ self.one_hot(columns)).sorted_indices()
        is_mixed = len(self.node_sets) > 1 and len(graph.node_types) > 2
        return self._evened(operator, graph) if is_mixed else operator

    def _evened(self, shares: sparse.csr_array, graph: Graph) -> sparse.csr_array:
        """Give each other type the same weight: one venue counts as many words do."""
        n_types, counts = len(self.node_sets), np.diff(shares.indptr)
        sizes = [known.size for known in self.node_sets]
        types = np.repeat(np.arange(n_types), sizes)[shares.indices]
        cells = np.repeat(np.arange(graph.n_nodes) * n_types, counts) + types
        squares = np.bincount(cells, shares.data**2, graph.n_nodes * n_types)
        squares = squares.reshape(-1, n_types)
        for number, known in enumerate(self.node_sets):
            own = graph._node_set(known.name)
            squares[own.start : own.stop, number] = 0
        means = squares.sum(axis=1) / np.count_nonzero(squares, axis=1).clip(1)
        factors = np.ones_like(squares)
        np.divide(means[:, None], squares, out=factors, where=squares > 0)
        values = shares.data * np.sqrt(factors, dtype=np.float32).ravel()[cells]
        return sparse.csr_array((values, shares.indices, shares.indptr), shares.shape)

    def one_hot(self, columns: np.ndarray) -> sparse.csr_array:
        """Return a row for each of these numbers of vectors."""
        indptr = np.cumsum(np.append(0, columns >= 0), dtype=columns.dtype)
        arrays = np.ones(indptr[-1], np.float32), columns[columns >= 0], indptr
        return sparse.csr_array(arrays, (len(columns), self.size))

    def check(self, graph: Graph) -> None:
        """Refuse a graph that is no other state of the fitted one."""
        known = [e for e in (self.edges, self.first_edges) if e is not None and len(e)]
        if known and graph.n_edges and not any(has_most(graph, e) for e in known):
            raise ValueError(
                "The model learned a vector for each node without features, and the "
                "new graph lacks most of the fitted one's edges, so its ids mean other "
                "nodes. Fit the model there instead: "
                "clone(model).set_params(graph=new_graph).fit(X, y)."
            )


def of_smallest(graph: Graph, bare: list[NodeSet]) -> NodeVectors | None:
    """Give vectors to some types, the smallest first, while there is room."""
    bare = sorted((nodes for nodes in bare if nodes.size), key=lambda nodes: nodes.size)
    if graph._is_typed:
        sizes = np.cumsum([nodes.size for nodes in bare])
        bare = bare[: sizes.searchsorted(MAX_VECTORS, "right")]
    return NodeVectors.of(graph, sorted(bare, key=lambda n: n.start)) if bare else None


def of_busiest(past: Graph, bare: list[NodeSet]) -> NodeVectors | None:
    """Give vectors to the nodes of some types that have the most neighbours so far.

    Nodes that come later change nothing, not even the order.
    """
    degrees, chosen = np.diff(past.adjacency.indptr), []
    for nodes in sorted(bare, key=lambda nodes: nodes.name):
        own = degrees[nodes.start : nodes.stop]
        order = np.lexsort((id_hashes(nodes.ids), -own))[: MAX_VECTORS // len(bare)]
        chosen.append(nodes.take(order[own[order] > 1]))
    if not (chosen := [nodes for nodes in chosen if nodes.size]):
        return None
    times = [r.times for r in past._relations if r.times is not None]
    firsts = np.sort(np.concatenate(times or [[]]))[:_FIRST_EVENTS]
    early = some_edges(known_before(past, firsts[-1])) if len(firsts) else None
    return replace(NodeVectors.of(past, chosen), first_edges=early)
