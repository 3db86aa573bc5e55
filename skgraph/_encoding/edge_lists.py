"""The edge list encoder: a graph's relations and edge columns, as layers read them."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._encoding.columns import ColumnEncoder
from skgraph._encoding.scaling import learn_scaling, scaled
from skgraph._encoding.tables import TableEncoder
from skgraph._io.storage import stored_part
from skgraph._validation.schema import check_edge_columns
from skgraph.graph import Graph
from skgraph.graph._cache import digest, kept_for
from skgraph.graph._convert.tables import have_same_columns, stack_tables, take_rows
from skgraph.graph._types.edge_list import EdgeList, Way, edge_list, matched, ways_of
from skgraph.graph._types.relations import EdgeType, Relation

_LEARNING_ROWS = 2**17  # of each relation


@stored_part
@dataclass(eq=False)
class RelationColumns:
    """The encoding of the edge features of the relations that have the same columns."""

    edge_types: list[EdgeType]
    columns: Any
    """A table of theirs without rows."""
    encoder: TableEncoder
    scalings: list[dict[str, Any]]
    """The arguments for `scaled`, one call after another."""

    @classmethod
    def learn(
        cls, edge_types: list[EdgeType], table: Any, scale: bool, to_unit_range: bool
    ) -> Self | None:
        """Return None if the table holds nothing but ids and missing values."""
        if pd.isna(table).all(axis=None) or not ColumnEncoder.learn(table).names:
            return None
        encoder, values = TableEncoder.learn(table)
        made = cls(edge_types, take_rows(table, np.arange(0)), encoder, [{}])
        if scale:
            scaling = learn_scaling(values, True, False, allows_unit_rows=False)
            made.scalings = [{n: scaling[n] for n in ("offset", "unit", "gain")}]
        if to_unit_range:
            values = made.transform(table)
            low, high = (f(axis=0).toarray().ravel() for f in (values.min, values.max))
            gain = 1 / np.where(high > low, high - low, np.inf)
            made.scalings.append({"offset": low, "gain": gain})
        return made

    @property
    def width(self) -> int:
        return len(self.encoder.sources)

    def transform(self, table: Any) -> sparse.csr_array:
        values: Any = self.encoder.transform(table)
        for scaling in self.scalings:
            values = scaled(values, np.arange(len(table)), keep_sparse=True, **scaling)
        return values


@stored_part
@dataclass(eq=False)
class EdgeListEncoder:
    """Lists the edges of any graph whose relations and edge columns it knows."""

    ways: list[Way]
    parts: list[RelationColumns] = field(default_factory=list)
    uses_coords: bool = False
    """Whether the differences of coordinates stand in for edge features."""

    @classmethod
    def learn(
        cls,
        graph: Graph,
        direction: str,
        *,
        reads_features: bool,
        scale: bool = False,
        for_splines: bool = False,
    ) -> Self:
        """Return an encoder for graphs like this one."""
        made = cls(ways_of(graph, direction))
        has_coords = graph._parts["coords"] is not None
        made.uses_coords = for_splines and has_coords and not graph._has_edge_features
        groups: list[tuple[list[EdgeType], list[Any]]] = []
        for relation in graph._relations if reads_features else ():
            table = made._table(graph, _sample(relation))
            if table is None or not len(table):
                continue
            alike = (g for g in groups if _are_alike(g[1][0], table))
            if (group := next(alike, None)) is None:
                groups.append(group := ([], []))
            group[0].append(relation.edge_type)
            group[1].append(table)
        for edge_types, tables in groups:
            if made.uses_coords:  # they are read in either direction
                tables += [-table for table in tables]
            part = RelationColumns.learn(edge_types, _stack(tables), scale, for_splines)
            made.parts += [part] if part else []
        return made

    @property
    def n_features(self) -> int:
        return sum(part.width for part in self.parts)

    def check(self, graph: Graph) -> None:
        """Refuse a graph with relations that are new, or with other edge columns."""
        names = matched(graph, self.ways, strict=True)
        for relation, name in zip(graph._relations, names, strict=True):
            self._encoded(
                self._table(graph, relation.take(np.arange(0))), name, relation
            )

    def transform(self, graph: Graph, normalization: str) -> EdgeList:
        """Return the list; the graph keeps the last one, for further calls."""
        if "digest" not in (own := kept_for(self)):
            own["digest"] = digest(self)
        kept, key = kept_for(graph), (own["digest"], normalization)
        kept_key, edges = kept.get(EdgeList, (None, None))
        if kept_key != key:
            edges = self._listed(graph, normalization)
            kept[EdgeList] = key, edges
        return edges

    def _listed(self, graph: Graph, normalization: str) -> EdgeList:
        if self.parts and not self.uses_coords:
            pairs = zip(graph._relations, matched(graph, self.ways), strict=True)
            tables = [self._encoded(r.features, name, r) for r, name in pairs]
            return edge_list(graph, self.ways, normalization, tables)
        edges = edge_list(graph, self.ways, normalization)
        if self.parts:
            offsets = _offsets(graph, edges.matrix.indices, edges.targets)
            edges.features = self._encoded(offsets, self.parts[0].edge_types[0])
        return edges

    def _table(self, graph: Graph, relation: Relation) -> Any:
        if self.uses_coords:
            return _offsets(graph, relation.sources, relation.targets)
        return relation.features

    def _encoded(
        self, table: Any, name: EdgeType, relation: Relation | None = None
    ) -> sparse.csr_array:
        """Return a row for each edge, with zeros under other relations' columns."""
        n_edges = len(relation.sources if relation else table)
        shape, start = (n_edges, self.n_features), 0
        for part in self.parts if n_edges else ():
            if name in part.edge_types:
                check_edge_columns(name[1], part.columns, table)
                if not len(table):
                    break
                own = part.transform(table)
                arrays = own.data, own.indices + start, own.indptr
                return sparse.csr_array(arrays, shape=shape)
            start += part.width
        return sparse.csr_array(shape, dtype=np.float32)


