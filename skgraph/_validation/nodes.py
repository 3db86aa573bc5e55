"""The sample parser for nodes, in all four forms of ``X``."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import validate_data

from skgraph._io.storage import stored_part
from skgraph._validation.attachment import attach
from skgraph._validation.forms import DESCRIPTIONS, Form, LentGraph, read_rows
from skgraph._validation.samples import Nodes
from skgraph._validation.schema import check_same_features, difference, with_columns_of
from skgraph._validation.surroundings import surroundings
from skgraph._validation.times import refuse_times, split_times
from skgraph.graph import Graph, NeighborsGraph, as_graph
from skgraph.graph._cache import kept_for
from skgraph.graph._convert.tables import (
    Table,
    as_frame,
    as_named,
    as_table,
    describe_columns,
    have_same_columns,
    in_order_of,
    refuse_saved_index,
    stack_rows,
    take_rows,
)

OTHER_INPUTS = (
    "warm_start continues a network for other inputs: the features, or the nodes of a "
    "graph without any, have changed. Pass warm_start=False."
)


@stored_part
@dataclass(eq=False)
class NodeParser:
    """Tells which nodes the rows of ``X`` are.

    Its methods take the ``owner``, on which scikit-learn keeps the columns of ``X``.
    """

    direction: str
    graph: Any = None
    form: Form | None = None
    neighbors: NeighborsGraph | None = None
    """What links the rows, in the table form."""
    training_rows: Any = None
    """The ``X`` of the fit, in the frame and table forms."""
    encoder: Any = None
    """In the table form, the encoder of the rows, after which neighbours are sought."""
    node_type: str | None = None
    """The owner's, at fit."""

    @classmethod
    def of(cls, graph: Any, direction: str, encoder: Any = None) -> Self:
        """Return a parser for whatever ``graph=`` may be."""
        if isinstance(graph, NeighborsGraph):
            neighbors = clone(graph)
            return cls(direction, None, "table", neighbors, encoder=encoder)
        return cls(direction, as_graph(graph))

    def fit(self, owner: Any, X: Any) -> Nodes:
        """Fix the form of ``X``, and set the owner's ``graph_`` and ``form_``."""
        if self.neighbors is None:
            self.node_type = getattr(owner, "node_type", None)
            nodes = self._read(owner, X, "X", None, reset=True)
        else:
            refuse_saved_index(X, "X")
            self.training_rows = self._check_table(owner, X, reset=True).copy()
            encoded = self._preprocessed(self.training_rows, reset=True)
            self.graph = self.neighbors._link(self._points(self.training_rows, encoded))
            nodes = self.held(owner)
        owner.graph_, owner.form_ = self.graph, self.form
        return nodes

    def resume(self, owner: Any, X: Any, fitted: Self, same_nodes: bool) -> Nodes:
        """Do as `fit`, if a network that was trained under ``fitted`` suits ``X``."""
        names = list(getattr(owner, "feature_names_in_", []))
        X = fitted._in_order(owner, X)
        if self.neighbors is None:
            self.graph = with_columns_of(fitted.graph, self.graph)
        if self._links_alike(owner, X, fitted):
            vars(self).update(vars(fitted))
            return self.held(owner)
        nodes = self.fit(owner, X)
        if (
            self.form != fitted.form
            or names != list(getattr(owner, "feature_names_in_", []))
            or (same_nodes and not fitted.graph.nodes.equals(self.graph.nodes))
            or difference(fitted.graph, self.graph)
        ):
            raise ValueError(OTHER_INPUTS)
        return nodes

    def read(
        self, owner: Any, X: Any, name: str = "X", n_hops: int | None = None
    ) -> Nodes:
        """Parse ``X``. A graph that is built for it may end after ``n_hops``."""
        X = self._in_order(owner, X)
        if self.neighbors is None:
            return self._read(owner, X, name, n_hops, reset=False)
        return self._attach(self._check_table(owner, X, reset=False), n_hops)

    def locate(self, owner: Any, X: Any, n_rows: int) -> Nodes:
        """Return enough to check ``y`` against the rows' ids, linking nothing."""
        if self.form == "table":
            return Nodes(self.graph, np.arange(n_rows), self.direction)
        return self._parse(owner, X, "X")[2]

    def held(self, owner: Any) -> Nodes:
        """Return all nodes whose features the fitted estimator holds."""
        graph, rows = self.graph, self.training_rows
        if self.form == "frame" and rows.index.isin(graph.nodes).all():
            return self.read(owner, rows)
        if self.form == "frame" or (self.form == "matrix" and rows is None):
            raise ValueError(
                f"{type(owner).__name__} holds no features for this graph, since they "
                "come in X. Pass X to explain; for similar nodes use NearestNeighbors("
                "metric='cosine') on transform(X). Or put the features on the graph."
            )
        graph = graph if self.form == "ids" else graph._replace(features=rows)
        own = graph._node_set(self.node_type)
        rows = np.arange(own.start, own.stop)
        return Nodes(graph, rows, self.direction, form=self.form, node_type=own.name)

    def why_bound_to_graph(self) -> str | None:
        if self.form == "table":
            return "it builds its own graph, so pass it the new rows as X"
        return None

    def move_to(self, owner: Any, graph: Graph) -> None:
        """Switch to another graph, if its features suit."""
        name = type(owner).__name__
        if self.form == "ids":
            check_same_features(owner, self.graph, graph)
        elif graph.features is not None:
            raise ValueError(
                f"{name} takes its features from X, so the new graph must have none. "
                "Pass Graph(graph.adjacency, nodes=graph.nodes)."
            )
        self.graph = with_columns_of(self.graph, graph)
        if self.form == "matrix":
            self.training_rows = None  # those were the old graph's nodes

    def _read(
        self, owner: Any, X: Any, name: str, n_hops: int | None, *, reset: bool
    ) -> Nodes:
        form, table, nodes = self._parse(owner, X, name)
        if reset:
            self.form = form
        elif form != self.form:
            raise ValueError(
                f"{name} is {DESCRIPTIONS[form]}, but {type(owner).__name__} was "
                f"fitted on {DESCRIPTIONS[str(self.form)]}. Pass {name} in that form."
            )
        if form == "ids":
            if reset:
                # Ids are no features. Others would probe that many with zeros.
                vars(owner).pop("n_features_in_", None)
                vars(owner).pop("feature_names_in_", None)
            return nodes
        if reset:
            refuse_saved_index(table, name)
        validate_data(owner, table, reset=reset, skip_check_array=True)
        if form == "matrix":
            return replace(nodes, graph=self.graph._replace(features=table))
        graph = self._frame_graph(table, nodes.rows, reset, n_hops)
        return replace(
            nodes, graph=graph, rows=graph.positions(self.graph.nodes[nodes.rows])
        )

    def _in_order(self, owner: Any, X: Any) -> Any:
        """Put the columns of a frame of features in the order of the fit.

        For a plain table, scikit-learn's checks demand that another order is refused.
        """
        known = self.training_rows
        if self.form in ("ids", "table") or not hasattr(X, "columns"):
            return X
        if known is None and hasattr(owner, "feature_names_in_"):
            known = pd.DataFrame(columns=owner.feature_names_in_)
        return in_order_of(known, as_frame(X))

    def _takes_ids(self, owner: Any) -> bool:
        """Tell whether one column means ids; in a preprocessor it is a feature."""
        if self.form is None:
            return not isinstance(self.graph, LentGraph)
        return self.form != "matrix" or owner.n_features_in_ != 1

    def _parse(self, owner: Any, X: Any, name: str) -> tuple[Form, Table, Nodes]:
        graph, takes_ids, times = self.graph, self._takes_ids(owner), None
        own = graph._node_set(self.node_type)
        if takes_ids and self.form in (None, "ids"):
            X, times = split_times(X, graph, 1, name)
        if times is not None:
            refuse_times(owner, graph, name)
        form, table, rows = read_rows(X, graph, own, name, takes_ids, times is not None)
        index = X.index if isinstance(X, pd.Series | pd.DataFrame) else None
        named = own.ids[rows - own.start], own.ids, index, form
        nodes = Nodes(graph, rows, self.direction, *named, node_type=own.name)
        return form, table, replace(nodes, times=times)

    def _frame_graph(
        self, frame: Any, rows: np.ndarray, reset: bool, n_hops: int | None
    ) -> Graph:
        """Return the subgraph of the training rows and these, whose features win."""
        ids, near = self.graph.nodes, None
        features = frame.set_axis(ids[rows])
        if reset:
            self.training_rows = features.copy()
        else:
            known = self.training_rows
            if not have_same_columns(known, frame):
                raise ValueError(
                    f"fit saw {describe_columns(known)}, but X has "
                    f"{describe_columns(frame)}. Pass X[columns_at_fit]."
                )
            if n_hops is not None:
                near = surroundings(self.graph, self.direction, rows, n_hops)
            if near is not None:
                places = known.index.get_indexer(ids := ids[near])
                known = known.iloc[places[places >= 0]]
            is_wanted = known.index.isin(ids) & ~known.index.isin(features.index)
            if is_wanted.any():
                features = stack_rows(known[is_wanted], features)
        # In the graph's order, the order of the rows has no bearing on the result.
        features = features.iloc[self.graph.positions(features.index).argsort()]
        graph = self.graph.subgraph(features.index)._replace(features=features)
        if reset:
            _warn_of_lost_edges(self.graph, rows, graph)
        return graph

    def _attach(self, table: Table, n_hops: int | None) -> Nodes:
        """Link new rows to their nearest training rows, and to no others."""
        neighbors: Any = self.neighbors
        if hasattr(self.training_rows, "columns"):
            table = as_named(table, self.training_rows.columns)
        kept, new = kept_for(neighbors), self._preprocessed(table)
        if (known := kept.get("features")) is None:
            known = kept["features"] = self._preprocessed(self.training_rows)
        known_points = partial(self._points, self.training_rows, known)
        points = known_points, self._points(table, new)
        graph, near = attach(self.graph, self.direction, neighbors, *points, n_hops)
        known = known if near is None else take_rows(known, near)
        graph = graph._replace(features=stack_rows(known, new))
        rows = np.arange(known.shape[0], graph.n_nodes)
        return Nodes(graph, rows, "out", form="table", is_preprocessed=True)

    def _check_table(self, owner: Any, X: Any, *, reset: bool) -> Table:
        """Return finite numbers, unless an encoder or ``columns`` allows for more."""
        neighbors: Any = self.neighbors
        takes_any = self.encoder is not None or neighbors.columns is not None
        has_preprocessor = self.encoder and self.encoder.preprocessor is not None
        X = as_frame(X) if hasattr(X, "columns") else X
        is_mixed = _is_mixed(X) or (not reset and _is_mixed(self.training_rows))
        if has_preprocessor or (takes_any and is_mixed and hasattr(X, "columns")):
            table = as_table(X, "X")
            validate_data(owner, table, reset=reset, skip_check_array=True)
            return table
        if sparse.issparse(X):
            X = as_table(X, "X")
        if takes_any and is_mixed and isinstance(X, list):
            X = np.array(X, dtype=object)  # or its numbers would turn to text
        values = validate_data(
            owner,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=None if takes_any and is_mixed else [np.float64, np.float32],
            ensure_all_finite=not takes_any,
        )
        if hasattr(owner, "feature_names_in_") and not sparse.issparse(values):
            return pd.DataFrame(values, columns=owner.feature_names_in_)
        return values

    def _preprocessed(self, table: Table, reset: bool = False) -> Table:
        return table if self.encoder is None else self.encoder.of_table(table, reset)

    def _points(self, table: Table, encoded: Table) -> Any:
        """Link rows as a network sees them, so that no unit decides who is near."""
        neighbors: Any = self.neighbors
        if neighbors.columns is not None:
            return neighbors._points(table)
        values = encoded.to_numpy() if isinstance(encoded, pd.DataFrame) else encoded
        if self.encoder is None or neighbors.metric != "euclidean":
            return values  # other metrics need the values as they are
        return self.encoder.scale(values)

    def _links_alike(self, owner: Any, X: Any, fitted: Self) -> bool:
        """Tell whether ``fitted`` holds the graph that this table would get."""
        return (
            self.neighbors is not None
            and fitted.neighbors is not None
            and joblib.hash(self.neighbors.get_params())
            == joblib.hash(fitted.neighbors.get_params())
            and self.direction == fitted.direction
            and joblib.hash(self._check_table(owner, X, reset=False).copy())
            == joblib.hash(fitted.training_rows.copy())
        )


def _is_mixed(X: Any) -> bool:
    """Tell whether a table holds anything but numbers."""
    if isinstance(X, pd.DataFrame):
        return any(dtype.kind not in "biufc" for dtype in X.dtypes)
    return isinstance(X, np.ndarray | list) and np.asarray(X).dtype.kind not in "biufc"


def _warn_of_lost_edges(graph: Graph, rows: np.ndarray, subgraph: Graph) -> None:
    is_row = np.zeros(graph.n_nodes, dtype=bool)
    is_row[rows] = True
    edges = graph.adjacency.tocoo()
    n_ends = is_row[edges.row].sum() + is_row[edges.col].sum()
    share = 2 * subgraph.adjacency.nnz / n_ends if n_ends else 1
    if share < 0.2:
        warnings.warn(
            f"Only {share:.0%} of the edges of the rows of X lead to other rows of X, "
            "and fit sees no others. To learn from the whole graph, put the features "
            "on it and pass ids: Graph.from_edges(edges, features=frame), then "
            "fit(frame_with_labels.index, y).",
            UserWarning,
            stacklevel=9,
        )
