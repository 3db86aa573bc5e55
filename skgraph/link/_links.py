"""A relation as a set of links: pairs of distinct nodes with an edge either way."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.features._pairs.paths import weights_at
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._samplers.negatives import pair_keys, sample_non_edges, sample_others
from skgraph.graph._sorting import run_starts, sort_rows
from skgraph.graph._types.relations import Relation, adjacency_of
from skgraph.link._sides import find_sides


class Links:
    """The links of one relation, numbered in the order of their keys.

    Nodes are positions in the whole graph.
    """

    def __init__(self, graph: Graph, edge_type: Any = None) -> None:
        self.graph, self.relation = graph, graph._relation(edge_type)
        ends = ends_of(graph, self.relation)
        self._is_edge = run_starts(*ends.T) & (ends[:, 0] != ends[:, 1])
        self.edges = ends if self._is_edge.all() else ends.compress(self._is_edge, 0)
        first, second = self.edges.T
        order, *pairs = sort_rows(np.maximum(first, second), np.minimum(first, second))
        is_first = run_starts(*pairs)
        self.keys = pair_keys(np.array([end[is_first] for end in pairs]).T)
        self.link_of_edge = np.empty_like(order)
        self.link_of_edge[order] = is_first.cumsum(dtype=order.dtype)
        self.link_of_edge -= 1

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def rows(self) -> np.ndarray:
        """The relation's first row for each of `edges`, which is also its earliest."""
        return np.flatnonzero(self._is_edge)

    @cached_property
    def sides(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The sources and the targets, if no link can join two of either."""
        relation, nodes = self.relation, self.nodes
        if relation.is_bipartite:
            targets = self.graph._node_set(relation.target_type)
            return nodes, np.arange(targets.start, targets.stop)
        own = self.graph._node_set(relation.source_type)
        is_second = find_sides(self.pairs - own.start, own.ids)
        if is_second is None:
            return None
        if relation.directed and is_second[self.edges[:, 0] - own.start].mean() > 0.5:
            is_second = ~is_second
        return nodes[~is_second], nodes[is_second]

    @cached_property
    def nodes(self) -> np.ndarray:
        """The nodes of the source type."""
        sources = self.graph._node_set(self.relation.source_type)
        return np.arange(sources.start, sources.stop)

    @cached_property
    def pairs(self) -> np.ndarray:
        """One edge for each link."""
        edge_of_link = np.empty(len(self), self.link_of_edge.dtype)
        edge_of_link[self.link_of_edge] = np.arange(
            len(self.edges), dtype=edge_of_link.dtype
        )
        return self.edges.take(edge_of_link, axis=0).astype(np.int64)

    @cached_property
    def roles(self) -> np.ndarray:
        """For each node, 0 as a source, 1 on the other of `sides`, or else -1."""
        roles = np.full(self.graph.n_nodes, -1, np.int8)
        for role, nodes in enumerate(self.sides or [self.nodes]):
            roles[nodes] = role
        return roles

    @cached_property
    def n_non_edges(self) -> int:
        """The number of pairs that could be a link, and are none."""
        if self.sides:
            return len(self.sides[0]) * len(self.sides[1]) - len(self)
        return len(self.nodes) * (len(self.nodes) - 1) // 2 - len(self)

    @cached_property
    def implying(self) -> dict[Any, np.ndarray]:
        """The relations that join only links, with the link of each row; -1 for loops.

        Beside the relation itself, these are its reverse, copies and parts, whose
        edges would give a hidden link away.
        """
        found = {}
        for relation in relations_like(self.graph, self.relation):
            if relation is self.relation and self._is_edge.all():
                found[relation.edge_type] = self.link_of_edge
                continue
            ends = ends_of(self.graph, relation)
            is_loop = ends[:, 0] == ends[:, 1]
            if relation is self.relation:  # no search is needed
                numbers = np.append(-1, self.link_of_edge)[self._is_edge.cumsum()]
            else:
                numbers = self.numbers(ends)
            if ((numbers >= 0) | is_loop).all():
                found[relation.edge_type] = np.where(is_loop, -1, numbers)
        return found

    def numbers(self, pairs: np.ndarray) -> np.ndarray:
        """Return each pair's link, or -1. The ends must be distinct."""
        keys = pair_keys(pairs)
        places = self.keys.searchsorted(keys)
        return np.where(np.append(self.keys, -1)[places] == keys, places, -1)

    def without(self, is_hidden: np.ndarray) -> Graph:
        """Return the graph without any edge of the links in a mask. Loops stay."""
        stays, rows = np.append(~is_hidden, True), self.implying
        return self.graph._with_relations(
            [
                r.take(stays[rows[r.edge_type]]) if r.edge_type in rows else r
                for r in self.graph._relations
            ]
        )

    def can_join(self, pairs: np.ndarray) -> np.ndarray:
        """Tell for each pair whether its ends, in some order, suit the relation."""
        first, second = self.roles[pairs].T
        is_across = (first != second) if self.sides else pairs[:, 0] != pairs[:, 1]
        return is_across & (first >= 0) & (second >= 0)

    def oriented(self, pairs: np.ndarray) -> np.ndarray:
        """Put the end that is among the sources first."""
        if not self.sides:
            return pairs
        return np.where(self.roles[pairs[:, :1]] == 1, pairs[:, ::-1], pairs)

    def like_edges(self, pairs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Order the ends of some pairs at random, by side as often as edges do."""
        share = 0.5
        if self.sides:
            pairs = self.oriented(pairs)
            share = self.relation.directed and self.roles[self.edges[:, 0]].mean()
        return np.where(rng.random((len(pairs), 1)) < share, pairs[:, ::-1], pairs)

    def sample_non_edges(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw distinct pairs that could be a link, uniformly and in random order."""
        if not self.sides:
            start, keys = self.nodes[0], self.keys
            keys = np.sort(pair_keys(self.pairs - start)) if start else keys
            return start + sample_non_edges(len(self.nodes), keys, count, rng)
        (sources, targets), (first, second) = self.sides, self.oriented(self.pairs).T
        taken = sources.searchsorted(first) * len(targets)
        taken += targets.searchsorted(second)
        keys = sample_others(len(sources) * len(targets), np.sort(taken), count, rng)
        first, second = np.divmod(rng.permutation(keys), len(targets))
        return self.like_edges(np.column_stack([sources[first], targets[second]]), rng)


def ends_of(graph: Graph, relation: Relation) -> np.ndarray:
    """Return the positions in the graph of both ends of each row."""
    index_type = sparse.get_index_dtype(maxval=graph.n_nodes)
    ends = np.empty((len(relation.sources), 2), index_type)
    for end, own in enumerate([relation.sources, relation.targets]):
        ends[:, end] = own
        ends[:, end] += graph._node_sets[relation.edge_type[2 * end]].start
    return ends


def relations_like(graph: Graph, relation: Relation) -> list[Relation]:
    """Return all relations between the same node types, either way."""
    types = set(relation.edge_type[::2])
    return [r for r in graph._relations if set(r.edge_type[::2]) == types]


def edges_of(graph: Graph, edge_type: Any) -> sparse.csr_array:
    """Return the part of the adjacency that one relation accounts for."""
    if len(graph.edge_types) == 1:
        return graph.adjacency
    relation, kept = graph._relation(edge_type), kept_for(graph)
    if (key := (edges_of, relation.edge_type)) not in kept:
        kept[key] = adjacency_of(graph._node_sets, [relation])
    return kept[key]


def are_linked(pairs: np.ndarray, graph: Graph, edge_type: Any) -> np.ndarray:
    """Tell for each pair whether the relation has an edge either way."""
    edges, (first, second) = edges_of(graph, edge_type), pairs.T
    is_linked = weights_at(edges, first, second) != 0
    if graph.directed or graph._is_typed:
        is_linked |= weights_at(edges, second, first) != 0
    return is_linked


def mean_weight(graph: Graph) -> float:
    """Return the mean weight of the edges between distinct nodes, or 1 without any."""
    edges = graph.adjacency.tocoo()
    weights = edges.data[edges.row != edges.col]
    return float(weights.mean()) if len(weights) else 1.0


def with_links(graph: Graph, pairs: np.ndarray, edge_type: Any) -> Graph:
    """Add edges where the relation has none; both ways if it is undirected.

    They have the mean weight, the latest time, and missing features.
    """
    pairs = pairs[weights_at(edges_of(graph, edge_type), *pairs.T) == 0]
    if not len(pairs):
        return graph
    old = graph._relation(edge_type)
    pairs = pairs - [graph._node_sets[name].start for name in old.edge_type[::2]]
    pairs = pairs if old.directed else np.concatenate([pairs, pairs[:, ::-1]])
    sources, targets = pairs.astype(old.sources.dtype).T
    columns: dict[str, Any] = {"sources": sources, "targets": targets}
    if old.weights is not None:
        weights = old.weights[old.is_bipartite | (old.sources != old.targets)]
        columns["weights"] = np.full(len(pairs), weights.mean() if len(weights) else 1)
    if old.times is not None:
        latest = old.times.max() if len(old.times) else 0
        columns["times"] = np.full(len(pairs), latest, old.times.dtype)
    both = replace(old, features=None).followed_by(replace(old, **columns))
    if old.features is not None:
        table = pd.DataFrame(old.features).reindex(range(len(both.sources)))
        is_frame = isinstance(old.features, pd.DataFrame)
        both = replace(both, features=table if is_frame else table.to_numpy())
    new = both.sorted()
    return graph._with_relations([new if r is old else r for r in graph._relations])
