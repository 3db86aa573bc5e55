"""Reading a table of edges as people save it: its columns, its rows and its ids."""

import warnings
from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._ids import (
    as_index,
    examples,
    whole_floats_as_integers,
)
from skgraph.graph._spelling import as_text, in_one_spelling
from skgraph.graph._tables import as_frame

Ends: TypeAlias = tuple[np.ndarray, pd.Index]
"""Codes for source, target, source, ..., and their ids in order of first appearance."""

_END_NAMES = ("source", "target"), ("from", "to"), ("src", "dst")
_FAILED_FORMULAS = "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"
_SAMPLE = 20_000  # rows
_HEADER_WORDS = (
    r"(source|target|src|dst|from|to|node|id|cit(ed|ing))[ _]?(node)?[ _]?(id)?"
)


def read_edge_table(
    edges: Any, source: Hashable, target: Hashable, weight: Hashable
) -> tuple[Ends, np.ndarray | None, pd.DataFrame]:
    """Return the ends, the weights and the rows kept."""
    table = _as_edge_frame(edges, source is None and target is None and weight is None)
    weight = None if weight is None else find_column(table, weight)
    names = _end_columns(table, source, target, weight)
    # Hashing text is the slow part, so it is done once and all else reads the codes.
    table, columns = _complete_rows(table, names)
    codes, ids = _joined(columns, names)
    if ids.inferred_type == "string" or _mixes_text_and_numbers(ids):
        merged, ids = in_one_spelling(ids).factorize()
        codes = merged[codes]
        if not isinstance(edges, list | tuple):  # those were typed, not read
            _refuse_header_as_edge(codes, ids)
    _refuse_failed_formulas(codes, ids, table.index)
    if source is None and target is None:
        _refuse_edge_as_header(names, ids)
        _warn_of_a_leading_column(table, names, weight)
    return (codes, ids), None if weight is None else read_weights(table[weight]), table


def find_column(table: pd.DataFrame, name: Hashable) -> Hashable:
    """Find a column by name, whatever its letter case and surrounding spaces."""
    if not pd.api.types.is_hashable(name):
        raise TypeError(
            f"A column of the edges is given by its name; got {type(name).__name__}. "
            "Put the values in the table, as in edges.assign(w=values), and name that."
        )
    matches = [name] if name in table.columns else _columns_like(table, name)
    if len(matches) != 1:
        raise ValueError(
            f"The edges have no column {name!r}; theirs are "
            f"{examples(table.columns, 8)}. Name one of those. If a title stands "
            "above the header, read the file with pd.read_csv(path, skiprows=1)."
        )
    return matches[0]


def _columns_like(table: pd.DataFrame, name: Hashable) -> list[Hashable]:
    wanted = str(name).strip().casefold()
    return [c for c in table.columns if str(c).strip().casefold() == wanted]


def _as_edge_frame(edges: Any, no_column_named: bool) -> pd.DataFrame:
    if sparse.issparse(edges) or hasattr(edges, "number_of_edges"):
        raise TypeError(
            f"edges must be a DataFrame or an (m, 2) array; got {type(edges).__name__}."
            " Use Graph(adjacency) for a matrix, or Graph.from_networkx(g)."
        )
    table = as_frame(edges)
    if not isinstance(table, pd.DataFrame):
        if isinstance(edges, str) or not np.iterable(edges):
            raise TypeError(
                f"edges must be a DataFrame or an (m, 2) array; got {edges!r}. Read "
                "a file first, as in Graph.from_edges(pd.read_csv(path))."
            )
        rows = edges if isinstance(edges, dict) else _as_rows(edges)
        table = pd.DataFrame(rows) if len(rows) else pd.DataFrame(columns=[0, 1])
        if table.shape[1] > 2 and no_column_named and not isinstance(edges, dict):
            raise ValueError(
                f"An array of edges has shape (m, 2); got {table.shape}. Pass "
                "edges.T if each column is an edge, or weight=2 if the third column "
                "holds weights."
            )
    if table.shape[1] < 2:
        raise ValueError(
            f"The edges have the one column {examples(table.columns)}, and need two. "
            "The file was probably read with the wrong separator, or has a title "
            "above its header: try pd.read_csv(path, sep=';'), sep=r'\\s+' or "
            "skiprows=1."
        )
    return table


def _as_rows(edges: Any) -> Any:
    return np.asarray(edges) if hasattr(edges, "shape") else list(edges)


def _end_columns(
    table: pd.DataFrame, source: Hashable, target: Hashable, weight: Hashable
) -> list[Hashable]:
    given = [None if n is None else find_column(table, n) for n in (source, target)]
    for first, second in _END_NAMES if given == [None, None] else ():
        by_name = _columns_like(table, first) + _columns_like(table, second)
        if len(by_name) == 2:
            return by_name
    spare = (name for name in table.columns if name not in (*given, weight))
    names = [next(spare, weight) if name is None else name for name in given]
    if any(str(name).startswith("Unnamed: ") for name in names if name not in given):
        raise ValueError(
            f"The ends would be the columns {examples(names)}, but one has no name. "
            "If it is a saved index, use pd.read_csv(path, index_col=0); if a title "
            "stands above the header, skiprows=1. Or pass source= and target=."
        )
    if len({*names, weight}) < 3 or table.columns.isin(names).sum() != 2:
        raise ValueError(
            "The ends need two columns of their own, with different names; got "
            f"{examples(names)}. Pass source= and target=."
        )
    return names


