"""The labels of other nodes, each from the time when it became known."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from skgraph._compiled.graph.history import COUNT
from skgraph._io.storage import stored_part
from skgraph._validation.samples import Nodes
from skgraph.features._history.reader import N_LATEST, Reader, Rows
from skgraph.features._history.timeline import (
    Aggregator,
    Events,
    Timeline,
    by_owner,
    known_after,
    means,
)
from skgraph.features._metapaths import MetaPath
from skgraph.graph._convert.spelling import find

N_NEWEST = 100
"""How many of a node's newest neighbours are asked for their labels."""


@stored_part
@dataclass(frozen=True, eq=False)
class DatedLabels:
    """The labels of timed rows, by id."""

    node_type: str
    paths: list[MetaPath]
    outputs: list[str]
    ids: pd.Index
    times: np.ndarray
    """A row sees the labels whose times are strictly before its own."""
    values: np.ndarray

    @classmethod
    def of(
        cls,
        nodes: Nodes,
        outputs: Any,
        values: Any,
        delay: float,
        paths: list[MetaPath],
    ) -> Self:
        own, known = (
            nodes.graph._node_set(nodes.node_type),
            ~np.isnan(values).all(axis=1),
        )
        ids, times = (
            own.ids[nodes.rows[known] - own.start],
            np.asarray(nodes.times)[known],
        )
        paths = [path for path in paths if path.end_type == own.name]
        values = values[known].astype(np.float32)
        return cls(own.name, paths, outputs, ids, known_after(times, delay), values)

    @property
    def names(self) -> list[str]:
        columns = [("count", "label"), *(("mean", name) for name in self.outputs)]
        return [path.node_name(*column) for path in self.paths for column in columns]

    @property
    def origins(self) -> list[tuple[Any, ...]]:
        return [
            (function, tuple(step.name for step in path.steps), "label", None, None)
            for path in self.paths
            for function in ["count"] + ["mean"] * len(self.outputs)
        ]

    def write(self, reader: Reader, rows: Rows, out: np.ndarray, offset: int) -> None:
        """Fill in the number of labelled nodes along each path, and their mean."""
        line, labels = reader.keep(DatedLabels, lambda: self._timeline(reader))
        each = means(len(self.outputs))
        for path in self.paths:
            owners, nodes = np.arange(len(out)), rows.ends[:, 0]
            limit = N_NEWEST if len(path.steps) == 1 else N_LATEST
            for step in path.steps:
                contacts = reader.events(step).first_contacts
                parents, nodes = contacts.latest(nodes, rows.times[owners], limit)
                owners = owners[parents]
            starts, stops = line.runs(nodes)
            kept = np.flatnonzero((starts < stops) & (nodes != rows.ends[owners, 0]))
            owners = owners[kept]
            spans = line.before(starts[kept], stops[kept], rows.times[owners])
            wanted = [(0, COUNT, 0), *each]
            found = by_owner(owners, labels.of(spans, each), len(out), wanted)
            out[:, offset : (offset := offset + len(wanted))] = found

    def _timeline(self, reader: Reader) -> tuple[Timeline, Aggregator]:
        own = reader.node_set(self.node_type)
        rows = np.flatnonzero((nodes := find(self.ids, own.ids)) >= 0)
        ends = nodes[rows], nodes[rows]
        events = Events.of(
            ends, rows, self.times, own.size, reader.keys(self.node_type)
        )
        line = events.by_node
        return line, Aggregator(line.indptr, line.rows, self.values)
