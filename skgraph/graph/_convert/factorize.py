"""Numbering the ids in columns of a table, in order of first appearance."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_object_dtype
from scipy import sparse

Ends: TypeAlias = tuple[np.ndarray, pd.Index]
"""Codes, and their ids in order of first appearance. A missing value has -1."""

# Fewer cells are not worth compiling for, and the numbers of more might overflow.
_MANY_TEXTS = range(2**18, 2**31)
_ROWS_AT_ONCE = 2**12  # their texts stay in the cache


def are_alike(first: pd.Series, second: pd.Series) -> bool:
    """Tell whether two columns hold integers, or text, of one type."""
    dtype = first.dtype
    if dtype != second.dtype:
        return False
    if is_object_dtype(dtype):
        return all(isinstance(id_, str) for id_ in (*first.head(1), *second.head(1)))
    return dtype.kind in "iu" or isinstance(dtype, pd.StringDtype)


def factorize(*columns: pd.Series) -> Ends:
    """Number the cells of one column, or of two that `are_alike`, row by row."""
    dtype, size = columns[0].dtype, len(columns) * len(columns[0])
    has_objects = is_object_dtype(dtype) or getattr(dtype, "storage", None) == "python"
    if has_objects and size in _MANY_TEXTS:
        with suppress(TypeError, ValueError):
            codes, texts = _of_texts([np.asarray(column) for column in columns])
            return codes, pd.Index(texts, dtype=dtype, copy=False)
    cells = columns[0]
    if len(columns) > 1 and (has_objects or isinstance(dtype, np.dtype)):
        cells = pd.Series(np.column_stack(columns).ravel(), dtype=dtype, copy=False)
    elif len(columns) > 1:
        in_turn = np.arange(size).reshape(len(columns), -1).T.ravel()
        cells = pd.Series(pd.concat(columns).array.take(in_turn), copy=False)
    codes, ids = cells.factorize()
    return codes.astype(sparse.get_index_dtype(maxval=len(ids))), ids


def _of_texts(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Raise an error if a cell is no text, or is not encoded without a zero byte."""
    from skgraph._compiled.graph import texts  # numba is slow to import

    codes = np.empty((len(columns[0]), len(columns)), np.int32)
    table, distinct, count = np.zeros((16 * _ROWS_AT_ONCE, 2), np.uint64), [], 0
    for start in range(0, len(codes), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        cells = np.column_stack([column[rows] for column in columns]).ravel()
        letters = np.frombuffer("\0".join([*cells.tolist(), ""]).encode(), np.uint8)
        keys, own = np.empty((len(cells), 2), np.uint64), codes[rows].ravel()
        if texts.hash_texts(letters, keys) != len(keys):
            raise ValueError
        if 2 * count > len(table):
            held = table[table[:, 1] > 0]
            table = np.zeros((4 * len(table), 2), np.uint64)
            texts.number_keys(held, table, 0, np.empty(count, np.int32))
        n_before, count = count, texts.number_keys(keys, table, count, own)
        places = np.maximum.accumulate(own).searchsorted(np.arange(n_before, count))
        distinct.append(cells[places])
    return codes.ravel(), np.concatenate(distinct)
