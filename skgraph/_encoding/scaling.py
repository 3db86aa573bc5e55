"""Turning a table of features into a network's input.

Every choice here follows from the values, never from whether they came dense or
sparse, so that both give the same model.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from skgraph._compiled.nn.scaling import COST, gather_in_units, multiply_columns
from skgraph._compiled.threads import map_blocks
from skgraph._io.mapped import is_mapped
from skgraph.graph._blocks import row_blocks

Matrix: TypeAlias = np.ndarray | sparse.csr_array

# Up to this share of non-zeros, the sparse product is the quicker one.
_MAX_SPARSE_DENSITY = 0.2
_CHUNK_SIZE = 2**17
# So many rows of a longer table place its medians within half a percentile.
_MEDIAN_ROWS = 2**16
# The most values that learning the scaling holds at once.
_HELD_VALUES = 2**22
# Fewer values are not worth loading a compiled loop.
_COMPILED_VALUES = 2**20
_FLOATS = np.float32, np.float64


def holds(test: Callable[[Any], Any], matrix: Any) -> bool:
    """Tell whether a float passes a test such as ``np.isnan``, copying little."""
    values = np.asarray(matrix.data)[:, None] if sparse.issparse(matrix) else matrix
    parts = _chunks(*values.shape) if values.size and values.dtype.kind == "f" else ()
    return any(test(values[part]).any() for part in parts)


def as_floats(table: Any) -> Any:
    """Return the narrowest floats that hold these numbers."""
    if table.dtype in _FLOATS:
        return table
    return table.astype(np.promote_types(table.dtype, np.float32))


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
    n_parts, every = 1 + int(counts.sum()) // _HELD_VALUES, np.arange(n_rows)

    is_held = keep_sparse and n_parts == 1
    held = is_held and [*_deviations(features, every, offset, keep_sparse)]

    def column_sums(*functions: Callable[[Any, Any], np.ndarray]) -> Any:
        def of_rows(rows: np.ndarray) -> np.ndarray:
            totals = np.zeros((len(functions), n_columns))
            for piece in held or _deviations(features, rows, offset, keep_sparse):
                values, columns = _entries(piece)
                totals += [_by_column(piece, f(values, columns)) for f in functions]
            return totals

        if keep_sparse:
            return sum(map(of_rows, np.array_split(every, min(n_parts, n_rows))))
        return sum(_over_rows(lambda a, b: of_rows(every[a:b]), features))

    sizes, logs = column_sums(
        lambda v, _: v != 0, lambda v, _: np.log(abs(v) + (v == 0))
    )
    unit = 4 * np.exp(logs / np.maximum(sizes, 1))
    (squares,) = column_sums(lambda v, columns: _squash(v, unit[columns]) ** 2)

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
    width = features.shape[1:]
    is_large = len(rows) * width[0] >= _COMPILED_VALUES
    is_plain = isinstance(features, np.ndarray) and features.dtype in _FLOATS
    if (
        is_large
        and is_plain
        and not keep_sparse
        and getattr(offset, "shape", ()) == width
    ):
        return _scaled_quickly(features, rows, offset, unit, gain)

    def finish(piece: Any) -> Any:
        values, columns = _entries(piece)
        if unit is not None:
            values[...] = _squash(values, unit[columns])
        if gain is not None:
            values *= gain[columns]
        if unit_rows:
            norms = row_norms(piece)
            norms[norms == 0] = 1
            values /= (
                np.repeat(norms, np.diff(piece.indptr))
                if keep_sparse
                else norms[:, None]
            )
        return piece.astype(np.float32, copy=False)

    pieces = map(finish, _deviations(features, rows, offset, keep_sparse))
    if keep_sparse:
        return next(pieces)
    out = np.empty((len(rows), features.shape[1]), dtype=np.float32)
    for part, piece in zip(_chunks(*out.shape), pieces, strict=True):
        out[part] = piece
    return out


def _scaled_quickly(
    features: Any, rows: np.ndarray, offset: Any, unit: Any, gain: Any
) -> np.ndarray:
    """Give the very numbers of `scaled`, with no copy on the way."""
    out = np.empty((len(rows), len(offset)), dtype=np.float32)

    def fill(start: int, stop: int) -> None:
        for part in _chunks(stop - start, len(offset)):
            piece = out[start:stop][part]
            gather_in_units(features, rows[start:stop][part], offset, unit, piece)
            multiply_columns(np.arcsinh(piece, out=piece), gain)

    map_blocks(fill, len(rows), COST * out.size)
    return out


def _squash(values: np.ndarray, unit: np.ndarray) -> np.ndarray:
    return np.arcsinh((values / unit).astype(np.float32))


def _deviations(
    features: Any, rows: np.ndarray, offset: np.ndarray | None, keep_sparse: bool
) -> Iterator[Matrix]:
    """Yield a copy of ``features[rows] - offset``: one sparse piece, or dense ones."""
    if keep_sparse:
        piece = as_floats(_sparse_rows(features, rows))
        if offset is not None and offset.any():
            ones = sparse.csr_array(np.ones((len(rows), 1)))
            piece = piece - (ones @ sparse.csr_array(offset[None])).sorted_indices()
        yield piece
        return
    for part in _chunks(len(rows), features.shape[1]):
        piece = as_floats(features[rows[part]])
        piece = piece.toarray() if sparse.issparse(piece) else piece
        yield piece if offset is None else piece - offset


def _entries(piece: Any) -> tuple[np.ndarray, Any]:
    """Return a piece's values, and an index that gives each its column's parameter."""
    return (piece.data, piece.indices) if sparse.issparse(piece) else (piece, ...)


def _by_column(piece: Any, values: np.ndarray) -> np.ndarray:
    if sparse.issparse(piece):
        return np.bincount(piece.indices, values, minlength=piece.shape[1])
    return values.sum(axis=0, dtype=np.float64)


def usual_values(features: Matrix) -> np.ndarray:
    """Return the median of each column, or 0 if it is mostly 0."""
    filled = np.flatnonzero(_count(features)[0] > features.shape[0] / 2)
    return _usual_values(features, filled)


def _usual_values(features: Any, filled: np.ndarray) -> np.ndarray:
    """Return the medians of the ``filled`` columns, and 0 for the others."""
    n_rows, usual = features.shape[0], np.zeros(features.shape[1])
    rows = np.arange(n_rows)
    if n_rows > 2 * _MEDIAN_ROWS:
        rows = np.sort(np.random.default_rng(0).integers(n_rows, size=_MEDIAN_ROWS))
    stays_on_disk = is_mapped(features) and not sparse.issparse(features)
    if len(rows) < n_rows and not stays_on_disk:
        features = features[rows]
    n_values = len(rows) * len(filled)
    n_groups = max(n_values // _HELD_VALUES * stays_on_disk, 8)
    n_groups = 1 if n_values < _COMPILED_VALUES else n_groups  # each takes a pass
    groups = np.array_split(filled, n_groups)

    def fill(start: int, stop: int) -> None:
        for columns in filter(len, groups[start:stop]):
            index = np.ix_(rows, columns) if stays_on_disk else np.s_[:, columns]
            usual[columns] = _medians(features[index])

    # Each thread holds a group, and whoever maps a table has no room for many.
    map_blocks(fill, n_groups, COST * n_values * (not stays_on_disk))
    return usual


def _medians(columns: Any) -> np.ndarray:
    """Return each column's lower median, which is one of its values."""
    rows = (
        columns.T.toarray(order="C") if sparse.issparse(columns) else columns.T.copy()
    )
    rows.sort()  # vectorised, and so quicker than a partition
    return rows[:, (rows.shape[1] - 1) // 2]


def _sparse_rows(features: Matrix, rows: np.ndarray) -> sparse.csr_array:
    if sparse.issparse(features):
        return features[rows]
    width, entries, values = features.shape[1], [], []
    for part in _chunks(len(rows), width):  # several times as fast as SciPy
        chunk = as_floats(features[rows[part]]).ravel()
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
        counts, n_ones = np.zeros(features.shape[1]), 0
        for block, _ in row_blocks(features):
            counts += _by_column(block, block.data != 0)
            n_ones += int(np.count_nonzero(block.data == 1))
        return counts, n_ones

    def of_rows(start: int, stop: int) -> tuple[np.ndarray, int]:
        counts, n_ones = np.zeros(features.shape[1], dtype=int), 0
        for part in _chunks(stop - start, features.shape[1]):
            piece = features[start:stop][part]
            counts += (piece != 0).sum(axis=0, dtype=np.int32)
            n_ones += int(np.count_nonzero(piece == 1))
        return counts, n_ones

    each_count, each_n_ones = zip(*_over_rows(of_rows, features), strict=True)
    return np.sum(each_count, axis=0), sum(each_n_ones)


def _over_rows(task: Callable[[int, int], Any], features: Any) -> list[Any]:
    """Share out a pass over a table, in blocks that depend on its shape alone."""
    n_rows, n_columns = features.shape
    return map_blocks(task, n_rows, COST * n_rows * n_columns // 2)


def _chunks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Cut the rows into pieces whose float64 copies fit the processor's cache."""
    step = max(_CHUNK_SIZE // n_columns, 1)
    return (slice(start, start + step) for start in range(0, n_rows, step))
