"""Which columns of a table of edges hold the ends and the weights."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from skgraph.graph._convert.ids import examples
from skgraph.graph._convert.missing import is_blank

_END_NAMES = ("source", "target"), ("from", "to"), ("src", "dst")
_SAMPLE = 20_000  # rows
_DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4}))([ T].*)?"


def find_column(table: pd.DataFrame, name: Hashable) -> Hashable:
    """Find a column by name, whatever its letter case and surrounding spaces."""
    if not pd.api.types.is_hashable(name):
        raise TypeError(
            f"A column of the edges is given by its name; got {type(name).__name__}. "
            "Put the values in the table, as in edges.assign(w=values), and name that."
        )
    matches = [name] if name in table.columns else columns_like(table, name)
    if len(matches) != 1:
        raise ValueError(
            f"The edges have no column {name!r}; theirs are "
            f"{examples(table.columns, 8)}. Name one of those. If a title stands "
            "above the header, read the file with pd.read_csv(path, skiprows=1)."
        )
    return matches[0]


def columns_like(table: pd.DataFrame, name: Hashable) -> list[Hashable]:
    """Return the columns with this name, in any letter case."""
    wanted = str(name).strip().casefold()
    return [c for c in table.columns if str(c).strip().casefold() == wanted]


def weight_column(
    table: pd.DataFrame, weight: Hashable, taken: Sequence[Hashable]
) -> Hashable:
    """Return the column of weights, or None. "auto" picks none of those ``taken``."""
    if not (isinstance(weight, str) and weight == "auto"):
        return None if weight is None else find_column(table, weight)
    named = columns_like(table, "weight") + columns_like(table, "weights")
    spare = [n for n in named if n not in taken and not is_empty(table, n)]
    if len(spare) > 1:
        raise ValueError(
            f"The columns {examples(spare)} of the edges may each hold the weights. "
            f"Pass weight={spare[0]!r} or another of them, or weight=None."
        )
    return spare[0] if spare and table.shape[1] > 2 else None


def end_columns(
    table: pd.DataFrame,
    given: Sequence[Hashable],
    weight: Hashable,
    edge_features: Sequence[Hashable],
) -> list[Hashable]:
    """Return the columns of source and target, of which ``given`` may name any."""
    none_given = all(name is None for name in given)
    for first, second in _END_NAMES if none_given else ():
        by_name = columns_like(table, first) + columns_like(table, second)
        if len(by_name) == 2:
            return by_name
    spare = [name for name in table.columns if name not in (*given, weight)]
    spare.sort(key=lambda name: is_empty(table, name))
    unused = iter(spare)
    names = [next(unused, weight) if name is None else name for name in given]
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
    others = [n for n in unused if n not in edge_features and not is_empty(table, n)]
    if none_given and others and table.columns.is_unique:
        _refuse_a_leading_column(table.head(_SAMPLE)[[*names, *others]])
    return names


def is_empty(table: pd.DataFrame, name: Hashable) -> bool:
    """Tell whether a column has no value."""
    column = table.iloc[:, list(table.columns).index(name)]
    return bool(is_blank(column.head(10)).all() and is_blank(column).all())


def _refuse_a_leading_column(table: pd.DataFrame) -> None:
    """A date or a serial number in front of the ends would pass for one of them."""
    names = list(table.columns)
    stems = {re.sub(r"\d+$", "", str(name)) for name in names[:2]}
    third_stem = re.sub(r"\d+$", "", str(names[2]))
    if len(stems) == 1 and stems.isdisjoint({"", third_stem}):  # id_1, id_2, year
        return
    columns = [table[name].dropna() for name in names]
    if doubt := _doubt_of_ends(*columns[:3]):
        likely = [c.name for c in columns[1:] if not _holds_dates(c)]
        source, target = likely[:2] if len(likely) > 1 else names[1:3]
        raise ValueError(
            f"The ends would be the first two columns, {examples(names[:2])}, but "
            f"{doubt}. Name the ends, as in source={examples([source])}, target="
            f"{examples([target])}; or source={examples(names[:1])}, target="
            f"{examples(names[1:2])} if those are right."
        )


def _doubt_of_ends(first: pd.Series, second: pd.Series, third: pd.Series) -> str | None:
    """Say why the first two of these columns may not be the ends."""
    dated = [column.name for column in (first, second) if _holds_dates(column)]
    if len(dated) == 1:
        return f"{examples(dated)} holds dates"
    if third.dtype.kind in "bmM" or (third.dtype.kind == "f" and (third % 1).any()):
        return None  # those are no ids
    one, two, three = map(_distinct, (first, second, third))
    n_shared, is_text = len(two & three), third.dtype.kind not in "iuf"
    is_pair = _overlap(two, three) or (is_text and n_shared > 2)
    if is_pair and not one & two and (is_text or n_shared > 2):
        return f"they share no id, while {examples([second.name, third.name])} do"
    if _is_serial(first) and (is_pair or not _overlap(one, two)):
        return f"{examples([first.name])} looks like a serial number"
    return None


def _distinct(column: pd.Series) -> set[str]:
    return {str(value).strip().removesuffix(".0") for value in column.unique()}


def _overlap(first: set[str], second: set[str]) -> bool:
    return 4 * len(first & second) > len(first | second)


def _holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind in "Miuf" or column.empty:
        return column.dtype.kind == "M"
    return bool(column.head(100).astype(str).str.strip().str.fullmatch(_DATE).all())


def _is_serial(column: pd.Series) -> bool:
    """Among a handful of rows any ids may rise, so there they must rise by one."""
    if column.dtype.kind not in "iuf" or len(column) < 3:
        return False
    steps = np.diff(column.to_numpy(dtype=np.float64))
    return bool((steps > 0).all() if len(column) > 10 else (steps == 1).all())
