"""Cells that hold no value, however the program that wrote them spells that."""

import re

import numpy as np
import pandas as pd

from skgraph.graph._convert.spelling import is_tidy, may_have

SQL_NULLS = r"\N", "NULL", "(null)"
_NULLS = (*SQL_NULLS, "null", "None", "nan", "NaN", "NaT", "<NA>", "N/A", "n/a")
# Namibia is NA, so these stand for a missing value only among numbers.
_NULLS_AMONG_NUMBERS = "na", "none", "null", "nil", "unknown", "missing", "-", "?", "."
_ANY_NULL = f"(?i:{'|'.join(map(re.escape, _NULLS + _NULLS_AMONG_NUMBERS))})"
FAILED_FORMULAS = "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"
_LONGEST = 12  # characters, with some spaces


def is_blank(column: pd.Series) -> np.ndarray:
    """Mark the cells that are missing or hold only spaces."""
    if column.dtype.kind != "O":
        return column.isna().to_numpy()
    return blank_codes(*column.factorize())


def blank_codes(codes: np.ndarray, values: pd.Index) -> np.ndarray:
    """`is_blank` for a column that is factorised."""
    if values.dtype.kind != "O" or not may_have(values, r"\s*"):
        return codes < 0
    blanks = [isinstance(v, str) and not v.strip() for v in values.tolist()]
    return np.array([*blanks, True])[codes]


def are_clean(ids: pd.Index) -> bool:
    """Tell quickly that no id is blank, a null, a failed formula or spelt untidily."""
    # Most ids have a digit, which ends the search before it tries each word.
    odd = rf"#[^\0]*|(?=[^\d\0]*\0){_ANY_NULL}?"
    return ids.dtype.kind in "iu" or is_tidy(ids, unless=odd)


def nulls_among(ids: pd.Index) -> list[str]:
    """Return those of the distinct ids that spell a missing value."""
    if ids.dtype.kind != "O" or not may_have(ids, rf"\s*{_ANY_NULL}\s*"):
        return []
    short = [v for v in ids.tolist() if isinstance(v, str) and len(v) <= _LONGEST]
    nulls = [text for text in short if text.strip() in _NULLS]
    doubtful = [text for text in short if text.strip().lower() in _NULLS_AMONG_NUMBERS]
    if doubtful:
        others = ids[~ids.isin(nulls + doubtful)].astype(str).str.strip()
        others = others[others != ""]
        if len(others) and pd.to_numeric(others, errors="coerce").notna().all():
            return list(dict.fromkeys(nulls + doubtful))
    return nulls
