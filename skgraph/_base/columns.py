"""Which node each column of a table of signals belongs to."""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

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
    steps, names = _earlier_steps(step), None
    if not any(map(_was_given_names, steps)):
        return None
    for earlier in steps:
        try:
            names = earlier.get_feature_names_out(names)
        except (AttributeError, ValueError):  # not every step names its output
            names = None
    if names is None or is_default(ids := as_index(names), nodes):
        return None
    is_whole = np.array_equal(np.sort(positions_of(ids, nodes)), np.arange(len(nodes)))
    return ids if is_whole else None


def _was_given_names(step: Any) -> bool:
    # Our own steps also know names that are numbers.
    has_order = getattr(step, "_columns", None) is not None
    return has_order or hasattr(step, "feature_names_in_")


def _earlier_steps(step: Any) -> list[Any]:
    """Return what comes before a step in the pipelines that are now calling it."""
    earlier: list[Any] = []
    for pipeline in _running_pipelines():
        steps = [one for _, one in pipeline.steps if one not in (None, "passthrough")]
        if step in steps:
            earlier, step = steps[: steps.index(step)] + earlier, pipeline
    return earlier


def _running_pipelines() -> Iterator[Any]:
    """Go outwards through the callers, since a pipeline tells its steps nothing."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__") == "sklearn.pipeline":
            owner = frame.f_locals.get("self")
            if hasattr(owner, "steps"):
                yield owner
