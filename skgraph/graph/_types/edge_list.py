"""A message for each edge, by the node that gets it: what layers on relations read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from skgraph._memory import require_memory
from skgraph.graph._convert.ids import examples
from skgraph.graph._graph import Graph
from skgraph.graph._operators import normalized
from skgraph.graph._sorting import by_key, run_starts
from skgraph.graph._types.edge_sets import edges_by_node
from skgraph.graph._types.relations import EdgeType, Relation

Way: TypeAlias = tuple[EdgeType, str]
"""A relation, and the direction in which it is read."""


@dataclass(eq=False)
class EdgeList:
    """Unlike an adjacency, it keeps parallel edges, relations and directions apart."""

    matrix: sparse.csr_array
    """Row i has the float32 weights of the messages to i, ordered by their way."""
    names: Sequence[Way]
    ways: np.ndarray
    """The place of each entry's way among the ``names``."""
    features: sparse.csr_array | None = None
    """A row for each entry."""
    weights: np.ndarray | None = None
    """Those of the edges, where the matrix only counts them."""
    kept: dict[Any, Any] = field(default_factory=dict)
    """What the layers of a batch derive from it, and share."""

    def part(self, matrix: sparse.csr_array, entries: np.ndarray | None) -> "EdgeList":
        """Return the list for a matrix of some entries, or of all in their order."""
        columns: Any = self.ways, self.features, self.weights
        if entries is not None:
            columns = [c if c is None else c[entries[: matrix.nnz]] for c in columns]
        return EdgeList(matrix, self.names, *columns)

    @property
    def targets(self) -> np.ndarray:
        """The row of each entry."""
        counts = np.diff(self.matrix.indptr)
        return np.repeat(np.arange(len(counts), dtype=counts.dtype), counts)

    @cached_property
    def runs(self) -> tuple[np.ndarray, np.ndarray]:
        """Cut rows where the way changes: each row's first run, each run's start."""
        indptr = self.matrix.indptr
        is_first = np.append(run_starts(self.ways), True)
        is_first[indptr] = True
        starts = np.flatnonzero(is_first).astype(indptr.dtype)
        return starts.searchsorted(indptr), starts


def ways_of(graph: Graph, direction: str) -> list[Way]:
    """Return the ways under a direction. Between two types there are always two."""
    ways = []
    for relation in graph._relations:
        own = ["both" if direction == "separate" else direction]
        if relation.is_bipartite or (relation.directed and direction == "separate"):
            own = ["out", "in"]
        ways += [(relation.edge_type, way) for way in own]
    return ways


def matched(graph: Graph, ways: Sequence[Way], strict: bool = False) -> list[EdgeType]:
    """Return the known relation that each of a graph's is read as.

    Unless ``strict``, one of a new name counts as the first between the same types.
    """
    known = dict.fromkeys(edge_type for edge_type, _ in ways)
    types = {name for edge_type in known for name in edge_type[::2]}
    only, found = len(types) == len(graph.node_types) == 1 and min(types), []
    for edge_type in graph.edge_types:
        source, name, target = (only, edge_type[1], only) if only else edge_type
        if (source, name, target) in known:
            found.append((source, name, target))
            continue
        alike = (other for other in known if other[::2] == (source, target))
        other = next(alike, None)
        if other is None or (strict and len(known) + len(graph.edge_types) > 2):
            raise ValueError(
                f"The graph has the relation {edge_type}, but the layers learned only "
                f"{examples([other[1] for other in known], 8)}. Give it one of these "
                "names, leave its edges out, or fit again on this graph."
            )
        found.append(other)
    return found


