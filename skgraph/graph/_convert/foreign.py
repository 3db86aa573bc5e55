"""The graphs of NetworkX and PyG, taken apart into arguments for `Graph`."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._convert.edge_table import as_names, read_weights
from skgraph.graph._convert.edges import merge_edges
from skgraph.graph._convert.ids import (
    as_nodes,
    examples,
    is_shuffled_range,
    refuse_numbers_in_two_spellings,
)
from skgraph.graph._convert.missing import SQL_NULLS


def is_from(package: str, value: object) -> bool:
    """Tell whether a value's class comes from a package, without importing that."""
    return any(c.__module__.split(".")[0] == package for c in type(value).__mro__)


def networkx_parts(
    graph: Any, weight: str | None, features: Any, edge_features: Any, duplicates: str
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
    weights = None
    if weight is not None and any(weight in data for *_, data in edges):
        values = [data.get(weight, 1) for *_, data in edges]
        weights = read_weights(pd.Series(values, name=weight))
    elif edges and weight not in (None, "weight"):
        raise ValueError(
            f"No edge has the attribute {weight!r}. Name the one that holds the "
            "weights, or pass weight=None."
        )
    columns = [_edge_attribute(edges, name) for name in as_names(edge_features)]
    adjacency, edge_features = merge_edges(
        ends.reshape(-1, 2),
        weights,
        pd.concat(columns, axis=1).to_numpy() if columns else None,
        nodes,
        directed=graph.is_directed(),
        duplicates=duplicates,
        merging="Keep one of the parallel edges, as "
        f"nx.{'DiGraph' if graph.is_directed() else 'Graph'}(g) does",
    )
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
    return {
        "adjacency": adjacency,
        "nodes": nodes,
        "features": features,
        "edge_features": edge_features,
    }


def _edge_attribute(edges: list[Any], name: Any) -> pd.DataFrame:
    """Return a column, or several for vectors, with NaN for the edges that lack it."""
    values = {i: data[name] for i, (*_, data) in enumerate(edges) if name in data}
    if not edges:
        return pd.DataFrame({name: []})
    if not values:
        raise ValueError(
            f"No edge has the attribute {name!r}; the first has {list(edges[0][2])}. "
            "Name those in edge_features=."
        )
    if len(shapes := set(map(np.shape, values.values()))) > 1:
        raise ValueError(
            f"The edge attribute {name!r} has the shapes {examples(sorted(shapes))}. "
            "Give each edge one value, or a vector of the same length."
        )
    rows = [np.ravel(v) if np.ndim(v) else [v] for v in values.values()]
    return pd.DataFrame(rows, list(values)).reindex(range(len(edges)))


def _node_attribute(graph: Any, name: str) -> list[Any]:
    lacking = [node for node, data in graph.nodes(data=True) if name not in data]
    if lacking:
        raise ValueError(
            f"{len(lacking)} nodes have no attribute {name!r}: {examples(lacking)}. "
            f"Set it with nx.set_node_attributes(g, values, {name!r})."
        )
    return [value for _, value in graph.nodes(data=name)]


def pyg_parts(data: Any, duplicates: str) -> dict[str, Any]:
    """Read a PyG ``Data``."""
    if hasattr(data, "edge_types") or getattr(data, "edge_index", None) is None:
        raise ValueError(
            "A PyG graph must be a Data with an edge_index. Convert a HeteroData with "
            "data.to_homogeneous(), and an adj_t with "
            "torch_geometric.utils.to_edge_index(data.adj_t.t())."
        )
    nodes = pd.RangeIndex(data.num_nodes)
    ends = _to_numpy(data.edge_index).T
    if ends.size and not 0 <= ends.min() <= ends.max() < len(nodes):
        raise ValueError(
            f"edge_index runs from {ends.min()} to {ends.max()}, outside the "
            f"{len(nodes)} nodes. Number them from 0, or set data.num_nodes."
        )
    weights = _pyg_weights(data, len(ends))
    attributes = data.edge_attr
    if attributes is None:
        attributes = getattr(data, "edge_type", None)
    adjacency, edge_features = merge_edges(
        ends,
        None if weights is None else weights.astype(np.float64).ravel(),
        _to_numpy(attributes),
        nodes,
        directed=True,
        duplicates=duplicates,
        merging="Merge such edges, as in data.coalesce()",
    )
    return {
        "adjacency": adjacency,
        "features": _to_numpy(data.x),
        "edge_features": edge_features,
        "coords": _to_numpy(data.pos),
    }


def _pyg_weights(data: Any, n_edges: int) -> np.ndarray | None:
    """PyG's ``from_networkx`` keeps the name ``weight``, of edges or of nodes."""
    if getattr(data, "edge_weight", None) is not None:
        return _to_numpy(data.edge_weight)
    weights = getattr(data, "weight", None)
    if getattr(weights, "shape", None) not in ((n_edges,), (n_edges, 1)):
        return None
    if n_edges == data.num_nodes:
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
