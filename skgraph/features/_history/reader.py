"""Computing blocks of columns on one graph."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from skgraph._compiled.threads import map_blocks
from skgraph._encoding.timeline import after_last
from skgraph._memory import require_memory
from skgraph._validation.schema import check_same_clock
from skgraph.features._history.plan import HistoryBlock, HistorySchema
from skgraph.features._history.timeline import (
    Aggregator,
    Events,
    Spans,
    Timeline,
    by_owner,
    means,
)
from skgraph.features._metapaths import Step, loopless
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._convert.ids import examples
from skgraph.graph._convert.spelling import id_hashes
from skgraph.graph._types.edge_sets import EdgeSet
from skgraph.graph._types.node_sets import NodeSet
from skgraph.graph._types.relations import EdgeType

N_LATEST = 20
"""How many of a node's latest events a second hop follows."""

_Result = TypeVar("_Result")
_COST = 500  # of a value of the result, in multiply-adds of a dense product


@dataclass(frozen=True)
class Rows:
    """Some rows of ``X``."""

    ends: np.ndarray
    """A column of nodes, or two for pairs, by their positions within their types."""
    times: Any
    own: EdgeType | None = None
    """The relation of the pairs."""
    found: dict[Hashable, Any] = field(default_factory=dict)
    """What several blocks need."""

    def times_of(self, rows: np.ndarray) -> Any:
        return None if self.times is None else self.times[rows]

    def from_end(self, end: str) -> np.ndarray:
        """Return the nodes at one end, and below them any at the other."""
        return self.ends.T[:: -1 if end == "target" else 1]


