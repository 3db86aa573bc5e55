"""Timed rows: an ``X`` that says as of when each of its samples is meant."""

from typing import Any

import numpy as np
import pandas as pd

from skgraph.graph import Graph
from skgraph.graph._convert.end_columns import columns_like
from skgraph.graph._convert.ids import examples
from skgraph.graph._convert.tables import as_frame


def split_times(
    X: Any, graph: Graph, n_ids: int, name: str
) -> tuple[Any, np.ndarray | None]:
    """Return the columns of ids, and the rows' ticks if ``X`` has the graph's time."""
    levels = X.index.names if isinstance(X, pd.Series | pd.DataFrame) else []
    is_indexed = graph._clock is not None and graph.time in levels
    if is_indexed and graph.time not in getattr(X, "columns", ()):
        raise ValueError(
            f"The index of {name} is called {graph.time!r}, but the time of a row must "
            f"be a column, or the row would see all events. Pass {name}.reset_index()."
        )
    shape: Any = getattr(X, "shape", ())
    if len(shape) != 2 or shape[1] < 2:
        return X, None
    clock, has_room = graph._clock, shape[1] == n_ids + 1
    frame = as_frame(X) if hasattr(X, "columns") else None
    found = [] if clock is None or frame is None else columns_like(frame, clock.column)
    if clock is None or frame is None or not found:
        _refuse_unmatched_times(frame, graph, name, has_room)
        return X, None
    others = frame.drop(columns=found)
    if not has_room or len(found) > 1:
        wanted = "one column" if n_ids == 1 else "two columns"
        raise ValueError(
            f"{name} has the graph's time, {found[0]!r}, so the rest must be {wanted} "
            f"of node ids; got {examples(others.columns, 8)}. Pass {name}["
            f"{[*others.columns[:n_ids], found[0]]}], and put features on the graph."
        )
    return others, clock.read(frame[found[0]], f"The column {found[0]!r} of {name}")


def _refuse_unmatched_times(
    frame: pd.DataFrame | None, graph: Graph, name: str, has_room: bool
) -> None:
    """A time that went unnoticed would let a row see its future."""
    is_by_node = frame is not None and frame.index.name == "node"
    if not has_room or is_by_node:
        return
    if graph._clock is not None:
        got = "no names" if frame is None else f"the columns {examples(frame.columns)}"
        raise ValueError(
            f"{name} has {got}, but the time of a row must be in a DataFrame's column "
            f"{graph.time!r}, as the graph calls it. Pass {name}.rename(columns="
            f"{{old_name: {graph.time!r}}}), and let no step turn it into an array."
        )
    has_table = any(nodes.features is not None for nodes in graph._node_sets.values())
    dated = [] if frame is None else frame.select_dtypes(["datetime", "datetimetz"])
    if has_table and (names := list(dated)):
        raise ValueError(
            f"{name} has the dates {names[0]!r}, but the graph has no times. Name "
            f"their column, as in Graph.from_edges(edges, time={names[0]!r})."
        )


def refuse_times(owner: Any, graph: Graph, name: str) -> None:
    """Refuse timed rows for an estimator that would show them their future."""
    if not getattr(owner, "_takes_times", False):
        raise ValueError(
            f"{type(owner).__name__} reads all events at once, so it cannot honour the "
            f"times in {name}. Fit it on graph.before(t), with {name}.drop(columns="
            f"{graph.time!r}); or use a node network, NeighborhoodFeatures or "
            "PairFeatures, which see only each row's past."
        )
