"""The columns of rows without a time, which see the whole graph."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from skgraph._encoding import preprocessing
from skgraph._io.storage import stored_part
from skgraph._memory import require_memory
from skgraph._validation.samples import Nodes
from skgraph.features._aggregates import Aggregates, Block
from skgraph.features._attributes import NodeAttributes, lone_type, own_nodes
from skgraph.features._embedding import embedding_on
from skgraph.features._labels import MOST_HOPS, KnownLabels
from skgraph.features._names import Column
from skgraph.features._relations import Path, Relations, paths, shared, steps
from skgraph.features._structure import structure, structure_names
from skgraph.features._trend import LinearTrend
from skgraph.features._typed import TypedPaths
from skgraph.features._walks import Links, Walks
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._convert.parts import is_same_graph
from skgraph.graph._operators import message_weights
from skgraph.graph._recognition import has_most
from skgraph.graph._weighting import reweighted

_OWN = None  # the key of the described nodes' own table


@stored_part
@dataclass(frozen=True, eq=False)
class StaticColumns:
    """Joins the families of columns: aggregates, structure, embedding and labels.

    Its methods take the estimator's ``graph``. What they work out for all of its nodes
    is kept with this object, which a move to another graph replaces.
    """

    form: str
    n_hops: int
    relations: Relations
    """Those of the graph with its types dropped."""
    is_typed: bool
    typed: TypedPaths | None
    preprocessor: Any
    attributes: NodeAttributes | None
    labels: KnownLabels | None
    weighting: dict[str, float] | None
    embedding: np.ndarray
    nodes: pd.Index
    """The ids of the rows of the embedding."""
    edges: pd.DataFrame
    """Those by which a later state of the graph is known."""
    is_related: bool = True
    trend: LinearTrend | None = None

    def with_trend(self, graph: Graph, nodes: Nodes) -> Self:
        """Add a linear model, if the labels are one number for each node."""
        labels = self.labels
        if not labels or labels.target_type != "continuous" or len(labels.outputs) > 1:
            return self
        if not (aggregates := self._aggregates(graph, nodes)):
            return self
        weighted = self._weighted(graph, nodes)
        inputs = partial(self._linear_inputs, weighted, nodes, aggregates)
        ids = own_nodes(weighted, nodes).ids
        return replace(self, trend=LinearTrend.learn(ids, labels, inputs))

    def moved(self, old: Graph, new: Graph) -> Self:
        """Return this for another graph, or refuse one that does not suit."""
        if self.typed:
            self.typed.check(new)
        is_same = self.is_related and is_same_graph(new, old)
        return replace(self, is_related=is_same or has_most(new, self.edges))

    def describe(self, node_type: str) -> list[Column]:
        """Return the name and the origin of each of the `columns`."""
        found = [c for block in self._blocks(node_type) for c in block.columns]
        names = [] if self.form == "table" else structure_names(self.relations)
        names += [f"embedding{i}" for i in range(self.embedding.shape[1])]
        found += [Column(name, kind="structure") for name in names]
        if self.labels is not None:
            found += self.labels.describe(self._label_paths)
            if self.trend is not None:
                found += self.trend.describe(self.labels.outputs[0], self._label_paths)
        return found

    def columns(self, graph: Graph, nodes: Nodes) -> np.ndarray:
        """Return a row for each of the nodes."""
        weighted = self._weighted(graph, nodes)
        rows = nodes.rows - own_nodes(weighted, nodes).start
        if self.form == "frame":
            rows = graph.positions(nodes.graph.nodes[nodes.rows])
        tables, aggregates = self._tables(graph, nodes), self._aggregates(graph, nodes)
        if self.trend and aggregates:
            tables = [
                *tables,
                self._trend_columns(self.trend, graph, nodes, aggregates),
            ]

        start = aggregates.width if aggregates else 0
        width = start + sum(table.shape[1] for table in tables)
        require_memory(
            4 * len(rows) * width,
            f"A result of {len(rows):,} x {width:,}",
            "Transform fewer nodes at a time.",
        )
        out = np.empty((len(rows), width), np.float32)
        if aggregates:
            aggregates.write(rows, out[:, :start])
        for chunk in gen_batches(len(rows), 4096):
            parts = [table.take(rows[chunk], axis=0) for table in tables]
            out[chunk, start:] = np.hstack(parts)
        return out

    @property
    def _label_paths(self) -> list[Path]:
        if self.typed and self.is_typed:
            return [tuple(path.steps) for path in self.typed.label_paths]
        return paths(self.relations, min(self.n_hops + 1, MOST_HOPS))

    def _blocks(self, node_type: Any) -> list[Block]:
        blocks = []
        if self.attributes is not None:
            inputs = self.attributes.columns("node", node_type)
            along = [] if self.is_typed else paths(self.relations, self.n_hops)
            blocks = [Block(_OWN, inputs, p, len(p) == 1) for p in [(), *along]]
        return blocks + (self.typed.blocks() if self.typed else [])

    def _weighted(self, graph: Graph, nodes: Nodes) -> Graph:
        """In a frame, the nodes that are no row have no features, but have edges."""
        if self.form == "table":
            kept = kept_for(nodes.graph)
            if (graph := kept.get(StaticColumns)) is None:  # type: ignore[assignment]
                weights = message_weights(nodes.graph, nodes.direction)
                graph = kept[StaticColumns] = nodes.graph._replace(adjacency=weights)
        return reweighted(graph, self.weighting)

    def _walks(self, graph: Graph, nodes: Nodes) -> Walks:
        if self.typed and self.is_typed:
            links = Links(graph, self.typed.direction, self.weighting)
            return Walks.typed(links, own_nodes(graph, nodes).ids, self._label_paths)
        weighted = self._weighted(graph, nodes)
        return Walks.plain(weighted, self.relations, self._label_paths)

    def _tables(self, graph: Graph, nodes: Nodes) -> list[np.ndarray]:
        """Return the columns that are few enough to keep for all nodes."""
        kept = {} if self.form == "table" else kept_for(self)
        if (tables := kept.get("tables")) is not None:
            return tables
        weighted, relations, tables = self._weighted(graph, nodes), self.relations, []
        if self.form != "table":
            compute = partial(structure, weighted, relations)
            tables = [shared(weighted, "structure", (*relations.values(),), compute)]
        known = self.nodes if self.is_related else self.nodes[:0]
        way = "out" if self.form == "table" else "both"
        tables.append(embedding_on(weighted, self.embedding, known, way))
        own = own_nodes(weighted, nodes)
        tables = [table[own.start : own.stop] for table in tables]
        if self.labels is not None and self._label_paths:
            tables.append(self._usable_labels().columns(self._walks(graph, nodes)))
        # Taking rows from an array in another order would copy all of it.
        tables = kept["tables"] = [np.ascontiguousarray(table) for table in tables]
        return tables

    def _usable_labels(self) -> KnownLabels:
        labels: Any = self.labels
        keep = slice(None if self.is_related else 0)
        return replace(labels, nodes=labels.nodes[keep], values=labels.values[keep])

    def _trend_columns(
        self, trend: LinearTrend, graph: Graph, nodes: Nodes, aggregates: Aggregates
    ) -> np.ndarray:
        kept = kept_for(self) if self.form == "ids" else {}
        if (found := kept.get("trend")) is None:
            weighted, walks = self._weighted(graph, nodes), self._walks(graph, nodes)
            inputs = partial(self._linear_inputs, weighted, nodes, aggregates)
            found = kept["trend"] = trend.columns(walks, self._usable_labels(), inputs)
        return found

    def _linear_inputs(
        self, weighted: Graph, nodes: Nodes, aggregates: Aggregates, rows: np.ndarray
    ) -> np.ndarray:
        ways = () if self.form == "table" else self.relations.values()
        bounds = (
            steps(weighted, w).indptr[own_nodes(weighted, nodes).start :] for w in ways
        )
        sizes = [np.log1p(b[rows + 1] - b[rows], dtype=np.float32) for b in bounds]
        return np.column_stack([aggregates.linear_inputs(rows), *sizes])

    def _aggregates(self, graph: Graph, nodes: Nodes) -> Aggregates | None:
        compute = partial(self._aggregate, graph, nodes)
        if self.form != "ids":
            return compute()
        kept = kept_for(self)  # the graph's store may pass to another model
        if "aggregates" not in kept:
            encodings = [s.attributes for s in self.typed.sources] if self.typed else []
            tokens = [found and found.token for found in (self.attributes, *encodings)]
            ways = self.typed and self.typed.direction, *self.relations.values()
            settings = *tokens, *ways, self.weighting, *self._blocks(nodes.node_type)
            kept["aggregates"] = shared(graph, "aggregates", settings, compute)
        return kept["aggregates"]

    def _aggregate(self, graph: Graph, nodes: Nodes) -> Aggregates | None:
        if not (blocks := self._blocks(nodes.node_type)):
            return None
        own = own_nodes(nodes.graph, nodes).features
        if self.preprocessor is not None:
            own = preprocessing.apply_preprocessor(self.preprocessor, lone_type(nodes))

        def encode(node_type: Any, attributes: NodeAttributes) -> np.ndarray:
            if len(graph._node_sets) > 1 and node_type != nodes.node_type:
                return attributes.transform(graph.features_of(node_type))
            given = values = attributes.transform(own)
            if self.form == "frame":
                values = np.full((graph.n_nodes, given.shape[1]), np.nan, np.float32)
                values[graph.positions(nodes.graph.nodes)] = given
            return values

        tables: dict[Hashable, np.ndarray] = {}
        operators: dict[Hashable, Any] = {}
        if self.attributes is not None:
            tables[_OWN] = encode(nodes.node_type, self.attributes)
            weighted = self._weighted(graph, nodes)
            ways = {} if self.is_typed else self.relations
            operators |= {name: steps(weighted, way) for name, way in ways.items()}
        if self.typed:
            links = Links(graph, self.typed.direction, self.weighting)
            tables |= self.typed.tables(links, encode)
            followed = {step for block in blocks for step in block.path}
            operators |= {step: links.step(step) for step in followed - set(operators)}
        return Aggregates(blocks, tables, operators)
