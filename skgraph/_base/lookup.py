"""The base of estimators that learn a row for each node."""

from typing import Any

import numpy as np
import pandas as pd

from skgraph._base.nodes import NodeEstimator
from skgraph._validation.samples import Nodes
from skgraph.graph._convert.ids import names_nodes
from skgraph.graph._new_nodes import from_neighbors
from skgraph.graph._operators import message_weights
from skgraph.graph._weighting import reweighted


class NodeLookup(NodeEstimator):
    """An estimator that learns a row for each node it sees, and extends it to others.

    The others are new rows of a table, or of a frame indexed by node.
    """

    def _read_fitted_nodes(self, X: Any) -> Nodes:
        nodes = self._read_nodes(X, reset=True)
        self.nodes_ = nodes.graph.nodes
        self._weighting: dict[str, float] | None = None
        return nodes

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

    def _why_bound_to_graph(self) -> str | None:
        return super()._why_bound_to_graph() or "it holds a row for each of its nodes"
