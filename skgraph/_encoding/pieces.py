"""Arithmetic by column on some rows of a table, whether they are dense or sparse."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from skgraph._compiled.jit import frozen
from skgraph._compiled.nn import scaling as loops

Matrix: TypeAlias = np.ndarray | sparse.csr_array

_CHUNK_SIZE = 2**17
_FLOATS = np.float32, np.float64


def chunks(n_rows: int, row_size: int) -> Iterator[slice]:
    """Cut the rows into pieces whose float64 copies fit the processor's cache."""
    step = max(_CHUNK_SIZE // row_size, 1)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def as_floats(table: Any) -> Any:
    """Return the narrowest floats that hold these numbers."""
    if table.dtype in _FLOATS:
        return table
    return table.astype(np.promote_types(table.dtype, np.float32))


def values_of(piece: Any) -> np.ndarray:
    """Return the stored values, which are not a copy."""
    return piece.data if sparse.issparse(piece) else piece


def copied(table: Any, rows: np.ndarray, as_sparse: bool) -> Any:
    """Return ``table[rows]`` as float32 or float64."""
    is_converted = as_sparse and not sparse.issparse(table)
    piece = _sparse_rows(table, rows) if is_converted else as_floats(table[rows])
    piece = piece if piece.dtype in _FLOATS else piece.astype(np.float64)
    return piece.toarray() if sparse.issparse(piece) and not as_sparse else piece


def transposed(table: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return ``table[np.ix_(rows, columns)].T`` as a new dense array."""
    if sparse.issparse(table):
        return table[:, columns][rows].T.toarray("C")
    if table.dtype not in _FLOATS or table.size < _CHUNK_SIZE:  # spares compiling
        return table[np.ix_(rows, columns)].T.copy()
    out = np.empty((len(columns), len(rows)), table.dtype)
    loops.gather_columns(_read_only(table), rows, columns, out)
    return out


def in_units(
    table: Any, rows: np.ndarray, offset: Any, unit: Any, as_sparse: bool, dtype: type
) -> Any:
    """Return ``(table[rows] - offset) / unit``, which is rounded only at the end."""
    shape = len(rows), table.shape[1]
    offset, unit = (_for_each(shape[1], one) for one in (offset, unit))
    if not _is_readable(table, as_sparse):
        table, rows = copied(table, rows, as_sparse), np.arange(len(rows))
        if as_sparse:
            table.sum_duplicates()
    rows = frozen(rows, np.int64)
    if not as_sparse:
        out: np.ndarray = np.empty(shape, dtype)
        loops.gather_in_units(_read_only(table), rows, offset, unit, out)
        return out
    shifted = np.append(np.flatnonzero(offset), shape[1])
    n_stored = int((table.indptr[rows + 1] - table.indptr[rows]).sum())
    most = n_stored + (len(shifted) - 1) * shape[0]
    index = sparse.get_index_dtype(maxval=max(most, *shape))
    indptr, indices = np.zeros(shape[0] + 1, index), np.empty(most, index)
    values: np.ndarray = np.empty(most, dtype)
    matrix = frozen(table.indptr), frozen(table.indices), frozen(table.data)
    loops.gather_stored_in_units(
        matrix, rows, offset, unit, shifted, (indptr, indices, values)
    )
    return sparse.csr_array((values, indices, indptr), shape)


def multiply_columns(piece: Any, gain: Any) -> None:
    """Multiply each column by its gain, in place."""
    gain = _for_each(piece.shape[1], gain)
    if sparse.issparse(piece):
        loops.multiply_stored(frozen(piece.indices), piece.data, gain)
    else:
        loops.multiply_columns(piece, gain)


def add_by_column(piece: Any, values: np.ndarray, totals: np.ndarray) -> None:
    """Add numbers that are laid out as a piece's values to their columns' totals."""
    if sparse.issparse(piece):
        loops.add_stored(frozen(piece.indices), values, totals)
    else:
        totals += values.sum(axis=0, dtype=np.float64)


def _for_each(n_columns: int, values: Any) -> np.ndarray:
    return frozen(np.broadcast_to(values, n_columns), np.float64)


def _read_only(table: np.ndarray) -> np.ndarray:
    """Unlike `frozen`, copy no table, whatever its layout."""
    view = np.asarray(table).view()
    view.flags.writeable = False
    return view


def _is_readable(table: Any, as_sparse: bool) -> bool:
    """Tell whether the compiled loops can read a table where it is."""
    if table.dtype not in _FLOATS or sparse.issparse(table) != as_sparse:
        return False
    return not as_sparse or table.has_canonical_format


def _sparse_rows(table: np.ndarray, rows: np.ndarray) -> sparse.csr_array:
    width, entries, values = table.shape[1], [], []
    for part in chunks(len(rows), width):  # several times as fast as SciPy
        chunk = as_floats(table[rows[part]]).ravel()
        found = np.flatnonzero(chunk != 0)
        entries.append(found + part.start * width)
        values.append(chunk[found])
    places = np.concatenate(entries)
    indptr = np.searchsorted(places, np.arange(len(rows) + 1) * width)
    parts = np.concatenate(values), places % width, indptr
    return sparse.csr_array(parts, shape=(len(rows), width))
