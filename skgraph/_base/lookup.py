"""The base of estimators that learn a row for each node."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from skgraph._base.nodes import NodeEstimator
from skgraph._validation.samples import Nodes
from skgraph.graph import Graph
from skgraph.graph._convert.ids import names_nodes
from skgraph.graph._new_nodes import carry_over, from_neighbors
from skgraph.graph._operators import message_weights
from skgraph.graph._recognition import has_most, some_edges
from skgraph.graph._weighting import reweighted


class NodeLookup(NodeEstimator):
    """An estimator that learns a row for each node it sees, and extends it to others.

    The others are new rows of a table or frame, and the new nodes of a later graph.
    Node types are dropped, so the nodes of all types have rows.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NodeEstimator._parameter_constraints,
        "node_type": [str, None],
    }

    def _read_fitted_nodes(self, X: Any) -> Nodes:
        nodes = self._read_nodes(X, reset=True)
        self.nodes_ = nodes.graph.nodes
        self._weighting: dict[str, float] | None = None
        self._note_edges(nodes.graph)
        return nodes

    def _require_edges(self) -> None:
        if self._is_isolated.all():
            raise ValueError(
                f"No edge joins two of the nodes (n_samples={len(self.nodes_)}), so "
                f"{type(self).__name__} has nothing to learn from. Pass a graph with "
                "edges, or graph=NeighborsGraph() to link rows of X."
            )

    def _note_edges(self, seen: Graph) -> None:
        """Keep what a move needs of the graph, which may be gone by then."""
        self._edges = some_edges(self.graph_)
        self._is_isolated = ~_has_neighbor(seen)
        self._is_placed = np.zeros_like(self._is_isolated)

    def _look_up(
        self, X: Any, fitted: np.ndarray, default: Any, shrinkage: float = 0.0
    ) -> np.ndarray:
        """Return a row for each row of ``X``; ``default`` if it reaches no known node.

        The rows of new nodes move towards ``default`` by the share ``shrinkage``.
        """
        if self._is_like_training_frame(X):
            # Known nodes need no subgraph, which would cost as much as the graph.
            places = self.nodes_.get_indexer(self._parser.locate(self, X, len(X)).ids)
            if (places >= 0).all():
                return fitted[places]
        nodes = self._read_nodes(X, reset=False)
        if self.form_ in ("ids", "matrix"):
            return fitted[nodes.rows]
        places = self.nodes_.get_indexer(nodes.graph.nodes)
        found, is_new = fitted[places[nodes.rows]], places[nodes.rows] < 0
        if not is_new.any():
            return found
        graph = reweighted(nodes.graph, self._weighting)
        weights, new = message_weights(graph, nodes.direction), nodes.rows[is_new]
        placed = from_neighbors(fitted, places, weights, new, default)
        found[is_new] = (1 - shrinkage) * placed + shrinkage * default
        return found

    def _is_like_training_frame(self, X: Any) -> bool:
        if self.form_ != "frame" or not isinstance(X, pd.DataFrame):
            return False
        return names_nodes(X.index) and X.columns.equals(
            self._parser.training_rows.columns
        )

    def _move_to(self, graph: Graph) -> None:
        knows_no_edge = self._edges.empty and self.nodes_.isin(graph.nodes).any()
        if not (knows_no_edge or has_most(graph, self._edges)):
            raise ValueError(
                f"{type(self).__name__} holds a row for each node of its graph, and "
                "the new one lacks those nodes or most of their edges. Pass a later "
                "state of that graph, as from graph.extend(edges). Or fit it there: "
                "clone(model).set_params(graph=new_graph).fit(X, y)."
            )
        graph._node_set(self._parser.node_type)
        # The parser would compare the graphs' features, which go unused here.
        self.__dict__["graph"] = self.graph_ = self._parser.graph = graph
        if self.form_ != "frame":  # where new rows are placed as they are asked for
            self._place_nodes()

    def _place_nodes(self) -> None:
        """Replace the attributes that have a row for each node, by `_carry_over`."""
        raise NotImplementedError

    def _carry_over(
        self, fitted: np.ndarray, default: Any, two_hops: bool = False
    ) -> np.ndarray:
        """Turn to the nodes of ``graph_``, and return their rows.

        Nodes that an earlier move placed count as new, and so do isolated ones that
        learned nothing.
        """
        graph, way = reweighted(self.graph_, self._weighting), self._parser.direction
        known, isolated = ~self._is_placed, self._is_isolated
        known[isolated] &= ~np.isclose(fitted[isolated], default, atol=0).all(axis=1)
        rows, is_new = carry_over(
            fitted, self.nodes_, graph, way, default, known, two_hops=two_hops
        )
        self.nodes_, self._is_placed = self.graph_.nodes, is_new
        self._is_isolated = np.zeros_like(is_new)
        return rows

    def __setstate__(self, stored: dict[str, Any]) -> None:
        super().__setstate__(stored)
        if "graph_" in vars(self) and "_edges" not in vars(self):  # before format 3
            self._note_edges(self.graph_)


def _has_neighbor(graph: Graph) -> np.ndarray:
    adjacency = graph.adjacency
    counts = np.diff(adjacency.indptr)
    if graph.directed:
        counts = counts + np.bincount(adjacency.indices, minlength=len(counts))
    return counts > (adjacency.diagonal() > 0) * (1 + graph.directed)
