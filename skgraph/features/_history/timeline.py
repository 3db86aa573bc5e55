"""Events in order of time, the ranges of them that rows see, and their aggregates."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from skgraph._compiled.graph import history as loops
from skgraph._compiled.jit import frozen
from skgraph._compiled.threads import map_blocks
from skgraph._encoding.timeline import past_of, ranges, search
from skgraph.graph._sorting import pair_order, run_starts

_Range = tuple[np.ndarray, np.ndarray]
"""For each row, a start and a stop."""
_COST = 500  # of an event, in multiply-adds of a dense product


@dataclass(frozen=True)
class Spans:
    """For each row, ranges of one run of a timeline that end at the same place."""

    starts: np.ndarray
    """A column for each range. The first is the start of the run."""
    stops: np.ndarray
    gaps: np.ndarray
    """The start and the stop of what is left out; both are ``stops`` if nothing is."""

    @classmethod
    def of(cls, starts: np.ndarray, stops: np.ndarray) -> Self:
        return cls(starts, stops, np.column_stack([stops, stops]))

    @property
    def counts(self) -> np.ndarray:
        return (self.stops - self.gaps[:, 1] + self.gaps[:, 0])[:, None] - self.starts


@dataclass(frozen=True, eq=False)
class Timeline:
    """Runs of events, each in order of time."""

    indptr: np.ndarray
    neighbors: np.ndarray
    rows: np.ndarray
    """Each event's row in its table."""
    times: Any
    """None if the edges always hold."""

    def runs(self, nodes: np.ndarray) -> _Range:
        return past_of(self.indptr, None, nodes, None)

    def past(self, nodes: np.ndarray, times: Any) -> _Range:
        """Return the range of each node's events before a time."""
        return past_of(self.indptr, self.times, nodes, times)

    def before(self, starts: Any, stops: Any, times: Any, windows: Any = ()) -> Spans:
        """Return all of each run's past, then each window, then the last instant."""
        firsts = np.repeat(starts[:, None], len(windows) + 2, axis=1)
        if self.times is not None and len(self.times):
            floor = earliest(times.dtype)
            edges = [times, *(np.maximum(times, floor + w) - w for w in windows)]
            found = search(self.times, starts, stops, np.column_stack(edges))
            stops, firsts[:, 1:-1] = found[:, 0].copy(), found[:, 1:]
            firsts[:, -1:] = search(
                self.times, starts, stops, self.times[stops - 1, None]
            )
        return Spans.of(firsts, stops)

    def latest(
        self, nodes: np.ndarray, times: Any, limit: int
    ) -> tuple[np.ndarray, ...]:
        """Return, for the latest events of each row, the row and the neighbour."""
        starts, stops = self.past(nodes, times)
        counts = np.minimum(stops - starts, limit)
        owners, events = ranges(stops - counts, counts)
        return owners, self.neighbors[events]


