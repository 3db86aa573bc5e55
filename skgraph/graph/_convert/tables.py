"""Tables with a row per node: dense arrays, sparse matrices and DataFrames."""

import copy
import re
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._compiled.bounds import checked_copy
from skgraph.graph._convert.ids import (
    are_positions,
    as_nodes,
    examples,
    is_shuffled_range,
    locate,
    names_nodes,
)

Table: TypeAlias = np.ndarray | sparse.csr_array | pd.DataFrame
_HAD_NO_INDEX = "skgraph_had_no_index"
# As pandas and polars name it, also behind the prefix of a ColumnTransformer.
_SAVED_INDEX = re.compile(r"((.+__)?Unnamed: 0(\.\d+)?)?")


def as_frame(table: Any) -> Any:
    """Return any library's data frame as a pandas one, and all else as it is."""
    if isinstance(table, pd.Series):
        return table.to_frame()
    if hasattr(table, "columns") and not isinstance(table, pd.DataFrame):
        frame = pd.DataFrame({name: _as_column(table[name]) for name in table.columns})
        frame.attrs[_HAD_NO_INDEX] = True
        return frame
    return table


def _as_column(column: Any) -> Any:
    """Keep what NumPy has no dtype for: polars' categories and time zones."""
    values, dtype = np.asarray(column), getattr(column, "dtype", None)
    if type(dtype).__name__ in ("Categorical", "Enum"):
        return pd.Categorical(values)
    if zone := getattr(dtype, "time_zone", None):
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(zone)
    return values


def as_table(table: Any, name: str) -> Table:
    """Return one of the three kinds of table. Only sparse input is copied."""
    table = as_frame(table)
    if isinstance(table, pd.DataFrame):
        return table
    kind = type(table).__name__
    table = checked_copy(table, name) if sparse.issparse(table) else np.asarray(table)
    if not table.ndim:
        raise ValueError(
            f"{name} must be a table of rows and columns; got {kind}. Put a single id "
            "in a list, turn other collections into one with list(), and read a file "
            "first, as with pd.read_csv(path, index_col=0)."
        )
    if table.ndim == 1:
        table = table.reshape(-1, 1)
    if table.ndim != 2:
        raise ValueError(
            f"{name} must be a table of rows and columns; got shape {table.shape}. "
            "Flatten further axes with array.reshape(len(array), -1)."
        )
    if sparse.issparse(table):
        table = sparse.csr_array(table)
        table.sum_duplicates()
    return table


def as_features(features: Any) -> Table:
    """Read a table of features, skipping empty rows and refusing misread files."""
    table = as_table(features, "features")
    if not table.shape[0]:
        raise ValueError("features has no rows. Give one for each node, or pass None.")
    if not table.shape[1]:
        raise ValueError(
            "features has no columns. If a file was read with the wrong separator, "
            "try pd.read_csv(path, sep=';') or sep='\\t'. Or pass features=None."
        )
    if not isinstance(table, pd.DataFrame):
        return table
    if table.shape[1] == 1 and table.dtypes.iloc[0].kind == "O":
        _refuse_joined_header(str(table.columns[0]))
    is_unnamed = np.array([str(name).startswith("Unnamed: ") for name in table.columns])
    if is_unnamed.all():
        raise ValueError(
            "No column of features has a name. If a title stands above the header, "
            "read the file with pd.read_csv(path, skiprows=1)."
        )
    if table.index.to_flat_index().hasnans:
        table = table[table.index.notna() | table.notna().any(axis=1)]
    for name in table.columns[is_unnamed]:
        if table[name].isna().to_numpy().all():  # each row ended in a separator
            table = table.drop(columns=name)
        else:
            _check_unnamed_column(table[name])
    refuse_saved_index(table, "features")
    return table


def _refuse_joined_header(name: str) -> None:
    if separator := re.search("[;\t]", name):
        raise ValueError(
            f"features has the one column {name!r}, so its file was read with the "
            f"wrong separator. Use pd.read_csv(path, sep={separator[0]!r}), with "
            "decimal=',' if its numbers have commas."
        )


