"""Which node each column of a table of signals belongs to."""

from typing import Any, NoReturn

import numpy as np
import pandas as pd

from skgraph.graph._convert.ids import are_positions, as_index, examples
from skgraph.graph._convert.spelling import as_text


class NamedSignals(np.ndarray):
    """A result that tells the next estimator with a graph the node of each column."""

    node_ids: pd.Index | None = None  # slices and copies have none
    is_in_order = False  # of the nodes of the graph that it comes from

    def __array_wrap__(
        self, array: np.ndarray, context: Any = None, return_scalar: bool = False
    ) -> Any:
        return array[()] if return_scalar else array

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)


def column_names(X: Any, nodes: pd.Index) -> pd.Index | None:
    """Return the names of the columns, unless they have none of their own."""
    if isinstance(X, NamedSignals):
        return None if X.is_in_order and are_positions(nodes) else X.node_ids
    if not hasattr(X, "columns"):
        return None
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


def refuse_unnamed(name: str, nodes: pd.Index, n_axes: int = 2) -> NoReturn:
    """Refuse columns without names on a graph whose nodes have some."""
    renamed = "" if nodes.inferred_type == "string" else ".rename(columns=str)"
    numbered = "graph=graph.adjacency, whose nodes are numbered 0..n-1"
    remedy = (
        f"If they follow graph.nodes, pass pd.DataFrame({name}, columns=graph.nodes). "
        "If an earlier step dropped the names, keep them with scaler.set_output("
        "transform='pandas') or pipe.set_output(transform='pandas'), and fit that on "
        f"frame{renamed}. Where an array cannot be avoided, as in bagging, pass "
        f"frame[graph.nodes] and {numbered}."
    )
    if n_axes > 2:
        remedy = (
            "An array with channels has no names, even under set_output. Put its "
            f"second axis in the order of graph.nodes, and pass {numbered}."
        )
    raise ValueError(
        f"The nodes of the graph have names ({examples(nodes)}) and the columns of "
        f"{name} have none, so they may be in another order. {remedy}"
    )
