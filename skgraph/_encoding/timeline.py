"""Each node's events in order, and the subgraph of each timed row's past."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from skgraph._compiled.graph.history import search_runs
from skgraph._compiled.jit import frozen
from skgraph._memory import require_memory
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._convert.derived import subgraph_parts
from skgraph.graph._convert.parts import joined_parts
from skgraph.graph._convert.spelling import id_hashes
from skgraph.graph._samplers.neighbors import ALL
from skgraph.graph._sorting import in_long_runs, pair_order, run_starts
from skgraph.graph._types.edge_sets import EdgeSet
from skgraph.graph._types.node_sets import NodeSet
from skgraph.graph._types.relations import Relation

_BYTES_PER_EDGE = 200


@dataclass(frozen=True, eq=False)
class Timeline:
    """An edge set in which each node's edges run from the earliest to the latest."""

    edges: EdgeSet
    times: Any
    """Those of the edges, in that order; None if they always hold."""

    @classmethod
    def of(cls, edges: EdgeSet, neighbor_ids: pd.Index) -> Self:
        """Break ties by the neighbours' ids, since later events may renumber them."""
        kept, key = kept_for(edges.relation), (Timeline, edges.name, id(edges.indptr))
        if key not in kept:
            times, counts = edges.relation.times, np.diff(edges.indptr)
            ties = id_hashes(neighbor_ids)[edges.neighbors]
            ties += _content_hashes(edges.relation)[edges.rows]
            by_time = [] if times is None else [times[edges.rows]]
            order = np.lexsort((ties, *by_time, np.arange(len(counts)).repeat(counts)))
            rows = edges.rows[order]
            kept[key] = (
                edges.neighbors[order],
                rows,
                None if times is None else times[rows],
            )
        neighbors, rows, times = kept[key]
        return cls(replace(edges, neighbors=neighbors, rows=rows), times)

    def before(self, nodes: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return where each node's edges before its time stop, and their number."""
        starts, stops = past_of(self.edges.indptr, self.times, nodes, times)
        return stops, stops - starts

    def latest(
        self, nodes: np.ndarray, times: np.ndarray, most: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the nodes' last edges, latest first: whose each is, and its place."""
        stops, counts = self.before(nodes, times)
        counts = counts if most == ALL else counts.clip(max=most)
        require_memory(
            _BYTES_PER_EDGE * int(counts.sum(dtype=np.int64)),
            "Reading the earlier events of a batch of timed rows",
            "Lower fanout, as in fanout=(25, 10), or batch_size.",
        )
        owners, n_later = ranges(np.zeros_like(counts), counts)
        return owners, stops[owners] - 1 - n_later


@dataclass(frozen=True, eq=False)
class Pasts:
    """A graph without times, with a separate component for each timed row."""

    graph: Graph
    roots: np.ndarray
    """The position of each row's own node."""
    origins: np.ndarray
    """For each node, its position in the graph of events."""
    times: np.ndarray
    """For each node, the time of its row."""


def past_of(
    indptr: np.ndarray, event_times: Any, nodes: np.ndarray, times: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and the stop of each node's events before a time.

    Each node's events are in order of time. Without times they always hold.
    """
    starts, stops = (indptr[n].astype(np.int64, copy=False) for n in (nodes, nodes + 1))
    if event_times is None:
        return starts, stops
    return starts, search(event_times, starts, stops, times[:, None])[:, 0]


def search(ordered: np.ndarray, starts: Any, stops: Any, values: Any) -> np.ndarray:
    """Look each row of values up in its own sorted range."""
    return search_runs(frozen(ordered), starts, stops, frozen(values, ordered.dtype))


def ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for all places in some ranges, the number of the range and the place."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (starts + counts - counts.cumsum())[owners]


def after_last(graph: Graph) -> Any:
    """Return the tick after the last event."""
    times = [r.times for r in graph._relations if r.times is not None]
    last = max((own.max() for own in times if len(own)), default=0)
    if graph._clock is not None and graph._clock.kind == "number":
        return np.nextafter(float(last), np.inf)
    return np.int64(last + 1)


def known_before(graph: Graph, end: Any) -> Graph:
    """Return the earlier events, with no trace of a relation that begins later."""
    relations = sorted(graph._relations, key=lambda relation: relation.edge_type)
    relations = [r if r.times is None else r.take(r.times < end) for r in relations]
    return graph._with_relations([r for r in relations if len(r.sources)] or relations)


def known_to(graph: Graph, rows: np.ndarray, end: Any) -> Graph:
    """Return the earlier events, and no nodes but theirs and those of some rows."""
    past = known_before(graph, end)
    is_known = np.diff(past.adjacency.indptr) > 0
    is_known[past.adjacency.indices] = is_known[rows] = True
    sets = past._node_sets.values()
    kept = {one.name: np.flatnonzero(is_known[one.start : one.stop]) for one in sets}
    return past if is_known.all() else Graph._of(subgraph_parts(past, kept))


def _content_hashes(relation: Relation) -> np.ndarray:
    """Return what orders parallel edges of one instant, whatever their rows' order."""
    hashes = np.zeros(len(relation.sources), np.uint64)
    keys = relation.sources, relation.targets, relation.times
    is_first = run_starts(*(key for key in keys if key is not None))
    if relation.features is not None and not is_first.all():
        is_tied = in_long_runs(is_first)
        table = pd.DataFrame(relation.take(is_tied).features)
        # One missing value later on turns a column of integers into floats.
        table = table.astype(dict.fromkeys(table.select_dtypes("number"), float))
        hashes[is_tied] = pd.util.hash_pandas_object(table, index=False)
    return hashes


def cut_pasts(
    graph: Graph,
    timelines: Sequence[Timeline],
    rows: np.ndarray,
    times: np.ndarray,
    fanouts: Sequence[tuple[int, int]],
) -> Pasts:
    """Follow the latest edges before each row's time, outwards from its node.

    Each hop has the most edges that a node takes from one timeline, and the most nodes
    of one type and row that do so.
    """
    node_sets, size = graph._node_sets, graph.n_nodes
    # A node or an edge is a key, which holds the number of its row too.
    reached = ring = np.arange(len(rows)) * size + rows
    taken: dict[Relation, list[Any]] = {t.edges.relation: [] for t in timelines}
    for most_edges, most_nodes in fanouts:
        found = [reached]
        for timeline in timelines:
            edges = timeline.edges
            own, others = node_sets[edges.node_type], node_sets[edges.neighbor_type]
            samples, nodes = _of_type(ring // size, ring % size, own, most_nodes)
            owners, places = timeline.latest(nodes, times[samples], most_edges)
            samples = samples[owners]
            taken[edges.relation].append((samples, edges.rows[places]))
            found.append(samples * size + others.start + edges.neighbors[places])
        n_known, reached = len(reached), pd.unique(np.concatenate(found))
        ring = reached[n_known:]

    starts = np.array([nodes.start for nodes in node_sets.values()])
    types = starts.searchsorted(reached % size, "right").astype(np.int16) - 1
    order, counts = types.argsort(kind="stable"), np.bincount(types, None, len(starts))
    keys, bounds = pd.Index(reached[order]), np.append(0, counts.cumsum())
    shifts = dict(zip(node_sets, zip(starts, bounds, strict=False), strict=True))

    def copies(samples: np.ndarray, name: str, nodes: np.ndarray) -> np.ndarray:
        old, new = shifts[name]
        return keys.get_indexer(samples * size + old + nodes) - new

    relations = []
    for relation, parts in taken.items():
        samples, chosen = _distinct_edges(relation, parts)
        sources = copies(samples, relation.source_type, relation.sources[chosen])
        targets = copies(samples, relation.target_type, relation.targets[chosen])
        by_ends = pair_order(sources, targets)
        copy = replace(relation, times=None).take(chosen[by_ends])
        relations.append(
            replace(copy, sources=sources[by_ends], targets=targets[by_ends])
        )
    sets = [
        NodeSet(n, pd.RangeIndex(c)) for n, c in zip(node_sets, counts, strict=True)
    ]
    samples, origins = np.divmod(reached[order], size)
    coords = None if graph.coords is None else graph.coords[origins]
    past = Graph._of(joined_parts(sets, relations, None, True) | {"coords": coords})
    return Pasts(past, keys.get_indexer(reached[: len(rows)]), origins, times[samples])


def _of_type(
    samples: np.ndarray, nodes: np.ndarray, own: NodeSet, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Keep each row's first nodes of a type, as positions within it."""
    kept = np.flatnonzero((nodes >= own.start) & (nodes < own.stop))
    if most != ALL:
        kept = kept[pd.Series(kept).groupby(samples[kept]).cumcount().to_numpy() < most]
    return samples[kept], nodes[kept] - own.start


def _distinct_edges(relation: Relation, parts: list[Any]) -> tuple[np.ndarray, ...]:
    """Return each row's edges once; undirected ones, once in either direction."""
    size = max(len(relation.sources), 1)
    if not relation.directed:
        if "reverse" not in (kept := kept_for(relation)):
            kept["reverse"] = pair_order(relation.targets, relation.sources)
        parts = parts + [(samples, kept["reverse"][rows]) for samples, rows in parts]
    keys = [np.arange(0), *(samples * size + rows for samples, rows in parts)]
    return np.divmod(pd.unique(np.concatenate(keys)), size)
