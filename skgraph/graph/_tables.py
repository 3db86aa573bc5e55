"""Tables with a row per node: dense arrays, sparse matrices and DataFrames."""

import copy
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._adjacency import checked_copy
from skgraph.graph._ids import are_positions, as_nodes, locate

Table: TypeAlias = np.ndarray | sparse.csr_array | pd.DataFrame


def as_frame(table: Any) -> Any:
    """Return any library's data frame as a pandas one, and all else as it is."""
    if isinstance(table, pd.Series):
        return table.to_frame()
    if hasattr(table, "columns") and not isinstance(table, pd.DataFrame):
        return pd.DataFrame({name: np.asarray(table[name]) for name in table.columns})
    return table


def as_table(table: Any, name: str) -> Table:
    """Return one of the three kinds of table. Only sparse input is copied."""
    table = as_frame(table)
    if isinstance(table, pd.DataFrame):
        return table
    table = checked_copy(table, name) if sparse.issparse(table) else np.asarray(table)
    if table.ndim == 1:
        table = table.reshape(-1, 1)
    if table.ndim != 2:
        raise ValueError(
            f"{name} must be a table of rows and columns; got shape {table.shape}. "
            "Pass an array or a DataFrame; flatten further axes with "
            "array.reshape(len(array), -1)."
        )
    if sparse.issparse(table):
        table = sparse.csr_array(table)
        table.sum_duplicates()
    return table


def without_empty_rows(table: Any) -> Any:
    """Skip a frame's rows that have neither an id nor a value."""
    if isinstance(table, pd.DataFrame) and table.index.to_flat_index().hasnans:
        return table[table.index.notna() | table.notna().any(axis=1)]
    return table


def nodes_named_by(table: Table | None, n_nodes: int) -> pd.Index:
    """Return the ids for an adjacency's rows when ``nodes`` is not given."""
    if not isinstance(table, pd.DataFrame):
        return pd.RangeIndex(n_nodes, name="node")
    nodes = as_nodes(table.index, "The index of features")
    is_integer = nodes.dtype.kind in "iu"
    if is_integer and not are_positions(nodes) and are_positions(nodes.sort_values()):
        raise ValueError(
            "The index of features holds 0..n-1 out of order, so it is unclear which "
            "node a row of the adjacency is. If row i is node i, pass "
            "nodes=range(len(features)); if the rows follow the table, pass "
            "nodes=features.index."
        )
    return nodes


def match_rows(table: Table, nodes: pd.Index, name: str) -> Table:
    """Return a private copy of the table with a row for each node, in their order."""
    if isinstance(table, pd.DataFrame):
        index = as_nodes(table.index, f"The index of {name}")
        if are_positions(index) and not nodes.isin(index).all():
            raise ValueError(
                f"{name} is matched to the nodes by its index, which only counts its "
                f"rows. Use {name}.set_index('id_column'), or {name}.set_axis(nodes) "
                "if its rows already follow the nodes."
            )
        rows = locate(nodes, index, "nodes", f"the index of {name}")
        return table.iloc[rows].set_axis(nodes).copy()
    if table.shape[0] != len(nodes):
        raise ValueError(
            f"{name} has {table.shape[0]} rows for {len(nodes)} nodes. Give one row "
            f"per node, in their order, or pd.DataFrame({name}, index=node_ids)."
        )
    return table if sparse.issparse(table) else np.array(table, order="C")


def take_rows(table: Any, rows: np.ndarray | slice) -> Any:
    """Select rows by position; no table gives no table."""
    if table is None:
        return None
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def stack_rows(top: Any, bottom: Any) -> Table:
    """Join two tables with the same columns."""
    if isinstance(top, pd.DataFrame):
        return pd.concat([top, bottom.set_axis(top.columns, axis=1)])
    if sparse.issparse(top) or sparse.issparse(bottom):
        return sparse.vstack([sparse.csr_array(top), sparse.csr_array(bottom)], "csr")
    return np.vstack([top, bottom])


def read_only(table: Any) -> Any:
    """Return a view through which the table cannot be changed."""
    if isinstance(table, pd.DataFrame):
        return table.copy(deep=False)
    if isinstance(table, np.ndarray):
        view = table.view()
        view.flags.writeable = False
        return view
    if table is None:
        return None
    view = copy.copy(table)  # SciPy's constructor would check the arrays again
    for name in ("data", "indices", "indptr"):
        setattr(view, name, read_only(getattr(table, name)))
    return view
