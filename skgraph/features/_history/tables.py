"""The columns of one node type or one relation, as a bounded number of numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from skgraph._encoding.columns import ColumnEncoder
from skgraph._encoding.preprocessing import needs_graph
from skgraph._io.storage import stored_part
from skgraph._memory import require_memory
from skgraph._validation.schema import check_edge_columns, require_times
from skgraph.features._attributes import NodeAttributes
from skgraph.graph._convert.tables import as_table, take_rows
from skgraph.graph._types.node_sets import NodeSet
from skgraph.graph._types.relations import EdgeType, Relation

_MOST_INDICATORS = 32
_MOST_SAMPLED = 100_000
_CHUNK = 2**18


@stored_part
@dataclass(frozen=True, eq=False)
class NodeColumns:
    """Encodes the table of one node type."""

    node_type: str
    preprocessor: Any
    attributes: Any
    names: list[str]
    is_number: np.ndarray
    """Which columns have extremes that are worth knowing, unlike a category's."""

    @classmethod
    def learn(cls, nodes: NodeSet, preprocessor: Any = None) -> Self:
        table = nodes.features
        if preprocessor is not None:
            if table is None or needs_graph(preprocessor):
                fault = "no features" if table is None else "steps that read all events"
                raise ValueError(
                    f"The preprocessor of the {nodes.name!r} table has {fault}, so it "
                    "cannot serve timed rows. Pass preprocessor=None."
                )
            preprocessor = clone(preprocessor)
            table = as_table(
                preprocessor.fit_transform(table), "The preprocessor's output"
            )
        if table is None:
            return cls(nodes.name, None, None, [], np.zeros(0, bool))
        found = NodeAttributes.learn(table)
        return cls(nodes.name, preprocessor, found, found.names, _are_numbers(found))

    @property
    def sources(self) -> list[Any]:
        """For each of the names, the user's column, if it is one alone."""
        return self.attributes.sources if self.names else []

    def values(self, nodes: NodeSet) -> np.ndarray:
        if not nodes.size:
            return np.empty((0, len(self.names)), np.float32)
        table = nodes.features
        if self.preprocessor is not None:
            table = self.preprocessor.transform(table)
            table = as_table(table, "The preprocessor's output")
        return self.attributes.transform(table)


@stored_part
@dataclass(frozen=True, eq=False)
class EventColumns:
    """Encodes the features of one relation, and its weights as a last column."""

    edge_type: EdgeType
    is_timed: bool
    has_weights: bool
    encoder: Any
    kept: np.ndarray
    """Which outputs of the encoder are used: of categories and words, the commonest."""
    attributes: Any
    """Reduces those, if they are still many."""
    names: list[str]
    is_number: np.ndarray

    @classmethod
    def learn(cls, relation: Relation, until: Any) -> Self:
        """Learn from the latest events before a time, or from all edges."""
        is_timed = until is not None and relation.times is not None
        is_past = (
            relation.times < until if is_timed else np.ones(len(relation.sources), bool)
        )
        weights = relation.weights
        has_weights = weights is not None and bool((weights[is_past] != 1).any())
        encoder, kept, attributes = None, np.zeros(0, np.intp), None
        names, is_number = [], np.zeros(0, bool)
        if relation.features is not None:
            if is_timed and np.count_nonzero(is_past) > _MOST_SAMPLED:
                past = relation.times[is_past]
                past.partition(-_MOST_SAMPLED)
                is_past &= relation.times >= past[-_MOST_SAMPLED]
            table = take_rows(relation.features, np.flatnonzero(is_past))
            encoder = ColumnEncoder.learn(table, is_float32=True)
            values, is_flag = (
                encoder.transform(table),
                encoder.is_of("category", "text"),
            )
            counts = (values != 0).sum(axis=0)
            rare = np.argsort(-counts * is_flag, kind="stable")
            rare = rare[is_flag[rare]][_MOST_INDICATORS:]
            kept = np.setdiff1d(np.arange(len(is_flag)), rare)
            names, is_number = [encoder.names[i] for i in kept], ~is_flag[kept]
            if len(kept):
                attributes = NodeAttributes.learn(values[:, kept], names)
                if not attributes.is_kept.all():
                    names, is_number = attributes.names, _are_numbers(attributes)
        if has_weights:
            names, is_number = [*names, "weight"], np.append(is_number, True)
        parts = encoder, kept, attributes, names, is_number
        return cls(relation.edge_type, is_timed, has_weights, *parts)

    @property
    def sources(self) -> list[Any]:
        """For each of the names, the user's column, if it is one alone."""
        found = []
        if self.attributes is not None:
            given = self.encoder.source_names[self.kept].tolist()
            found = [None if i is None else given[i] for i in self.attributes.sources]
        return found + [None] * self.has_weights

    def check(self, relation: Relation) -> None:
        """Refuse a relation of a later graph that lacks the times or the columns."""
        if self.is_timed:
            require_times(relation)
        if self.attributes is not None:
            check_edge_columns(
                relation.name, self.encoder.empty_table, relation.features
            )

    def values(self, relation: Relation) -> np.ndarray:
        size, width = len(relation.sources), len(self.names)
        require_memory(
            5 * size * width,
            f"Encoding {size:,} edges of {relation.name!r} in {width} columns",
            "Keep fewer columns: Graph.from_edges(edges, edge_features=[...]).",
        )
        out = np.empty((size, width), np.float32)
        if self.has_weights:
            out[:, -1] = 1 if relation.weights is None else relation.weights
        table = getattr(relation.features, "iloc", relation.features)
        for start in range(0, size if self.attributes else 0, _CHUNK):
            rows = slice(start, start + _CHUNK)
            encoded = self.encoder.transform(table[rows])[:, self.kept]
            out[rows, : width - self.has_weights] = self.attributes.transform(encoded)
        return out


def _are_numbers(attributes: NodeAttributes) -> np.ndarray:
    is_flag = attributes.encoder.is_of("category", "text")[attributes.is_kept]
    return np.append(~is_flag, np.zeros(len(attributes.names) - len(is_flag), bool))
