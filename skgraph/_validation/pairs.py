"""Reading an ``X`` whose rows are pairs of nodes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._validation.times import split_times
from skgraph.graph import Graph
from skgraph.graph._convert.ids import as_index, examples
from skgraph.graph._convert.tables import as_frame
from skgraph.graph._convert.typed import are_swapped


def read_pair_rows(
    X: Any, graph: Graph, edge_type: Any = None, name: str = "X"
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the positions of both ends of each row, and any times as ticks."""
    X, times = split_times(X, graph, 2, name)
    is_named = graph._is_typed or edge_type is not None
    triple = graph._relation(edge_type).edge_type if is_named else graph.edge_types[0]
    types = triple[::2]
    frame, ends = _as_frame(X, name), []
    if are_swapped(types, frame.columns):
        raise ValueError(
            f"{name} has the columns {[*frame.columns]}, but the relation leads from "
            f"{types[0]!r} to {types[1]!r}. Pass {name}[{[*frame.columns[::-1]]}]."
        )
    for (_, column), node_type in zip(frame.items(), types, strict=True):
        ids, nodes = as_index(column), graph._node_set(node_type)
        is_odd = ids.dtype.kind in "fb" and ids.dtype.kind != nodes.ids.dtype.kind
        if is_odd and not ids.hasnans:
            raise ValueError(
                f"{name} holds {ids.dtype} values, which are no node ids: "
                f"{examples(ids)}. Let no scaler run on the pairs; if they are ids, "
                f"pass {name}.astype(int)."
            )
        ends.append(nodes.locate(ids, name))
    return np.column_stack(ends), times


def _as_frame(X: Any, name: str) -> pd.DataFrame:
    shape = tuple(getattr(X, "shape", ()))
    if shape[1:] == (2,) and not sparse.issparse(X):
        return as_frame(X) if hasattr(X, "columns") else pd.DataFrame(np.asarray(X))
    if isinstance(X, list | tuple) and all(
        pd.api.types.is_list_like(row) and len(row) == 2 for row in X
    ):
        return pd.DataFrame(map(tuple, X), columns=[0, 1])  # an id may be a tuple too
    raise ValueError(
        f"{name} must be pairs of node ids, of shape (n_pairs, 2); got "
        f"{type(X).__name__}{f' of shape {shape}' if shape else ''}. Pass "
        "[(a, b), ...], frame[['source', 'target']] or edge_index.T."
    )
