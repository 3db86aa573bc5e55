"""Telling numbers that were read as text from categories."""

from collections.abc import Hashable

import pandas as pd

from skgraph.graph._convert.ids import examples

_WITH_SEPARATORS = r"[-+\u2212(]?[$€£¥]?\s?-?\d[\d,.'\u2019\s\xa0\u202f]*[$€£¥%]?\)?"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_FORMS = (
    r"\d\d?[/.-]\d\d?[/.-]\d{4}",
    r"\d\d?/\d\d?/\d\d",
    r"\d{4}/\d\d?/\d\d?",
    rf"\d\d?[ -]{_MONTH}[ -]\d\d(\d\d)?",
    rf"{_MONTH} \d\d?, \d{{4}}",
)
_LOCAL_DATE = rf"(?i)({'|'.join(_DATE_FORMS)})( \d\d?:.*)?"


def refuse_dates_as_text(name: Hashable, cells: pd.Series) -> None:
    """Refuse to guess which number of a date is its day."""
    is_date = cells.astype(object).str.fullmatch(_LOCAL_DATE)
    if 2 * is_date.sum() > len(cells):
        raise ValueError(
            f"The column {examples([name])} holds dates as text, such as "
            f"{examples(cells[is_date][:1])}. Say how to read them: table[{name!r}] = "
            f"pd.to_datetime(table[{name!r}], dayfirst=...)."
        )


def refuse_numbers_as_text(name: Hashable, column: pd.Series) -> None:
    """Name the cause if most cells of a column of text spell numbers."""
    cells = column.dropna().astype(str).astype(object).str.strip()
    is_plain = pd.to_numeric(cells, errors="coerce").notna()
    is_number = is_plain | cells.str.fullmatch(_WITH_SEPARATORS)
    if 2 * is_number.sum() <= len(cells):
        return
    if (odd := cells[is_number & ~is_plain]).size:
        cause = f"numbers with separators, such as {examples(odd[:1])}"
        remedy = (
            "Strip any unit, and tell pd.read_csv what they mean, as by decimal=',' or "
            "thousands=','."
        )
    elif (odd := cells[~is_number]).size:
        cause = f"numbers among other text, such as {examples(odd[:1])}"
        remedy = (
            "Fix those cells, or mark them as missing by pd.read_csv(na_values=...)."
        )
    else:
        cause = "numbers that are not stored as such"
        remedy = "Convert it with pd.to_numeric."
    raise ValueError(
        f"The features in column {examples([name])} are not numbers: it holds {cause}. "
        f"{remedy} If they are categories, use table.astype({{{name!r}: 'category'}})."
    )
