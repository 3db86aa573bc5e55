"""The product of a sparse matrix and a dense one, on all threads."""

from functools import partial

import numpy as np
from scipy import sparse

from skgraph._compiled.jit import empty, frozen
from skgraph._compiled.linalg.product import COST, sparse_product
from skgraph._compiled.threads import map_blocks
from skgraph._linalg.layout import pattern


def multiply(
    matrix: sparse.csr_array,
    x: np.ndarray,
    factor: float = 1.0,
    plus: np.ndarray | None = None,
    out: np.ndarray | None = None,
    *,
    parallel: bool = True,
) -> np.ndarray:
    """Return ``factor * matrix @ x + plus`` in the matrix's dtype.

    ``out`` may be ``plus``. Callers that run on the pool turn ``parallel`` off.
    """
    x, n_rows = frozen(x, matrix.dtype), matrix.shape[0]
    out = empty((n_rows, x.shape[1]), x.dtype) if out is None else out
    plus = x[:0] if plus is None else frozen(plus)
    terms = *pattern(matrix), frozen(matrix.data), x, float(factor), plus, out
    work = COST * (matrix.nnz + n_rows) * x.shape[1] if parallel else 0
    map_blocks(partial(sparse_product, *terms), n_rows, work)
    return out
