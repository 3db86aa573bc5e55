"""The labels of the training pairs that share a node with a pair, and never its own.

A mean without one row's label would differ between the pairs of a node by their own
labels alone, which trees can learn. So a node's pairs fall into folds, and a training
pair sees the other folds, as in scikit-learn's ``TargetEncoder``.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from skgraph._compiled.graph.history import MAX, MIN
from skgraph._compiled.graph.label_means import N_FOLDS
from skgraph._io.storage import stored_part
from skgraph.features._history.reader import Reader, Rows
from skgraph.features._history.timeline import Aggregator, Events, Spans, means
from skgraph.features._metapaths import MetaPath, Step
from skgraph.graph._convert.spelling import find
from skgraph.graph._types.relations import EdgeType


@stored_part
@dataclass(frozen=True, eq=False)
class PairLabels:
    """The labels of some pairs, by id."""

    edge_type: EdgeType
    steps: list[Step]
    """The relation from either end; one step if it is undirected."""
    outputs: list[str]
    are_numbers: bool
    sources: pd.Index
    targets: pd.Index
    times: Any
    """A row sees the labels from strictly before its own time; all, if None."""
    values: np.ndarray

    def forgotten(self) -> Self:
        """Return the same columns without any label, for a graph of other nodes."""
        return replace(self, sources=self.sources[:0], targets=self.targets[:0])

    @property
    def names(self) -> list[str]:
        functions = ["mean", "max", "min", "sum"] if self.are_numbers else ["mean"]
        columns = [("count", "label")]
        columns += [(function, name) for function in functions for name in self.outputs]
        names = [
            MetaPath([self.steps[way]])
            .edge_name(function, name)
            .replace("(", f"({end}.", 1)
            for end, way in self._views
            for function, name in columns
        ]
        return names + [
            f"balance({end}.{name})" for end in self._balanced for name in self.outputs
        ]

    @property
    def _views(self) -> list[tuple[str, int]]:
        """Each end or the pair, with the number of a step from it."""
        last, is_timed = len(self.steps) - 1, self.times is not None
        views = [("source", 0), ("target", last), *[("pair", 0)] * is_timed]
        if last and self.edge_type[0] == self.edge_type[2]:
            views += [("source", 1), ("target", 0), ("pair", 1)]
        return views

    @property
    def _balanced(self) -> list[str]:
        return ["source", "target"] * (
            self.are_numbers and ("source", 1) in self._views
        )

    def columns(self, reader: Reader, rows: Rows) -> np.ndarray:
        """Return the columns of `names`."""
        width, columns, sums = len(self.outputs), [], {}
        wanted = means(width)
        if self.are_numbers:
            wanted += [(0, f, column) for f in (MAX, MIN) for column in range(width)]
        for end, way in self._views:
            spans, counts = self._spans(reader, rows, end, way)
            found = self._aggregator(reader, end == "pair", way).of(spans, wanted)
            columns += [counts, found]
            if self.are_numbers:
                sums[end, way] = np.nan_to_num(found[:, :width]) * counts
                columns.append(sums[end, way])
        columns += [sums[end, 1] - sums[end, 0] for end in self._balanced]
        return np.hstack(columns)

    def _spans(
        self, reader: Reader, rows: Rows, end: str, way: int
    ) -> tuple[Spans, Any]:
        """Return the labels that the rows aggregate, and how many others there are."""
        events, ends = self._events(reader, way), rows.from_end(end)
        line = events.by_pair if end == "pair" else events.by_node
        runs = events.between(*ends) if end == "pair" else line.runs(ends[0])
        spans = line.before(*runs, rows.times)
        if self.times is not None or (end, way) not in self._views[:2]:
            return spans, spans.counts[:, :1]
        spans = events.hiding(spans, *ends)
        first, stop = spans.starts[:, :1], spans.stops[:, None]
        size = (-((first - stop) // N_FOLDS)).clip(1)
        folds = (spans.gaps - first + [0, 1] * (size - 1)) // size
        is_known = spans.gaps[:, :1] < spans.gaps[:, 1:]
        gaps = np.where(is_known, np.minimum(first + folds * size, stop), stop)
        return replace(spans, gaps=gaps), spans.counts[:, :1]

    def _aggregator(self, reader: Reader, is_pair: bool, way: int) -> Aggregator:
        def compute() -> Aggregator:
            events = self._events(reader, way)
            line = events.by_pair if is_pair else events.by_node
            return Aggregator(line.indptr, line.rows, self.values)

        return reader.keep((PairLabels, is_pair, way), compute)

    def _events(self, reader: Reader, way: int) -> Events:
        def compute() -> Events:
            types = self.edge_type[::2]
            sources = find(self.sources, reader.node_set(types[0]).ids)
            targets = find(self.targets, reader.node_set(types[1]).ids)
            is_loop = (sources == targets) & (types[0] == types[1])
            rows = np.flatnonzero((sources >= 0) & (targets >= 0) & ~is_loop)
            ends = np.array([sources[rows], targets[rows]])[:: -1 if way else 1]
            if len(self.steps) == 1:
                ends, rows = np.hstack([ends, ends[::-1]]), np.tile(rows, 2)
            size, keys = reader.node_set(types[way]).size, reader.keys(types[1 - way])
            return Events.of(ends, rows, self.times, size, keys)

        return reader.keep((PairLabels, way), compute)
