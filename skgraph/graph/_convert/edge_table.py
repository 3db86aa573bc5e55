"""Reading a table of edges as people save it: its columns, its rows and its ids."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._convert.end_columns import end_columns, find_column, weight_column
from skgraph.graph._convert.ids import (
    as_index,
    examples,
    refuse_numbers_in_two_spellings,
    whole_floats_as_integers,
)
from skgraph.graph._convert.missing import blank_codes, is_blank, nulls_among
from skgraph.graph._convert.spelling import as_text, in_one_spelling
from skgraph.graph._convert.tables import as_frame

Ends: TypeAlias = tuple[np.ndarray, pd.Index]
"""Codes for source, target, source, ..., and their ids in order of first appearance."""

_FAILED_FORMULAS = "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"
_HEADER_WORDS = (
    r"(source|target|src|dst|from|to|node|id|cit(ed|ing))[ _]?(node)?[ _]?(id)?"
)


@dataclass(frozen=True)
class EdgeTable:
    """The rows of a table that hold an edge."""

    ends: Ends
    weights: np.ndarray | None
    features: np.ndarray | None
    merging: str
    """How to leave one row for each source and target, in this table's names."""


def read_edge_table(
    edges: Any,
    source: Hashable,
    target: Hashable,
    weight: Hashable,
    edge_features: Sequence[Hashable] | None,
    nodes: pd.Index | None,
) -> EdgeTable:
    """Read the arguments of `Graph.from_edges`. No id in ``nodes`` is a null."""
    by_default = source is None and target is None
    no_weight = weight is None or (isinstance(weight, str) and weight == "auto")
    table = _as_edge_frame(edges, by_default and no_weight)
    given = [None if n is None else find_column(table, n) for n in (source, target)]
    kept = [find_column(table, name) for name in as_names(edge_features)]
    weight = weight_column(table, weight, given + kept)
    names = end_columns(table, given, weight, kept)
    # Hashing text is the slow part, so it is done once and all else reads the codes.
    table, columns = _complete_rows(table, names, nodes)
    codes, ids = _joined(columns, names)
    if ids.inferred_type == "string" or _mixes_text_and_numbers(ids):
        refuse_numbers_in_two_spellings(ids, "The edges")
        merged, ids = in_one_spelling(ids).factorize()
        codes = merged[codes]
        if not isinstance(edges, list | tuple):  # those were typed, not read
            _refuse_header_as_edge(codes, ids)
    _refuse_failed_formulas(codes, ids, table.index)
    if by_default:
        _refuse_edge_as_header(names, ids)
    rules = {
        n: "mean" if table[n].to_numpy().dtype.kind in "iuf" else "first" for n in kept
    }
    rules |= {} if weight is None else {weight: "sum"}
    return EdgeTable(
        (codes, ids),
        None if weight is None else read_weights(table[weight]),
        None if edge_features is None else table[kept].to_numpy(),
        f"Merge such rows, as in edges.groupby({names}, as_index=False).agg({rules})",
    )


def as_names(names: Any) -> list[Hashable]:
    """Return no name, one or several as a list."""
    return [] if names is None else list(np.atleast_1d(np.array(names, dtype=object)))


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


def _complete_rows(
    table: pd.DataFrame, names: list[Hashable], nodes: pd.Index | None
) -> tuple[pd.DataFrame, list[Any]]:
    """Factorise the ends. Skip the empty rows, and refuse those that lack an end."""
    columns = [table[name].factorize() for name in names]
    nulls = _nulls(columns, nodes)
    source, target = (blank_codes(*column) for column in columns)
    lacking = source | target
    if nulls:
        lacking |= table[names].isin(nulls).to_numpy().any(axis=1)
    if not lacking.any():
        return table, columns
    suspects = table[lacking]
    blanks = [is_blank(cells) | cells.isin(nulls) for _, cells in suspects.items()]
    is_empty = np.all(blanks, axis=0)
    if is_empty.all():
        return _complete_rows(table[~lacking], names, nodes)
    fault = f"Row {examples(suspects.index[~is_empty])} of the edges lacks an end"
    if nulls:
        raise ValueError(
            f"{fault}, since {examples(nulls)} stands for a missing value. Fill it in; "
            f"or use pd.read_csv(path, na_values={nulls}).dropna(subset={names}). If "
            "it is an id, pass nodes= with all the ids."
        )
    raise ValueError(
        f"{fault}. Fill it in; or, as for a row of units or totals, use edges.dropna("
        f"subset={names}). If an id such as 'NA' was read as missing, use "
        "pd.read_csv(path, keep_default_na=False)."
    )


def _nulls(columns: list[Any], nodes: pd.Index | None) -> list[str]:
    """Return the ends that spell a missing value, and would all be one node."""
    first, second = (values for _, values in columns)
    if "O" not in (first.dtype.kind, second.dtype.kind):
        return []
    nulls = nulls_among(
        as_index(first).astype(object).append(as_index(second).astype(object))
    )
    return [n for n in dict.fromkeys(nulls) if nodes is None or n.strip() not in nodes]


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
            "behind. Fix the table, or leave out those rows."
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


def _are_numbers(texts: pd.Index) -> np.ndarray:
    return np.asarray(pd.to_numeric(texts, errors="coerce").notna())


def read_weights(column: pd.Series) -> np.ndarray:
    """Return a column of weights as floats, with NaN for missing values."""
    weights = pd.to_numeric(column, errors="coerce")
    is_text = weights.isna().to_numpy() & ~is_blank(column)
    if is_text.any():
        remedy = "Fix those cells, or leave out their rows."
        if "," in str(column[is_text].iloc[0]):
            remedy = (
                "Tell pd.read_csv what a comma means: decimal=',' or thousands=','."
            )
        raise ValueError(
            f"The weights in {column.name!r} hold text: {examples(column[is_text])} "
            f"(first in row {examples(column.index[is_text][:1])}). {remedy}"
        )
    return weights.to_numpy(dtype=np.float64, na_value=np.nan)
