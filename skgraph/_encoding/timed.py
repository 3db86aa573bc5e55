"""The input of a network for timed rows, made of earlier events alone."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._encoding.edges import EdgeSummary, side_by_side, summed_sets
from skgraph._encoding.pieces import Matrix
from skgraph._encoding.timeline import Pasts, Timeline, after_last, cut_pasts
from skgraph._encoding.typed import InputBlock
from skgraph._io.storage import stored_part
from skgraph._memory import require_memory
from skgraph._validation.samples import Samples
from skgraph._validation.schema import require_times
from skgraph.graph import Graph
from skgraph.graph._samplers.neighbors import ALL

_SHORTEST_AGE = 1e-8  # of the horizon


@stored_part
@dataclass(frozen=True, eq=False)
class Timing:
    """How much of its past a timed row reads."""

    horizon: float
    """The age, in ticks, of an event that never was. No other counts as older."""
    fanouts: tuple[tuple[int, int], ...] = ((10, ALL), (5, ALL))
    """As `cut_pasts` takes them."""

    @classmethod
    def of(cls, past: Graph, end: Any) -> Self:
        times = [r.times for r in past._relations if r.times is not None]
        start = min((own.min() for own in times if len(own)), default=end)
        return cls(2 * (float(end) - float(start)) or 1.0)

    def reaching(self, n_hops: int, fanout: list[int]) -> Self:
        """Past the second hop and those that are listed, rings grow no further."""
        counts = [fanout[min(hop, len(fanout) - 1)] for hop in range(n_hops)]
        listed = max(len(fanout), 2)
        limits = [ALL if hop < listed else fanout[0] for hop in range(n_hops)]
        return replace(self, fanouts=tuple(zip(counts, limits, strict=True)))


@dataclass(eq=False)
class History:
    """What some blocks read of a graph of events, prepared for any rows and times."""

    blocks: list[InputBlock]
    end: Any
    """Just after the last event."""
    timelines: dict[EdgeSummary, Timeline | None] = field(default_factory=dict)
    sums: dict[EdgeSummary, np.ndarray] = field(default_factory=dict)
    """Each node's running sums of the edge features, and a last row of zeros."""
    static: dict[InputBlock, Any] = field(default_factory=dict)
    """The encoded tables, and the number of each node's vector."""

    @classmethod
    def of(
        cls,
        blocks: list[InputBlock],
        graph: Graph,
        direction: str,
        has_one_relation: bool,
    ) -> Self:
        history, sets = cls(blocks, after_last(graph)), summed_sets(graph, direction)
        for block in blocks:
            if block.kind == "table":
                history.static[block] = block.values(graph, direction, False)
            elif block.kind == "vectors":
                history.static[block] = block.encoder.columns(graph)
            for summary in block.encoder if block.kind == "edges" else ():
                history._add(summary, summary.among(sets, has_one_relation), graph)
        return history

    def read(self, samples: Samples, timing: Timing) -> tuple[Pasts, list[Any]]:
        """Return the rows' pasts, and the values of the blocks on their nodes."""
        graph, rows, times = samples.graph, samples.rows, samples.times
        times = np.full(len(rows), self.end) if times is None else times
        timelines = [one for one in self.timelines.values() if one is not None]
        pasts = cut_pasts(graph, timelines, rows, times, timing.fanouts)
        return pasts, [self._values(b, graph, pasts, timing) for b in self.blocks]

    def _add(self, summary: EdgeSummary, edges: Any, graph: Graph) -> None:
        timeline = edges and Timeline.of(
            edges, graph._node_sets[edges.neighbor_type].ids
        )
        if summary.is_timed and edges:
            require_times(edges.relation)
        self.timelines[summary] = timeline
        values: Any = summary.encoded(edges)
        require_memory(
            32 * values.shape[0] * values.shape[1],
            "Running sums over {:,} events of {:,} features".format(*values.shape),
            "Keep fewer columns of the edges, or merge their rare categories.",
        )
        sums = self.sums[summary] = np.zeros((values.shape[0] + 1, values.shape[1]))
        if values.shape[0] and values.shape[1]:
            values, counts = values[timeline.edges.rows], np.diff(edges.indptr)
            sums[:-1] = values.toarray() if sparse.issparse(values) else values
            # Node by node, so that others' later events do not even move the rounding.
            nodes = np.repeat(np.arange(len(counts)), counts)
            sums[:-1] = pd.DataFrame(sums[:-1]).groupby(nodes, sort=False).cumsum()

    def _values(
        self, block: InputBlock, graph: Graph, pasts: Pasts, timing: Timing
    ) -> Any:
        if block.kind == "vectors":
            return block.encoder.one_hot(self.static[block][pasts.origins])
        copies = block.nodes_in(pasts.graph)
        part = slice(copies.start, copies.stop)
        nodes = pasts.origins[part] - block.nodes_in(graph).start
        if block.kind == "type":
            return np.ones((len(nodes), 1), np.float32)
        if block.kind == "table":
            return self.static[block][nodes]
        outputs = [
            self._summed(s, nodes, pasts.times[part], timing) for s in block.encoder
        ]
        return side_by_side([one for own in outputs for one in own])

    def _summed(
        self, summary: EdgeSummary, nodes: np.ndarray, times: np.ndarray, timing: Timing
    ) -> list[Matrix]:
        timeline, sums = self.timelines[summary], self.sums[summary]
        stops = counts = np.zeros(len(nodes), np.intp)
        if timeline is not None:
            stops, counts = timeline.before(nodes, times)

        def without_latest(n_events: int) -> np.ndarray:
            return sums[np.where(counts > n_events, stops - 1 - n_events, -1)]

        def log_age(n_later: Any) -> np.ndarray:
            shares, has = np.ones(len(nodes)), (counts > n_later) & (counts > 0)
            if timeline is not None and has.any():
                ages = times[has] - timeline.times[(stops - 1 - n_later)[has]]
                shares[has] = (ages / timing.horizon).clip(_SHORTEST_AGE, 1)
            return np.log(shares, dtype=np.float32)[:, None]

        totals = without_latest(0)
        outputs = summary.outputs(counts, totals)
        if summary.is_timed:
            outputs += [log_age(n - 1) for n in (*summary.LATEST, counts)]
            for n in summary.AVERAGED:
                outputs.append(
                    (totals - without_latest(n)) / counts.clip(1, n)[:, None]
                )
        return [part.astype(np.float32, copy=False) for part in outputs]
