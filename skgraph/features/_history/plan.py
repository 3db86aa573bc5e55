"""Which columns there are: their names, and the blocks in which they are computed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from skgraph._compiled.graph.history import MAX, MEAN, MIN, SUM
from skgraph._io.storage import stored_part
from skgraph.features._history.tables import EventColumns, NodeColumns
from skgraph.features._metapaths import MetaPath, Step
from skgraph.graph import Graph

MOST_COLUMNS = 2000
FUNCTIONS = {MEAN: "mean", SUM: "sum", MAX: "max", MIN: "min"}


@stored_part
@dataclass(frozen=True, eq=False)
class HistorySchema:
    """What was learned of a graph's tables, and how its events are read."""

    direction: str
    clock: Any
    """None if times are ignored."""
    windows: dict[str, Any]
    """The ticks in each, by its name."""
    nodes: list[NodeColumns]
    edges: list[EventColumns]

    @classmethod
    def learn(
        cls,
        graph: Graph,
        steps: list[Step],
        times: np.ndarray | None,
        windows: Any,
        direction: str,
        preprocessors: dict[str, Any],
    ) -> Self:
        """Learn from the tables that the steps reach, before the last of the times."""
        clock: Any = None if times is None else graph._clock
        given = [] if windows is None or clock is None else windows
        ticks = {
            _window_name(window): clock.span(window, "Each of windows")
            for window in (given if np.ndim(given) else [given])
        }
        types = [t for step in steps for t in (step.node_type, step.neighbor_type)]
        nodes = [
            NodeColumns.learn(graph._node_set(name), preprocessors.get(name))
            for name in dict.fromkeys([*preprocessors, *types])
        ]
        edges = [
            EventColumns.learn(
                graph._relation(name), None if times is None else times.max()
            )
            for name in dict.fromkeys(step.edge_type for step in steps)
        ]
        return cls(direction, clock, ticks, nodes, edges)

    def of_nodes(self, node_type: str) -> NodeColumns:
        return next(c for c in self.nodes if c.node_type == node_type)

    def of_edges(self, step: Step) -> EventColumns:
        return next(c for c in self.edges if c.edge_type == step.edge_type)


@stored_part
@dataclass(frozen=True, eq=False)
class HistoryBlock:
    """Columns that come from the same events and the same table."""

    kind: str
    """``"counts"``, or whose columns it aggregates: ``"edges"`` or ``"neighbors"``."""
    end: str
    """Whose events: ``"node"``, ``"source"``, ``"target"`` or ``"pair"``."""
    steps: list[Step]
    wanted: np.ndarray
    """For each aggregate its span, function and column."""
    names: list[str]

    def take(self, rows: Any) -> Self:
        """Return only these columns."""
        names = [self.names[i] for i in rows]
        return replace(self, wanted=self.wanted[rows], names=names)

    def origins(self, schema: HistorySchema) -> list[tuple[Any, ...]]:
        """Return for each column the fields of a `Column` that follow its name."""
        step, path = self.steps[-1], tuple(step.name for step in self.steps)
        if self.kind == "counts":
            functions = (name.partition("(")[0] for name in self.names)
            return [(function, path, "structure", None, None) for function in functions]
        owner, sources = ("edge", step.edge_type[1]), schema.of_edges(step).sources
        if self.kind == "neighbors":
            owner = "node", step.neighbor_type
            sources = schema.of_nodes(step.neighbor_type).sources
        last = len(schema.windows) + 1
        return [
            ("last" if span == last else FUNCTIONS[function], path, *owner, sources[i])
            for span, function, i in self.wanted.tolist()
        ]


def blocks_of(
    schema: HistorySchema, end: str, path: MetaPath
) -> Iterator[HistoryBlock]:
    """Yield the counts along a path, and the aggregates of what lies at its end.

    A path of two steps gives means, over the first step's events, of fewer columns.
    """
    step, is_far = path.steps[-1], len(path.steps) > 1
    named = named_from(end, path)
    edges, neighbors = schema.of_edges(step), schema.of_nodes(step.neighbor_type)
    spans = ["", *(f", {name}" for name in schema.windows if edges.is_timed)]

    names = [named.edge_name("count")[:-1] + f"{span})" for span in spans]
    if edges.is_timed:
        names += [named.edge_name(f"time_since_{which}") for which in ("last", "first")]
    names += [named.edge_name("degree")] * (end != "pair")
    names = [f"mean({name})" if is_far else name for name in names]
    yield HistoryBlock("counts", end, path.steps, np.zeros((0, 3), np.int64), names)

    for kind, table, name_of, functions in (
        ("edges", edges, named.edge_name, (MEAN, SUM, MAX, MIN)),
        ("neighbors", neighbors, named.node_name, (MEAN, MAX, MIN) * (end != "pair")),
    ):
        found = {
            (span, function, column): name_of(FUNCTIONS[function], name)[:-1]
            + f"{suffix})"
            for span, suffix in enumerate(spans[:1] if is_far else spans)
            for function in (functions[:1] if is_far else functions)
            for column, name in enumerate(table.names)
            if function in (MEAN, SUM) or table.is_number[column]
        }
        if kind == "edges" and edges.is_timed and not is_far:
            for column, name in enumerate(table.names):
                found[len(spans), MEAN, column] = name_of("last", name)
        if found:
            yield HistoryBlock(
                kind, end, path.steps, np.array([*found]), [*found.values()]
            )


def bounded(blocks: Iterable[HistoryBlock]) -> list[HistoryBlock]:
    """Keep at most `MOST_COLUMNS`: near before far, counts and then means first."""
    blocks = list(blocks)
    ranks = [
        (len(block.steps), int(span > 0) + int(function != MEAN) + 1, b, i)
        for b, block in enumerate(blocks)
        for i, (span, function, _) in enumerate(block.wanted.tolist())
    ]
    room = MOST_COLUMNS - sum(len(b.names) for b in blocks if b.kind == "counts")
    kept: list[list[int]] = [[] for _ in blocks]
    for *_, b, i in sorted(ranks)[: max(room, 0)]:
        kept[b].append(i)
    return [
        b.take(rows) if rows else b
        for b, rows in zip(blocks, map(sorted, kept), strict=True)
        if rows or b.kind == "counts"
    ]


def named_from(end: str, path: MetaPath) -> MetaPath:
    """Return a path whose names begin with the end of a pair, as in ``source.out``."""
    if end == "node":
        return path
    return MetaPath([replace(path.steps[0], to_nodes=end), *path.steps])


def _window_name(window: Any) -> str:
    if isinstance(window, str):
        return window
    if not hasattr(window, "total_seconds") and not isinstance(window, np.timedelta64):
        return str(window)
    seconds = pd.Timedelta(window).total_seconds()
    units = {"D": 86400, "h": 3600, "min": 60}
    unit = next((u for u, size in units.items() if seconds % size == 0), "s")
    return f"{seconds / units.get(unit, 1):.12g}{unit}"
