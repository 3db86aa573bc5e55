"""Reading a table of edges as people save it: its columns, its rows and its ids."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._convert.end_columns import end_columns, find_column, weight_column
from skgraph.graph._convert.factorize import Ends, are_alike, factorize
from skgraph.graph._convert.ids import (
    as_index,
    examples,
    refuse_numbers_in_two_spellings,
    whole_floats_as_integers,
)
from skgraph.graph._convert.missing import (
    FAILED_FORMULAS,
    are_clean,
    blank_codes,
    is_blank,
    nulls_among,
)
from skgraph.graph._convert.spelling import as_text, in_one_spelling, is_tidy
from skgraph.graph._convert.tables import as_frame
from skgraph.graph._types.clock import Clock
from skgraph.graph._types.relations import EdgeType, Relation

_HEADER_WORDS = (
    r"(source|target|src|dst|from|to|node|id|cit(ed|ing))[ _]?(node)?[ _]?(id)?"
)


@dataclass(frozen=True)
class Columns:
    """Which columns of a table of edges hold what, as `Graph.from_edges` names them."""

    source: Hashable = None
    target: Hashable = None
    weight: Hashable = "auto"
    edge_features: Any = None
    time: Hashable = None
    edge_type: Hashable = None
    by_default: bool = False
    """Whether the ends were found, and not named."""

    def found_in(self, table: pd.DataFrame) -> Self:
        """Return the table's own names, with the defaults resolved."""
        source, target, time, kind = (
            None if name is None else find_column(table, name)
            for name in (self.source, self.target, self.time, self.edge_type)
        )
        kept = [find_column(table, name) for name in as_names(self.edge_features)]
        weight = weight_column(table, self.weight, [source, target, time, kind, *kept])
        taken = [name for name in (time, kind) if name is not None]
        others = table.drop(columns=taken) if taken else table
        by_default = source is None and target is None
        source, target = end_columns(others, [source, target], weight, kept)
        return type(self)(source, target, weight, kept or None, time, kind, by_default)

    def remembered(self) -> dict[str, Any]:
        """Return what `Graph.extend` needs in order to read further rows alike."""
        names = "source", "target", "weight", "edge_type"
        given = {name: getattr(self, name) for name in names}
        return {name: v for name, v in given.items() if type(v) in (str, int)}


@dataclass(frozen=True)
class EdgeTable:
    """The rows of a table that hold an edge."""

    ends: list[Ends]
    """Those of either column; within one node type, source, target, source, ..."""
    weights: np.ndarray | None
    features: pd.DataFrame | None
    times: pd.Series | None
    kinds: pd.Series | None
    """The name of each row's relation."""

    def rows(
        self,
        edge_type: EdgeType,
        positions: Sequence[np.ndarray],
        clock: Clock | None,
        directed: bool,
    ) -> Relation:
        """Return the rows as they stand, given the positions of the `ends`."""
        is_bipartite = len(positions) == 2
        sources, targets = positions if is_bipartite else positions[0].reshape(-1, 2).T
        rows = Relation(*edge_type, sources, targets, self.weights, self.features)
        if clock is not None and self.times is not None:
            origin = f"The column {self.times.name!r} of the edges"
            rows = replace(rows, times=clock.read(self.times, origin))
        return replace(rows, directed=directed or is_bipartite)


def read_edge_table(
    table: pd.DataFrame,
    columns: Columns,
    known: Sequence[pd.Index | None],
    was_typed: bool,
) -> EdgeTable:
    """Read the rows of a table, whose ``columns`` have been found.

    ``known`` has any given ids of the one node type, or of each; none is a null. Rows
    that were typed, and not read from a file, have no header among them.
    """
    names = [columns.source, columns.target]
    # Hashing text is the slow part, so it is done once and all else reads the codes.
    ends = _factorised(table, names, len(known))
    is_clean = all(codes.min(initial=0) >= 0 and are_clean(ids) for codes, ids in ends)
    if not is_clean:
        table, ends = _complete_rows(table, ends, names, known)
    ends = [
        (codes, whole_floats_as_integers(as_index(values), f"Column {name!r}"))
        for (codes, values), name in zip(ends, names, strict=False)
    ]
    if len(ends) > len(known):
        ends, is_clean = [_joined(*ends)], False
    if not is_clean:
        ends = [_respelt(*end) for end in ends]
    for codes, ids in ends:
        if len(ends) == 1 and not was_typed and ids.inferred_type == "string":
            _refuse_header_as_edge(codes, ids)
        if not is_clean:
            _refuse_failed_formulas(codes, ids, table.index)
        if columns.by_default:
            _refuse_edge_as_header(names, ids)
    weights, features, times, kinds = (
        None if name is None else table[name]
        for name in (
            columns.weight,
            columns.edge_features,
            columns.time,
            columns.edge_type,
        )
    )
    weights = None if weights is None else read_weights(weights)
    return EdgeTable(ends, weights, features, times, kinds)


def as_names(names: Any) -> list[Hashable]:
    """Return no name, one or several as a list."""
    return [] if names is None else list(np.atleast_1d(np.array(names, dtype=object)))


def as_edge_frame(edges: Any, columns: Columns) -> pd.DataFrame:
    """Return any table of edges as a DataFrame of at least two columns."""
    named = columns.source, columns.target, columns.time, columns.edge_type
    no_weight = columns.weight is None or str(columns.weight) == "auto"
    no_column_named = no_weight and all(name is None for name in named)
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


