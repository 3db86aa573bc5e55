"""Checking, without a copy, the tables that a graph takes straight from files."""

from typing import Any

import numpy as np
from scipy import sparse

from skgraph.graph._mapped import adopted


def is_sound(matrix: Any) -> bool:
    """Tell whether this is a CSR table with sorted, distinct columns within bounds."""
    if not isinstance(matrix, sparse.csr_array) or matrix.ndim != 2:
        return False
    indptr, indices = matrix.indptr, matrix.indices
    return bool(
        matrix.dtype.kind in "biufc"
        and matrix.dtype.isnative
        and (indptr[0], indptr[-1]) == (0, len(indices))
        and (indptr[:-1] <= indptr[1:]).all()
        and (not matrix.nnz or 0 <= indices.min() <= indices.max() < matrix.shape[1])
        and matrix.has_canonical_format
    )


def is_sound_adjacency(matrix: Any) -> bool:
    """Tell whether this is an adjacency in the canonical form."""
    return bool(
        is_sound(matrix)
        and 0 < matrix.shape[0] == matrix.shape[1]
        and matrix.dtype == np.float64
        and (not matrix.nnz or 0 < matrix.data.min() <= matrix.data.max() < np.inf)
    )


def adopted_table(table: Any) -> Any:
    """Return our own mapping of a table that a user has mapped read-only, or None."""
    if isinstance(table, np.ndarray):
        return adopted(table) if table.ndim == 2 and table.size else None
    if not sparse.issparse(table) or table.format != "csr":
        return None
    data, indices = adopted(table.data), adopted(table.indices)
    if data is None or indices is None or not all(table.shape):
        return None
    matrix = sparse.csr_array((data, indices, table.indptr.copy()), table.shape)
    return matrix if is_sound(matrix) else None
