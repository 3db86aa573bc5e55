"""A graph's edges in other forms, and the parts of graphs that are cut from it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skgraph.graph._convert.adjacency import among
from skgraph.graph._convert.ids import as_nodes
from skgraph.graph._convert.parts import joined_parts
from skgraph.graph._convert.tables import take_rows
from skgraph.graph._types.clock import Clock
from skgraph.graph._types.node_sets import NodeSet
from skgraph.graph._types.relations import PLAIN, Relation


def plain_relation(graph: Any) -> Relation:
    """Return the one relation of a graph that holds only an adjacency."""
    adjacency, features = graph.adjacency, graph._parts["edge_features"]
    nodes = np.arange(graph.n_nodes, dtype=adjacency.indices.dtype)
    ends = np.repeat(nodes, np.diff(adjacency.indptr)), adjacency.indices
    weights = adjacency.data if graph._facts["weighted"] else None
    if isinstance(features, pd.DataFrame):
        features = features.reset_index(drop=True)
    return Relation(*PLAIN, *ends, weights, features, None, graph.directed)


def edge_frame(
    relation: Relation, node_sets: Mapping[str, NodeSet], clock: Clock | None
) -> pd.DataFrame:
    """Return each edge once, with the ids of its ends."""
    edges = relation.take(relation.directed | (relation.sources <= relation.targets))
    columns = {
        "source": node_sets[edges.source_type].ids[edges.sources],
        "target": node_sets[edges.target_type].ids[edges.targets],
    }
    if edges.weights is not None:
        columns["weight"] = edges.weights
    if clock and edges.times is not None:
        columns[clock.column] = clock.show(edges.times)  # type: ignore[index]
    features = [] if edges.features is None else [pd.DataFrame(edges.features)]
    return pd.concat([pd.DataFrame(columns), *features], axis=1)


def with_relations(graph: Any, relations: Sequence[Relation]) -> dict[str, Any]:
    """Return the parts of a graph with these edges among the same nodes."""
    return _rejoined(graph, [*graph._node_sets.values()], relations)


def _rejoined(
    graph: Any, node_sets: Sequence[NodeSet], relations: Sequence[Relation]
) -> dict[str, Any]:
    old = graph._parts
    parts = joined_parts(node_sets, relations, graph._clock, bool(old["relations"]))
    return parts | {"coords": old["coords"], "reading": old["reading"]}


def rows_of_subgraph(graph: Any, ids: Any) -> dict[str, np.ndarray]:
    """Return the positions within each type of the nodes that ``ids`` names."""
    node_sets = graph._node_sets
    if isinstance(ids, Mapping):
        named = {graph._node_set(name): own for name, own in ids.items()}
        rows = {name: np.arange(nodes.size) for name, nodes in node_sets.items()}
        return rows | {
            nodes.name: nodes.locate(as_nodes(own, "ids"), "ids") - nodes.start
            for nodes, own in named.items()
        }
    found = graph.positions(as_nodes(ids, "ids"))
    return {
        name: found[(found >= nodes.start) & (found < nodes.stop)] - nodes.start
        for name, nodes in node_sets.items()
    }


def subgraph_parts(graph: Any, rows: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Return the parts of the graph among some positions within each type."""
    old, first = graph._parts, next(iter(rows.values()))
    node_sets = [nodes.take(rows[name]) for name, nodes in graph._node_sets.items()]
    coords = {"coords": take_rows(graph.coords, first)}
    if old["relations"] is None:
        adjacency, entries = among(graph.adjacency, first)
        return (old | coords) | {
            "adjacency": adjacency,
            "nodes": node_sets[0].ids,
            "features": take_rows(graph.features, first),
            "edge_features": take_rows(old["edge_features"], entries),
        }
    numbers = {}
    for name, nodes in graph._node_sets.items():
        numbers[name] = np.full(nodes.size, -1, graph.adjacency.indices.dtype)
        numbers[name][rows[name]] = np.arange(len(rows[name]))
    relations = [
        r.among(numbers[r.source_type], numbers[r.target_type])
        for r in old["relations"]
    ]
    return _rejoined(graph, node_sets, relations) | coords
