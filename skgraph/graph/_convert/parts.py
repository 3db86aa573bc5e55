"""The parts of a `Graph`: reading them from what users give, and checking them."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._compiled.bounds import checked_csr
from skgraph._io.mapped import adopted, is_mapped
from skgraph.graph._convert.adjacency import canonical, entry_order, read_matrix
from skgraph.graph._convert.edge_table import read_edge_table
from skgraph.graph._convert.edges import merge_edges, number_ends, with_missing_rows
from skgraph.graph._convert.ids import are_positions, as_nodes
from skgraph.graph._convert.tables import (
    Table,
    are_equal,
    as_features,
    as_table,
    match_rows,
    nodes_named_by,
    refuse_ids_in_a_column,
    refuse_saved_index,
    refuse_total_row,
)

PARTS = ("adjacency", "nodes", "features", "edge_features", "coords")


def read_parts(
    adjacency: Any, nodes: Any, features: Any, edge_features: Any, coords: Any
) -> dict[str, Any]:
    """Return what a graph holds, given the arguments of `Graph`."""
    if isinstance(adjacency, pd.DataFrame) and nodes is None:
        nodes = None if are_positions(adjacency.index) else adjacency.index
    matrix: Any = _adopted_table(adjacency) if sparse.issparse(adjacency) else None
    if not (is_canonical := _is_canonical(matrix)):
        matrix = read_matrix(adjacency)
    n_nodes = matrix.shape[0]
    if features is not None:
        features = _read_features(features)
    if nodes is None:
        nodes = nodes_named_by(features, n_nodes)
    nodes = as_nodes(nodes, "nodes")
    if len(nodes) != n_nodes:
        raise ValueError(
            f"The adjacency has {n_nodes} rows, but nodes or the index of features "
            f"names {len(nodes)}. Pass nodes= with one id for each row."
        )
    if features is not None:
        features = _own_features(features, nodes)
    refuse_saved_index(coords, "coords")
    refuse_saved_index(edge_features, "edge_features")
    if coords is not None:
        coords = match_rows(as_table(coords, "coords"), nodes, "coords")
        coords = np.asarray(coords, dtype=np.float64)
    if edge_features is not None:
        edge_features = np.asarray(as_table(edge_features, "edge_features"))
        if len(edge_features) != matrix.nnz:
            raise ValueError(
                f"edge_features has {len(edge_features)} rows for {matrix.nnz} "
                "directed edges. Give one for each entry of scipy.sparse.coo_array("
                "adjacency), which has two for an undirected edge."
            )
        edge_features = edge_features[entry_order(matrix)]
    if not is_canonical:
        matrix = canonical(matrix, nodes)
    parts = matrix, nodes, features, edge_features, coords
    return dict(zip(PARTS, parts, strict=True))


def edge_parts(
    edges: Any,
    source: Hashable,
    target: Hashable,
    weight: Hashable,
    edge_features: Sequence[Hashable] | None,
    nodes: Any,
    features: Any,
    directed: bool,
    unknown: str,
    duplicates: str,
) -> dict[str, Any]:
    """Return the arguments of `Graph`, given those of `Graph.from_edges`."""
    follows_frame = nodes is None and isinstance(features, pd.DataFrame)
    if nodes is not None:
        nodes = as_nodes(nodes, "nodes")
    if features is not None:
        features = _read_features(features)
        if nodes is not None:
            features = _own_features(features, nodes)
        elif isinstance(features, pd.DataFrame):
            refuse_ids_in_a_column(features, "features")
            nodes = as_nodes(features.index, "The index of features")
        else:
            nodes = pd.RangeIndex(features.shape[0])
    table = read_edge_table(edges, source, target, weight, edge_features, nodes)
    positions, nodes = number_ends(table.ends, nodes, unknown)
    if not len(nodes):
        raise ValueError("There are no edges and so no nodes. Pass nodes=ids.")
    if follows_frame:
        refuse_total_row(nodes, positions)
    if features is not None:
        features = with_missing_rows(features, len(nodes))
        if isinstance(features, pd.DataFrame):
            features = features.set_axis(nodes)
    adjacency, values = merge_edges(
        positions,
        table.weights,
        table.features,
        nodes,
        directed=directed,
        duplicates=duplicates,
        merging=table.merging,
    )
    return dict(zip(PARTS, (adjacency, nodes, features, values, None), strict=True))


def _read_features(features: Any) -> Table:
    mapped = _adopted_table(features)
    return as_features(features) if mapped is None else mapped


def _own_features(features: Table, nodes: pd.Index) -> Table:
    if is_mapped(features) and features.shape[0] == len(nodes):
        return features
    return match_rows(features, nodes, "features")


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
    return first is second or (
        first.nodes.equals(second.nodes)
        and all(
            are_equal(first._parts[n], second._parts[n]) for n in PARTS if n != "nodes"
        )
    )


def check_sizes(parts: dict[str, Any]) -> None:
    """Refuse stored parts that would send a compiled loop past the last node."""
    n_nodes, features = len(parts["nodes"]), parts["features"]
    if parts["adjacency"].shape != (n_nodes, n_nodes):
        raise ValueError("its adjacency does not have a row and a column for each node")
    if features is not None and features.shape[:-1] != (n_nodes,):
        raise ValueError("its features do not have a row for each node")


def check_parts(parts: dict[str, Any]) -> None:
    """Hold unpacked parts to all that `read_parts` ensures."""
    adjacency, nodes, features = parts["adjacency"], parts["nodes"], parts["features"]
    if not _is_canonical(adjacency):
        raise ValueError("its adjacency is malformed")
    if not (isinstance(nodes, pd.Index) and nodes.is_unique):
        raise ValueError("its ids are malformed")
    if sparse.issparse(features) and not _is_sorted_table(features):
        raise ValueError("its features are malformed")
    check_sizes(parts)
    for name, length in {"edge_features": adjacency.nnz, "coords": len(nodes)}.items():
        table = parts[name]
        is_right = isinstance(table, np.ndarray) and table.shape[:-1] == (length,)
        if not (table is None or is_right):
            raise ValueError(f"its {name} are malformed")
