"""The four forms of ``X`` for node estimators: telling them apart, and refusals."""

from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph import Graph
from skgraph.graph._convert.ids import (
    are_positions,
    as_index,
    as_nodes,
    locate,
    names_nodes,
)
from skgraph.graph._convert.spelling import find
from skgraph.graph._convert.tables import Table, as_table, refuse_ids_in_a_column
from skgraph.graph._types.node_sets import NodeSet

Form: TypeAlias = Literal["ids", "frame", "matrix", "table"]

DESCRIPTIONS = {
    "ids": "node ids, as in graph.ids(mask)",
    "frame": "a DataFrame of features indexed by node id",
    "matrix": "a matrix of features with one row per node",
}
_USE_IDS = (
    "put the features on the graph and pass node ids: graph = Graph(adjacency, "
    "features=X); model.set_params(graph=graph).fit(graph.ids(mask), y[mask])"
)
_USE_FRAME = (
    "pass a DataFrame indexed by node id: pd.DataFrame(X, index=graph.nodes), with "
    ".set_output(transform='pandas') on any pipeline"
)


class LentGraph(Graph):
    """The graph of a preprocessor's steps while they are fitted, and never stored.

    Such steps get features and no ids. The graph says so since it outlives `clone`.
    """


def read_rows(
    X: Any, graph: Graph, nodes: NodeSet, name: str, takes_ids: bool, is_timed: bool
) -> tuple[Form, Table, np.ndarray]:
    """Return the form of ``X``, its table, and the position of each row's node."""
    if isinstance(X, Graph):
        raise ValueError(
            f"{name} is a Graph, but the graph is a parameter and {name} says which "
            "of its nodes you mean. For all of them pass graph.ids()."
        )
    table = as_table(_keep_ids_whole(X, nodes.ids), name)
    if not table.shape[0] or not table.shape[1]:
        raise ValueError(
            f"{name} is empty (shape {table.shape}). Pass at least one node, as in "
            "graph.ids(mask) with a mask that selects some."
        )
    if table.shape[1] == 1 and takes_ids:
        return "ids", table, _read_ids(table, nodes, name, is_timed)
    if len(graph.node_types) > 1:
        raise ValueError(
            f"{name} has {table.shape[1]} columns, but with several node types it must "
            f"be ids, as in graph.ids(node_type={nodes.name!r}). Features go on the "
            f"graph: Graph.from_tables(nodes={{{nodes.name!r}: table}}, edges=...)."
        )
    if graph.features is not None:
        raise ValueError(
            f"{name} has {table.shape[1]} columns, but the graph has features of its "
            f"own, so {name} must be node ids: model.fit(graph.ids(mask), y[mask]). To "
            f"take features from {name}, pass graph=Graph(graph.adjacency, "
            "nodes=graph.nodes)."
        )
    if isinstance(table, pd.DataFrame) and names_nodes(table.index):
        ids = as_nodes(table.index, f"The index of {name}")
        return "frame", table, locate(ids, graph.nodes, f"{name}.index", "the graph")
    _check_matrix(table, graph, name)
    return "matrix", table, np.arange(graph.n_nodes)


def _keep_ids_whole(X: Any, ids: pd.Index) -> Any:
    """Keep NumPy from splitting ids that are tuples, or turning mixed ids to text."""
    if isinstance(X, pd.Index):
        return X.to_flat_index().to_numpy()
    if ids.dtype == object and isinstance(X, list) and X:
        rows = [row[0] if isinstance(row, list) and len(row) == 1 else row for row in X]
        if not isinstance(rows[0], list | np.ndarray):
            return np.fromiter(rows, dtype=object)
    return X


def _read_ids(column: Any, nodes: NodeSet, name: str, is_timed: bool) -> np.ndarray:
    ids = as_index(column.toarray() if sparse.issparse(column) else column)
    is_float = ids.inferred_type in ("floating", "mixed-integer-float")
    if is_float and nodes.ids.dtype.kind != "f":
        raise ValueError(
            f"{name} is one column, so it is read as node ids, but it holds floats. If "
            "a step such as a scaler ran on the ids, move it to preprocessor=. If it "
            "is a single feature, put it on the graph: Graph(adjacency, features="
            f"{name}). If these are ids, pass {name}.astype(int)."
        )
    if ids.inferred_type == "boolean":
        raise ValueError(
            f"{name} holds booleans, which are no node ids. Turn a mask into ids with "
            "graph.ids(mask)."
        )
    is_by_node = isinstance(column, pd.DataFrame) and column.index.name == "node"
    if is_by_node and not ids.equals(as_index(column.index)):
        raise ValueError(
            f"{name} is one column, so it is read as node ids, but its index names "
            f"other nodes. A single feature goes on the graph: Graph(adjacency, "
            f"features={name}). If the values are ids, pass {name}.to_numpy()."
        )
    rows = find(ids, nodes.ids)
    are_known = rows.min() >= 0
    values = pd.Index(rows) if are_known else ids  # numbers are quicker to count
    if not is_timed and len(ids) == nodes.size and 4 * values.nunique() < len(ids):
        raise ValueError(
            f"{name} has a row for each node but only {ids.nunique()} distinct values, "
            "so it looks like a mask or a feature, not node ids. For a mask pass "
            "graph.ids(mask.astype(bool)); put a single feature on the graph with "
            f"Graph(adjacency, features={name})."
        )
    return nodes.start + rows if are_known else nodes.locate(ids, name)


def _check_matrix(table: Table, graph: Graph, name: str) -> None:
    if isinstance(table, pd.DataFrame) and not (
        are_positions(table.index) and len(table) == graph.n_nodes
    ):
        raise ValueError(
            f"The index of {name} holds integers and has no name, so it may be row "
            f"numbers and not node ids. If they are ids, pass {name}.rename_axis("
            f"'node'); if the ids are a column, {name}.set_index('id_column'). Or "
            f"{_USE_IDS}."
        )
    if table.shape[0] != graph.n_nodes:
        raise ValueError(
            f"{name} has {table.shape[0]} rows and the graph {graph.n_nodes} nodes, so "
            "nothing says which nodes the rows are; a fold of a matrix ends up like "
            f"this. Either {_USE_IDS}. Or {_USE_FRAME}."
        )
    refuse_ids_in_a_column(table, name)
    if not are_positions(graph.nodes):
        raise ValueError(
            f"The rows of {name} carry no ids, and the graph's nodes are not 0..n-1 in "
            f"order, so they cannot be matched. Either {_USE_FRAME}. Or, if the ids "
            f"are a column, {name}.set_index('id_column'). Or, if row i is node i, "
            "build the graph with nodes=range(n_nodes)."
        )
