"""The parts of a `Graph`: reading them from what users give, and checking them."""

from collections.abc import Sequence
from dataclasses import is_dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._compiled.bounds import checked_csr
from skgraph._io.mapped import adopted, is_mapped
from skgraph.graph._convert.adjacency import canonical, entry_order, read_matrix
from skgraph.graph._convert.ids import are_positions, as_nodes
from skgraph.graph._convert.tables import (
    Table,
    are_equal,
    as_features,
    as_table,
    match_rows,
    nodes_named_by,
    refuse_saved_index,
    take_rows,
)
from skgraph.graph._types.clock import Clock
from skgraph.graph._types.node_sets import NodeSet, numbered
from skgraph.graph._types.relations import PLAIN, Relation, adjacency_of

PARTS = (
    "adjacency",
    "nodes",  # None with several node types, as are the features
    "features",
    "edge_features",  # a row for each entry of the adjacency, if there are no relations
    "coords",
    "node_sets",  # only with several node types
    "relations",  # only with types, times or parallel edges
    "clock",
    "reading",  # the columns that `Graph.from_edges` read, for `Graph.extend`
)


def read_parts(
    adjacency: Any, nodes: Any, features: Any, edge_features: Any, coords: Any
) -> dict[str, Any]:
    """Return what a graph holds, given the arguments of `Graph`."""
    if isinstance(adjacency, pd.DataFrame) and nodes is None:
        nodes = None if are_positions(adjacency.index) else adjacency.index
    matrix: Any = _adopted_table(adjacency) if sparse.issparse(adjacency) else None
    if not (is_canonical := _is_canonical(matrix)):
        matrix = read_matrix(adjacency)
    nodes, features = read_nodes(nodes, features, matrix.shape[0])
    coords = read_coords(coords, nodes)
    refuse_saved_index(edge_features, "edge_features")
    if edge_features is not None:
        edge_features = as_table(edge_features, "edge_features")
        if sparse.issparse(edge_features):
            edge_features = edge_features.toarray()
        if len(edge_features) != matrix.nnz:
            raise ValueError(
                f"edge_features has {len(edge_features)} rows for {matrix.nnz} "
                "directed edges. Give one for each entry of scipy.sparse.coo_array("
                "adjacency), which has two for an undirected edge."
            )
        edge_features = take_rows(edge_features, entry_order(matrix))
    if not is_canonical:
        matrix = canonical(matrix, nodes)
    parts = matrix, nodes, features, edge_features, coords
    return dict.fromkeys(PARTS) | dict(zip(PARTS, parts, strict=False))


def read_nodes(nodes: Any, features: Any, n_nodes: int) -> tuple[pd.Index, Any]:
    """Return the ids and the features of so many nodes."""
    if features is not None:
        features = read_features(features)
    if nodes is None:
        nodes = nodes_named_by(features, n_nodes)
    nodes = as_nodes(nodes, "nodes")
    if len(nodes) != n_nodes:
        raise ValueError(
            f"The adjacency has {n_nodes} rows, but nodes or the index of features "
            f"names {len(nodes)}. Pass nodes= with one id for each row."
        )
    return nodes, None if features is None else own_features(features, nodes)


def read_coords(coords: Any, nodes: pd.Index) -> np.ndarray | None:
    """Return a row of floats for each node, or None."""
    if coords is None:
        return None
    refuse_saved_index(coords, "coords")
    return np.asarray(match_rows(as_table(coords, "coords"), nodes, "coords"), float)


def read_features(features: Any) -> Table:
    """Return any table of features; one that is mapped stays in its file."""
    mapped = _adopted_table(features)
    return as_features(features) if mapped is None else mapped


def own_features(features: Table, nodes: pd.Index) -> Table:
    """Return the table in the order of the nodes, where its giver cannot change it."""
    if is_mapped(features) and features.shape[0] == len(nodes):
        return features
    return match_rows(features, nodes, "features")


def joined_parts(
    node_sets: Sequence[NodeSet],
    relations: Sequence[Relation],
    clock: Clock | None,
    keeps_names: bool = False,
) -> dict[str, Any]:
    """Return what the graph of these nodes and sorted relations holds."""
    by_name = numbered(node_sets)
    adjacency = adjacency_of(by_name, relations)
    parts = dict.fromkeys(PARTS) | {"adjacency": adjacency, "clock": clock}
    if len(node_sets) > 1:
        return parts | {"node_sets": [*by_name.values()], "relations": [*relations]}
    parts |= {"nodes": node_sets[0].ids, "features": node_sets[0].features}
    is_plain = len(relations) == 1 and len(relations[0].sources) == adjacency.nnz
    if (
        is_plain
        and relations[0].edge_type == PLAIN
        and clock is None
        and not keeps_names
    ):
        return parts | {"edge_features": relations[0].features}
    return parts | {"relations": [*relations]}


