"""Which node each column of a table of signals belongs to."""

from typing import Any

import numpy as np
import pandas as pd

from skgraph._base.callers import route_to
from skgraph.graph._ids import are_positions, as_index
from skgraph.graph._spelling import as_text


class Reordered(np.ndarray):
    """Signals whose columns are not in the order of the nodes, and which say so."""

    node_ids: pd.Index | None = None  # slices and results of arithmetic have none

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)


def _column_names(X: Any, nodes: pd.Index) -> pd.Index | None:
    """Return the names of the columns, unless they have none of their own."""
    if not hasattr(X, "columns"):
        return X.node_ids if isinstance(X, Reordered) else None
    names = as_index(X.columns)
    return None if is_default(names, nodes) else names


def positions_of(names: pd.Index, nodes: pd.Index) -> np.ndarray:
    """Return the position of each name among the nodes, or -1."""
    positions = nodes.get_indexer(names)
    # The header of a CSV file is text, even where the ids are numbers.
    if (positions < 0).any() and (spellings := as_text(nodes)).is_unique:
        return spellings.get_indexer(as_text(names))
    return positions


def is_default(names: pd.Index, nodes: pd.Index) -> bool:
    """Tell whether pandas or scikit-learn made these names up, and no node has them."""
    made_up = are_positions(names) or all(n == f"x{i}" for i, n in enumerate(names))
    return made_up and not names.isin(nodes).all()


def ids_from_earlier_steps(step: Any, nodes: pd.Index) -> pd.Index | None:
    """Return the node of each column, if the steps before this one can name them all.

    Without ``set_output`` a scaler hands on a bare array. Read in the order of the
    nodes, its columns would silently land on the wrong ones.
    """
    route = route_to(step)
    if not route.steps:
        return None
    names: Any = _column_names(route.X, nodes)
    names, in_doubt = None if names is None else as_text(names), None
    for place, earlier in enumerate(route.steps):
        saw_names = _knows_names(earlier)
        if names is None and not saw_names:
            continue
        try:
            names = _names_after(earlier, None if saw_names else names)
        except (AttributeError, ValueError):  # not every step names its output
            if saw_names or not place:  # it may have sorted the columns by name
                names, in_doubt = None, None
            else:
                in_doubt = earlier
    if names is None or is_default(ids := as_index(names), nodes):
        return None
    positions, in_order = positions_of(ids, nodes), np.arange(len(nodes))
    if not np.array_equal(np.sort(positions), in_order):
        return None
    in_doubt = route.wrapper if in_doubt is None else in_doubt
    if in_doubt is not None and (positions != in_order).any():
        raise ValueError(
            "The columns of X are not in the order of the nodes, and their names were "
            f"lost on the way through {type(in_doubt).__name__} to "
            f"{type(step).__name__}. Give the pipeline X[graph.nodes], or keep names "
            "that are text with pipe.set_output(transform='pandas')."
        )
    return ids


def _names_after(step: Any, names: Any) -> Any:
    names = step.get_feature_names_out(names)
    if getattr(step, "verbose_feature_names_out", False) is True:  # "scaler__node"
        return [name.partition("__")[2] for name in names]
    return names


def _knows_names(step: Any) -> bool:
    # Our own steps also know names that are numbers.
    has_order = getattr(step, "_columns", None) is not None
    return has_order or hasattr(step, "feature_names_in_")