def edge_list(
    graph: Graph,
    ways: Sequence[Way],
    normalization: str,
    tables: Sequence[sparse.csr_array] | None = None,
) -> EdgeList:
    """List a graph's edges along these ways; ``tables`` are those of its relations.

    Within each way, ``"mean"`` divides weights by their target's sum, and
    ``"symmetric"`` by the roots of both ends' sums. ``"laplacian"`` does that over all
    ways together, ``"sum"`` keeps the weights, and ``"count"`` takes 1 for each edge.
    """
    n_values = sum(table.nnz for table in tables or ())
    require_memory(
        48 * sum(len(r.sources) for r in graph._relations) + 32 * n_values,
        "Numbering the edges for a layer that takes them one by one",
        "Use conv='gcn' with direction='both', which can train from disk.",
    )
    places: dict[EdgeType, list[int]] = {}
    for place, edge_type in enumerate(matched(graph, ways)):
        places.setdefault(edge_type, []).append(place)
    nodes, neighbors, weights, features, sizes = [], [], [], [], []
    for edge_type, way in ways:
        if not (own := places.get(edge_type, [])):
            sizes.append(0)
            continue
        parts = [_edges(graph, graph._relations[place], way) for place in own]
        *columns, rows = zip(*parts, strict=True)
        if tables:
            features += [tables[p][r] for p, r in zip(own, rows, strict=True)]
        targets, sources, values = map(np.concatenate, columns)
        values = _normalized(values, targets, sources, normalization)
        nodes.append(targets)
        neighbors.append(sources)
        weights.append(values.astype(np.float32))
        sizes.append(len(values))
    del parts, columns, rows, targets, sources, values
    order, indptr = by_key(np.concatenate(nodes), graph.n_nodes)
    del nodes
    values, indices = (np.concatenate(part)[order] for part in (weights, neighbors))
    counts = np.ones_like(values) if normalization == "count" else None
    arrays = values if counts is None else counts, indices, indptr
    matrix = sparse.csr_array(arrays, shape=(graph.n_nodes,) * 2)
    numbers = np.arange(len(ways), dtype=np.min_scalar_type(len(ways)))
    return EdgeList(
        normalized(matrix, np.float32) if normalization == "laplacian" else matrix,
        ways,
        np.repeat(numbers, sizes)[order],
        sparse.vstack(features, "csr")[order] if tables else None,
        None if counts is None else values,
    )


def _edges(graph: Graph, relation: Relation, way: str) -> tuple[Any, ...]:
    """Return each message's target, source and weight, and its row of the relation.

    ``"either"`` adds to the incoming edges the reverse of those that have none.
    """
    first, second = (graph._node_sets[name] for name in relation.edge_type[::2])
    index_type = graph._parts["adjacency"].indices.dtype
    sources = np.add(relation.sources, first.start, dtype=index_type, casting="unsafe")
    targets = np.add(relation.targets, second.start, dtype=index_type, casting="unsafe")
    weights = np.ones(len(sources)) if relation.weights is None else relation.weights
    if way == "out":
        return sources, targets, weights, slice(None)
    if way == "in" or not (relation.directed and len(sources)):
        return targets, sources, weights, slice(None)
    if way == "both":
        indptr, neighbors, rows = edges_by_node(relation, way, first.size)
        nodes = np.arange(first.start, first.stop, dtype=index_type)
        neighbors = np.add(neighbors, first.start, dtype=index_type, casting="unsafe")
        return nodes.repeat(np.diff(indptr)), neighbors, weights[rows], rows
    back = graph.adjacency[targets, sources]
    if graph._parts["relations"] is None:
        weights = np.maximum(weights, back)
    lone = np.flatnonzero(back == 0)
    rows = np.append(np.arange(len(sources)), lone)
    ends = np.append(targets, sources[lone]), np.append(sources, targets[lone])
    return *ends, weights[rows], rows


def _normalized(
    weights: np.ndarray, nodes: np.ndarray, neighbors: np.ndarray, normalization: str
) -> np.ndarray:
    if normalization not in ("mean", "symmetric"):
        return weights
    sums = np.bincount(nodes, weights)[nodes]
    if normalization == "symmetric":
        sums = np.sqrt(sums * np.bincount(neighbors, weights)[neighbors])
    return weights / sums