def _adopted_table(table: Any) -> Any:
    """Return our own mapping of a table that a user has mapped read-only, or None."""
    if isinstance(table, np.ndarray):
        return adopted(table) if table.ndim == 2 and table.size else None
    if not sparse.issparse(table) or table.format != "csr":
        return None
    data, indices = adopted(table.data), adopted(table.indices)
    if data is None or indices is None or not all(table.shape):
        return None
    arrays = data, indices, table.indptr.copy()
    matrix = checked_csr(arrays, table.shape, "The mapped table")
    return matrix if _is_sorted_table(matrix) else None


def _is_sorted_table(matrix: Any) -> bool:
    """Tell whether what passed `checked_csr` has numbers in sorted, distinct places."""
    return bool(
        isinstance(matrix, sparse.csr_array)
        and matrix.ndim == 2
        and matrix.dtype.kind in "biufc"
        and matrix.dtype.isnative
        and matrix.has_canonical_format
    )


def _is_canonical(matrix: Any) -> bool:
    """Tell whether what passed `checked_csr` is an adjacency in the canonical form."""
    return bool(
        _is_sorted_table(matrix)
        and 0 < matrix.shape[0] == matrix.shape[1]
        and matrix.dtype == np.float64
        and (not matrix.nnz or 0 < matrix.data.min() <= matrix.data.max() < np.inf)
    )


def is_same_graph(first: Any, second: Any) -> bool:
    """Tell whether two graphs have the same nodes, edges and all that they carry."""
    return first is second or all(
        _is_same(first._parts[n], second._parts[n]) for n in PARTS if n != "reading"
    )


def _is_same(first: Any, second: Any) -> bool:
    if isinstance(first, pd.Index):
        return bool(first.equals(second))
    if type(first) is not type(second):
        return False
    if is_dataclass(first):
        return _is_same([*vars(first).values()], [*vars(second).values()])
    if isinstance(first, list):
        return len(first) == len(second) and all(map(_is_same, first, second))
    return are_equal(first, second) if hasattr(first, "shape") else first == second


def check_sizes(parts: dict[str, Any]) -> None:
    """Refuse stored parts that would send a compiled loop past the last node."""
    n_nodes, sizes = 0, {}
    for nodes in _node_sets(parts):
        if nodes.features is not None and nodes.features.shape[:-1] != (nodes.size,):
            raise ValueError("its features do not have a row for each node")
        if nodes.start != n_nodes:
            raise ValueError("its node types overlap")
        n_nodes, sizes[nodes.name] = nodes.stop, nodes.size
    if parts["adjacency"].shape != (n_nodes, n_nodes):
        raise ValueError("its adjacency does not have a row and a column for each node")
    for relation in parts["relations"] or ():
        if not _fits(relation, sizes):
            raise ValueError(f"its relation {relation.name!r} is malformed")


def _node_sets(parts: dict[str, Any]) -> list[NodeSet]:
    name = parts["relations"][0].source_type if parts["relations"] else ""
    return parts["node_sets"] or [NodeSet(name, parts["nodes"], parts["features"])]


def _fits(edges: Relation, sizes: dict[str, int]) -> bool:
    ends = (edges.sources, edges.source_type), (edges.targets, edges.target_type)
    columns = edges.targets, edges.weights, edges.features, edges.times
    return all(c is None or len(c) == len(edges.sources) for c in columns) and all(
        side.dtype.kind == "i"
        and side.ndim == 1
        and side.min(initial=0) >= 0
        and side.max(initial=-1) < sizes.get(name, -1)
        for side, name in ends
    )


def check_parts(parts: dict[str, Any]) -> None:
    """Hold unpacked parts to all that `read_parts` ensures."""
    adjacency = parts["adjacency"]
    if not _is_canonical(adjacency):
        raise ValueError("its adjacency is malformed")
    for nodes in _node_sets(parts):
        if not (isinstance(nodes.ids, pd.Index) and nodes.ids.is_unique):
            raise ValueError("its ids are malformed")
        if sparse.issparse(nodes.features) and not _is_sorted_table(nodes.features):
            raise ValueError("its features are malformed")
    check_sizes(parts)
    lengths = {"edge_features": adjacency.nnz, "coords": adjacency.shape[0]}
    for name, length in lengths.items():
        table = parts[name]
        is_table = isinstance(table, np.ndarray | pd.DataFrame)
        if not (table is None or (is_table and table.shape[:-1] == (length,))):
            raise ValueError(f"its {name} are malformed")
