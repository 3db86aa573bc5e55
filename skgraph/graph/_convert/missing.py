"""Cells that hold no value, however the program that wrote them spells that."""

import re

import numpy as np
import pandas as pd

from skgraph.graph._convert.spelling import may_have

SQL_NULLS = r"\N", "NULL", "(null)"
_NULLS = (*SQL_NULLS, "null", "None", "nan", "NaN", "NaT", "<NA>", "N/A", "n/a")
# Namibia is NA, so these stand for a missing value only among numbers.
_NULLS_AMONG_NUMBERS = "na", "none", "null", "nil", "unknown", "missing", "-", "?", "."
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


def nulls_among(ids: pd.Index) -> list[str]:
    """Return those of the distinct ids that spell a missing value."""
    words = "|".join(map(re.escape, _NULLS + _NULLS_AMONG_NUMBERS))
    if ids.dtype.kind != "O" or not may_have(ids, rf"\s*(?i:{words})\s*"):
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