def _complete_rows(
    table: pd.DataFrame, names: list[Hashable]
) -> tuple[pd.DataFrame, list[Any]]:
    """Factorise the ends. Skip the empty rows, and refuse those that lack an end."""
    columns = [table[name].factorize() for name in names]
    source, target = (_blank_codes(*column) for column in columns)
    lacking = source | target
    if not lacking.any():
        return table, columns
    suspects = table[lacking]
    is_empty = np.all([_is_blank(column) for _, column in suspects.items()], axis=0)
    if not is_empty.all():
        raise ValueError(
            f"Row {examples(suspects.index[~is_empty])} of the edges lacks an end. "
            "Fill it in; or, as for a row of units or totals, use edges.dropna("
            f"subset={names}). If an id such as 'NA' was read as missing, use "
            "pd.read_csv(path, keep_default_na=False)."
        )
    return _complete_rows(table[~lacking], names)


def _is_blank(column: pd.Series) -> np.ndarray:
    if column.dtype.kind != "O":
        return column.isna().to_numpy()
    return _blank_codes(*column.factorize())


def _blank_codes(codes: np.ndarray, values: pd.Index) -> np.ndarray:
    if values.dtype.kind != "O":
        return codes < 0
    blanks = [isinstance(v, str) and not v.strip() for v in values.tolist()]
    return np.array([*blanks, True])[codes]


def _joined(columns: list[Any], names: list[Hashable]) -> Ends:
    """Give the two factorised columns one set of codes."""
    first, second = (
        whole_floats_as_integers(as_index(values), f"Column {name!r}")
        for (_, values), name in zip(columns, names, strict=True)
    )
    both = first.append(second)
    if first.dtype != second.dtype and both.dtype.kind == "f":
        both = first.astype(object).append(second.astype(object))
    shared, ids = both.factorize()
    pairs = np.column_stack([columns[0][0], columns[1][0] + len(first)])
    codes, order = pd.factorize(shared[pairs.ravel()])
    return codes, ids[order]


def _mixes_text_and_numbers(ids: pd.Index) -> bool:
    return ids.inferred_type.startswith("mixed") and all(
        isinstance(id_, str | int | float | np.number) for id_ in ids
    )


def _refuse_failed_formulas(codes: np.ndarray, ids: pd.Index, rows: pd.Index) -> None:
    """All such cells would be one node, which would join unrelated rows."""
    if ids.dtype.kind not in "Of":
        return
    failed = ids.isin(_FAILED_FORMULAS if ids.dtype.kind == "O" else [np.inf, -np.inf])
    if failed.any():
        row = failed[codes].argmax() // 2
        raise ValueError(
            f"Row {examples(rows[row:][:1])} of the edges has "
            f"{examples(ids[failed], 1)} for an id, which a failed formula leaves "
            "behind. Mend the table, or leave out those rows."
        )


def _refuse_header_as_edge(codes: np.ndarray, ids: pd.Index) -> None:
    if len(codes) <= 2 or codes[2:].min() <= codes[1]:  # the first ends come again
        return
    first, rest = ids[codes[:2]], ids[codes[1] + 1 :]
    if _are_numbers(first).any():
        return
    is_header_word = first.str.fullmatch(rf"#?\s*{_HEADER_WORDS}\d?", case=False)
    if is_header_word.all() or _are_numbers(rest).all():
        raise ValueError(
            f"The first edge, {examples(first)}, looks like a header that was read "
            "as data. Read the file with pd.read_csv(path, header=0), adding "
            "skiprows= for any title above it. If it is an edge, move it down."
        )


def _refuse_edge_as_header(names: list[Hashable], ids: pd.Index) -> None:
    if not all(isinstance(name, str) for name in names):
        return
    header = as_text(pd.Index(names))
    if _are_numbers(header).all() or ids.isin(header).any():
        raise ValueError(
            f"The column names {examples(names)} look like an edge that was read as "
            "the header. Read the file with pd.read_csv(path, header=None). If they "
            f"are names, pass source={names[0]!r}, target={names[1]!r}."
        )


def _warn_of_a_leading_column(
    table: pd.DataFrame, names: list[Hashable], weight: Hashable
) -> None:
    """A date or a serial number in front of the ends would pass for one of them."""
    spare = [name for name in table.columns if name != weight]
    if len(spare) < 3 or spare[:2] != names or not table.columns.is_unique:
        return
    first, second, third = (
        set(table[name][:_SAMPLE].astype(str)) for name in spare[:3]
    )
    if not first & second and len(second & third) > max(len(second | third) / 4, 2):
        warnings.warn(
            f"The ends are taken from the columns {examples(names)}, which share no "
            f"id, while {examples(spare[1:3])} share many. Pass source= and target=.",
            UserWarning,
            stacklevel=5,
        )


def _are_numbers(texts: pd.Index) -> np.ndarray:
    return np.asarray(pd.to_numeric(texts, errors="coerce").notna())


def read_weights(column: pd.Series) -> np.ndarray:
    """Return a column of weights as floats, with NaN for its gaps."""
    weights = pd.to_numeric(column, errors="coerce")
    is_text = weights.isna().to_numpy() & ~_is_blank(column)
    if is_text.any():
        remedy = "Mend those cells, or leave out their rows."
        if "," in str(column[is_text].iloc[0]):
            remedy = (
                "Tell pd.read_csv what a comma means: decimal=',' or thousands=','."
            )
        raise ValueError(
            f"The weights in {column.name!r} hold text: {examples(column[is_text])} "
            f"(first in row {examples(column.index[is_text][:1])}). {remedy}"
        )
    return weights.to_numpy(dtype=np.float64, na_value=np.nan)
