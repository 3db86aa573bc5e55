"""The base of estimators whose samples are nodes, and the one reader of their X."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from skgraph._base.estimator import GraphEstimator
from skgraph._compat.sklearn import StrOptions
from skgraph._validation.attachment import attach, attached_nodes
from skgraph._validation.forms import DESCRIPTIONS, Form, LentGraph, read_rows
from skgraph._validation.samples import Nodes
from skgraph._validation.surroundings import surroundings
from skgraph.graph import Graph, NeighborsGraph, as_graph
from skgraph.graph._convert.tables import (
    Table,
    as_named,
    as_table,
    describe_columns,
    have_same_columns,
    refuse_saved_index,
    stack_rows,
)
from skgraph.graph._operators import DIRECTIONS


class NodeEstimator(GraphEstimator):
    """An estimator for which a row of ``X`` is a node."""

    direction: str = "both"
    form_: Form
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **GraphEstimator._parameter_constraints,
        "direction": [StrOptions(set(DIRECTIONS))],
    }

    def _read_nodes(
        self, X: Any, *, reset: bool, name: str = "X", n_hops: int | None = None
    ) -> Nodes:
        """Decide what ``X`` means. ``reset`` fixes the graph and the form, at fit.

        A graph that is built for ``X`` may lack the nodes beyond ``n_hops``.
        """
        if reset:
            self._direction = self.direction
            self._neighbors: NeighborsGraph | None = None
            self._training_rows: Any = None
            if isinstance(self.graph, NeighborsGraph):
                self._neighbors = NeighborsGraph(**self.graph.get_params())
            else:
                self.graph_ = as_graph(self.graph)
        if self._neighbors is not None:
            if reset:
                refuse_saved_index(X, name)
            return self._read_table(X, self._neighbors, reset, n_hops)

        form, table, rows = read_rows(X, self.graph_, name, self._takes_ids(reset))
        if reset:
            self.form_ = form
        elif form != self.form_:
            raise ValueError(
                f"{name} is {DESCRIPTIONS[form]}, but {type(self).__name__} was fitted "
                f"on {DESCRIPTIONS[self.form_]}. Pass {name} in that form."
            )
        nodes = self._name_rows(X, rows)
        if form == "ids":
            self.n_features_in_ = 1
            if reset:
                self.__dict__.pop("feature_names_in_", None)
            return nodes
        if reset:
            refuse_saved_index(table, name)
        validate_data(self, table, reset=reset, skip_check_array=True)
        if form == "matrix":
            return replace(nodes, graph=self.graph_._replace(features=table))
        graph = self._frame_graph(table, rows, reset, n_hops)
        return replace(nodes, graph=graph, rows=graph.positions(nodes.ids))

    def _scored_nodes(self, X: Any, n_rows: int) -> Nodes:
        """Return enough to check ``y`` against the rows' names, linking nothing."""
        if self.form_ == "table":
            return Nodes(self.graph_, np.arange(n_rows), self._direction)
        *_, rows = read_rows(X, self.graph_, "X", self._takes_ids(reset=False))
        return self._name_rows(X, rows)

    def _takes_ids(self, reset: bool) -> bool:
        """Tell whether one column means ids; in a preprocessor it is a feature."""
        if reset:
            return not isinstance(self.graph_, LentGraph)
        return self.form_ != "matrix" or self.n_features_in_ != 1

    def _held_nodes(self) -> Nodes:
        """Return all nodes whose features the fitted estimator holds."""
        graph, rows = self.graph_, self._training_rows
        if self.form_ == "frame" and rows.index.isin(graph.nodes).all():
            return self._read_nodes(rows, reset=False)
        if self.form_ == "frame" or (self.form_ == "matrix" and rows is None):
            raise ValueError(
                f"{type(self).__name__} holds no features for this graph, since they "
                "come in X. Pass X to explain; for similar nodes use NearestNeighbors("
                "metric='cosine') on transform(X). Or put the features on the graph."
            )
        graph = graph if self.form_ == "ids" else graph._replace(features=rows)
        return Nodes(graph, np.arange(graph.n_nodes), self._direction)

    def _name_rows(self, X: Any, rows: np.ndarray) -> Nodes:
        """Return the nodes at these positions of the given graph, with their ids."""
        known_ids = self.graph_.nodes
        index = X.index if isinstance(X, pd.Series | pd.DataFrame) else None
        return Nodes(
            self.graph_, rows, self._direction, known_ids[rows], known_ids, index
        )

    def _frame_graph(
        self, frame: Any, rows: np.ndarray, reset: bool, n_hops: int | None
    ) -> Graph:
        """Return the subgraph of the training rows and these, whose features win."""
        ids, near = self.graph_.nodes, None
        features = frame.set_axis(ids[rows])
        if reset:
            self._training_rows = features.copy()
        else:
            known = self._training_rows
            if not have_same_columns(known, frame):
                raise ValueError(
                    f"fit saw {describe_columns(known)}, but X has "
                    f"{describe_columns(frame)}. Pass X[columns_at_fit]."
                )
            if n_hops is not None:
                near = surroundings(self.graph_, self._direction, rows, n_hops)
            if near is not None:
                places = known.index.get_indexer(ids := ids[near])
                known = known.iloc[places[places >= 0]]
            is_wanted = known.index.isin(ids) & ~known.index.isin(features.index)
            if is_wanted.any():
                features = stack_rows(known[is_wanted], features)
        # In the graph's order, the order of the rows has no bearing on the result.
        features = features.iloc[self.graph_.positions(features.index).argsort()]
        graph = self.graph_.subgraph(features.index)._replace(features=features)
        if reset:
            _warn_of_lost_edges(self.graph_, rows, graph)
        return graph

    def _read_table(
        self, X: Any, neighbors: NeighborsGraph, reset: bool, n_hops: int | None
    ) -> Nodes:
        """Link the training rows to each other, and later rows to them alone."""
        table = self._check_table(X, reset)
        if reset:
            self.form_, self._training_rows = "table", table.copy()
            self.graph_ = neighbors.build(self._points(table, reset=True))
            graph = self.graph_._replace(features=table)
            return Nodes(graph, np.arange(graph.n_nodes), self._direction)
        known = partial(self._points, self._training_rows, reset=False)
        points = self._points(self._like_training_rows(table), reset=False)
        linked = attach(self.graph_, self._direction, neighbors, known, points, n_hops)
        return attached_nodes(*linked, self._training_rows, table)

    def _like_training_rows(self, table: Table) -> Table:
        """Return new rows with the column names that a preprocessor saw at fit."""
        known = self._training_rows
        return as_named(table, known.columns) if hasattr(known, "columns") else table

    def _check_table(self, X: Any, reset: bool) -> Table:
        """Return the ``X`` of the table form as finite numbers."""
        if sparse.issparse(X):
            X = as_table(X, "X")
        values = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32]
        )
        if hasattr(self, "feature_names_in_") and not sparse.issparse(values):
            return pd.DataFrame(values, columns=self.feature_names_in_)
        return values

    def _points(self, table: Table, *, reset: bool) -> Any:
        """Return the rows of a table in the space where neighbours are sought."""
        return table.to_numpy() if isinstance(table, pd.DataFrame) else table

    def _why_bound_to_graph(self) -> str | None:
        """Subclasses that can move extend this with reasons of their own."""
        if self.form_ == "table":
            return "it builds its own graph, so pass it the new rows as X"
        return None

    def _move_to(self, graph: Graph) -> None:
        old, new = self.graph_.features, graph.features
        if self.form_ == "ids" and not have_same_columns(old, new):
            raise ValueError(
                f"{type(self).__name__} was fitted on a graph with "
                f"{describe_columns(old)}, and the new one has "
                f"{describe_columns(new)}. Give it the same columns in the same "
                "order: Graph(adjacency, features=...)."
            )
        if self.form_ != "ids" and graph.features is not None:
            raise ValueError(
                f"{type(self).__name__} takes its features from X, so the new graph "
                "must have none. Pass Graph(graph.adjacency, nodes=graph.nodes)."
            )
        super()._move_to(graph)
        if self.form_ == "matrix":
            self._training_rows = None  # those were the old graph's nodes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _warn_of_lost_edges(graph: Graph, rows: np.ndarray, subgraph: Graph) -> None:
    is_row = np.zeros(graph.n_nodes, dtype=bool)
    is_row[rows] = True
    arcs = graph.adjacency.tocoo()
    n_ends = is_row[arcs.row].sum() + is_row[arcs.col].sum()
    share = 2 * subgraph.adjacency.nnz / n_ends if n_ends else 1
    if share < 0.2:
        warnings.warn(
            f"Only {share:.0%} of the edges of the rows of X lead to other rows of X, "
            "and fit sees no others. To learn from the whole graph, put the features "
            "on it and pass ids: Graph.from_edges(edges, features=frame), then "
            "fit(frame_with_labels.index, y).",
            UserWarning,
            stacklevel=7,
        )
