"""Events in order of time, the ranges of them that rows see, and their aggregates."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from skgraph._compiled.graph import history as loops
from skgraph._compiled.jit import frozen
from skgraph._compiled.threads import map_blocks
from skgraph.graph._relations import pair_order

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

    def runs(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _wide(self.indptr[nodes]), _wide(self.indptr[nodes + 1])

    def before(self, starts: Any, stops: Any, times: Any, windows: Any = ()) -> Spans:
        """Return all of each run's past, then each window, then the last instant."""
        ranges = np.repeat(starts[:, None], len(windows) + 2, axis=1)
        if self.times is not None and len(self.times):
            floor = earliest(times.dtype)
            edges = [times, *(np.maximum(times, floor + w) - w for w in windows)]
            found = _search(self.times, starts, stops, np.column_stack(edges))
            stops, ranges[:, 1:-1] = found[:, 0].copy(), found[:, 1:]
            ranges[:, -1:] = _search(
                self.times, starts, stops, self.times[stops - 1, None]
            )
        return Spans.of(ranges, stops)

    def latest(
        self, nodes: np.ndarray, times: Any, limit: int
    ) -> tuple[np.ndarray, ...]:
        """Return, for the latest events of each row, the row and the neighbour."""
        spans = self.before(*self.runs(nodes), times)
        counts = np.minimum(spans.stops - spans.starts[:, 0], limit)
        owners = np.repeat(np.arange(len(nodes)), counts)
        events = np.arange(len(owners)) + (spans.stops - counts.cumsum())[owners]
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
        order, times = self._sorted
        return Timeline(self.indptr, self.neighbors[order], self.rows[order], times)

    @cached_property
    def by_pair(self) -> Timeline:
        indptr = np.append(np.flatnonzero(self._is_first), len(self.rows))
        times = None if self.times is None else self.times[self.rows]
        return Timeline(indptr, self.neighbors, self.rows, times)

    @cached_property
    def first_contacts(self) -> Timeline:
        """`by_node`, with only the first event with each neighbour."""
        line, kept = self.by_node, self._is_first[self._sorted[0]]
        times = None if self.times is None else line.times[kept]
        indptr = self.n_met[self.indptr]
        return Timeline(indptr, line.neighbors[kept], line.rows[kept], times)

    @cached_property
    def n_met(self) -> np.ndarray:
        """The number of first contacts before each place of `by_node`."""
        counts = np.zeros(len(self.rows) + 1, self.indptr.dtype)
        np.cumsum(self._is_first[self._sorted[0]], out=counts[1:], dtype=counts.dtype)
        return counts

    def between(self, nodes: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the runs of `by_pair` for these pairs."""
        bounds = _wide(self.indptr[nodes]), _wide(self.indptr[nodes + 1])
        found = _search(self.neighbors, *bounds, np.column_stack([others, others + 1]))
        return found[:, 0].copy(), found[:, 1].copy()

    def hiding(self, spans: Spans, nodes: np.ndarray, others: np.ndarray) -> Spans:
        """Leave the edges of these pairs out of spans of `by_node`, without times."""
        starts, stops = self.between(nodes, others)
        found, gaps = np.flatnonzero(starts < stops), spans.gaps.copy()
        gaps[found, 0] = self._places[starts[found]]
        gaps[found, 1] = gaps[found, 0] + (stops - starts)[found]
        return Spans(spans.starts, spans.stops, gaps)

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, Any]:
        size, is_timed = len(self.rows), self.times is not None
        times = self.times[self.rows] if is_timed else np.zeros(size, np.int64)
        order = np.empty(size, self.indptr.dtype)
        arrays = map(frozen, (self.indptr, self.neighbors, self.keys))
        sort = partial(loops.sort_runs, *arrays, times, order)
        map_blocks(sort, len(self.indptr) - 1, _COST * size)
        return order, times if is_timed else None

    @cached_property
    def _places(self) -> np.ndarray:
        places = np.empty_like(order := self._sorted[0])
        places[order] = np.arange(len(order))
        return places

    @cached_property
    def _is_first(self) -> np.ndarray:
        is_first = np.ones(len(self.rows) + 1, bool)
        is_first[1:-1] = self.neighbors[1:] != self.neighbors[:-1]
        is_first[self.indptr] = True
        return is_first[:-1]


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


def _search(ordered: np.ndarray, starts: Any, stops: Any, values: Any) -> np.ndarray:
    return loops.search_runs(
        frozen(ordered), starts, stops, frozen(values, ordered.dtype)
    )


def _wide(places: np.ndarray) -> np.ndarray:
    return places.astype(np.int64, copy=False)
