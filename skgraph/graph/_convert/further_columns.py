"""Which columns of a further table of edges hold what, by how the graph was built."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import pandas as pd

from skgraph.graph._convert.edge_table import Columns
from skgraph.graph._convert.end_columns import columns_like
from skgraph.graph._convert.typed import check_ends
from skgraph.graph._types.relations import EdgeType, Relation


def further_columns(
    graph: Any, frame: pd.DataFrame, edge_type: EdgeType | None, like: Relation | None
) -> Columns:
    """Find the columns for a relation that is ``like`` one of the graph's, or new."""
    reading = graph._parts["reading"] or {}
    if reading and "ends" not in reading:
        return _as_from_edges(graph, frame, edge_type, like)
    if graph._parts["relations"]:
        return _as_from_tables(graph, frame, edge_type, like)
    found = Columns().found_in(frame)
    if found.weight is None and graph._facts["weighted"]:
        raise ValueError(
            "The graph is weighted, so the further edges need weights too. Give them "
            "a column of that name: edges.assign(weight=...)."
        )
    return _with_features(found, frame, None if graph._has_edge_features else [])


def _as_from_edges(
    graph: Any, frame: pd.DataFrame, edge_type: EdgeType | None, like: Relation | None
) -> Columns:
    """Read the columns that the graph's own table had, and no others."""
    reading, time = graph._parts["reading"], _time_column(graph, frame, like)
    source, target, weight = map(reading.get, ("source", "target", "weight"))
    if not (columns_like(frame, source) and columns_like(frame, target)):
        source = target = None
    if weight and time is None and list(frame.columns) == [0, 1, 2]:
        weight = 2
    kind = None if edge_type else reading["edge_type"]
    found = Columns(source, target, weight, None, time, kind).found_in(frame)
    old = like.features if like else graph._parts["edge_features"]
    names = [] if old is None else getattr(old, "columns", None)
    return _with_features(found, frame, names)


def _as_from_tables(
    graph: Any, frame: pd.DataFrame, edge_type: EdgeType | None, like: Relation | None
) -> Columns:
    """The ends have the names that they had, or come first. The rest are features."""
    ends = (graph._parts["reading"] or {}).get("ends", {}).get(edge_type)
    if not (ends and all(columns_like(frame, name) for name in ends)):
        ends = list(frame.columns[:2])
    check_ends(edge_type or graph.edge_types[0], ends, [graph.time])
    weight = "auto" if like and like.weights is not None else None
    columns = Columns(ends[0], ends[1], weight, time=_time_column(graph, frame, like))
    return _with_features(columns.found_in(frame), frame, None)


def _time_column(graph: Any, frame: pd.DataFrame, like: Relation | None) -> Hashable:
    """A new relation is timed if its table has the column."""
    if like and like.times is None:
        return None
    if columns_like(frame, graph.time):
        return graph.time
    if like:
        raise ValueError(
            f"The further events have no column {graph.time!r}. Give them their "
            f"times: edges[{graph.time!r}] = ..."
        )
    return None


def _with_features(found: Columns, frame: pd.DataFrame, names: Any) -> Columns:
    """Add the features with these names; None stands for all other columns."""
    if names is None:
        taken = found.source, found.target, found.weight, found.time, found.edge_type
        names = [name for name in frame.columns if name not in taken]
    return replace(found, edge_features=list(names) or None).found_in(frame)
