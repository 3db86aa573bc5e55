"""The sample parser for signals."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from skgraph._compiled.bounds import checked
from skgraph._io.storage import stored_part
from skgraph._memory import require_memory
from skgraph._validation.columns import (
    NamedSignals,
    column_names,
    positions_of,
    refuse_unnamed,
)
from skgraph.graph import Graph, NeighborsGraph, as_graph
from skgraph.graph._convert.ids import are_positions, examples

FLOATS = (np.float64, np.float32)


@stored_part
@dataclass(eq=False)
class SignalParser:
    """Tells which node each column of ``X`` is; a row is a signal.

    Columns are matched to nodes by name if they have names. If not, they follow the
    columns seen at fit; at fit, they are taken only for the nodes 0..n-1. Under
    `NeighborsGraph` the columns seen at fit are the nodes, and similar ones are linked.
    Methods take the ``owner``, on which scikit-learn keeps the columns of ``X``.
    """

    graph: Any
    links_columns: bool
    knows_columns: bool
    """Whether it is settled which node each column of a bare array is."""
    columns: np.ndarray | None = None
    """For each column at fit, the position of its node; None if they are in order."""
    nodes: Any = field(default=None, kw_only=True)
    """The ids, which `move_to` needs when the model was parted from its graph."""

    def __post_init__(self) -> None:
        if self.nodes is None and self.graph is not None:
            self.nodes = self.graph.nodes

    @classmethod
    def of(cls, graph: Any) -> Self:
        """Return a parser for whatever ``graph=`` may be."""
        if isinstance(graph, NeighborsGraph):
            if graph.columns is not None:
                raise ValueError(
                    "Here the rows of X are signals and its columns are the nodes, so "
                    "columns= cannot hold their coordinates. Build the graph from a "
                    "table with a row for each node: graph=Graph(NeighborsGraph("
                    f"columns={graph.columns!r}).build(table).adjacency, "
                    "nodes=table.index)."
                )
            return cls(None, True, True)
        graph = as_graph(graph)
        return cls(graph, False, are_positions(graph.nodes))

    def values(
        self, owner: Any, X: Any, *, reset: bool, name: str = "X", n_axes: int = 2
    ) -> np.ndarray:
        """Return floats of shape (n_signals, n_nodes), in the order of the nodes.

        ``reset`` fixes the graph, at fit. The result may share memory with ``X``.
        NaN passes if the estimator's tags allow it. ``n_axes`` is what the user gave.
        """
        X = checked(X, name)
        if isinstance(X, pd.DataFrame) and (X.dtypes == np.dtype(object)).any():
            X = X.mask(X.isna(), np.nan)  # pd.NA among objects is no float to NumPy
        elif isinstance(X, np.ma.MaskedArray):  # netCDF has a code under the mask
            X = np.where(X.mask, np.nan, X.data)
        if self.links_columns:
            return self._read_columns_as_nodes(owner, X, reset)
        if reset:
            owner.graph_ = self.graph
        self._check_shape(owner, X, name)
        values = X
        if not _is_ready(X):
            values = check_array(X, input_name=name, estimator=owner, **_checks(owner))
        names, columns = column_names(X, self.graph.nodes), self.columns
        if names is not None:
            columns = self.match(owner, names, name)
        elif not self.knows_columns:
            refuse_unnamed(name, self.graph.nodes, n_axes)
        if reset:
            self._set_columns(owner, columns, names if hasattr(X, "columns") else None)
        values = np.asarray(dense(values))
        return values if columns is None else values[:, np.argsort(columns)]

    def in_column_order(self, signals: np.ndarray) -> np.ndarray:
        """Turn the last axis from the order of the nodes to that of fit's columns."""
        return signals if self.columns is None else signals[..., self.columns]

    def feature_names(self, owner: Any, input_features: Any) -> np.ndarray:
        """Return the names of fit's columns, or else of their nodes."""
        has_names = input_features is not None or hasattr(owner, "feature_names_in_")
        if has_names or self.links_columns:
            return OneToOneFeatureMixin.get_feature_names_out(owner, input_features)
        return self.in_column_order(np.array([*map(str, self.nodes)], dtype=object))

    def for_next_step(self, signals: np.ndarray) -> np.ndarray:
        """Let output in fit's column order tell that to a next step with a graph."""
        nodes, columns = self.graph.nodes, self.columns
        if columns is None and (self.links_columns or are_positions(nodes)):
            return signals
        named = signals.view(NamedSignals)
        named.node_ids = nodes if columns is None else nodes[columns]
        named.is_in_order = columns is None
        return named

    def _read_columns_as_nodes(self, owner: Any, X: Any, reset: bool) -> np.ndarray:
        values = dense(validate_data(owner, X, reset=reset, **_checks(owner)))
        if reset:
            nodes = getattr(owner, "feature_names_in_", None)
            links = owner.graph.build(_roughly_filled(values).T)
            owner.graph_ = self.graph = Graph(links.adjacency, nodes=nodes)
            self.nodes = self.graph.nodes
        return values

    def _set_columns(
        self, owner: Any, columns: np.ndarray | None, names: pd.Index | None
    ) -> None:
        self.columns, owner.n_features_in_ = columns, self.graph.n_nodes
        self.knows_columns = True
        vars(owner).pop("feature_names_in_", None)
        if names is not None and names.inferred_type == "string":
            owner.feature_names_in_ = names.to_numpy(dtype=object)

    def match(self, owner: Any, names: pd.Index, name: str) -> np.ndarray | None:
        nodes = self.graph.nodes
        columns = positions_of(names, nodes)
        absent = nodes[~np.isin(np.arange(len(nodes)), columns)]
        if len(absent):
            remedy = _if_rows_are_nodes(owner, name)
            if all("__" in str(column) for column in names):
                remedy = "A ColumnTransformer needs verbose_feature_names_out=False."
            raise ValueError(
                f"The columns of {name} are matched to nodes by name, and "
                f"{len(absent)} of the nodes have none: {examples(absent)}. The "
                f"columns look like {examples(names)}. If they follow graph.nodes, "
                f"pass {name}.set_axis(graph.nodes, axis=1). {remedy}"
            )
        return None if (np.diff(columns) > 0).all() else columns

    def _check_shape(self, owner: Any, X: Any, name: str) -> None:
        """Come before the values are read: ids or dates would fail as "no float"."""
        shape, remedy = np.shape(X), _if_rows_are_nodes(owner, name)
        if not shape:
            raise ValueError(
                f"{name} is a {type(X).__name__}, but must be a table with a row for "
                "each signal and a column for each node. The graph goes in graph=."
            )
        if len(shape) == 1:
            raise ValueError(
                f"{name} is 1-D, but it needs one row for each signal. Reshape your "
                f"data: one signal is np.asarray({name})[None, :], or {name}.to_frame()"
                f".T for a Series. {remedy}"
            )
        if len(shape) != 2 or shape[1] == self.graph.n_nodes:
            return
        nodes = self.graph.nodes
        names = column_names(X, nodes)
        absent = nodes if names is None else nodes[~nodes.isin(names)]
        if not len(absent):
            remedy = f"Keep the columns of nodes alone: {name}[graph.nodes]."
        elif len(self.graph.node_types) > 1 and shape[0] != len(nodes):
            remedy = "A signal covers all node types: its columns are graph.nodes."
        elif len(absent) < len(nodes) and shape[0] != len(nodes):
            remedy = (
                f"There is none for {examples(absent)}. Add them as missing values "
                f"with {name}.reindex(columns=graph.nodes), or leave them out of the "
                "graph with graph.subgraph(ids)."
            )
        raise ValueError(
            f"{name} has {shape[1]} columns and the graph {self.graph.n_nodes} nodes, "
            f"but {type(owner).__name__} reads each of the {shape[0]} rows as a "
            f"signal, with one column for each node. {remedy}"
        )

    def move_to(self, owner: Any, graph: Graph) -> None:
        """The order of fit's columns holds on a graph that has the same nodes."""
        names = self.nodes if self.columns is None else self.nodes[self.columns]
        has_same_nodes = len(names) == graph.n_nodes and names.isin(graph.nodes).all()
        self.graph, self.nodes, self.links_columns = graph, graph.nodes, False
        if has_same_nodes and self.knows_columns:
            self._set_columns(owner, self.match(owner, names, "X"), names)
        else:
            self._set_columns(owner, None, graph.nodes)
            self.knows_columns = are_positions(graph.nodes)


