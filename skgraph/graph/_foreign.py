"""The graphs of NetworkX and PyG, taken apart into arguments for `Graph`."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._edge_table import read_weights
from skgraph.graph._edges import merge_edges
from skgraph.graph._ids import as_nodes, examples, is_shuffled_range


def is_from(package: str, value: object) -> bool:
    """Tell whether a value's class comes from a package, without importing that."""
    return any(c.__module__.split(".")[0] == package for c in type(value).__mro__)


def networkx_parts(
    graph: Any, weight: str | None, features: Any, duplicates: str
) -> dict[str, Any]:
    """Read a NetworkX graph."""
    position = {node: i for i, node in enumerate(graph)}
    nodes = as_nodes(list(position), "The NetworkX graph")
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
    adjacency, _ = merge_edges(
        ends.reshape(-1, 2),
        weights,
        None,
        nodes,
        directed=graph.is_directed(),
        duplicates=duplicates,
    )
    is_indexed = isinstance(features, pd.DataFrame | pd.Series)
    if isinstance(features, str):
        features = np.array(_node_attribute(graph, features))
    elif isinstance(features, list) and all(isinstance(f, str) for f in features):
        columns = {name: _node_attribute(graph, name) for name in features}
        features = pd.DataFrame(columns, index=nodes)
    elif features is not None and is_shuffled_range(nodes) and not is_indexed:
        raise ValueError(
            "The NetworkX graph holds its nodes 0..n-1 out of order, so it is unclear "
            "which node a row of features is. If row i is node i, pass "
            "Graph(nx.to_scipy_sparse_array(g, range(len(g))), features=X); if the "
            "rows follow list(g), features=pd.DataFrame(X, index=list(g))."
        )
    return {"adjacency": adjacency, "nodes": nodes, "features": features}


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
    weights = _to_numpy(getattr(data, "edge_weight", None))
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
    )
    return {
        "adjacency": adjacency,
        "features": _to_numpy(data.x),
        "edge_features": edge_features,
        "coords": _to_numpy(data.pos),
    }


def _to_numpy(tensor: Any) -> Any:
    if tensor is None:
        return None
    if str(tensor.layout) == "torch.strided":
        return tensor.numpy(force=True)
    entries = tensor.to_sparse_coo().coalesce()
    values, indices = _to_numpy(entries.values()), _to_numpy(entries.indices())
    return sparse.csr_array((values, tuple(indices)), shape=tuple(tensor.shape))
