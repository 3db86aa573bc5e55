"""From tables of nodes and of edges to a graph's node sets and relations."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._convert.edge_table import (
    Columns,
    EdgeTable,
    as_edge_frame,
    in_common,
    read_edge_table,
)
from skgraph.graph._convert.edges import (
    merge_edges,
    number_ends,
    split_by_kind,
    with_missing_rows,
)
from skgraph.graph._convert.end_columns import columns_like, is_empty
from skgraph.graph._convert.factorize import Ends
from skgraph.graph._convert.ids import as_index, as_nodes, examples, names_nodes
from skgraph.graph._convert.kinds_of_end import refuse_two_kinds
from skgraph.graph._convert.parts import joined_parts, own_features, read_features
from skgraph.graph._convert.spelling import find
from skgraph.graph._convert.tables import (
    as_frame,
    refuse_ids_in_a_column,
    refuse_saved_index,
    refuse_total_row,
)
from skgraph.graph._types.clock import Clock
from skgraph.graph._types.node_sets import PLAIN_TYPE, NodeSet
from skgraph.graph._types.relations import PLAIN_RELATION, EdgeType, Relation


@dataclass(frozen=True)
class GivenNodes:
    """What the user said about the nodes of one type."""

    ids: pd.Index | None = None
    features: Any = None
    may_end_in_total: bool = False

    @classmethod
    def of(cls, nodes: Any, features: Any) -> Self:
        """Read the arguments of these names."""
        ids = None if nodes is None else as_nodes(nodes, "nodes")
        if features is None:
            return cls(ids)
        features = read_features(features)
        if ids is not None:
            return cls(ids, own_features(features, ids))
        if not isinstance(features, pd.DataFrame):
            return cls(pd.RangeIndex(features.shape[0], name="node"), features)
        refuse_ids_in_a_column(features, "features")
        return cls(as_nodes(features.index, "The index of features"), features, True)


@dataclass(frozen=True)
class Rules:
    """What to do with the rows of the tables of edges."""

    directed: bool
    unknown: str
    duplicates: str


def edge_parts(
    edges: Any,
    columns: Columns,
    nodes: Any,
    features: Any,
    bipartite: bool | None,
    rules: Rules,
) -> dict[str, Any]:
    """Return what a graph holds, given the arguments of `Graph.from_edges`."""
    frame = as_edge_frame(edges, columns)
    columns = columns.found_in(frame)
    types = [PLAIN_TYPE] * 2
    if bipartite:
        names = {"source": columns.source, "target": columns.target}
        types = [n.strip() if isinstance(n, str) else end for end, n in names.items()]
        by_type = [
            _by_type(*given, types)
            for given in ((nodes, "nodes"), (features, "features"))
        ]
        given = {t: GivenNodes.of(*(one.get(t) for one in by_type)) for t in types}
    else:
        given = {PLAIN_TYPE: GivenNodes.of(nodes, features)}
    known = {name: given[name].ids for name in types}
    was_typed = isinstance(edges, list | tuple)
    table = read_edge_table(frame, columns, [*known.values()], was_typed)
    if bipartite is None and known[PLAIN_TYPE] is None:
        refuse_two_kinds([columns.source, columns.target], table.ends[0])
    tables = {(types[0], PLAIN_RELATION, types[1]): table}
    clock = _clock(tables, columns.time)
    parts = joined_parts(*assemble(given, tables, rules, clock), clock)
    reading = columns.remembered() | {"directed": bool(rules.directed)}
    if rules.duplicates != "mean":  # that cannot be continued without the counts
        reading["duplicates"] = rules.duplicates
    return parts | {"reading": reading}


def _by_type(value: Any, name: str, types: list[str]) -> Mapping[str, Any]:
    if value is None or (isinstance(value, Mapping) and set(value) <= set(types)):
        return value or {}
    raise ValueError(
        f"With bipartite=True each node type has its own {name}. Pass {name}="
        f"{{{types[0]!r}: ..., {types[1]!r}: ...}}, or leave out either."
    )


def table_parts(nodes: Any, edges: Any, time: Hashable, rules: Rules) -> dict[str, Any]:
    """Return what a graph holds, given the arguments of `Graph.from_tables`."""
    nodes = {} if nodes is None else nodes
    _check_keys(nodes, edges)
    frames = {key: _relation_frame(key, table) for key, table in edges.items()}
    given = {}
    for name, table in nodes.items():
        ends = [
            frame.iloc[:, side]
            for edge_type, frame in frames.items()
            for side in (0, 1)
            if edge_type[2 * side] == name
        ]
        given[name] = _read_given(name, indexed_by_id(table, name, ends))
    tables = {}
    for edge_type, frame in frames.items():
        types = dict.fromkeys(edge_type[::2])
        known = [given.setdefault(name, GivenNodes()).ids for name in types]
        tables[edge_type] = _read_relation(edge_type, frame, time, known)
    if time is not None and all(table.times is None for table in tables.values()):
        raise ValueError(
            f"No table of edges has the column {time!r}. Pass time= with the name of "
            "the column that holds the events' times, or time=None."
        )
    _refuse_misspelt_types(nodes, edges)
    clock = _clock(tables, time)
    parts = joined_parts(
        *assemble(given, tables, rules, clock), clock, keeps_names=True
    )
    names = {key: [*map(str, frame.columns[:2])] for key, frame in frames.items()}
    return parts | {"reading": {"ends": names}}


def indexed_by_id(table: Any, name: str, ends: Sequence[pd.Series]) -> Any:
    """Index a frame by its column of ids, if its own index only counts rows.

    That column is called id, or as the type or as one of its ``ends``, and has as many
    of those as the index has.
    """
    frame = as_frame(table) if hasattr(table, "columns") else None
    if frame is None or names_nodes(frame.index):
        return table
    wanted = {"", _stem(name), *(_stem(end.name) for end in ends)}
    for label, column in frame.items():
        ids = column.dropna()
        if (
            isinstance(label, str)
            and _stem(label) in wanted
            and label
            and ids.is_unique
        ):
            seen = [as_index(end.head(10_000).dropna().unique()) for end in ends]
            ours, rows = (
                sum((find(some, as_index(own)) >= 0).sum() for some in seen)
                for own in (ids, frame.index)
            )
            if ours >= rows:
                frame = frame.set_index(label)
                frame.attrs = {}
                return frame
    return table


def _stem(name: Hashable) -> str:
    return str(name).strip().lower().removesuffix("id").strip("_ ")


def _read_given(name: str, table: Any) -> GivenNodes:
    """Read the table of a node type. A frame without columns gives ids alone."""
    ids = None
    if isinstance(table, pd.DataFrame) and not table.shape[1]:
        ids, table = table.index, None
    with _naming(f"{name!r} nodes"):
        return GivenNodes.of(ids, table)


def _check_keys(nodes: Any, edges: Any) -> None:
    if not (isinstance(nodes, Mapping) and all(isinstance(k, str) for k in nodes)):
        raise ValueError(
            "nodes must map each node type's name to its table, as in "
            "nodes={'user': users}. For one type, use Graph.from_edges."
        )
    if not (isinstance(edges, Mapping) and edges and all(map(_is_triple, edges))):
        raise ValueError(
            "edges must map each (source type, relation, target type) to its table, "
            "as in edges={('user', 'pays', 'shop'): payments}."
        )


def _is_triple(key: Any) -> bool:
    return isinstance(key, tuple) and [*map(type, key)] == [str] * 3


def _refuse_misspelt_types(nodes: Mapping[str, Any], edges: Mapping[Any, Any]) -> None:
    """A table of "users" beside edges of "user" would leave these without features."""
    linked = {name for edge_type in edges for name in edge_type[::2]}
    bare = sorted(linked - set(nodes))
    if bare and (unlinked := [name for name in nodes if name not in linked]):
        raise ValueError(
            f"No relation has the node type {examples(unlinked)}, while "
            f"{examples(bare)} has no table. Spell each type alike in nodes and in "
            "edges, or leave out the table that has no edges."
        )


@contextmanager
def _naming(table: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In the table of {table}: {error}") from None


def _relation_frame(edge_type: EdgeType, edges: Any) -> pd.DataFrame:
    with _naming(str(edge_type)):
        frame = as_edge_frame(edges, Columns(source=0))
        unnamed = [n for n in frame.columns if str(n).startswith("Unnamed: ")]
        if empty := [name for name in unnamed if is_empty(frame, name)]:
            frame = frame.drop(columns=empty)
        refuse_saved_index(frame, "the edges")
        return as_edge_frame(frame, Columns(source=0))


def _read_relation(
    edge_type: EdgeType, frame: pd.DataFrame, time: Hashable, known: Sequence[Any]
) -> EdgeTable:
    """Read a table whose first two columns are the ends, and the rest features."""
    timed = [] if time is None else columns_like(frame, time)
    source, target, *others = frame.columns
    kept = [name for name in others if name not in timed]
    columns = Columns(source, target, None, kept or None, next(iter(timed), None))
    with _naming(str(edge_type)):
        check_ends(edge_type, [source, target], timed)
        return read_edge_table(frame, columns.found_in(frame), known, was_typed=True)


def are_swapped(types: Sequence[str], columns: Sequence[Hashable]) -> bool:
    """Tell whether two columns are named after two node types in the other order."""
    (source, target), (first, second) = map(_stem, types), map(_stem, columns)
    return source != target and (first == target or second == source)


def check_ends(edge_type: EdgeType, ends: list[Any], timed: list[Any]) -> None:
    """Refuse first columns whose names show that they are not source and target."""
    if are_swapped(edge_type[::2], ends) or set(timed) & set(ends):
        raise ValueError(
            f"The first two columns must be the {edge_type[0]!r} and the "
            f"{edge_type[2]!r} of each edge, but they are {examples(ends)}. Put those "
            "first, as in table[[source_column, target_column, ...]]."
        )


def assemble(
    given: Mapping[str, GivenNodes],
    tables: Mapping[EdgeType, EdgeTable],
    rules: Rules,
    clock: Clock | None,
) -> tuple[list[NodeSet], list[Relation]]:
    """Number the nodes of each type, and turn each table into its relations."""
    node_sets: dict[str, NodeSet] = {}
    positions: dict[tuple[EdgeType, int], np.ndarray] = {}
    for name, nodes in given.items():
        places = [
            (edge_type, side)
            for edge_type, table in tables.items()
            for side in range(len(table.ends))
            if edge_type[2 * side] == name
        ]
        ends = [tables[edge_type].ends[side] for edge_type, side in places]
        node_sets[name], found = _node_set(name, nodes, ends, rules.unknown)
        positions |= dict(zip(places, found, strict=True))
    if not any(nodes.size for nodes in node_sets.values()):
        raise ValueError("There are no edges and so no nodes. Pass nodes=ids.")
    relations = []
    for edge_type, table in tables.items():
        sides = [positions.pop((edge_type, side)) for side in range(len(table.ends))]
        rows = table.rows(edge_type, sides, clock, rules.directed)
        ids = node_sets[edge_type[0]].ids, node_sets[edge_type[2]].ids
        for part in split_by_kind(rows, table.kinds):
            relations.append(merge_edges(part, *ids, rules.duplicates))
    return list(node_sets.values()), relations


def _clock(tables: Mapping[EdgeType, EdgeTable], time: Hashable) -> Clock | None:
    timed = [table.times for table in tables.values() if table.times is not None]
    if not timed:
        return None
    return Clock.of(time, max(timed, key=len), f"The column {time!r} of the edges")


def _node_set(
    name: str, given: GivenNodes, ends: Sequence[Ends], unknown: str
) -> tuple[NodeSet, list[np.ndarray]]:
    """Return the nodes of a type, and the positions of each table's ends among them."""
    ids: Any = given.ids
    features, positions = given.features, []
    if ends:
        shared, seen = in_common([distinct for _, distinct in ends])
        try:
            found, ids = number_ends(seen, ids, unknown)
        except ValueError as error:
            prefix = "" if name == PLAIN_TYPE else f"Among the {name!r} nodes: "
            raise ValueError(f"{prefix}{error}") from None
        found = found.astype(sparse.get_index_dtype(maxval=len(ids)))
        pairs = zip(shared, ends, strict=True)
        positions = [found[numbers][codes] for numbers, (codes, _) in pairs]
        if given.may_end_in_total:
            refuse_total_row(ids, found)
    is_text = given.ids is None and ids.inferred_type == "string"  # and so distinct
    nodes = NodeSet(name, ids.rename("node") if is_text else as_nodes(ids, "nodes"))
    if features is not None:
        features = with_missing_rows(features, nodes.size)
        if isinstance(features, pd.DataFrame):
            features = features.set_axis(nodes.ids)
        nodes = replace(nodes, features=own_features(features, nodes.ids))
    return nodes, positions
