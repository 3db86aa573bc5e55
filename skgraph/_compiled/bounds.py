"""Refusing sparse matrices that would send a compiled loop out of bounds.

Neither our loops nor SciPy's check an index, and SciPy's constructors check little.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse


def checked_copy(matrix: Any, name: str) -> Any:
    """Return a sound copy of a sparse matrix, with its entries in their order."""
    with _blaming(name):
        return _rebuilt(matrix)


def checked(table: Any, name: str) -> Any:
    """Return `checked_copy` of a sparse matrix, and all else as it is."""
    return checked_copy(table, name) if sparse.issparse(table) else table


def checked_csr(arrays: Any, shape: tuple[int, int], name: str) -> sparse.csr_array:
    """Return a sound matrix around data, indices and indptr, which are not copied."""
    with _blaming(name):
        _require_integers(arrays[1:])
        matrix = sparse.csr_array(arrays, shape=shape)
        _check_compressed(matrix)
    return matrix


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, ArithmeticError) as error:
        raise ValueError(
            f"{name} is a malformed sparse matrix ({error}). Build it again, as in "
            "scipy.sparse.coo_array((values, (rows, columns)), shape=shape)."
        ) from error


def _check_compressed(matrix: Any) -> None:
    """Raise `ValueError` unless a newly built CSR, CSC or BSR matrix is sound."""
    # SciPy skips this if there are no entries, and its differences can overflow.
    if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
        raise ValueError("indptr must be a non-decreasing sequence")
    matrix.check_format(full_check=True)


def _rebuilt(matrix: Any) -> Any:
    if matrix.format == "lil":
        matrix = _from_lists(matrix)
    elif matrix.format == "dok":
        matrix = matrix.tocoo()
    elif matrix.format == "dia":
        matrix = _from_diagonals(matrix)
    else:
        _require_integers(getattr(matrix, "coords", None) or _index_arrays(matrix))
        # This goes through the constructor, which forgets flags such as
        # has_canonical_format, and checks a COO matrix in full.
        matrix = matrix.copy()
    if matrix.format == "bsr" and np.remainder(matrix.shape, matrix.blocksize).any():
        raise ValueError("its blocks do not tile its shape")
    if matrix.format != "coo":
        _check_compressed(matrix)
    return matrix


def _index_arrays(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    return matrix.indices, matrix.indptr


def _require_integers(arrays: Any) -> None:
    if any(np.asarray(array).dtype.kind not in "iu" for array in arrays):
        raise ValueError("indices must be integers")


def _from_lists(matrix: Any) -> Any:
    lengths = [len(row) for row in matrix.rows]
    if len(lengths) != matrix.shape[0] or lengths != [len(row) for row in matrix.data]:
        raise ValueError("rows and data must have one list of equal length a row")
    return matrix.tocsr()


def _from_diagonals(matrix: Any) -> Any:
    _require_integers([matrix.offsets])
    matrix, (n_rows, n_columns) = matrix.copy(), matrix.shape
    # A diagonal outside the matrix is allowed, but a far one overflows SciPy's count.
    inside = (-n_rows < matrix.offsets) & (matrix.offsets < n_columns)
    matrix.data, matrix.offsets = matrix.data[inside], matrix.offsets[inside]
    return matrix.tocoo()