@dataclass(frozen=True, eq=False)
class Events:
    """Edges by node, neighbour and time, and their timelines."""

    indptr: np.ndarray
    neighbors: np.ndarray
    rows: np.ndarray
    times: Any
    """By row."""
    keys: np.ndarray
    """What orders the neighbours of one instant. Positions depend on later events."""

    @classmethod
    def of(cls, ends: Any, rows: Any, times: Any, n_nodes: int, keys: Any) -> Self:
        """Sort edges, which are given as their nodes and their neighbours."""
        order = np.arange(len(rows))
        if times is not None:
            order = times[rows].argsort(kind="stable")
        order = order[pair_order(ends[0][order], ends[1][order])]
        indptr = ends[0][order].searchsorted(np.arange(n_nodes + 1))
        return cls(indptr, ends[1][order], rows[order], times, keys)

    @cached_property
    def by_node(self) -> Timeline:
        times, neighbors, rows, _ = self._sorted
        is_timed = self.times is not None
        return Timeline(self.indptr, neighbors, rows, times if is_timed else None)

    @cached_property
    def by_pair(self) -> Timeline:
        indptr = np.flatnonzero(self._starts(self.neighbors))
        times = None if self.times is None else self.times[self.rows]
        return Timeline(indptr, self.neighbors, self.rows, times)

    @cached_property
    def first_contacts(self) -> Timeline:
        """`by_node`, with only the first event with each neighbour."""
        line, kept = self.by_node, np.flatnonzero(self._starts(self._sorted[3])[:-1])
        times = None if self.times is None else line.times[kept]
        indptr = kept.searchsorted(self.indptr)
        return Timeline(indptr, line.neighbors[kept], line.rows[kept], times)

    def degrees(self, spans: Spans) -> np.ndarray:
        """Return the number of distinct neighbours in all the past, by `by_node`."""
        n_met, (hidden, shown) = self._sorted[3], spans.gaps.T
        if not len(n_met):
            return np.zeros(len(hidden))
        has_any = spans.starts[:, 0] < spans.stops
        return n_met[spans.stops - 1] * has_any - (hidden < shown)

    def between(self, nodes: np.ndarray, others: np.ndarray) -> _Range:
        """Return the runs of `by_pair` for these pairs."""
        bounds = past_of(self.indptr, None, nodes, None)
        found = search(self.neighbors, *bounds, np.column_stack([others, others + 1]))
        return found[:, 0].copy(), found[:, 1].copy()

    def hiding(self, spans: Spans, nodes: np.ndarray, others: np.ndarray) -> Spans:
        """Leave the edges of these pairs out of spans of `by_node`, without times."""
        runs, keys = (spans.starts[:, 0].copy(), spans.stops), self.keys[others]
        first = search(self._ordered_keys, *runs, keys[:, None])
        starts, stops = self.between(nodes, others)
        gaps = np.column_stack([first, first[:, 0] + stops - starts])
        return replace(
            spans, gaps=np.where((starts < stops)[:, None], gaps, spans.gaps)
        )

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, ...]:
        times = np.zeros(0, np.int64) if self.times is None else self.times
        size, dtype = len(self.rows), sparse.get_index_dtype(maxval=len(self.rows))
        given = [frozen(a, dtype) for a in (self.indptr, self.neighbors, self.rows)]
        found = [np.empty(size, dtype) for _ in range(3)]
        out = np.empty(size if len(times) else 0, times.dtype), *found
        sort = partial(loops.sort_runs, *given, frozen(times), frozen(self.keys), out)
        map_blocks(sort, len(self.indptr) - 1, _COST * size)
        return out

    @cached_property
    def _ordered_keys(self) -> np.ndarray:
        return self.keys[self.by_node.neighbors]

    def _starts(self, column: np.ndarray) -> np.ndarray:
        """Mark where a run begins or a column changes, and the end."""
        is_first = np.append(run_starts(column), True)
        is_first[self.indptr] = True
        return is_first


class Aggregator:
    """Aggregates any range of a run, at a cost that grows with its logarithm.

    Event i has the values ``values[index[i]]``, of which NaN is skipped.
    """

    def __init__(self, indptr: Any, index: np.ndarray, values: np.ndarray) -> None:
        sizes, longest = [0], 0 if indptr is None else np.diff(indptr).max(initial=0)
        while longest >> (shift := loops.BLOCK_BITS * len(sizes)):
            sizes.append(len(index) >> shift)
        tree = np.empty((sum(sizes), 4, values.shape[1]))
        events = frozen(index, np.int32), frozen(values, np.float32)
        self._arrays = *events, tree, np.cumsum(sizes)[:-1]
        if len(tree):
            build = partial(loops.build_tree, frozen(indptr, np.int64), *self._arrays)
            map_blocks(build, len(indptr) - 1, _COST * len(index))

    def write(
        self, spans: Spans, wanted: Any, out: np.ndarray, offset: int = 0
    ) -> None:
        """Fill a column for each span, function and column that ``wanted`` lists."""
        bounds = spans.starts, spans.stops, spans.gaps
        loops.aggregate(*self._arrays, *bounds, frozen(wanted, np.int64), out, offset)

    def of(self, spans: Spans, wanted: Any) -> np.ndarray:
        out = np.empty((len(spans.stops), len(wanted)), np.float32)
        self.write(spans, wanted, out)
        return out


def by_owner(owners: Any, values: np.ndarray, n_rows: int, wanted: Any) -> np.ndarray:
    """Aggregate the values of each row, whose numbers ``owners`` has in order."""
    indptr = owners.searchsorted(np.arange(n_rows + 1))
    aggregator = Aggregator(None, np.arange(len(values)), values)
    return aggregator.of(Spans.of(indptr[:-1, None].copy(), indptr[1:]), wanted)


def means(width: int) -> list[tuple[int, int, int]]:
    """Return the ``wanted`` that asks for the mean of each column over all the past."""
    return [(0, loops.MEAN, column) for column in range(width)]


def earliest(dtype: np.dtype) -> Any:
    """Return a tick that is before all others."""
    return -np.inf if dtype.kind == "f" else np.iinfo(np.int64).min


def known_after(times: np.ndarray, delay: float) -> np.ndarray:
    """Return the last tick at which each label is unknown; never before its own."""
    if times.dtype.kind == "f":
        return np.maximum(times, np.nextafter(times + delay, -np.inf))
    return np.minimum(times, np.iinfo(np.int64).max - delay) + max(delay - 1, 0)
