"""Turning a table of features into a network's input.

Every choice here follows from the values, never from whether they came dense or
sparse, so that both give the same model.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from skgraph._compiled.nn.scaling import COST
from skgraph._compiled.threads import map_blocks
from skgraph._encoding.pieces import (
    Matrix,
    add_by_column,
    chunks,
    copied,
    in_units,
    multiply_columns,
    transposed,
    values_of,
)
from skgraph._io.mapped import is_mapped
from skgraph.graph._blocks import row_blocks

# Up to this share of non-zeros, the sparse product is the quicker one.
_MAX_SPARSE_DENSITY = 0.2
# So many rows of a longer table place its medians within half a percentile.
_MEDIAN_ROWS = 2**16
# The most values that learning the scaling holds at once.
_HELD_VALUES = 2**22


def holds(test: Callable[[Any], Any], matrix: Any) -> bool:
    """Tell whether a float passes a test such as ``np.isnan``, copying little."""
    values = np.asarray(matrix.data)[:, None] if sparse.issparse(matrix) else matrix
    parts = chunks(*values.shape) if values.size and values.dtype.kind == "f" else ()
    return any(test(values[part]).any() for part in parts)


def learn_scaling(
    features: Matrix,
    enabled: bool,
    by_column: bool = True,
    allows_unit_rows: bool = True,
) -> dict[str, Any]:
    """Return the arguments for `scaled`.

    In a table of zeros and ones, such as a bag of words, rare columns weigh more and
    each row is scaled to length 1, which loses nothing. In any other, each column is
    measured from its usual value: the median, or 0 if it is mostly 0. Deviations of
    the usual size stay in proportion and larger ones grow as their logarithm, so no
    outlier can flatten the rest. Dense columns get a variance of about 2: the 1 that
    Glorot's initialisation assumes, and as much again for the half that ReLU drops.
    Without any, or without ``by_column``, rows get a mean squared norm of 1.
    """
    n_rows, n_columns = features.shape
    counts, n_ones = _count(features)
    keep_sparse = bool(counts.sum() <= _MAX_SPARSE_DENSITY * n_rows * n_columns)
    if not enabled:
        return {"keep_sparse": keep_sparse}
    if allows_unit_rows and n_ones == counts.sum():
        rarity = 1 + np.log((1 + n_rows) / (1 + counts))
        return {"keep_sparse": keep_sparse, "gain": np.sqrt(rarity), "unit_rows": True}

    dense_columns = np.flatnonzero(counts > n_rows / 2)
    offset = _usual_values(features, dense_columns)

    def column_sums(unit: Any, dtype: type, *functions: Any) -> np.ndarray:
        def of_rows(start: int, stop: int) -> np.ndarray:
            totals = np.zeros((len(functions), n_columns))
            for part in chunks(stop - start, row_size):
                rows = start + np.arange(*part.indices(stop - start))
                piece = in_units(features, rows, offset, unit, keep_sparse, dtype)
                for total, function in zip(totals, functions, strict=True):
                    add_by_column(piece, function(values_of(piece)), total)
            return totals

        row_size = 1 + int(counts.sum()) // n_rows if keep_sparse else n_columns
        min_rows = 1 + 8 * n_columns // row_size  # each block holds all the totals
        work = COST * n_rows * row_size
        return np.sum(map_blocks(of_rows, n_rows, work, min_rows), axis=0)

    sizes, logs = column_sums(
        1.0, np.float64, lambda v: v != 0, lambda v: np.log(abs(v) + (v == 0))
    )
    unit = 4 * np.exp(logs / np.maximum(sizes, 1))
    (squares,) = column_sums(unit, np.float32, lambda v: np.arcsinh(v) ** 2)

    # A constant column stays a constant: propagating it tells degrees apart.
    is_constant = (sizes == 0) & (offset != 0)
    unit[is_constant], offset[is_constant] = offset[is_constant], 0
    sizes[is_constant], squares[is_constant] = n_rows, n_rows * np.arcsinh(1) ** 2
    gain = np.sqrt(
        n_rows * sizes / max(sizes.sum(), 1) / np.where(squares, squares, np.inf)
    )
    if by_column:
        gain *= np.sqrt(max(2 * len(dense_columns), 1))
    return {"keep_sparse": keep_sparse, "offset": offset, "unit": unit, "gain": gain}


def scaled(
    features: Matrix,
    rows: np.ndarray,
    *,
    keep_sparse: bool,
    unit_rows: bool = False,
    offset: np.ndarray | None = None,
    unit: Any = None,
    gain: Any = None,
) -> Matrix:
    """Return rows of ``gain * arcsinh((x - offset) / unit)``, as far as given."""

    def of_rows(some: np.ndarray) -> Any:
        if unit is not None:
            zero = 0.0 if offset is None else offset
            piece = in_units(features, some, zero, unit, keep_sparse, np.float32)
            np.arcsinh(values_of(piece), out=values_of(piece))
        elif offset is not None:
            piece = in_units(features, some, offset, 1.0, keep_sparse, np.float64)
        else:
            piece = copied(features, some, keep_sparse)
        if gain is not None:
            multiply_columns(piece, gain)
        if unit_rows:
            norms = row_norms(piece)
            norms[norms == 0] = 1
            values_of(piece)[...] /= (
                np.repeat(norms, np.diff(piece.indptr))
                if keep_sparse
                else norms[:, None]
            )
        return piece.astype(np.float32, copy=False)

    if keep_sparse:
        return of_rows(rows)
    out = np.empty((len(rows), features.shape[1]), dtype=np.float32)

    def fill(start: int, stop: int) -> None:
        for part in chunks(stop - start, out.shape[1]):
            out[start:stop][part] = of_rows(rows[start:stop][part])

    map_blocks(fill, len(rows), COST * out.size)
    return out


def usual_values(features: Matrix) -> np.ndarray:
    """Return the median of each column, or 0 if it is mostly 0."""
    filled = np.flatnonzero(_count(features)[0] > features.shape[0] / 2)
    return _usual_values(features, filled)


def _usual_values(features: Any, filled: np.ndarray) -> np.ndarray:
    """Return the lower medians of the ``filled`` columns, and 0 for the others."""
    n_rows, usual = features.shape[0], np.zeros(features.shape[1])
    rows = np.arange(n_rows)
    if n_rows > 2 * _MEDIAN_ROWS:
        rows = np.sort(np.random.default_rng(0).integers(n_rows, size=_MEDIAN_ROWS))
    stays_on_disk = is_mapped(features) and not sparse.issparse(features)
    if len(rows) < n_rows and not stays_on_disk:
        features, rows = features[rows], np.arange(len(rows))
    n_values = len(rows) * len(filled)
    n_groups = max(n_values // _HELD_VALUES * stays_on_disk, 8)
    n_groups = 1 if n_values < _HELD_VALUES // 4 else n_groups  # each takes a pass
    groups = np.array_split(filled, n_groups)

    def fill(start: int, stop: int) -> None:
        for columns in filter(len, groups[start:stop]):
            values = transposed(features, rows, columns)
            values.sort()  # vectorised, and so quicker than a partition
            usual[columns] = values[:, (len(rows) - 1) // 2]

    # Each thread holds a group, and whoever maps a table has no room for many.
    map_blocks(fill, n_groups, COST * n_values * (not stays_on_disk))
    return usual


def _count(features: Any) -> tuple[np.ndarray, int]:
    """Return the number of non-zeros in each column, and of ones in all."""
    if sparse.issparse(features):
        counts, n_ones = np.zeros(features.shape[1]), 0
        for block, _ in row_blocks(features):
            add_by_column(block, block.data != 0, counts)
            n_ones += int(np.count_nonzero(block.data == 1))
        return counts, n_ones

    def of_rows(start: int, stop: int) -> tuple[np.ndarray, int]:
        counts, n_ones = np.zeros(features.shape[1], dtype=int), 0
        for part in chunks(stop - start, features.shape[1]):
            piece = features[start:stop][part]
            counts += (piece != 0).sum(axis=0, dtype=np.int32)
            n_ones += int(np.count_nonzero(piece == 1))
        return counts, n_ones

    by_block = map_blocks(of_rows, len(features), COST * features.size // 2)
    each_count, each_n_ones = zip(*by_block, strict=True)
    return np.sum(each_count, axis=0), sum(each_n_ones)
