"""What `NeighborhoodFeatures` learns from timed rows, and their columns."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from skgraph._io.storage import stored_part
from skgraph._validation.samples import Nodes
from skgraph.features._history.labels import DatedLabels
from skgraph.features._history.plan import (
    HistoryBlock,
    HistorySchema,
    blocks_of,
    bounded,
)
from skgraph.features._history.reader import Reader, Rows
from skgraph.features._metapaths import Step, metapaths, steps_of
from skgraph.features._targets import read_target
from skgraph.graph import Graph

MOST_HOPS = 2


@stored_part
@dataclass(frozen=True, eq=False)
class History:
    """A node's own columns, then blocks along each path, then any labels."""

    node_type: str
    schema: HistorySchema
    blocks: list[HistoryBlock]
    target_type: str | None
    labels: DatedLabels | None

    @classmethod
    def learn(
        cls,
        nodes: Nodes,
        y: Any,
        *,
        n_hops: int,
        windows: Any,
        label_delay: Any,
        direction: str,
        target_type: str,
        unlabeled: Any,
        preprocessor: Any,
    ) -> Self:
        """Learn from timed rows. Without a delay, ``y`` goes unread."""
        graph: Any = nodes.graph
        name, steps = (
            graph._node_set(nodes.node_type).name,
            known_steps(graph, direction, nodes.times),
        )
        paths = metapaths(steps, name, min(n_hops, MOST_HOPS))
        used = [step for path in paths for step in path.steps]
        settings = windows, direction, {name: preprocessor}
        schema = HistorySchema.learn(graph, used, nodes.times, *settings)
        blocks = bounded(b for path in paths for b in blocks_of(schema, "node", path))
        kind, labels = None, None
        if label_delay is not None:
            delay = graph._clock.span(label_delay, "label_delay")
            if y is not None:
                kind, outputs, values = read_target(y, nodes, target_type, unlabeled)
                paths = metapaths(steps, name, MOST_HOPS)
                labels = DatedLabels.of(nodes, outputs, values, delay, paths)
        return cls(name, schema, blocks, kind, labels)

    @property
    def names(self) -> list[str]:
        own = self.schema.of_nodes(self.node_type).names
        labels = self.labels.names if self.labels else []
        return [*own, *(name for block in self.blocks for name in block.names), *labels]

    @property
    def origins(self) -> list[tuple[Any, ...]]:
        """For each column, the fields of a `Column` that follow its name."""
        sources = self.schema.of_nodes(self.node_type).sources
        found = [("own", (), "node", self.node_type, source) for source in sources]
        found += [origin for b in self.blocks for origin in b.origins(self.schema)]
        return found + (self.labels.origins if self.labels else [])

    def check(self, graph: Graph) -> None:
        """Refuse a graph that cannot take the place of the one at fit."""
        Reader(self.schema, graph).check()

    def columns(self, nodes: Nodes) -> np.ndarray:
        """Return a row for each sample. Those without a time see all events."""
        reader = Reader.of(self, nodes.graph)
        ends = nodes.rows - reader.node_set(self.node_type).start
        is_far = any(len(block.steps) > 1 for block in self.blocks)
        chunk_size = 512 if self.labels else 2048 if is_far else 16384
        rows, write = Rows(ends[:, None], nodes.times), partial(self._write, reader)
        return reader.columns(rows, len(self.names), write, chunk_size)

    def _write(self, reader: Reader, rows: Rows, out: np.ndarray) -> None:
        if offset := len(self.schema.of_nodes(self.node_type).names):
            out[:, :offset] = reader.node_values(self.node_type)[rows.ends[:, 0]]
        offset = reader.write(self.blocks, rows, out, offset)
        if self.labels:
            self.labels.write(reader, rows, out, offset)


def known_steps(
    graph: Graph, direction: str, times: Any, own: Any = None
) -> list[Step]:
    """Return steps in an order and a number that later events do not change.

    The relations of a single node type may be the values of a column. One that first
    occurs after all the rows is then left out, unless it is their ``own``.
    """
    relations, late = graph._parts["relations"] or [], set()
    if times is not None and len(graph.node_types) == 1 < len(relations):
        timed = (r for r in relations if r.times is not None and r.edge_type != own)
        late = {r.edge_type for r in timed if not (r.times < times.max()).any()}
    if relations:  # names need no index of the edges
        graph = graph._replace(relations=[r.take(np.arange(0)) for r in relations])
    steps = sorted(steps_of(graph, direction), key=lambda step: step.edge_type)
    return [step for step in steps if step.edge_type not in late] or steps
