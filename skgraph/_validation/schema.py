"""Whether a model of one graph can read another: its types, columns and times."""

from dataclasses import replace
from typing import Any

from skgraph.graph import Graph
from skgraph.graph._convert.ids import examples
from skgraph.graph._convert.tables import (
    describe_columns,
    have_same_columns,
    in_order_of,
)
from skgraph.graph._types.clock import Clock
from skgraph.graph._types.relations import Relation


def difference(old: Graph, new: Graph) -> str | None:
    """Say how the new graph's types, columns or kind of time differ from the old one's.

    A relation may be absent or new. Whatever reads edge features matches them by name.
    """
    ours, theirs = old.node_types, new.node_types
    if len(ours + theirs) > 2 and set(ours) != set(theirs):
        return (
            f"the node types {examples(ours, 8)}, and the new one has "
            f"{examples(theirs, 8)}. Give it the same types: Graph.from_tables(...)"
        )
    given = _names_by_ends(new)
    for ends, names in _names_by_ends(old).items() if old._is_typed else ():
        if (others := given.get(ends, names)).isdisjoint(names):
            return (
                f"the relation {examples(sorted(names))} from {ends[0]!r} to "
                f"{ends[1]!r}, and the new one has {examples(sorted(others))}. Give it "
                f"the same name: edges={{{(ends[0], min(names), ends[1])}: ...}}"
            )
    clocks = old._clock, new._clock
    if clocks[0] and clocks[1] and len({c and c.ticks_per_unit for c in clocks}) > 1:
        return (
            "another kind of time: one has dates, and the other numbers. Convert them, "
            f"as with pd.to_datetime(edges[{new.time!r}], unit='s')"
        )
    for name in ours:
        table = old.features_of(name)
        other = new.features_of(name) if len(ours) > 1 else new.features
        if not have_same_columns(table, other):
            whose = f" for {name!r}" if len(ours) > 1 else ""
            return (
                f"{describe_columns(table)}{whose}, and the new one has "
                f"{describe_columns(other)}. Give it the same columns: "
                + (
                    "Graph.from_tables(nodes=...)"
                    if whose
                    else "Graph(adjacency, features=...)"
                )
            )
    return None


def _names_by_ends(graph: Graph) -> dict[tuple[str, str], set[str]]:
    names: dict[tuple[str, str], set[str]] = {}
    for source, name, target in graph.edge_types:
        names.setdefault((source, target), set()).add(name)
    return names


def check_same_features(owner: Any, old: Graph, new: Graph) -> None:
    """Refuse to move an estimator to a graph with other node types or columns."""
    if found := difference(old, new):
        raise ValueError(f"{type(owner).__name__} was fitted on a graph with {found}.")


def check_same_clock(clock: Clock | None, graph: Graph) -> None:
    """Refuse what `difference` allows: no times, or a zone on one side only."""
    if clock is not None and (graph._clock is None or graph._clock.kind != clock.kind):
        raise ValueError(
            f"The model was fitted on timed rows, and this graph has "
            f"{'another kind of time' if graph._clock else 'no times'}. Build it as "
            f"the first: Graph.from_edges(edges, time={clock.column!r}), with the same "
            "dtype and time zone in that column."
        )


def require_times(relation: Relation) -> None:
    """Refuse a relation that has lost the times which it had at fit."""
    if relation.times is None:
        raise ValueError(
            f"The relation {relation.name!r} had times at fit, and has none in this "
            "graph. Give its table the column that time= names."
        )


def check_edge_columns(name: str, old: Any, new: Any) -> None:
    """Refuse other features on the edges of a relation than those at fit."""
    if not have_same_columns(old, new):
        wanted = examples(old.columns, 8) if hasattr(old, "columns") else "..."
        raise ValueError(
            f"The model was fitted on {name!r} edges with {describe_columns(old)}, but "
            f"these have {describe_columns(new)}. Give them the same columns, as in "
            f"Graph.from_edges(edges, edge_features=[{wanted}])."
        )


def with_columns_of(old: Graph, new: Graph) -> Graph:
    """Return the new graph with its features in the order of the old one's."""
    if len(new.node_types) == 1:
        ordered = in_order_of(old.features, table := new.features)
        return new if ordered is table else new._replace(features=ordered)
    given, ours = [*new._node_sets.values()], old._node_sets
    tables = [in_order_of(ours.get(n.name, n).features, n.features) for n in given]
    pairs = list(zip(given, tables, strict=True))
    if all(nodes.features is table for nodes, table in pairs):
        return new
    return new._replace(node_sets=[replace(n, features=table) for n, table in pairs])
