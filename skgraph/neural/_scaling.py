"""Turning a table of features into a network's input.

Every choice here follows from the values, never from whether they came dense or
sparse, so that both give the same model.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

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
        table = _frame_values(pd.DataFrame(table))
    if table.dtype not in (np.float32, np.float64):
        table = table.astype(np.promote_types(table.dtype, np.float32))
    values: Any = table.data if sparse.issparse(table) else table
    if values.size and not np.isfinite([values.min(), values.max()]).all():
        raise ValueError(
            "The features contain NaN or infinity. Fill the gaps, as with "
            "preprocessor=SimpleImputer() from sklearn.impute."
        )
    return table


def _frame_values(frame: pd.DataFrame) -> np.ndarray:
    frame = frame.infer_objects()
    others = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]
    if others:
        raise ValueError(
            f"The features in columns {examples(others)} are not numbers. Drop them, "
            "or encode them, as with preprocessor=make_column_transformer(("
            f"OneHotEncoder(), {others[:3]}), remainder='passthrough')."
        )
    is_single = (frame.dtypes == np.float32).all()
    return frame.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)


def learn_scaling(features: Matrix, enabled: bool) -> dict[str, Any]:
    """Return the arguments for `scaled` that give rows a mean squared norm of 1.

    In a table of zeros and ones, such as a bag of words, each row is scaled by itself,
    which loses nothing. In any other, all columns get one scale. One that is mostly
    non-zero is standardised; in the others 0 means absent, and stays 0.
    """
    n_rows, n_columns = features.shape
    if not n_columns:
        raise ValueError("The features have no columns. Pass some, or features=None.")
    counts, n_ones = _count(features)
    scaling = {
        "offset": np.zeros(n_columns),
        "scale": np.ones(n_columns),
        "unit_rows": bool(enabled and n_ones == counts.sum()),
        "keep_sparse": bool(counts.sum() <= _MAX_SPARSE_DENSITY * n_rows * n_columns),
    }
    if not enabled or scaling["unit_rows"]:
        return scaling
    is_filled = counts > n_rows / 2
    offset = np.where(is_filled, _sums(features) / n_rows, 0)
    squares = _squares(features, offset)
    # A constant column stays a constant: propagating it tells degrees apart.
    is_constant = squares <= n_rows * (1e-12 * offset) ** 2
    squares[is_constant] = n_rows * offset[is_constant] ** 2
    offset[is_constant] = 0
    sizes = np.where(is_filled, n_rows, counts)
    scale = np.sqrt(sizes / np.where(squares > 0, squares, np.inf))
    return scaling | {"offset": offset, "scale": scale * np.sqrt(n_rows / sizes.sum())}


def scaled(
    features: Matrix,
    rows: np.ndarray,
    *,
    offset: np.ndarray,
    scale: np.ndarray,
    unit_rows: bool,
    keep_sparse: bool,
) -> Matrix:
    """Return ``(features[rows] - offset) * scale`` in float32."""
    if keep_sparse:
        out = _sparse_rows(features, rows)
        if offset.any():
            ones = sparse.csr_array(np.ones((len(rows), 1)))
            out = out - (ones @ sparse.csr_array(offset[None])).sorted_indices()
        out.data = out.data * scale[out.indices]
        if unit_rows:
            out = normalize(out, copy=False)
        out.data = out.data.astype(np.float32)
        return out
    out = np.empty((len(rows), len(scale)), dtype=np.float32)
    for part in _chunks(*out.shape):
        chunk = features[rows[part]]
        chunk = (chunk.toarray() if sparse.issparse(chunk) else chunk) - offset
        chunk *= scale
        if unit_rows:
            chunk = normalize(chunk, copy=False)
        out[part] = chunk
    return out


def _sparse_rows(features: Matrix, rows: np.ndarray) -> sparse.csr_array:
    if sparse.issparse(features):
        return features[rows]
    width, entries, values = features.shape[1], [], []
    for part in _chunks(len(rows), width):  # several times as fast as SciPy
        chunk = features[rows[part]].ravel()
        found = np.flatnonzero(chunk != 0)
        entries.append(found + part.start * width)
        values.append(chunk[found])
    places = np.concatenate(entries)
    indptr = np.searchsorted(places, np.arange(len(rows) + 1) * width)
    parts = np.concatenate(values), places % width, indptr
    return sparse.csr_array(parts, shape=(len(rows), width))


def _count(features: Any) -> tuple[np.ndarray, int]:
    """Return the number of non-zeros in each column, and of ones in all."""
    if sparse.issparse(features):
        counts = _by_column(features, features.data != 0)
        return counts, int(np.count_nonzero(features.data == 1))
    chunks = [features[part] for part in _chunks(*features.shape)]
    total = sum((chunk != 0).sum(axis=0) for chunk in chunks)
    return np.asarray(total), sum(int(np.count_nonzero(c == 1)) for c in chunks)


def _sums(features: Any) -> np.ndarray:
    if sparse.issparse(features):
        return _by_column(features, features.data)
    return features.sum(axis=0, dtype=np.float64)


def _squares(features: Any, offset: np.ndarray) -> np.ndarray:
    """Return the sum of each column's squared distances from its offset."""
    if sparse.issparse(features):
        stored = _by_column(features, (features.data - offset[features.indices]) ** 2)
        return stored + (features.shape[0] - _by_column(features, None)) * offset**2
    chunks = (features[part] - offset for part in _chunks(*features.shape))
    return np.asarray(sum(np.einsum("ij,ij->j", chunk, chunk) for chunk in chunks))


def _by_column(matrix: sparse.csr_array, values: np.ndarray | None) -> np.ndarray:
    return np.bincount(matrix.indices, values, minlength=matrix.shape[1])


def _chunks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Cut the rows into pieces whose float64 copies fit the processor's cache."""
    step = max(_CHUNK_SIZE // n_columns, 1)
    return (slice(start, start + step) for start in range(0, n_rows, step))
