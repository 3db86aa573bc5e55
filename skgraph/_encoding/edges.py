"""What a node's edges say of it: their number, and their features' means and sums."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from skgraph._encoding.balance import number_outputs
from skgraph._encoding.pieces import Matrix
from skgraph._encoding.tables import NothingToEncodeError, TableEncoder
from skgraph._io.storage import stored_part
from skgraph._validation.samples import Samples
from skgraph._validation.schema import check_edge_columns
from skgraph.graph import Graph
from skgraph.graph._types.edge_sets import EdgeSet, edge_sets
from skgraph.graph._types.relations import PLAIN, EdgeType

STRUCTURE = "graph structure"
"""What explanations call the inputs that come from no column."""
_MAX_DENSE_COLUMNS = 64


@stored_part
@dataclass(frozen=True, eq=False)
class EdgeSummary:
    """Sums up one relation, as one of its ends sees it."""

    node_type: str
    edge_type: EdgeType
    is_reverse: bool
    table: TableEncoder | None
    """Of the edge features, if they are summed up too."""
    is_timed: bool = False
    """Whether ages of events, and means over the latest, follow the other outputs."""

    LATEST: ClassVar = 1, 4, 16
    """The age of the n-th latest event is an output, as is that of the first."""
    AVERAGED: ClassVar = 1, 4
    """The means over so many of the latest events are outputs."""

    @classmethod
    def learn(cls, samples: Samples, with_features: bool) -> list[Self]:
        """Return a summary for each edge set of the samples' graph."""
        found: list[Self] = []
        for edges in summed_sets(samples.graph, samples.direction):
            relation, table = edges.relation, None
            is_reverse = bool(found) and found[-1].edge_type == relation.edge_type
            if is_reverse:
                table = found[-1].table
            elif with_features and relation.features is not None and len(edges.rows):
                with suppress(NothingToEncodeError):
                    table, _ = TableEncoder.learn(relation.features)
            names = edges.node_type, relation.edge_type
            is_timed = samples.times is not None and relation.times is not None
            found.append(cls(*names, is_reverse, table, is_timed))
        return found

    @property
    def names(self) -> list[str]:
        """For each output, the user's column that it comes from."""
        names, sums = [], []
        if self.table is not None:
            prefix = "edge" if self.edge_type == PLAIN else self.edge_type[1]
            names = [f"{prefix}.{name}" for name in self.table.source_names]
            sums = [names[place] for place in number_outputs(self.table)]
        timed = [STRUCTURE] * (len(self.LATEST) + 1) + names * len(self.AVERAGED)
        return [STRUCTURE, *names, *sums, *timed * self.is_timed]

    def among(self, sets: Sequence[EdgeSet], is_only: bool) -> EdgeSet | None:
        """Find these edges in another graph. An only relation needs no name."""
        own = [edges for edges in sets if edges.relation.edge_type == self.edge_type]
        if is_only and not own and sets[0].relation is sets[-1].relation:
            own = list(sets)
        return own[-self.is_reverse] if own else None

    def encoded(self, edges: EdgeSet | None) -> Matrix:
        """Return the features of the rows of the relation, as numbers."""
        if self.table is None or edges is None or not len(edges.rows):
            n_rows = 0 if edges is None else len(edges.relation.sources)
            width = 0 if self.table is None else len(self.table.sources)
            return np.empty((n_rows, width), np.float32)
        known = self.table.columns.empty_table
        check_edge_columns(self.edge_type[1], known, edges.relation.features)
        return self.table.transform(edges.relation.features)

    def of(self, edges: EdgeSet | None, n_nodes: int) -> list[Matrix]:
        """Return the outputs for all nodes of the type."""
        values = self.encoded(edges)
        if edges is None or self.table is None:
            counts = np.zeros(n_nodes) if edges is None else np.diff(edges.indptr)
            return self.outputs(counts, np.zeros((n_nodes, values.shape[1])))
        arrays = np.ones(len(edges.rows), values.dtype), edges.rows, edges.indptr
        incidence = sparse.csr_array(arrays, (n_nodes, values.shape[0]))
        return self.outputs(np.diff(edges.indptr), incidence @ values)

    def outputs(self, counts: np.ndarray, sums: Any) -> list[Matrix]:
        """Return the counts, the means, and the sums of what is no category."""
        counts = counts.astype(np.float32)[:, None]
        if self.table is None:
            return [counts]
        return [counts, sums / counts.clip(1), sums[:, number_outputs(self.table)]]


def summed_sets(graph: Graph, direction: str) -> list[EdgeSet]:
    """Return the edge sets; a node tells what it sends from what it receives."""
    return edge_sets(graph, "separate" if direction == "both" else direction)


def side_by_side(parts: Sequence[Any]) -> Matrix:
    """Join the outputs of summaries, sparsely if they are many."""
    bounds = np.cumsum([0, *(part.shape[1] for part in parts)])
    if bounds[-1] <= _MAX_DENSE_COLUMNS:
        return np.hstack([p.toarray() if sparse.issparse(p) else p for p in parts])
    entries = zip(*map(_entries, parts, bounds), strict=True)
    values, *places = map(np.concatenate, entries)
    return sparse.csr_array((values, places), (parts[0].shape[0], bounds[-1]))


def _entries(part: Any, left: int) -> tuple[np.ndarray, ...]:
    """Return the values, rows and columns of a part that starts at this column."""
    if sparse.issparse(part):
        part = part.tocoo()
        values, rows, columns = part.data, part.row, part.col
    else:
        rows, columns = np.divmod(np.flatnonzero(part != 0), part.shape[1])
        values = part[rows, columns]
    return values, rows.astype(np.int32), (columns + left).astype(np.int32)
