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
from skgraph.graph._types.relations import PLAIN_RELATION
from skgraph.graph._union import disjoint_union, named_or_first, with_one_type


@dataclass(frozen=True, kw_only=True)
class Collection(Samples):
    """Graphs joined into one ``graph``. Its ``rows`` number graphs, not nodes."""

    bounds: np.ndarray
    """Where each graph's nodes start, and where the last ones end."""
    noun = "graph"


@stored_part
@dataclass(eq=False)
class GraphParser:
    """Joins graphs, and checks that their columns are those of the fit."""

    direction: str
    keeps_edge_features: bool
    """Whether the model reads edge features, which all graphs must then have alike."""
    columns: Any = None
    """The features of the fit, without any row."""
    n_edge_features: int = 0

    def fit(self, owner: Any, X: Any) -> Collection:
        graphs = read_graphs(X, self.direction, "X", None, self.keeps_edge_features)
        self.columns = take_rows(graphs.graph.features, np.arange(0))
        self.n_edge_features = _n_edge_features(graphs.graph)
        self.keeps_edge_features = self.n_edge_features > 0
        return graphs

    def resume(self, owner: Any, X: Any, fitted: Self, same_nodes: bool) -> Collection:
        self.columns, self.n_edge_features = fitted.columns, fitted.n_edge_features
        self.keeps_edge_features = fitted.keeps_edge_features
        return self.read(owner, X)

    def read(self, owner: Any, X: Any, name: str = "X") -> Collection:
        keeps = self.keeps_edge_features and self.n_edge_features > 0
        graphs = read_graphs(X, self.direction, name, self.columns, keeps)
        union, width = graphs.graph, self.n_edge_features
        check_same_columns(self.columns, union.features, "The training set", name)
        # What reads relations compares the columns of each.
        is_plain = union._parts["relations"] is None
        if keeps and is_plain and union.n_edges and _n_edge_features(union) != width:
            raise ValueError(
                f"fit has seen {width} edge features, but the graphs of {name} have "
                f"{_n_edge_features(union)}. Give all graphs the same."
            )
        return graphs

    def locate(self, owner: Any, X: Any, n_rows: int) -> Collection:
        nothing: Any = None  # checking y takes only the number of graphs
        return Collection(nothing, np.arange(n_rows), self.direction, bounds=nothing)

    def why_bound_to_graph(self) -> str:
        return "it holds no graph, so pass it the new ones as X"


def read_graphs(
    X: Any, direction: str, name: str, known: Any, keeps_edge_features: bool
) -> Collection:
    """Join graphs whose features have the same columns, in the ``known`` order."""
    graphs = [_read_graph(one, f"{name}[{i}]") for i, one in enumerate(_items(X, name))]
    if not graphs:
        raise ValueError(f"{name} holds no graphs. Pass at least one.")
    graphs = [with_one_type(graph) for graph in graphs]
    tables = [graph._parts["features"] for graph in graphs]
    for i, table in enumerate(tables):
        if (ordered := in_order_of(known, table)) is not table:
            graphs[i], tables[i] = graphs[i]._replace(features=ordered), ordered
    named = named_or_first(tables)
    for i, table in enumerate(tables):
        check_same_columns(named, table, f"Another graph of {name}", f"{name}[{i}]")
    if keeps_edge_features:
        _check_edge_features(graphs, name)
    else:
        graphs = [_without_edge_features(graph) for graph in graphs]
    union, bounds = disjoint_union(graphs)
    return Collection(union, np.arange(len(graphs)), direction, bounds=bounds)


def _edge_tables(graph: Graph) -> list[tuple[str, Any]]:
    """Return the name and the features of each relation that has edges."""
    parts = graph._parts
    if parts["relations"]:
        return [(r.name, r.features) for r in parts["relations"] if len(r.sources)]
    return [(PLAIN_RELATION, parts["edge_features"])] * bool(parts["adjacency"].nnz)


def _n_edge_features(graph: Graph) -> int:
    tables = (table for _, table in _edge_tables(graph) if table is not None)
    return max((table.shape[1] for table in tables), default=0)


def _check_edge_features(graphs: list[Graph], name: str) -> None:
    seen: dict[str, tuple[int, Any]] = {}
    for i, graph in enumerate(graphs):
        for relation, table in _edge_tables(graph):
            first, known = seen.setdefault(relation, (i, table))
            if not have_same_columns(known, table):
                raise ValueError(
                    f"The edges of {name}[{first}] have {describe_columns(known)}, but "
                    f"those of {name}[{i}] have {describe_columns(table)}. Give all "
                    "graphs the same edge features, as in Graph.from_edges(edges, "
                    "edge_features=[...]), or give none any."
                )
            if isinstance(table, pd.DataFrame):
                seen[relation] = i, table


def _without_edge_features(graph: Graph) -> Graph:
    if not graph._has_edge_features:
        return graph
    held = graph._parts["relations"]
    relations = held and [replace(relation, features=None) for relation in held]
    return graph._replace(edge_features=None, relations=relations)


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