def allocate(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Return an empty array for signals, or refuse one that is too large."""
    require_memory(
        math.prod(shape) * dtype.itemsize,
        f"A dense array of signals, of shape {shape},",
        "Pass fewer signals at a time, use float32, or reduce the features of nodes "
        "first, as with TruncatedSVD(64).",
    )
    return np.empty(shape, dtype)


def dense(signals: Any) -> np.ndarray:
    """Return signals as an array, since no filter would leave them sparse."""
    if not sparse.issparse(signals):
        return signals
    return signals.toarray(out=allocate(signals.shape, signals.dtype))


def _checks(owner: Any) -> dict[str, Any]:
    allow_nan = owner.__sklearn_tags__().input_tags.allow_nan
    finite = "allow-nan" if allow_nan else True
    return {"accept_sparse": "csr", "dtype": FLOATS, "ensure_all_finite": finite}


def _if_rows_are_nodes(owner: Any, name: str) -> str:
    switch = "set samples='nodes' or " if hasattr(owner, "samples") else ""
    return f"If the rows are nodes, {switch}pass {name}.T."


def _roughly_filled(signals: np.ndarray) -> np.ndarray:
    """Impute a column's mean plus a row's shift, so that columns compare."""
    if not np.isnan(signals).any():
        return signals
    known = np.ma.masked_invalid(signals)
    means = known.mean(axis=0).filled(known.mean() if known.count() else 0)
    shifts = (known - means).mean(axis=1).filled(0)
    return np.where(known.mask, means + shifts[:, None], signals)


def _is_ready(X: Any) -> bool:
    """Spare a plain array `check_array`, which takes as long as filtering a signal."""
    if type(X) is not np.ndarray or X.dtype not in FLOATS or X.ndim != 2 or not X.size:
        return False
    return bool(np.isfinite(X).all())
