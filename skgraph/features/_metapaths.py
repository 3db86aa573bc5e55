"""Paths of relations from a type of node, and the names of their columns."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skgraph._io.storage import stored_part
from skgraph.graph import Graph
from skgraph.graph._types.edge_sets import EdgeSet, edge_sets
from skgraph.graph._types.relations import EdgeType

MOST_PATHS = (32, 16, 8)
"""How many paths of one step are followed, of two, and of each greater length."""
_PLAIN_WAYS = {"neighbors": "both", "in": "in", "out": "out"}


@stored_part
@dataclass(frozen=True)
class Step:
    """Names an `EdgeSet`, in the graph of the fit and in later ones."""

    name: str
    reverse_name: str
    node_type: str
    neighbor_type: str
    edge_type: EdgeType
    to_edges: str
    """What comes before an edge's column in a name, such as ``pays``."""
    to_nodes: str
    """What comes before a neighbour's, such as ``pays.shop``."""

    def __str__(self) -> str:
        return self.to_nodes

    def find(self, graph: Graph, direction: str) -> EdgeSet | None:
        """Return these edges, or None if the graph lacks the relation."""
        if self.name in _PLAIN_WAYS and not graph._is_typed:
            return edge_sets(graph, _PLAIN_WAYS[self.name])[0]
        if not graph._is_typed:  # all relations but one are gone
            if graph.edge_types != [self.edge_type]:
                return None
            way = "out" if self.name == self.edge_type[1] else "in"
            return edge_sets(graph, way if direction == "separate" else direction)[0]
        sets = edge_sets(graph, direction)
        wanted = self.name, self.edge_type
        return next((s for s in sets if (s.name, s.relation.edge_type) == wanted), None)

    def undoes(self, other: "Step") -> bool:
        """Tell whether this step goes back along the other's edges."""
        return (self.name, self.edge_type) == (other.reverse_name, other.edge_type)


@stored_part
@dataclass(frozen=True, eq=False)
class MetaPath:
    """Steps from the described node outwards."""

    steps: list[Step]

    @property
    def end_type(self) -> str:
        return self.steps[-1].neighbor_type

    def node_name(self, function: str, column: Any) -> str:
        """Name a column of the nodes at the end: ``mean(pays.shop.rating)``."""
        return column_name(function, *self.steps, column)

    def edge_name(self, function: str, *column: Any) -> str:
        """Name the last edges, as in ``count(pays)`` and ``sum(pays.amount)``."""
        *inner, last = self.steps
        return column_name(function, *inner, last.to_edges, *column)


def column_name(function: str, *parts: Any) -> str:
    """Return a name such as ``mean(in.out.age)``."""
    return f"{function}({'.'.join(map(str, parts))})"


def loopless(edges: EdgeSet | None, n_nodes: int) -> tuple[Any, Any, Any]:
    """Return ``indptr``, ``neighbors`` and ``rows`` without self-loops, or empty."""
    if edges is None:
        none = np.zeros(0, np.int32)
        return np.zeros(n_nodes + 1, np.int32), none, none
    r = edges.relation
    if r.is_bipartite or not (is_loop := r.sources == r.targets).any():
        return edges.indptr, edges.neighbors, edges.rows
    kept = ~is_loop[edges.rows]
    indptr = np.append(0, kept.cumsum())[edges.indptr].astype(edges.indptr.dtype)
    return indptr, edges.neighbors[kept], edges.rows[kept]


def steps_of(graph: Graph, direction: str) -> list[Step]:
    """Return a step for each of the graph's `edge_sets`, in their order."""
    sets, steps = edge_sets(graph, direction), []
    counts = Counter((s.node_type, s.name) for s in sets)
    for s in sets:
        to_nodes = s.name + f".{s.neighbor_type}" * (len(graph._node_sets) > 1)
        to_edges = s.name if counts[s.node_type, s.name] == 1 else to_nodes
        ends = s.node_type, s.neighbor_type, s.relation.edge_type
        steps.append(Step(s.name, s.reverse_name, *ends, to_edges, to_nodes))
    return steps


def metapaths(
    steps: list[Step],
    node_type: str,
    n_hops: int,
    merit: Callable[[MetaPath], float] = lambda path: 1,
) -> list[MetaPath]:
    """Return a bounded number of paths, the shorter first.

    Each continues a shorter one that is returned too. Where there are too many, those
    of the greatest ``merit`` stay, and then those that go back the way they came.
    """
    found: list[MetaPath] = []
    last: list[list[Step]] = [[]]
    for length in range(n_hops):
        offers = [
            MetaPath([*start, step])
            for start in last
            for step in steps
            if step.node_type == (start[-1].neighbor_type if start else node_type)
        ]
        if len(kept := offers) > (most := MOST_PATHS[min(length, 2)]):
            ranks = [(merit(path), _turns_back(path)) for path in offers]
            best = sorted(range(len(offers)), key=ranks.__getitem__, reverse=True)
            kept = [offers[i] for i in sorted(best[:most])]
        found, last = found + kept, [path.steps for path in kept]
    return found


def _turns_back(path: MetaPath) -> bool:
    return len(path.steps) > 1 and path.steps[-1].undoes(path.steps[-2])
