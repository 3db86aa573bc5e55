"""A graph with further nodes and edges. Those that it had keep their order."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._convert.edge_table import Columns, as_edge_frame, read_edge_table
from skgraph.graph._convert.edges import merge_edges, number_ends, with_missing_rows
from skgraph.graph._convert.further_columns import further_columns
from skgraph.graph._convert.ids import are_positions, as_nodes, examples, lost_zeros
from skgraph.graph._convert.parts import joined_parts, own_features, read_features
from skgraph.graph._convert.spelling import find, same_number
from skgraph.graph._convert.tables import (
    describe_columns,
    have_same_columns,
    in_order_of,
    stack_tables,
    take_rows,
)
from skgraph.graph._convert.typed import (
    GivenNodes,
    Rules,
    assemble,
    indexed_by_id,
)
from skgraph.graph._types.node_sets import NodeSet, numbered
from skgraph.graph._types.relations import (
    PLAIN_RELATION,
    EdgeType,
    Relation,
    adjacency_of,
)


def extended_parts(
    graph: Any, edges: Any, features: Any, nodes: Any, unknown: str, duplicates: Any
) -> dict[str, Any]:
    """Return what a graph holds, given the arguments of `Graph.extend`."""
    old, reading = graph._parts, graph._parts["reading"] or {}
    duplicates = duplicates or reading.get("duplicates", "error")
    ids, tables = _by_type(graph, nodes, "nodes"), _by_type(graph, features, "features")
    for name, table in tables.items():
        if ids.get(name) is None and "ends" in reading:
            tables[name] = _indexed(graph, name, table)
    node_sets = {
        name: _with_nodes(own, ids.get(name), tables.get(name))
        for name, own in graph._node_sets.items()
    }
    added: list[Relation] = []
    for edge_type, table in _by_relation(graph, edges):
        added += _read(graph, edge_type, table, node_sets, unknown, duplicates)
    node_sets = numbered(node_sets.values())

    if old["relations"] or graph._has_edge_features:
        relations = {relation.edge_type: relation for relation in graph._relations}
        for new in added:
            known = relations.get(new.edge_type)
            relations[new.edge_type] = _merged(known, new, node_sets, duplicates)
        given = [*node_sets.values()], [*relations.values()], graph._clock
        parts = joined_parts(*given, keeps_names=bool(old["relations"]))
    else:
        (own,) = node_sets.values()
        adjacency = _with_edges(graph, added, node_sets, duplicates)
        parts = old | {
            "adjacency": adjacency,
            "nodes": own.ids,
            "features": own.features,
        }
    coords = old["coords"]
    if coords is not None:
        coords = with_missing_rows(coords, parts["adjacency"].shape[0])
    return parts | {"coords": coords, "reading": old["reading"]}


def _by_type(graph: Any, value: Any, name: str) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return {graph._node_set(key).name: own for key, own in value.items()}
    if value is not None and len(graph.node_types) > 1:
        raise ValueError(
            f"Each node type has its own {name}. Pass {name}="
            f"{{{graph.node_types[0]!r}: ...}}."
        )
    return {graph.node_types[0]: value}


def _indexed(graph: Any, name: str, table: Any) -> Any:
    """Take the ids from a column as `from_tables` does, unless it is a feature."""
    ends = [
        pd.Series(name=columns[side])
        for edge_type, columns in graph._parts["reading"]["ends"].items()
        for side in (0, 1)
        if edge_type[2 * side] == name
    ]
    indexed = indexed_by_id(table, name, ends)
    is_other = indexed is not table and have_same_columns(
        graph.features_of(name), indexed
    )
    return indexed if is_other else table


def _by_relation(graph: Any, edges: Any) -> list[tuple[EdgeType | None, Any]]:
    """Return each table with its relation, or None if a column names those."""
    if isinstance(edges, Mapping):
        return [(_edge_type(graph, key), table) for key, table in edges.items()]
    if edges is None or "edge_type" in (graph._parts["reading"] or {}):
        return [] if edges is None else [(None, edges)]
    if len(graph.edge_types) > 1:
        raise ValueError(
            "The graph has several relations, so say to which the edges belong, as in "
            f"graph.extend({{{graph.edge_types[0]}: edges}})."
        )
    return [(graph.edge_types[0], edges)]


def _edge_type(graph: Any, key: Any) -> EdgeType:
    if isinstance(key, tuple) and len(key) == 3 and graph._parts["relations"]:
        if set(key[::2]) <= set(graph.node_types):
            return key
        raise ValueError(
            f"{key} has a node type that is not among {examples(graph.node_types, 8)}, "
            "and extend adds none. Build a new graph with Graph.from_tables."
        )
    return graph._relation(key).edge_type


def _with_nodes(old: NodeSet, ids: Any, table: Any) -> NodeSet:
    """Add the nodes that are new, and give the others their rows of ``table``."""
    if ids is None and table is None:
        return old
    if ids is None and not isinstance(table := read_features(table), pd.DataFrame):
        if not are_positions(old.ids):
            raise ValueError(
                "The rows of features carry no ids. Pass nodes= with an id for each, "
                "or a DataFrame indexed by id."
            )
        ids = pd.RangeIndex(old.size, old.size + table.shape[0])
    given = GivenNodes.of(ids, table)
    positions, new = _placed(old, given.ids)
    if given.features is None:
        return _with_table(new, old.features)
    table = in_order_of(old.features, own_features(given.features, given.ids))
    if not have_same_columns(old.features, table):
        raise ValueError(
            f"The {old.name!r} table has {describe_columns(old.features)}, but the "
            f"further rows have {describe_columns(table)}. Give them the same columns."
        )
    rows = np.arange(new.size)
    rows[positions] = old.size + np.arange(len(positions))
    if isinstance(table, pd.DataFrame) and not isinstance(old.features, pd.DataFrame):
        table = table.to_numpy()
    stacked: Any = stack_tables(old.features, _in_type_of(old.features, table))
    if stacked.shape[0] > new.size or (np.diff(positions) != 1).any():
        stacked = take_rows(stacked, rows)
    return _with_table(new, stacked)


def _in_type_of(old: Any, new: Any) -> Any:
    """A few rows must not double a large table, or make a dense one sparse."""
    if isinstance(old, np.ndarray) and sparse.issparse(new):
        new = new.toarray()
    is_float = getattr(old, "dtype", None) == np.float32 and new.dtype.kind in "biuf"
    return new.astype(np.float32) if is_float else new


def _placed(old: NodeSet, ids: Any) -> tuple[np.ndarray, NodeSet]:
    """Return the positions of distinct ids, and the nodes with the new ones added."""
    positions = find(ids, old.ids)
    if not (is_new := positions < 0).any():
        return positions, old
    if pair := same_number(ids[is_new], old.ids):
        raise ValueError(f"Some ids would be new nodes. {lost_zeros(pair)}")
    positions[is_new] = old.size + np.arange(is_new.sum())
    return positions, replace(old, ids=as_nodes(old.ids.append(ids[is_new]), "nodes"))


def _with_table(nodes: NodeSet, table: Any) -> NodeSet:
    if table is not None and table.shape[0] < nodes.size:
        table = with_missing_rows(table, nodes.size)
    if isinstance(table, pd.DataFrame):
        table = table.set_axis(nodes.ids)
    return replace(nodes, features=table)


def _read(
    graph: Any,
    edge_type: EdgeType | None,
    edges: Any,
    node_sets: dict[str, NodeSet],
    unknown: str,
    duplicates: str,
) -> list[Relation]:
    """Read a table as the graph's own was read, and add its new ends to the nodes."""
    source_type, _, target_type = edge_type or graph.edge_types[0]
    types = list(dict.fromkeys([source_type, target_type]))
    held = graph._parts["relations"] or []
    like = next((r for r in held if edge_type in (None, r.edge_type)), None)
    frame = as_edge_frame(edges, Columns(source=0))
    columns = further_columns(graph, frame, edge_type, like)
    table = read_edge_table(frame, columns, [node_sets[t].ids for t in types], True)
    given = {}
    for name, (_, seen) in zip(types, table.ends, strict=True):
        nodes = node_sets[name]
        if nodes.features is None or unknown == "keep":
            nodes = _placed(nodes, number_ends(seen, None, unknown)[1])[1]
        elif unknown == "error" and len(new := seen[find(seen, nodes.ids) < 0]):
            rows = "rows" if len(node_sets) == 1 else f"{{{name!r}: rows}}"
            raise ValueError(
                f"The ends {examples(new)} are new, and have no features. Pass "
                f'features={rows}; or unknown="keep" to add them with missing values, '
                'or unknown="drop" to leave out their edges.'
            )
        node_sets[name] = _with_table(nodes, nodes.features)
        given[name] = GivenNodes(nodes.ids)
    directed = (graph._parts["reading"] or {}).get(
        "directed", bool(held) or graph.directed
    )
    rules = Rules(like.directed if like else directed, unknown, duplicates)
    key = edge_type or (source_type, PLAIN_RELATION, target_type)
    if not all(
        (find(seen, given[t].ids) >= 0).any()
        for t, (_, seen) in zip(types, table.ends, strict=True)
    ):
        return []
    return assemble(given, {key: table}, rules, graph._clock)[1]


