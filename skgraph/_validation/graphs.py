"""The sample parser for graph-level tasks: a row of ``X`` is a graph."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._io.storage import stored_part
from skgraph._validation.samples import Samples
from skgraph.graph import Graph, as_graph
from skgraph.graph._convert.foreign import is_from
from skgraph.graph._convert.tables import (
    describe_columns,
    have_same_columns,
    in_order_of,
    take_rows,
)
from skgraph.graph._union import disjoint_union, named_or_first


@dataclass(frozen=True, kw_only=True)
class Collection(Samples):
    """Graphs joined into one ``graph``. Its ``rows`` number graphs, not nodes."""

    bounds: np.ndarray
    """Where each graph's nodes start, and where the last ones end."""
    edge_widths: frozenset[int] = frozenset()
    """The numbers of edge features, or 0, among the graphs that have edges."""
    noun = "graph"


@stored_part
@dataclass(eq=False)
class GraphParser:
    """Joins graphs, and checks that their columns are those of the fit."""

    direction: str
    keeps_edge_features: bool
    """Whether the layers read edge features, which all graphs must then have alike."""
    columns: Any = None
    """The features of the fit, without any row."""
    n_edge_features: int = 0

    def fit(self, owner: Any, X: Any) -> Collection:
        graphs = read_graphs(X, self.direction, "X")
        self.columns = take_rows(graphs.graph.features, np.arange(0))
        self.n_edge_features = max(graphs.edge_widths, default=0)
        return self._checked(graphs, "X")

    def resume(self, owner: Any, X: Any, fitted: Self, same_nodes: bool) -> Collection:
        self.columns, self.n_edge_features = fitted.columns, fitted.n_edge_features
        return self.read(owner, X)

    def read(self, owner: Any, X: Any, name: str = "X") -> Collection:
        return self._checked(read_graphs(X, self.direction, name, self.columns), name)

    def locate(self, owner: Any, X: Any, n_rows: int) -> Collection:
        nothing: Any = None  # checking y takes only the number of graphs
        return Collection(nothing, np.arange(n_rows), self.direction, bounds=nothing)

    def why_bound_to_graph(self) -> str:
        return "it holds no graph, so pass it the new ones as X"

    def _checked(self, graphs: Collection, name: str) -> Collection:
        check_same_columns(
            self.columns, graphs.graph.features, "The training set", name
        )
        if not self.keeps_edge_features:
            return graphs
        width = self.n_edge_features
        if others := graphs.edge_widths - {width}:
            raise ValueError(
                f"fit has seen {width} edge features, but a graph of {name} has "
                f"{min(others)}. Give all graphs the same, or give none any."
            )
        if width and not graphs.edge_widths:
            none = np.empty((0, width))
            return replace(graphs, graph=graphs.graph._replace(edge_features=none))
        return graphs


def read_graphs(X: Any, direction: str, name: str, known: Any = None) -> Collection:
    """Join graphs whose features have the same columns, in the ``known`` order."""
    graphs = [_read_graph(one, f"{name}[{i}]") for i, one in enumerate(_items(X, name))]
    if not graphs:
        raise ValueError(f"{name} holds no graphs. Pass at least one.")
    tables = [graph._parts["features"] for graph in graphs]
    for i, table in enumerate(tables):
        if (ordered := in_order_of(known, table)) is not table:
            graphs[i], tables[i] = graphs[i]._replace(features=ordered), ordered
    named = named_or_first(tables)
    for i, table in enumerate(tables):
        check_same_columns(named, table, f"Another graph of {name}", f"{name}[{i}]")
    union, bounds = disjoint_union(graphs)
    linked = (
        g._parts["edge_features"] for g in graphs if len(g._parts["adjacency"].data)
    )
    widths = frozenset(0 if table is None else table.shape[1] for table in linked)
    rows = np.arange(len(graphs))
    return Collection(union, rows, direction, bounds=bounds, edge_widths=widths)


def check_same_columns(known: Any, table: Any, owner: str, name: str) -> None:
    """Refuse features that a model of the ``known`` ones cannot read."""
    if not have_same_columns(known, table):
        raise ValueError(
            f"{owner} has {describe_columns(known)}, but {name} has "
            f"{describe_columns(table)}. Give all graphs the same columns, "
            "as in Graph(adjacency, features=...), or give none any."
        )


def _items(X: Any, name: str) -> Iterable[Any]:
    if isinstance(X, np.ndarray | pd.DataFrame) and X.shape[1:] == (1,):
        return np.asarray(X)[:, 0]
    is_pyg_graph = is_from("torch_geometric", X) and hasattr(X, "edge_stores")
    is_graph = is_pyg_graph or is_from("networkx", X) or sparse.issparse(X)
    has_items = isinstance(X, Iterable) or hasattr(X, "__getitem__")
    if is_graph or isinstance(X, Mapping | set | str) or not has_items:
        raise ValueError(
            f"{name} must be a list of graphs; got a {type(X).__name__}. Pass [graph] "
            "for a single one, or batch.to_data_list() for a PyG Batch. To predict "
            "the nodes of one graph, use GNNClassifier or GNNRegressor."
        )
    return X


def _read_graph(item: Any, name: str) -> Graph:
    if isinstance(item, Graph):
        return item
    is_foreign = is_from("networkx", item) or is_from("torch_geometric", item)
    if not is_foreign and len(getattr(item, "shape", ())) != 2:
        raise ValueError(
            f"{name} is {item!r:.60}, which is no graph. Pass a list of Graph, "
            "NetworkX or PyG objects, or of adjacency matrices."
        )
    try:
        return as_graph(item)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error
