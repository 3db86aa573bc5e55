"""Every relation as each of its ends sees it."""

from dataclasses import dataclass

import numpy as np

from skgraph._memory import require_memory
from skgraph.graph._cache import kept_for
from skgraph.graph._graph import Graph
from skgraph.graph._sorting import by_key, key_starts
from skgraph.graph._types.relations import Relation, distinct_edges


@dataclass(frozen=True, eq=False)
class EdgeSet:
    """The edges over which nodes of one type aggregate, by node, neighbour and time."""

    name: str
    reverse_name: str
    """The name of the same edges as the neighbours see them."""
    node_type: str
    neighbor_type: str
    relation: Relation
    indptr: np.ndarray
    """Where the edges of each node of the type begin."""
    neighbors: np.ndarray
    """Positions within their type."""
    rows: np.ndarray
    """Each edge's row in the relation's weights, features and times."""


def edge_sets(graph: Graph, direction: str) -> list[EdgeSet]:
    """Return the sets for ``"separate"``, ``"both"``, ``"in"`` or ``"out"``.

    A relation between two types is read both ways whatever the direction.
    """
    sizes = {name: nodes.size for name, nodes in graph._node_sets.items()}
    require_memory(
        sum(
            4 * (sizes[r.source_type] + sizes[r.target_type]) for r in graph._relations
        ),
        f"Indexing {len(graph._relations):,} relations on {graph.n_nodes:,} nodes",
        "Merge rare relations, or keep their column in edge_features.",
    )
    found = []
    for relation in graph._relations:
        names = {"out": relation.name, "in": f"rev_{relation.name}"}
        names["both"] = relation.name
        if not graph._is_typed:
            names = {"out": "out", "in": "in", "both": "neighbors"}
        for way in _ways(relation, direction):
            types = relation.source_type, relation.target_type
            types = types[::-1] if way == "in" else types
            back = {"out": "in", "in": "out"}.get(way, way)
            if not relation.directed:
                back = "both"
            name, kept = names[way if relation.directed else back], kept_for(relation)
            key = way, sizes[types[0]]
            if (arrays := kept.get(key)) is None:
                arrays = kept[key] = edges_by_node(relation, *key)
            found.append(EdgeSet(name, names[back], *types, relation, *arrays))
    return found


def _ways(relation: Relation, direction: str) -> list[str]:
    if not relation.directed:  # the two directions may differ in their features
        return ["out" if direction == "out" else "in"]
    is_separate = relation.is_bipartite or direction == "separate"
    return ["out", "in"] if is_separate else [direction]


def edges_by_node(relation: Relation, way: str, n_nodes: int) -> tuple[np.ndarray, ...]:
    sources, targets = relation.sources, relation.targets
    if way != "both":
        nodes, neighbors = (sources, targets) if way == "out" else (targets, sources)
        rows, indptr = by_key(nodes, n_nodes)
        return indptr, neighbors[rows], rows
    both = relation.followed_by(relation.reversed())
    # Of an edge that is listed in either direction, the larger weight counts.
    heaviest = np.arange(len(both.sources))
    if both.weights is not None:
        both = both.take(heaviest := both.weights.argsort(kind="stable")[::-1])
    both, order, is_first = distinct_edges(both)
    indptr = key_starts(both.sources[is_first], n_nodes).astype(order.dtype)
    rows = heaviest[order[is_first]] % max(len(sources), 1)
    return indptr, both.targets[is_first], rows.astype(indptr.dtype)
