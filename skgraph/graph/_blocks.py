"""Working through a mapped sparse matrix in blocks of rows, with results on disk."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from skgraph._compiled.graph.edges import count_columns, scatter_columns
from skgraph._compiled.jit import frozen
from skgraph._io.mapped import empty_beside, is_mapped
from skgraph._memory import total_memory

BLOCK_ENTRIES = 2**20


def cut(ends: np.ndarray, size: float) -> list[tuple[int, int]]:
    """Cut items into runs of about ``size``, given the running total from 0."""
    cuts = ends.searchsorted(np.arange(size, ends[-1], size).astype(ends.dtype))
    return list(pairwise(np.unique([0, *cuts, len(ends) - 1]).tolist()))


def row_blocks(matrix: sparse.csr_array) -> Iterator[tuple[sparse.csr_array, int]]:
    """Yield blocks of rows and where each starts. A matrix in memory is one block."""
    if not is_mapped(matrix):
        yield matrix, 0
        return
    for start, stop in cut(matrix.indptr, BLOCK_ENTRIES):
        yield matrix[start:stop], start


def by_rows(
    matrix: sparse.csr_array,
    change: Callable[[sparse.csr_array, int], sparse.csr_array],
    n_added: int = 0,
) -> sparse.csr_array:
    """Stack ``change(block, start)``, which adds at most ``n_added`` entries in all."""
    if not is_mapped(matrix):
        return change(matrix, 0)
    size = matrix.nnz + n_added
    index_type = sparse.get_index_dtype(maxval=max(size, *matrix.shape))
    indptr = np.zeros(matrix.shape[0] + 1, index_type)
    indices = empty_beside(matrix, (size,), index_type)
    for block, start in row_blocks(matrix):
        block, first = change(block, start), indptr[start]
        if not start:
            values = empty_beside(matrix, (size,), block.dtype)
        indptr[start + 1 :][: block.shape[0]] = first + block.indptr[1:]
        indices[first:][: block.nnz] = block.indices
        values[first:][: block.nnz] = block.data
    return sparse.csr_array((values, indices, indptr), matrix.shape)


def transposed(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return the transpose of a square matrix."""
    if not is_mapped(matrix):
        return matrix.T.tocsr()
    arrays = [frozen(array) for array in (matrix.indptr, matrix.indices, matrix.data)]
    indptr = np.zeros_like(matrix.indptr)
    count_columns(arrays[1], indptr[1:])
    indptr.cumsum(out=indptr)
    indices, values = (empty_beside(matrix, a.shape, a.dtype) for a in arrays[1:])
    # Writes are scattered, so each pass fills only what the page cache can hold.
    for start, stop in cut(indptr, total_memory() // 128):
        scatter_columns(*arrays, start, indptr[start:stop].copy(), indices, values)
    return sparse.csr_array((values, indices, indptr), matrix.shape)
