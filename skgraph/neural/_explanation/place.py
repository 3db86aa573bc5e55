"""A node at a time: the edges that it sees, and the values on it and around it."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._encoding.timeline import ranges
from skgraph.graph import Graph
from skgraph.graph._convert.tables import take_rows
from skgraph.graph._types.edge_sets import EdgeSet, edge_sets
from skgraph.graph._types.node_sets import NodeSet

LABELS = "known labels"
"""What stands among the user's columns for the effect of other nodes' targets."""


def node_column(graph: Graph, node_type: str, column: Hashable) -> Hashable:
    """Return what explanations call a column of the nodes."""
    return f"{node_type}.{column}" if len(graph.node_types) > 1 else column


def edge_column(graph: Graph, relation: str, column: Hashable) -> Hashable:
    """Return what explanations call a column of the edges."""
    return f"{relation if graph._is_typed else 'edge'}.{column}"


@dataclass(frozen=True, eq=False)
class Place:
    """One row that is explained."""

    graph: Graph
    direction: str
    node: Hashable
    row: int
    """The node's position in the graph."""
    tick: Any
    """It sees the events before this, or all if it is None."""

    @property
    def node_set(self) -> NodeSet:
        return next(s for s in self.graph._node_sets.values() if self.row < s.stop)

    @property
    def time(self) -> Any:
        clock: Any = self.graph._clock
        return None if self.tick is None else clock.show(np.array([self.tick]))[0]

    def entries(self, edges: EdgeSet, nodes: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the visible edges of some nodes: each one's node, and its entry."""
        starts = edges.indptr[nodes]
        owners, entries = ranges(starts, edges.indptr[nodes + 1] - starts)
        if self.tick is None or edges.relation.times is None:
            return owners, entries
        is_past = edges.relation.times[edges.rows[entries]] < self.tick
        return owners[is_past], entries[is_past]

    def edges_of(self, rows: np.ndarray) -> pd.DataFrame:
        """Return the visible edges at some positions, from those as the ``source``.

        ``kind`` is the number of the relation, and ``edge`` that of the row in it.
        """
        graph, parts = self.graph, []
        for edges in edge_sets(graph, "separate"):
            own, other = (
                graph._node_sets[t] for t in (edges.node_type, edges.neighbor_type)
            )
            sources = rows[(own.start <= rows) & (rows < own.stop)]
            owners, seen = self.entries(edges, sources - own.start)
            kinds = np.full(len(seen), graph._relations.index(edges.relation))
            targets = other.start + edges.neighbors[seen]
            parts.append(np.c_[sources[owners], targets, kinds, edges.rows[seen]])
        return pd.DataFrame(
            np.vstack(parts), columns=["source", "target", "kind", "edge"]
        )

    def own_values(self) -> pd.Series:
        """Return the node's features, by the names that their effects have."""
        own = self.node_set
        values = _typical(own.features, np.array([self.row - own.start]))
        return values.rename(lambda column: node_column(self.graph, own.name, column))

    def neighbor_values(self) -> pd.Series:
        """Return the mean, or the commonest value, of its neighbours and its edges."""
        parts = [pd.Series(dtype=object), *self._neighbor_values()]
        return pd.concat(parts).groupby(level=0, sort=False).first()

    def _neighbor_values(self) -> Iterator[pd.Series]:
        graph, own = self.graph, self.node_set
        neighbors: dict[str, list[np.ndarray]] = {}
        rows: dict[Any, list[np.ndarray]] = {}
        for edges in edge_sets(graph, self.direction):
            if edges.node_type == own.name:
                _, seen = self.entries(edges, np.array([self.row - own.start]))
                neighbors.setdefault(edges.neighbor_type, []).append(
                    edges.neighbors[seen]
                )
                rows.setdefault(edges.relation, []).append(edges.rows[seen])
        for name, parts in neighbors.items():
            values = _typical(graph.features_of(name), np.concatenate(parts))
            yield values.set_axis([node_column(graph, name, c) for c in values.index])
        for relation, parts in rows.items():
            values = _typical(relation.features, np.concatenate(parts))
            names = [edge_column(graph, relation.name, c) for c in values.index]
            yield values.set_axis(names)


def _typical(table: Any, rows: np.ndarray) -> pd.Series:
    """Return each column's mean over some rows, or else its commonest value."""
    if table is None or not len(rows):
        return pd.Series(dtype=object)
    part: Any = take_rows(table, rows)
    if sparse.issparse(part):
        return pd.Series(part.mean(axis=0), dtype=object)
    frame = pd.DataFrame(part)
    if len(frame) == 1:
        return frame.astype(object).iloc[0]
    values = [
        column.mean() if column.dtype.kind in "biufmM" else _commonest(column)
        for _, column in frame.items()
    ]
    return pd.Series(values, frame.columns, dtype=object)


def _commonest(column: pd.Series) -> Any:
    counts = column.value_counts()
    return counts.index[0] if counts.max() > 1 or counts.sum() == 1 else None