def _check_unnamed_column(column: pd.Series) -> None:
    is_number = pd.to_numeric(column.dropna(), errors="coerce").notna().to_numpy()
    if len(is_number) > 1 and not is_number[0] and is_number[1:].all():
        raise ValueError(
            f"The column {column.name!r} of features holds numbers under "
            f"{examples(column.dropna()[:1])}, so another row stands above the header. "
            "Read the file with pd.read_csv(path, skiprows=1)."
        )


def refuse_saved_index(table: Any, name: str) -> None:
    """Refuse the column that ``to_csv`` writes first, and without a name."""
    for place, column in enumerate(getattr(table, "columns", ())):
        is_suspect = isinstance(column, str) and _SAVED_INDEX.fullmatch(column)
        if is_suspect and (column or not place):
            raise ValueError(
                f"The column {column!r} of {name} looks like a saved index, and would "
                "count as data. Read the file with pd.read_csv(path, index_col=0), or "
                "drop that column. If it is data, give it a name."
            )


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
                f"{examples([column])}), or for polars features=table.drop(column), "
                f"nodes=table[column]. If row i is node i, pass {name}.rename_axis("
                "'node')."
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
    if isinstance(table, pd.DataFrame) and _HAD_NO_INDEX not in table.attrs:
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
    if isinstance(table, pd.DataFrame):
        return pd.DataFrame(table.set_axis(nodes), copy=True)  # without the mark
    return table if sparse.issparse(table) else np.array(table, order="C")


def take_rows(table: Any, rows: np.ndarray | slice) -> Any:
    """Select rows by position; no table gives no table."""
    if table is None:
        return None
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def as_named(table: Any, columns: pd.Index) -> pd.DataFrame:
    """Return any table as a DataFrame with these names for its columns."""
    values = table.toarray() if sparse.issparse(table) else table
    return pd.DataFrame(values).set_axis(columns, axis=1)


def stack_rows(top: Any, bottom: Any) -> Table:
    """Join two tables with the same columns."""
    if isinstance(top, pd.DataFrame):
        # A column without any value should not decide the type; pandas 2 warns of it.
        known = as_named(bottom, top.columns).dropna(axis="columns", how="all")
        return pd.concat([top, known])
    if sparse.issparse(top) or sparse.issparse(bottom):
        return sparse.vstack([sparse.csr_array(top), sparse.csr_array(bottom)], "csr")
    return np.vstack([top, bottom])


def stack_tables(top: Any, bottom: Any) -> Table:
    """Do as `stack_rows`, where a column of categories stays one."""
    joined = stack_rows(top, bottom)
    if not isinstance(joined, pd.DataFrame):
        return joined
    return joined.astype(dict.fromkeys(top.select_dtypes("category"), "category"))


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


def are_equal(first: Any, second: Any) -> bool:
    """Tell whether two tables, if any, hold the same values in the same form."""
    if first is second:
        return True
    if type(first) is not type(second) or first.shape != second.shape:
        return False
    if sparse.issparse(first):
        names = "indptr", "indices", "data"
        return all(are_equal(getattr(first, n), getattr(second, n)) for n in names)
    if isinstance(first, np.ndarray) and {first.dtype.kind, second.dtype.kind} <= {
        *"biuf"
    }:
        return np.array_equal(first, second, equal_nan=True)
    return bool(pd.DataFrame(first).equals(pd.DataFrame(second)))


def have_same_columns(old: Any, new: Any) -> bool:
    """Tell whether a model of the ``old`` features, if any, can read the ``new``."""
    if old is None or new is None:
        return old is None and new is None
    if isinstance(old, pd.DataFrame) and isinstance(new, pd.DataFrame):
        ours, theirs = old.columns, new.columns
        return ours.equals(theirs) or (
            ours.is_unique and len(ours) == len(theirs) and ours.isin(theirs).all()
        )
    return old.shape[1] == new.shape[1]


def in_order_of(old: Any, new: Any) -> Any:
    """Return ``new`` with its columns in the order of ``old``, if it has the same."""
    are_named = isinstance(old, pd.DataFrame) and isinstance(new, pd.DataFrame)
    if are_named and not old.columns.equals(new.columns):
        return new[old.columns] if have_same_columns(old, new) else new
    return new


def describe_columns(table: Any) -> str:
    """Show a table's columns in a message."""
    if isinstance(table, pd.DataFrame):
        return f"the features {examples(table.columns, 8)}"
    return f"{'no' if table is None else table.shape[1]} features"