def _merged(
    old: Relation | None, new: Relation, node_sets: dict[str, NodeSet], duplicates: str
) -> Relation:
    if old is None:
        return new
    if not have_same_columns(old.features, new.features):
        raise ValueError(
            f"The edges of {examples([old.name])} have {describe_columns(old.features)}"
            f", but the further ones have {describe_columns(new.features)}. Give them "
            "the same columns, after the two ends."
        )
    new = replace(new, features=in_order_of(old.features, new.features))
    if old.weights is not None or new.weights is not None:
        old, new = (
            replace(r, weights=np.ones(len(r.sources))) if r.weights is None else r
            for r in (old, new)
        )
    # Both list any undirected edge either way already.
    rows = replace(old.followed_by(new), directed=True)
    ids = node_sets[old.source_type].ids, node_sets[old.target_type].ids
    return replace(merge_edges(rows, *ids, duplicates), directed=old.directed)


def _with_edges(
    graph: Any, added: list[Relation], node_sets: dict[str, NodeSet], duplicates: str
) -> sparse.csr_array:
    """Add edges to a plain graph's adjacency, without sorting those that it has."""
    old, (size,) = graph.adjacency, (nodes.size for nodes in node_sets.values())
    indptr = np.pad(old.indptr, (0, size - graph.n_nodes), "edge")
    adjacency = sparse.csr_array((old.data, old.indices, indptr), (size, size))
    for new in (new for new in added if len(new.sources)):
        weights = adjacency[new.sources, new.targets]
        if weights.any():
            known = replace(new, weights=weights).take(weights > 0)
            adjacency = adjacency - adjacency_of(node_sets, [known])
            if new.weights is None and not graph._facts["weighted"]:
                known = replace(known, weights=None)
            new = _merged(known, new, node_sets, duplicates)
        adjacency = adjacency + adjacency_of(node_sets, [new])
    return adjacency