class Reader:
    """Holds a graph's timelines and encoded tables, each from its first use."""

    def __init__(self, schema: HistorySchema, graph: Graph) -> None:
        self.schema, self.graph = schema, graph
        self._relations = {r.edge_type: r for r in graph._relations}
        self._kept: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, owner: Any, graph: Graph) -> "Reader":
        """Return the reader for an owner's ``schema``, which serves its later calls."""
        kept = kept_for(owner)
        reader = kept.get("reader")
        if reader is None or reader.graph is not graph:
            reader = kept["reader"] = cls(owner.schema, graph)
        return reader

    def keep(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        return _kept(self._kept, key, compute)

    def check(self) -> None:
        """Refuse a graph with another kind of time, or other columns of edges."""
        check_same_clock(self.schema.clock, self.graph)
        relations = self._relations
        shared = [c for c in self.schema.edges if c.edge_type in relations]
        if self.schema.edges and not shared:
            known = [columns.edge_type for columns in self.schema.edges]
            raise ValueError(
                f"The model reads the relations {examples(known, 8)}, and this graph "
                f"has {examples(relations, 8)}. Give them the same names: "
                "Graph.from_tables(nodes, edges)."
            )
        for columns in shared:
            columns.check(relations[columns.edge_type])

    def columns(
        self,
        rows: Rows,
        width: int,
        write: Callable[[Rows, np.ndarray], None],
        chunk_size: int,
    ) -> np.ndarray:
        """Return what ``write`` fills in for chunks of the rows, in order of node."""
        size, times = len(rows.ends), rows.times
        require_memory(
            4 * size * width,
            f"A result of {size:,} x {width:,}",
            "Transform fewer rows at a time.",
        )
        if times is None and self.schema.clock is not None:
            times = np.full(
                size, self.keep(after_last, partial(after_last, self.graph))
            )
        out, order = np.empty((size, width), np.float32), rows.ends[:, 0].argsort()

        def write_rows(start: int, stop: int) -> None:
            for first in range(start, stop, chunk_size):
                chunk = order[first : min(first + chunk_size, stop)]
                at = None if times is None else times[chunk]
                part = np.empty((len(chunk), width), np.float32)
                write(Rows(rows.ends.take(chunk, axis=0), at, rows.own), part)
                out[chunk] = part

        if size > 1:  # builds what is kept, before threads would race to
            write_rows(0, 1)
        map_blocks(write_rows, size, _COST * out.size, min_rows=256)
        return out

    def write(
        self, blocks: list[HistoryBlock], rows: Rows, out: np.ndarray, offset: int
    ) -> int:
        """Fill the columns of the blocks from ``offset`` on; return where they end."""
        for block in blocks:
            stop = offset + len(block.names)
            if len(block.steps) == 1:
                self._write(block, rows, out, offset)
            else:
                owners, near = self.latest(block.end, block.steps[0], rows)
                values = np.empty((len(owners), stop - offset), np.float32)
                self._write(block, near, values, 0)
                wanted = means(stop - offset)
                out[:, offset:stop] = by_owner(owners, values, len(out), wanted)
            offset = stop
        return offset

    def node_set(self, node_type: str) -> NodeSet:
        return self.graph._fitted_node_set(node_type)

    def node_values(self, node_type: str) -> np.ndarray:
        columns, nodes = self.schema.of_nodes(node_type), self.node_set(node_type)
        return self.keep(("nodes", node_type), lambda: columns.values(nodes))

    def keys(self, node_type: str) -> np.ndarray:
        nodes = self.node_set(node_type)
        return _kept(kept_for(nodes), id_hashes, lambda: _distinct_keys(nodes.ids))

    def events(self, step: Step) -> Events:
        """Return the edges of a step, which models on one graph share."""

        def compute() -> Events:
            edges, is_timed = self._edges(step), self.schema.clock is not None
            size = self.node_set(step.node_type).size
            times = edges.relation.times if edges and is_timed else None
            keys = self.keys(step.neighbor_type)
            key = Events, step, self.schema.direction, is_timed
            store = kept_for(self.graph)
            return _kept(
                store, key, lambda: Events(*loopless(edges, size), times, keys)
            )

        return self.keep(("events", step), compute)

    def latest(self, end: str, step: Step, rows: Rows) -> tuple[np.ndarray, Rows]:
        """Return a row for each latest event's neighbour, and whose each is."""

        def compute() -> tuple[np.ndarray, Rows]:
            line = self.events(step).by_node
            owners, nodes = line.latest(rows.from_end(end)[0], rows.times, N_LATEST)
            return owners, Rows(nodes[:, None], rows.times[owners])

        return _kept(rows.found, ("latest", end, step), compute)

    def ages(self, line: Timeline, places: Any, exists: Any, rows: Rows) -> np.ndarray:
        """Return the time since an event of each row, in seconds if there are dates."""
        ages, found = np.full(len(places), np.nan), np.flatnonzero(exists)
        if len(found):
            ages[found] = rows.times[found] - line.times[places[found]]
        return ages / self.schema.clock.ticks_per_unit

    def aggregator(self, kind: str, step: Step, is_pair: bool) -> Aggregator:
        """Return that of the ``"edges"`` or the ``"neighbors"``, by pair or by node."""

        def compute() -> Aggregator:
            line = self.events(step).by_pair if is_pair else self.events(step).by_node
            if kind == "neighbors":
                values = self.node_values(step.neighbor_type)
                return Aggregator(line.indptr, line.neighbors, values)
            columns, edges = self.schema.of_edges(step), self._edges(step)
            values = np.empty((0, len(columns.names)), np.float32)
            if edges is not None:
                key = "values", step.edge_type
                values = self.keep(key, lambda: columns.values(edges.relation))
            return Aggregator(line.indptr, line.rows, values)

        return self.keep((kind, step, is_pair), compute)

    def _edges(self, step: Step) -> EdgeSet | None:
        def compute() -> EdgeSet | None:
            direction, is_symmetric = self.schema.direction, step.undoes(step)
            if direction == "separate" and is_symmetric:  # it may be directed by now
                direction = "both"
            r = self._relations.get(step.edge_type)
            if r is None or is_symmetric or is_backward(step):
                return step.find(self.graph, direction)
            # These are in order as they stand, and the way back may never be needed.
            nodes = np.arange(
                self.node_set(step.node_type).size + 1, dtype=r.sources.dtype
            )
            rows = np.arange(len(r.sources), dtype=self.graph.adjacency.indptr.dtype)
            names = step.name, step.reverse_name, step.node_type, step.neighbor_type
            return EdgeSet(*names, r, r.sources.searchsorted(nodes), r.targets, rows)

        return self.keep(("edges", step), compute)

    def _write(
        self, block: HistoryBlock, rows: Rows, out: np.ndarray, offset: int
    ) -> None:
        step, is_pair = block.steps[-1], block.end == "pair"
        events = self.events(step)
        line = events.by_pair if is_pair else events.by_node
        key = "spans", block.end, step
        spans = _kept(rows.found, key, lambda: self._spans(block.end, step, line, rows))
        if block.kind != "counts":
            aggregator = self.aggregator(block.kind, step, is_pair)
            aggregator.write(spans, block.wanted, out, offset)
            return
        columns, starts, stops = [*spans.counts.T[:-1]], spans.starts[:, 0], spans.stops
        if self.schema.of_edges(step).is_timed:
            for places in stops - 1, starts:
                columns.append(self.ages(line, places, starts < stops, rows))
        else:
            del columns[1:]
        if not is_pair:
            columns.append(events.degrees(spans))
        for place, column in enumerate(columns, offset):
            out[:, place] = column

    def _spans(self, end: str, step: Step, line: Timeline, rows: Rows) -> Spans:
        """Return what the rows see. A pair's own edge is hidden if it has no time."""
        events, ends = self.events(step), rows.from_end(end)
        runs = events.between(*ends) if end == "pair" else line.runs(ends[0])
        spans = line.before(*runs, rows.times, [*self.schema.windows.values()])
        if step.edge_type != rows.own or line.times is not None:
            return spans
        edges = self._edges(step)
        is_symmetric = step.undoes(step) or not (edges and edges.relation.directed)
        if not is_symmetric and is_backward(step) != (end == "target"):
            return spans
        if end == "pair":
            return Spans.of(spans.starts, spans.starts[:, 0].copy())
        return events.hiding(spans, *ends)


def is_backward(step: Step) -> bool:
    """Tell whether a step leads from the targets of its relation to the sources."""
    name = step.edge_type[1]
    return step.name == f"rev_{name}" or (step.name, step.reverse_name) == ("in", "out")


def _kept(
    store: dict[Hashable, Any], key: Hashable, compute: Callable[[], _Result]
) -> _Result:
    if key not in store:
        store[key] = compute()
    return store[key]


def _distinct_keys(ids: pd.Index) -> np.ndarray:
    keys = id_hashes(ids)
    if ids.inferred_type.startswith("mixed"):  # 1 and "1" have one hash
        keys = keys + pd.Series(keys).groupby(keys).cumcount().to_numpy(np.uint64)
    return keys
