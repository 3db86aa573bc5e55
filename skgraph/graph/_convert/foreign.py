"""The graphs of NetworkX and PyG, taken apart into what a `Graph` holds."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._convert.edge_table import Columns, as_names, read_weights
from skgraph.graph._convert.edges import merge_edges, split_by_kind
from skgraph.graph._convert.ids import (
    as_nodes,
    examples,
    is_shuffled_range,
    refuse_numbers_in_two_spellings,
)
from skgraph.graph._convert.missing import SQL_NULLS
from skgraph.graph._convert.parts import joined_parts, read_coords, read_nodes
from skgraph.graph._convert.tables import are_equal
from skgraph.graph._types.clock import Clock
from skgraph.graph._types.node_sets import PLAIN_TYPE, NodeSet
from skgraph.graph._types.relations import PLAIN, EdgeType, Relation


def is_from(package: str, value: object) -> bool:
    """Tell whether a value's class comes from a package, without importing that."""
    return any(c.__module__.split(".")[0] == package for c in type(value).__mro__)


def networkx_parts(
    graph: Any, columns: Columns, features: Any, duplicates: str
) -> dict[str, Any]:
    """Read a NetworkX graph."""
    position = {node: i for i, node in enumerate(graph)}
    nodes = as_nodes(list(position), "The NetworkX graph")
    refuse_numbers_in_two_spellings(nodes, "The nodes of the NetworkX graph")
    if nulls := [null for null in SQL_NULLS if null in position]:
        raise ValueError(
            f"The NetworkX graph has the node {nulls[0]!r}, which stands for a missing "
            f"value and would join unrelated nodes. Use g.remove_nodes_from({nulls}); "
            "or, if it is an id, rename it with nx.relabel_nodes."
        )
    edges = list(graph.edges(data=True))
    ends = np.array([(position[u], position[v]) for u, v, _ in edges], dtype=np.int64)
    weight, weights, clock = columns.weight, None, None
    if weight is not None and any(weight in data for *_, data in edges):
        values = [data.get(weight, 1) for *_, data in edges]
        weights = read_weights(pd.Series(values, name=weight))
    elif edges and weight not in (None, "weight"):
        raise ValueError(
            f"No edge has the attribute {weight!r}. Name the one that holds the "
            "weights, or pass weight=None."
        )
    sources, targets = ends.reshape(-1, 2).T
    rows = Relation(*PLAIN, sources, targets, weights)
    if kept := [_edge_attribute(edges, n) for n in as_names(columns.edge_features)]:
        rows = replace(rows, features=pd.concat(kept, axis=1))
    if columns.time is not None:
        times = _edge_attribute(edges, columns.time).iloc[:, 0]
        origin = f"The edge attribute {columns.time!r}"
        clock = Clock.of(columns.time, times, origin)
        rows = replace(rows, times=clock.read(times, origin))
    kinds = None
    if columns.edge_type is not None:
        kinds = _edge_attribute(edges, columns.edge_type).iloc[:, 0]
    parts = split_by_kind(replace(rows, directed=graph.is_directed()), kinds)
    relations = [merge_edges(part, nodes, nodes, duplicates) for part in parts]
    is_indexed = isinstance(features, pd.DataFrame | pd.Series)
    if isinstance(features, str):
        features = np.array(_node_attribute(graph, features))
    elif isinstance(features, list) and all(isinstance(f, str) for f in features):
        by_name = {name: _node_attribute(graph, name) for name in features}
        features = pd.DataFrame(by_name, index=nodes)
    elif features is not None and is_shuffled_range(nodes) and not is_indexed:
        raise ValueError(
            "The NetworkX graph holds its nodes 0..n-1 out of order, so it is unclear "
            "which node a row of features is. If row i is node i, pass "
            "Graph(nx.to_scipy_sparse_array(g, range(len(g))), features=X); if the "
            "rows follow list(g), features=pd.DataFrame(X, index=list(g))."
        )
    node_set = NodeSet(PLAIN_TYPE, *read_nodes(nodes, features, _count(len(nodes))))
    return joined_parts([node_set], relations, clock)


def _count(n_nodes: int | None) -> int:
    if not n_nodes:
        raise ValueError("The graph has no nodes. Add some, or set data.num_nodes.")
    return n_nodes


def _edge_attribute(edges: list[Any], name: Any) -> pd.DataFrame:
    """Return a column, or several for vectors, with NaN for the edges that lack it."""
    values = {i: data[name] for i, (*_, data) in enumerate(edges) if name in data}
    if not edges:
        return pd.DataFrame({name: []})
    if not values:
        raise ValueError(
            f"No edge has the attribute {name!r}; the first has {list(edges[0][2])}. "
            "Name one of those."
        )
    if len(shapes := set(map(np.shape, values.values()))) > 1:
        raise ValueError(
            f"The edge attribute {name!r} has the shapes {examples(sorted(shapes))}. "
            "Give each edge one value, or a vector of the same length."
        )
    rows = [np.ravel(v) if np.ndim(v) else [v] for v in values.values()]
    table = pd.DataFrame(rows, list(values)).reindex(range(len(edges)))
    names = [f"{name}{i}" for i in table.columns] if table.shape[1] > 1 else [name]
    return table.set_axis(names, axis=1)


