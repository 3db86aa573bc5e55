"""What `PairFeatures` learns, and the columns of pairs."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from skgraph._compiled.nn.pairs import N_PATH_SUMS
from skgraph._io.storage import stored_part
from skgraph.features._history.nodes import MOST_HOPS
from skgraph.features._history.plan import (
    HistoryBlock,
    HistorySchema,
    blocks_of,
    bounded,
)
from skgraph.features._history.reader import Reader, Rows, is_backward
from skgraph.features._metapaths import MetaPath, Step, metapaths
from skgraph.features._pairs import structure
from skgraph.features._pairs.activity import activity, activity_names
from skgraph.features._pairs.labels import PairLabels
from skgraph.features._pairs.paths import Cosines
from skgraph.features._pairs.triads import triad_names, triads
from skgraph.graph import Graph
from skgraph.graph._types.relations import EdgeType

ENDS = "source", "target"
_CHUNK = 4096


@stored_part
@dataclass(frozen=True, eq=False)
class PairColumns:
    """The ends' own columns, paths, activity, blocks of events, and any labels."""

    edge_type: EdgeType
    schema: HistorySchema
    blocks: list[HistoryBlock]
    ends: list[str]
    paths: list[MetaPath]
    """With the ends, what `activity` describes."""
    labels: PairLabels | None = None

    @classmethod
    def learn(
        cls,
        graph: Graph,
        edge_type: EdgeType,
        steps: list[Step],
        times: Any,
        windows: Any,
        n_hops: int,
    ) -> Self:
        types = edge_type[::2]
        # Without times, a second hop could lead back over the pair's own edge.
        is_timed = times is not None and graph._relation(edge_type).times is not None
        reach = MOST_HOPS if is_timed else 1, partial(_merit, edge_type)
        paths = [
            (end, path)
            for end, node_type in zip(ENDS, types, strict=True)
            for path in metapaths(steps, node_type, *reach)
        ]

        def has_times(step: Step) -> bool:
            return (
                times is not None and graph._relation(step.edge_type).times is not None
            )

        def joins_the_ends(step: Step, *further: Step) -> bool:
            is_own = step.edge_type == edge_type and not is_backward(step)
            is_hidden = is_own and not is_timed
            return step.neighbor_type == types[1] and not (is_hidden or further)

        paths += [
            ("pair", p) for e, p in paths if e == "source" and joins_the_ends(*p.steps)
        ]
        near = [(end, path) for end, path in paths if len(path.steps) <= n_hops]
        used = [step for _, path in near for step in path.steps]
        settings = times, windows, "separate", dict.fromkeys(types)
        schema = HistorySchema.learn(graph, used, *settings)
        blocks = bounded(b for end, path in near for b in blocks_of(schema, end, path))
        busy = [(end, path) for end, path in paths if has_times(path.steps[-1])]
        return cls(
            edge_type, schema, blocks, [e for e, _ in busy], [p for _, p in busy]
        )

    @property
    def names(self) -> list[str]:
        own = [self.schema.of_nodes(t).names for t in self.edge_type[::2]]
        names = [
            f"{end}.{n}" for end, part in zip(ENDS, own, strict=True) for n in part
        ]
        if self._are_alike:
            names += [*(f"difference({name})" for name in own[0]), "cosine"]
        names += [*self._structure_names, *triad_names(self.schema, self._own_steps)]
        for end, path in zip(self.ends, self.paths, strict=True):
            names += activity_names(end, path)
        names += [name for block in self.blocks for name in block.names]
        return names + (self.labels.names if self.labels else [])

    def of(self, graph: Graph, pairs: np.ndarray, times: Any) -> np.ndarray:
        """Return a row for each pair of positions in the whole graph."""
        reader = Reader.of(self, graph)
        starts = np.array([reader.node_set(t).start for t in self.edge_type[::2]])
        rows = Rows(pairs - starts, times, self.edge_type)
        write = partial(self._write, reader, starts)
        return reader.columns(rows, len(self.names), write, _CHUNK)

    @property
    def _are_alike(self) -> bool:
        """Whether both ends have the same columns, which can then be compared."""
        source, _, target = self.edge_type
        return source == target and bool(self.schema.of_nodes(source).names)

    @property
    def _structure_names(self) -> list[str]:
        """Where `without_revealing` took the ends' counts, their degrees go too."""
        has_counts = all(block.names for block in self.blocks)
        return structure.NAMES if has_counts else structure.NAMES[:N_PATH_SUMS]

    @property
    def _own_steps(self) -> list[Step]:
        """The directions of the pairs' relation, if it stays within one type."""
        steps = dict.fromkeys(block.steps[0] for block in self.blocks)
        own = [step for step in steps if step.edge_type == self.edge_type]
        return own if self.edge_type[0] == self.edge_type[2] else []

    def _write(self, reader: Reader, starts: Any, rows: Rows, out: np.ndarray) -> None:
        parts = [
            reader.node_values(node_type)[nodes]
            for node_type, nodes in zip(self.edge_type[::2], rows.ends.T, strict=True)
            if self.schema.of_nodes(node_type).names
        ]
        if self._are_alike:
            cosines = reader.keep(Cosines, lambda: self._cosines(reader))
            parts += [parts[0] - parts[1], cosines.of(rows.ends)]
        shared = structure.structure(reader, rows.ends + starts, rows.times)
        parts.append(shared[:, : len(self._structure_names)])
        parts += triads(reader, rows, self._own_steps)
        for end, path in zip(self.ends, self.paths, strict=True):
            parts += activity(reader, rows, end, path)
        first = np.column_stack(parts)
        out[:, : first.shape[1]] = first
        blocks = [block for block in self.blocks if block.names]
        offset = reader.write(blocks, rows, out, first.shape[1])
        if self.labels:
            out[:, offset:] = self.labels.columns(reader, rows)

    def _cosines(self, reader: Reader) -> Cosines:
        """Compare all encoded columns, also those of which only an SVD is shown."""
        columns = self.schema.of_nodes(self.edge_type[0])
        table = reader.node_set(self.edge_type[0]).features
        values = sparse.csr_array(
            columns.attributes.encoder.transform(table), copy=True
        )
        np.nan_to_num(values.data, copy=False)
        return Cosines(values)


def _merit(edge_type: EdgeType, path: MetaPath) -> float:
    """Of many relations, that of the pairs is sure to be followed."""
    return 1 + (path.steps[0].edge_type == edge_type)
