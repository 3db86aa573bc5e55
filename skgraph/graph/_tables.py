"""Tables with a row per node: dense arrays, sparse matrices and DataFrames."""

import copy
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._adjacency import checked_copy
from skgraph.graph._ids import (
    are_positions,
    as_nodes,
    examples,
    is_shuffled_range,
    locate,
    names_nodes,
)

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
            "Put a single id in a list; flatten further axes with "
            "array.reshape(len(array), -1)."
        )
    if sparse.issparse(table):
        table = sparse.csr_array(table)
        table.sum_duplicates()
    return table


def as_features(features: Any) -> Table:
    """Read a table of features, skipping empty rows and refusing misread files."""
    table = as_table(features, "features")
    if not table.shape[1]:
        raise ValueError(
            "features has no columns. If a file was read with the wrong separator, "
            "try pd.read_csv(path, sep=';') or sep='\\t'. Or pass features=None."
        )
    if not isinstance(table, pd.DataFrame):
        return table
    if all(str(name).startswith("Unnamed: ") for name in table.columns):
        raise ValueError(
            "No column of features has a name. If a title stands above the header, "
            "read the file with pd.read_csv(path, skiprows=1)."
        )
    if table.index.to_flat_index().hasnans:
        table = table[table.index.notna() | table.notna().any(axis=1)]
    return table


def refuse_ids_in_a_column(table: Any, name: str) -> None:
    """Refuse to take rows for nodes 0..n-1 if a column numbers them otherwise."""
    if not isinstance(table, pd.DataFrame) or names_nodes(table.index):
        return
    for column, values in table.select_dtypes("integer").items():
        # Among a handful of rows, any column of small counts may look like ids.
        is_telling = len(table) > 10 or str(column).lower().endswith(("id", "node"))
        is_suspect = is_telling and values.max() == len(table) - 1
        if is_suspect and is_shuffled_range(pd.Index(values)):
            raise ValueError(
                f"The column {examples([column])} of {name} looks like node ids, in "
                f"another order than the rows. If it is, pass {name}.set_index("
                f"{examples([column])}). If row i is node i, pass "
                f"{name}.rename_axis('node')."
            )


def refuse_total_row(ids: pd.Index, linked: np.ndarray) -> None:
    """Refuse a last row that only sums up the others; ``linked`` are those in edges."""
    is_total = str(ids[-1]).strip(" :").casefold() in ("total", "grand total", "sum")
    if is_total and len(ids) - 1 not in linked:
        raise ValueError(
            f"The last row of features, {ids[-1]!r}, has no edge and looks like a "
            "total. Pass features.iloc[:-1], or nodes=features.index if it is a node."
        )


def nodes_named_by(table: Table | None, n_nodes: int) -> pd.Index:
    """Return the ids for an adjacency's rows when ``nodes`` is not given."""
    if not isinstance(table, pd.DataFrame):
        return pd.RangeIndex(n_nodes, name="node")
    refuse_ids_in_a_column(table, "features")
    nodes = as_nodes(table.index, "The index of features")
    if is_shuffled_range(nodes):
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
        bottom = pd.DataFrame(bottom.toarray() if sparse.issparse(bottom) else bottom)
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