def _node_attribute(graph: Any, name: str) -> list[Any]:
    lacking = [node for node, data in graph.nodes(data=True) if name not in data]
    if lacking:
        raise ValueError(
            f"{len(lacking)} nodes have no attribute {name!r}: {examples(lacking)}. "
            f"Set it with nx.set_node_attributes(g, values, {name!r})."
        )
    return [value for _, value in graph.nodes(data=name)]


def pyg_parts(data: Any, time: str | None, duplicates: str) -> dict[str, Any]:
    """Read a PyG ``Data`` or ``HeteroData``."""
    is_typed = hasattr(data, "edge_types")
    stores = {key: data[key] for key in data.edge_types} if is_typed else {PLAIN: data}
    if not stores or any(
        getattr(s, "edge_index", None) is None for s in stores.values()
    ):
        raise ValueError(
            "A PyG graph must have an edge_index, for each of its edge types. Convert "
            "an adj_t with torch_geometric.utils.to_edge_index(data.adj_t.t())."
        )
    node_sets = {}
    for name in data.node_types if is_typed else [PLAIN_TYPE]:
        store = data[name] if is_typed else data
        features = _to_numpy(getattr(store, "x", None))
        nodes = read_nodes(None, features, _count(store.num_nodes))
        node_sets[name] = NodeSet(name, *nodes)
    timed = {} if time is None else {k: s[time] for k, s in stores.items() if time in s}
    if time is not None and not timed:
        raise ValueError(f"No edge has the attribute {time!r}. Pass time=None.")
    clock = Clock(time, "number") if timed else None
    relations: list[Relation] = []
    for edge_type, store in stores.items():
        if absent := set(edge_type[::2]) - set(node_sets):
            raise ValueError(
                f"The node type {min(absent)!r} has edges but no size. Set "
                f"data[{min(absent)!r}].num_nodes."
            )
        ids = node_sets[edge_type[0]].ids, node_sets[edge_type[2]].ids
        rows = _pyg_rows(edge_type, store, *map(len, ids))
        if clock and edge_type in timed:
            rows = replace(rows, times=clock.read(_to_numpy(timed[edge_type]), "data"))
        kinds = None if is_typed else _to_numpy(getattr(data, "edge_type", None))
        for part in split_by_kind(rows, None if kinds is None else pd.Series(kinds)):
            part = merge_edges(part, *ids, duplicates)
            if not (is_typed and any(_is_reverse(part, r) for r in relations)):
                relations.append(replace(part, directed=not _is_reverse(part, part)))
    parts = joined_parts([*node_sets.values()], relations, clock)
    if is_typed:
        return parts
    return parts | {"coords": read_coords(_to_numpy(data.pos), parts["nodes"])}


def _pyg_rows(edge_type: EdgeType, store: Any, *sizes: int) -> Relation:
    ends = _to_numpy(store.edge_index)
    for side, size in zip(ends, sizes, strict=True):
        if side.size and not 0 <= side.min() <= side.max() < size:
            raise ValueError(
                f"edge_index runs from {side.min()} to {side.max()}, outside the "
                f"{size} nodes. Number them from 0, or set data.num_nodes."
            )
    weights = _pyg_weights(store, ends.shape[1], sizes[0] * (edge_type == PLAIN))
    if weights is not None:
        weights = weights.astype(np.float64).ravel()
    features = _to_numpy(getattr(store, "edge_attr", None))
    if features is not None and features.ndim == 1:
        features = features[:, None]
    return Relation(*edge_type, ends[0], ends[1], weights, features)


def _is_reverse(edges: Relation, other: Relation) -> bool:
    """PyG lists an edge once for each way that messages pass; we read both of one."""
    is_turned = edges.edge_type[::2] == other.edge_type[::-2]
    is_twin = edges is other or edges.is_bipartite or edges.name == f"rev_{other.name}"
    if not (is_turned and is_twin and len(edges.sources) == len(other.sources)):
        return False
    back = other.reversed().sorted()
    pairs = [(edges.sources, back.sources), (edges.targets, back.targets)]
    pairs += [(edges.weights, back.weights), (edges.times, back.times)]
    if edges is not other:  # within a relation, either direction keeps its features
        pairs.append((edges.features, back.features))
    return all(are_equal(*pair) for pair in pairs)


def _pyg_weights(data: Any, n_edges: int, n_nodes: int) -> np.ndarray | None:
    """PyG's ``from_networkx`` keeps the name ``weight``, of edges or of nodes."""
    if getattr(data, "edge_weight", None) is not None:
        return _to_numpy(data.edge_weight)
    weights = getattr(data, "weight", None)
    if getattr(weights, "shape", None) not in ((n_edges,), (n_edges, 1)):
        return None
    if n_edges == n_nodes:
        raise ValueError(
            f"data.weight may belong to the {n_edges} edges or to as many nodes. For "
            "edges set data.edge_weight = data.weight; for nodes, del data.weight."
        )
    return weights if isinstance(weights, np.ndarray) else _to_numpy(weights)


def _to_numpy(tensor: Any) -> Any:
    if tensor is None:
        return None
    if str(tensor.layout) == "torch.strided":
        return tensor.numpy(force=True)
    entries = tensor.to_sparse_coo().coalesce()
    values, indices = _to_numpy(entries.values()), _to_numpy(entries.indices())
    return sparse.csr_array((values, tuple(indices)), shape=tuple(tensor.shape))