def raw_edge_list(
    graph: Graph, direction: str, normalization: str, reads_features: bool
) -> EdgeList:
    """List the edges with their features as they are, for a layer without encoder."""
    tables = None
    if reads_features and graph._has_edge_features:
        tables = [_as_finite(relation.features) for relation in graph._relations]
    return edge_list(graph, ways_of(graph, direction), normalization, tables)


def _as_finite(table: Any) -> sparse.csr_array:
    try:
        values = np.asarray(table, np.float32)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if not np.isfinite(values).all():
        raise ValueError(
            "The layer takes edge features, but some are text, NaN or infinite. Fill "
            "in the missing values, and number any types: edges['type'] = "
            "pd.factorize(edges['type'])[0]."
        )
    return sparse.csr_array(values)


def _offsets(graph: Graph, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    if (coords := graph.coords) is None:
        raise ValueError(
            "The splines were fitted on differences of coordinates, but this graph has "
            "none. Pass Graph(adjacency, features=X, coords=coordinates)."
        )
    return coords[sources] - coords[targets]


def _sample(relation: Relation) -> Relation:
    if (size := len(relation.sources)) <= _LEARNING_ROWS:
        return relation
    return relation.take(np.random.default_rng(0).choice(size, _LEARNING_ROWS, False))


def _are_alike(table: Any, other: Any) -> bool:
    """Tell whether two tables have the same columns, with the same kinds of values."""
    if type(table) is not type(other) or not have_same_columns(table, other):
        return False
    return not isinstance(table, pd.DataFrame) or all(
        dtype.kind == other.dtypes[name].kind for name, dtype in table.dtypes.items()
    )


def _stack(tables: list[Any]) -> Any:
    if not isinstance(tables[0], pd.DataFrame):
        return np.concatenate(tables)
    return stack_tables(tables[0], pd.concat(tables[1:])) if tables[1:] else tables[0]
