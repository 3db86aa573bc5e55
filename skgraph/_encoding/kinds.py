"""How one column of each kind becomes numbers.

A rule is a dict of plain values: its ``kind``, the ``suffixes`` that name its outputs,
and what was learned. Applying one needs no scikit-learn.
"""

import re
import unicodedata
import warnings
from collections.abc import Hashable
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._convert.ids import examples
from skgraph.graph._convert.misread import refuse_dates_as_text, refuse_numbers_as_text

Rule: TypeAlias = dict[str, Any]

NUMBER: Rule = {"kind": "number", "suffixes": [""]}
_FEW_CATEGORIES = 40
_MAX_CATEGORIES = 256
_MAX_WORDS = 1024
# Among many categories or words, a rarer one would only tell its rows apart.
_MIN_COUNT = 5
_WORD = re.compile(r"\w\w+")
_SEPARATOR = re.compile(r"[\s|,;]")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_NUMBERS = "integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"
_DATES = "datetime64", "datetime", "date", "period"
_DATE_PARTS = {"month": "month", "weekday": "day_of_week", "hour": "hour"}
_DAY = pd.Timedelta(days=1)


def learn_rule(name: Hashable, column: pd.Series) -> Rule:
    """Tell the kind of a column, and learn its outputs."""
    if column.isna().all():
        return {"kind": "empty", "suffixes": [""]}
    inferred = pd.api.types.infer_dtype(column)
    if inferred == "complex":
        raise ValueError(
            f"Complex data not supported: split the column {examples([name])} into "
            "its real and imaginary parts."
        )
    if column.dtype.kind in "biuf" or inferred in _NUMBERS:
        return NUMBER
    if inferred in ("timedelta64", "timedelta"):
        return {"kind": "duration", "suffixes": [""]}
    if inferred in _DATES:
        return _learn_date(name, column)
    codes, values = _spelled(column)
    if inferred == "categorical":
        return _learn_category(codes, values)
    if not len(values):
        return {"kind": "empty", "suffixes": [""]}
    counts = np.bincount(codes[codes >= 0])
    if 2 * counts @ _matches(_ISO_DATE.fullmatch, values) > counts.sum():
        return _learn_date(name, column)
    if inferred.startswith("mixed") and not _has_text(column):
        is_number = pd.to_numeric(values, errors="coerce").notna()
        if 2 * counts @ is_number > counts.sum():
            return NUMBER
    sample = pd.Series(values[codes[codes >= 0][:: 1 + len(codes) // 10_000]])
    refuse_dates_as_text(name, sample)
    refuse_numbers_as_text(name, sample)
    is_repeated = counts >= _min_count(len(values))
    n_covered = np.sort(counts * is_repeated)[-_MAX_CATEGORIES:].sum()
    n_phrases = counts @ _matches(_SEPARATOR.search, values)
    if 2 * n_covered > counts.sum() or 2 * n_phrases <= counts.sum():
        return _learn_category(codes, values)
    return _learn_text(codes, values)


def apply_rule(rule: Rule, name: Hashable, column: pd.Series) -> Any:
    """Return the outputs of a column: sparse for categories and text, else dense."""
    match rule["kind"]:
        case "category":
            return _one_hot(rule, *_spelled(column))
        case "text":
            return _tfidf(rule, *_spelled(column))
        case kind if kind == "empty" or column.isna().all():
            return np.full((len(column), len(rule["suffixes"])), np.nan)
        case "date":
            dates = _dates(name, column, rule["zone"])
            parts = [getattr(dates, _DATE_PARTS[part]) for part in rule["parts"]]
            if "origin" in rule:
                parts.append((dates - pd.Timestamp(rule["origin"])).total_seconds())
            return np.column_stack([_since_1970(dates), *parts]).astype(np.float64)
        case "duration":
            return _days(name, column)[:, None]
    return _numbers(name, column)[:, None]


def for_float32(rule: Rule, name: Hashable, column: pd.Series) -> Rule:
    """Add the seconds from a middle day, where float32 would merge some dates.

    It holds a day count since 1970 to about three minutes.
    """
    if rule["kind"] != "date":
        return rule
    dates = _dates(name, column, rule["zone"]).dropna().unique().sort_values()
    if np.diff(_since_1970(dates).astype(np.float32)).all():
        return rule
    origin = str(dates[len(dates) // 2].date())
    return rule | {"suffixes": [*rule["suffixes"], ": seconds"], "origin": origin}


def _since_1970(dates: pd.DatetimeIndex) -> np.ndarray:
    return np.asarray((dates - pd.Timestamp(0, unit="s")) / _DAY)


def _matches(test: Any, values: pd.Index) -> np.ndarray:
    return np.array([bool(test(value)) for value in values.tolist()], dtype=bool)


def _has_text(column: pd.Series) -> bool:
    return any(isinstance(cell, str) and cell.strip() for cell in column.tolist())


def _spelled(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return each cell's code, or -1, and the distinct cells as text of any dtype."""
    try:
        codes, distinct = column.factorize()
    except TypeError:  # lists, such as of tags
        codes, distinct = column.map(_spelling, na_action="ignore").factorize()
    texts = np.array([_spelling(value) or None for value in distinct.tolist()], object)
    merged, values = pd.factorize(texts, sort=True)
    return np.append(merged, -1)[codes], pd.Index(values, dtype=object)


def _spelling(value: Any) -> str:
    if isinstance(value, list | np.ndarray):
        return ", ".join(map(_spelling, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # one missing value turns a column of integers to floats
    return unicodedata.normalize("NFKC", str(value)).strip()


def _min_count(n_distinct: int) -> int:
    return 2 if n_distinct <= _FEW_CATEGORIES else _MIN_COUNT


def _learn_category(codes: np.ndarray, values: pd.Index) -> Rule:
    """Give frequent categories a column each, and one to the others together."""
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    frequent = np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]
    frequent = np.sort(frequent[counts[frequent] >= _min_count(len(values))])
    if len(values) > _FEW_CATEGORIES and 20 * counts[frequent].sum() < counts.sum():
        frequent = frequent[:0]  # ids, of which a few repeat
    categories = values[frequent].tolist()
    has_others, has_missing = 0 < len(frequent) < len(values), bool((codes < 0).any())
    suffixes = [f"={category}" for category in categories]
    return {
        "kind": "category",
        "suffixes": suffixes + [": other"] * has_others + [": missing"] * has_missing,
        "categories": categories,
        "other": len(categories) if has_others else -1,
        "missing": len(categories) + has_others if has_missing else -1,
    }


def _one_hot(rule: Rule, codes: np.ndarray, values: pd.Index) -> sparse.csr_array:
    places = pd.Index(rule["categories"], dtype=object).get_indexer(values)
    places = np.append(np.where(places < 0, rule["other"], places), rule["missing"])
    rows = np.flatnonzero((columns := places[codes]) >= 0)
    shape = len(codes), len(rule["suffixes"])
    return sparse.csr_array((np.ones(len(rows)), (rows, columns[rows])), shape=shape)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _learn_text(codes: np.ndarray, values: pd.Index) -> Rule:
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

    texts = values[codes[codes >= 0][:: 1 + len(codes) // 100_000]]
    vectorizer = TfidfVectorizer(
        analyzer=_words,
        binary=True,
        min_df=2 if len(texts) < 100 * _MIN_COUNT else _MIN_COUNT,
        max_df=0.95,
        max_features=_MAX_WORDS,
    )
    try:
        words = vectorizer.fit(texts).get_feature_names_out().tolist()
    except ValueError:  # no word tells some rows from others
        return _learn_category(codes, values)
    suffixes = [f": {word}" for word in words]
    idf = np.array(vectorizer.idf_)
    return {"kind": "text", "suffixes": suffixes, "words": words, "idf": idf}


def _tfidf(rule: Rule, codes: np.ndarray, values: pd.Index) -> sparse.csr_array:
    """Weigh the words that occur by their rarity, in rows of length 1."""
    place_of = {word: place for place, word in enumerate(rule["words"])}
    found = [
        sorted({place_of[word] for word in _words(text) if word in place_of})
        for text in [*values.tolist(), ""]
    ]
    rows = np.repeat(np.arange(len(found)), [len(places) for places in found])
    columns = np.fromiter(chain.from_iterable(found), dtype=np.intp)
    weights = rule["idf"][columns]
    weights = weights / np.sqrt(np.bincount(rows, weights**2))[rows]
    shape = len(found), len(place_of)
    return sparse.csr_array((weights, (rows, columns)), shape=shape)[codes]


def _learn_date(name: Hashable, column: pd.Series) -> Rule:
    zone = str(getattr(column.dtype, "tz", "UTC"))
    try:
        pd.Timestamp(0, tz=zone)
    except (KeyError, ValueError):  # it has no name under which to store it
        zone = "UTC"
    dates = _dates(name, column, zone).dropna()
    parts = [n for n, part in _DATE_PARTS.items() if getattr(dates, part).nunique() > 1]
    suffixes = ["", *(f": {part}" for part in parts)]
    return {"kind": "date", "suffixes": suffixes, "parts": parts, "zone": zone}


def _dates(name: Hashable, column: pd.Series, zone: str) -> pd.DatetimeIndex:
    """Return what clocks show in ``zone``. Dates without a zone are taken as in it."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        dates = pd.DatetimeIndex(column)
        return dates.tz_convert(zone).tz_localize(None) if dates.tz else dates
    codes, values = _spelled(column)
    dates = pd.to_datetime(values, format="ISO8601", utc=True, errors="coerce")
    if dates.hasnans or column.dtype.kind in "biuf":
        odd = values[dates.isna()] if dates.hasnans else values
        raise ValueError(
            f"The column {examples([name])} holds dates, but also {examples(odd[:1])}. "
            f"Convert it: table[{name!r}] = pd.to_datetime(table[{name!r}], "
            "errors='coerce')."
        )
    has_zone = _matches(re.compile(r":\d\d.*[Z+-]").search, values)
    clocks = dates.tz_convert(zone).tz_localize(None)
    clocks = clocks.where(has_zone, dates.tz_localize(None))
    return clocks.take(codes, fill_value=pd.NaT, allow_fill=True)


def _days(name: Hashable, column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "biufM":
        raise ValueError(
            f"The column {examples([name])} held durations at fit, and now holds "
            f"{column.dtype}. Convert it: pd.to_timedelta(table[{name!r}], unit=...)."
        )
    return (pd.to_timedelta(column) / _DAY).to_numpy(np.float64, na_value=np.nan)


def _numbers(name: Hashable, column: pd.Series) -> np.ndarray:
    if column.dtype.kind not in "biuf":
        cells = column.astype(object)
        if column.dtype.kind != "O" or _has_text(cells):
            refuse_numbers_as_text(name, cells)
            raise ValueError(
                f"The column {examples([name])} held numbers at fit, and now holds "
                f"{examples(cells.dropna()[:1])}. Convert it: table[{name!r}] = "
                f"pd.to_numeric(table[{name!r}], errors='coerce')."
            )
        column = pd.to_numeric(cells, errors="coerce")
        if len(odd := cells[column.isna().to_numpy()].dropna()):
            warnings.warn(
                f"The column {examples([name])} holds {odd.iloc[0]!r:.60} among "
                "numbers. Such cells count as missing values.",
                UserWarning,
                stacklevel=2,
            )
    return column.to_numpy(np.float64, na_value=np.nan)
