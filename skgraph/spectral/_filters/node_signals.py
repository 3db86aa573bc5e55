"""The features of a graph's nodes, read as signals."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from skgraph._encoding.scaling import holds
from skgraph._encoding.tables import TableEncoder
from skgraph._io.storage import stored_part
from skgraph._validation.samples import Nodes
from skgraph._validation.signals import allocate, dense
from skgraph.graph import Graph
from skgraph.graph._convert.tables import Table, take_rows


@stored_part
@dataclass(eq=False)
class NodeSignals:
    """Makes a signal of each number, category and word, and imputes missing values."""

    table: Any = None
    """A `TableEncoder`, once it is learned."""
    preprocessor: ClassVar[None] = None

    def fit(self, graph: Graph) -> np.ndarray:
        """Learn from a graph's features, and return the names of the signals."""
        if graph.features is None:
            raise ValueError(
                "Under samples='nodes' the features of the nodes are filtered, but X "
                "holds ids and the graph has no features. Use graph=Graph(adjacency, "
                "features=values), or pass the features as X."
            )
        if self.table is None:
            self.of_table(graph.features, reset=True)
        return np.array(self.table.columns.names, dtype=object)

    def of_table(self, table: Table, reset: bool) -> Table:
        """Encode rows that have no graph yet; ``reset`` learns from them."""
        if not reset:
            return self.table.transform(table)
        self.table, values = TableEncoder.learn(table, indicators=False)
        return values

    def scale(self, values: Any) -> Any:
        """Rows are linked in their own units."""
        return values

    def of(self, nodes: Nodes, rows: np.ndarray | None = None) -> Any:
        """Return the signals on some or all nodes of the graph, sparse if they are."""
        table: Any = nodes.graph.features
        table = table if rows is None else take_rows(table, rows)
        values = table if nodes.is_preprocessed else self.table.transform(table)
        return (
            values if values.dtype == np.float32 else values.astype(float, copy=False)
        )

    def measured(self, nodes: Nodes) -> Any:
        """Return the signals, and refuse imputed values, which have no noise."""
        if holds(np.isnan, self.table.columns.transform(nodes.graph.features)):
            raise ValueError(
                "The features must be finite numbers to be denoised, but some are NaN "
                "or infinite. Fill them first, as with GraphImputer on features.T."
            )
        return self.of(nodes)


@stored_part
@dataclass(eq=False)
class TypedSignals:
    """The same for several node types. A column is missing on the other types."""

    node_types: list[str] = field(default_factory=list)
    tables: list[TableEncoder] = field(default_factory=list)
    preprocessor: ClassVar[None] = None

    def fit(self, graph: Graph) -> np.ndarray:
        """Learn from each type's features, and return names such as ``shop.rating``."""
        names = []
        for node_type in graph.node_types:
            if (features := graph.features_of(node_type)) is not None:
                table, _ = TableEncoder.learn(features, indicators=False)
                self.node_types.append(node_type)
                self.tables.append(table)
                names += [f"{node_type}.{name}" for name in table.columns.names]
        if not names:
            raise ValueError(
                "Under samples='nodes' the features of the nodes are filtered, but no "
                "node type has any. Give some, as in Graph.from_tables(nodes="
                f"{{{graph.node_types[0]!r}: table}}, edges=...)."
            )
        return np.array(names, dtype=object)

    def of(self, nodes: Nodes, rows: np.ndarray | None = None) -> np.ndarray:
        """Return the signals on some or all nodes of the graph."""
        rows = np.arange(nodes.graph.n_nodes) if rows is None else rows
        parts = []
        for node_type, table in zip(self.node_types, self.tables, strict=True):
            own = nodes.graph._node_set(node_type)
            is_own = (rows >= own.start) & (rows < own.stop)
            values = table.transform(nodes.graph.features_of(node_type))
            parts.append((is_own, values[rows[is_own] - own.start]))
        medians = np.concatenate([table.medians for table in self.tables])
        is_single = all(values.dtype == np.float32 for _, values in parts)
        out = allocate((len(rows), len(medians)), np.dtype("f4" if is_single else "f8"))
        out[:], stop = medians, 0
        for is_own, values in parts:
            start, stop = stop, stop + values.shape[1]
            out[is_own, start:stop] = dense(values)
        return out