def _factorised(table: pd.DataFrame, names: list[Hashable], n_types: int) -> list[Ends]:
    """Return the `Ends` of each column; of both at once, if they are spelt alike."""
    first, second = (table[name] for name in names)
    if n_types == 1 and are_alike(first, second):
        return [factorize(first, second)]
    return [factorize(first), factorize(second)]


def _complete_rows(
    table: pd.DataFrame,
    ends: list[Ends],
    names: list[Hashable],
    known: Sequence[pd.Index | None],
) -> tuple[pd.DataFrame, list[Ends]]:
    """Skip the empty rows, and refuse those that lack an end."""
    nulls = _nulls(ends, known)
    is_lacking = [blank_codes(*end).reshape(-1, 2 // len(ends)).T for end in ends]
    lacking = np.logical_or(*np.vstack(is_lacking))
    if nulls:
        lacking |= table[names].isin(nulls).to_numpy().any(axis=1)
    if not lacking.any():
        return table, ends
    suspects = table[lacking]
    blanks = [is_blank(cells) | cells.isin(nulls) for _, cells in suspects.items()]
    is_empty = np.all(blanks, axis=0)
    if is_empty.all():
        table = table[~lacking]
        ends = _factorised(table, names, len(known))
        return _complete_rows(table, ends, names, known)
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


def _nulls(ends: list[Ends], known: Sequence[pd.Index | None]) -> list[str]:
    """Return the ends that spell a missing value, and would all be one node."""
    if all(ids.dtype.kind != "O" for _, ids in ends):
        return []
    first, *others = (as_index(ids).astype(object) for _, ids in ends)
    nulls = nulls_among(first.append(others))
    given = [ids for ids in known if ids is not None]
    return [n for n in dict.fromkeys(nulls) if all(n.strip() not in i for i in given)]


def _joined(sources: Ends, targets: Ends) -> Ends:
    """Give the two factorised columns one set of codes."""
    (first, second), ids = _shared([sources[1], targets[1]])
    pairs = np.column_stack([first[sources[0]], second[targets[0]]])
    firsts = np.full(len(ids), pairs.size)
    np.minimum.at(firsts, pairs.ravel(), np.arange(pairs.size))
    order = firsts.argsort()
    return order.argsort()[pairs.ravel()], ids[order]


def in_common(parts: Sequence[pd.Index]) -> tuple[list[np.ndarray], pd.Index]:
    """Return the places of several tables' distinct ids in their union, and that."""
    if len(parts) == 1:
        return [np.arange(len(parts[0]))], parts[0]
    places, ids = _shared(parts)
    codes, ids = _respelt(np.arange(len(ids)), ids)
    return [codes[own] for own in places], ids


def _shared(parts: Sequence[pd.Index]) -> tuple[list[np.ndarray], pd.Index]:
    filled = [part for part in parts if len(part)] or [parts[0]]
    both = filled[0].append(filled[1:])
    if both.dtype.kind == "f" and len({part.dtype for part in filled}) > 1:
        both = filled[0].astype(object).append([p.astype(object) for p in filled[1:]])
    codes, ids = both.factorize()
    return np.split(codes, np.cumsum([len(part) for part in parts[:-1]])), ids


def _respelt(codes: np.ndarray, ids: pd.Index) -> Ends:
    """Merge the ids that differ in their spelling alone."""
    if is_tidy(ids) or not (
        ids.inferred_type == "string" or _mixes_text_and_numbers(ids)
    ):
        return codes, ids
    refuse_numbers_in_two_spellings(ids, "The edges")
    merged, distinct = in_one_spelling(ids).factorize()
    return codes if len(distinct) == len(ids) else merged[codes], distinct


def _mixes_text_and_numbers(ids: pd.Index) -> bool:
    return ids.inferred_type.startswith("mixed") and all(
        isinstance(id_, str | int | float | np.number) for id_ in ids
    )


def _refuse_failed_formulas(codes: np.ndarray, ids: pd.Index, rows: pd.Index) -> None:
    """All such cells would be one node, which would join unrelated rows."""
    if ids.dtype.kind not in "Of":
        return
    failed = ids.isin(FAILED_FORMULAS if ids.dtype.kind == "O" else [np.inf, -np.inf])
    if failed.any():
        row = failed[codes].argmax() * len(rows) // len(codes)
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
    is_numeric = all(_are_numbers(some).all() for some in (rest[:10], rest))
    if is_header_word.all() or is_numeric:
        raise ValueError(
            f"The first edge, {examples(first)}, looks like a header that was read "
            "as data. Read the file with pd.read_csv(path, header=0), adding "
            "skiprows= for any title above it. If it is an edge, move it down."
        )


def _refuse_edge_as_header(names: list[Hashable], ids: pd.Index) -> None:
    if not all(isinstance(name, str) for name in names):
        return
    header = as_text(pd.Index(names))
    if _are_numbers(header).all() or _has_any(ids, header):
        raise ValueError(
            f"The column names {examples(names)} look like an edge that was read as "
            "the header. Read the file with pd.read_csv(path, header=None). If they "
            f"are names, pass source={names[0]!r}, target={names[1]!r}."
        )


def _has_any(ids: pd.Index, texts: pd.Index) -> bool:
    return ids.dtype.kind == "O" and not set(texts).isdisjoint(np.asarray(ids))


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
