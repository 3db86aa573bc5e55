"""Turning a table of features into a network's input.

Every choice here follows from the values, never from whether they came dense or
sparse, so that both give the same model.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._ids import examples
from skgraph.graph._tables import Table

Matrix: TypeAlias = np.ndarray | sparse.csr_array

# Up to this share of non-zeros, the sparse product is the quicker one.
_MAX_SPARSE_DENSITY = 0.2
_CHUNK_SIZE = 2**17


def as_numbers(table: Table) -> Matrix:
    """Return the table as finite floats, or say what keeps it from being that."""
    if isinstance(table, pd.DataFrame):
        table = _frame_values(table)
    if table.dtype.kind not in "biuf":
        table = _frame_values(pd.DataFrame(table).infer_objects())
    if table.dtype not in (np.float32, np.float64):
        table = table.astype(np.promote_types(table.dtype, np.float32))
    values = table.data if sparse.issparse(table) else table
    if values.size and not np.isfinite([values.min(), values.max()]).all():
        raise ValueError(
            "The features contain NaN or infinity. Fill the gaps, as with "
            "preprocessor=SimpleImputer() from sklearn.impute."
        )
    return table


def _frame_values(frame: pd.DataFrame) -> np.ndarray:
    others = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]
    if others:
        raise ValueError(
            f"The features in columns {examples(others)} are not numbers. Encode them, "
            f"as with preprocessor=make_column_transformer((OneHotEncoder(), "
            f"{others[:3]}), remainder='passthrough'), or drop them."
        )
    is_single = (frame.dtypes == np.float32).all()
    return frame.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)


def learn_scaling(features: Matrix, enabled: bool) -> dict[str, np.ndarray | bool]:
    """Return the arguments for `scaled` that put all columns on one scale.

    A column that is mostly non-zero is a measurement, and is standardised. In the
    others 0 means absent: it stays 0, and the values present get a mean square of 1.
    A common factor then gives the rows a mean squared norm of 1.
    """
    n_rows, n_columns = features.shape
    counts, sums = _column_sums(features, np.zeros(n_columns), (0, 1))
    is_measurement = counts > n_rows / 2
    keep_sparse = bool(counts.sum() <= _MAX_SPARSE_DENSITY * n_rows * n_columns)
    offset, scale = np.zeros(n_columns), np.ones(n_columns)
    if enabled:
        offset = np.where(is_measurement, sums / n_rows, 0)
        (squares,) = _column_sums(features, offset, (2,))
        # A constant column stays a constant: propagating it tells degrees apart.
        is_constant = squares <= n_rows * (1e-12 * offset) ** 2
        squares[is_constant] = n_rows * offset[is_constant] ** 2
        offset[is_constant] = 0
        sizes = np.where(is_measurement, n_rows, counts)
        scale = np.sqrt(sizes / np.where(squares > 0, squares, np.inf))
        scale *= np.sqrt(n_rows / max(sizes.sum(), 1))
    return {"offset": offset, "scale": scale, "keep_sparse": keep_sparse}


def scaled(
    features: Matrix,
    rows: np.ndarray,
    *,
    offset: np.ndarray,
    scale: np.ndarray,
    keep_sparse: bool,
) -> Matrix:
    """Return ``(features[rows] - offset) * scale`` in float32."""
    if keep_sparse:
        if sparse.issparse(features):
            out = features[rows].astype(np.float64)
            out.eliminate_zeros()
        else:
            chunks = [features[rows[part]] for part in _chunks(len(rows), len(scale))]
            out = sparse.vstack([_as_sparse(chunk) for chunk in chunks], "csr")
        if offset.any():
            ones = sparse.csr_array(np.ones((len(rows), 1)))
            out = out - (ones @ sparse.csr_array(offset[None])).sorted_indices()
        out.data = (out.data * scale[out.indices]).astype(np.float32)
        return out
    out = np.empty((len(rows), len(scale)), dtype=np.float32)
    for part in _chunks(*out.shape):
        chunk = features[rows[part]]
        chunk = (chunk.toarray() if sparse.issparse(chunk) else chunk) - offset
        np.multiply(chunk, scale, out=out[part], casting="same_kind")
    return out


def _as_sparse(dense: np.ndarray) -> sparse.csr_array:
    """Several times as fast as SciPy's conversion."""
    entries = np.flatnonzero(dense != 0)
    indptr = np.searchsorted(entries, np.arange(len(dense) + 1) * dense.shape[1])
    parts = dense.ravel()[entries], entries % dense.shape[1], indptr
    return sparse.csr_array(parts, shape=dense.shape)


def _column_sums(
    features: Matrix, offset: np.ndarray, powers: tuple[int, ...]
) -> np.ndarray:
    """Sum powers of ``features - offset`` by column; power 0 counts the non-zeros."""
    n_rows, n_columns = features.shape
    totals = np.zeros((len(powers), n_columns))
    if sparse.issparse(features):
        columns = features.indices
        values = features.data - offset[columns]
        n_unstored = n_rows - np.bincount(columns, minlength=n_columns)
        for total, power in zip(totals, powers, strict=True):
            total += np.bincount(columns, _power(values, power), minlength=n_columns)
            total += n_unstored * _power(-offset, power)
        return totals
    for part in _chunks(n_rows, n_columns):
        values = features[part] - offset
        totals += [_power(values, power).sum(axis=0) for power in powers]
    return totals


def _power(values: np.ndarray, power: int) -> np.ndarray:
    return values != 0 if power == 0 else values if power == 1 else values * values


def _chunks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Cut the rows into pieces whose float64 copies fit the processor's cache."""
    step = max(_CHUNK_SIZE // n_columns, 1)
    return (slice(start, start + step) for start in range(0, n_rows, step))
