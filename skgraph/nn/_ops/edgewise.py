"""Products with a sparse pattern whose weights change at every step, on the CPU."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skgraph._compiled.jit import empty, frozen
from skgraph._compiled.linalg.product import COST, sparse_product
from skgraph._compiled.nn.attention import heads_product
from skgraph._compiled.threads import map_blocks


@dataclass(eq=False, slots=True)
class Rows:
    """Some consecutive rows of a pattern, with their entries counted from 0."""

    rows: slice
    entries: slice
    bounds: np.ndarray
    columns: np.ndarray

    def multiply(self, weights: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
        """Fill these rows of ``out``. ``weights`` has a column for each head."""
        pattern, out = (self.bounds, self.columns), out[self.rows]
        if weights.shape[1] > 1:
            heads_product(*pattern, weights, x, out)
        else:
            values = frozen(weights[:, 0])
            sparse_product(*pattern, values, x, 1.0, x[:0], out, 0, len(out))


class Edges:
    """The pattern of a CSR matrix, to be worked on in blocks of rows."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.matrix = matrix
        self.indptr = frozen(matrix.indptr, np.int64)
        self.indices = frozen(matrix.indices, np.int32)

    def map(self, task: Callable[[Rows], Any], width: int) -> None:
        """Share out a job that reads ``width`` numbers for each entry."""

        def on_rows(start: int, stop: int) -> None:
            bounds = self.indptr[start : stop + 1]
            entries = slice(bounds[0], bounds[-1])
            bounds = frozen(bounds - bounds[0]) if start else bounds
            task(Rows(slice(start, stop), entries, bounds, self.indices[entries]))

        n_rows = len(self.indptr) - 1
        map_blocks(on_rows, n_rows, (len(self.indices) + n_rows) * width * COST)

    def multiply(
        self, weights: np.ndarray, x: np.ndarray, *, transposed: bool = False
    ) -> np.ndarray:
        """Return the product with ``x``, given each entry's weight for each head."""
        edges = self._transposed if transposed else self
        out = empty((edges.matrix.shape[0], x.shape[1]), x.dtype)

        def task(part: Rows) -> None:
            if transposed:
                own = weights.take(edges.matrix.data[part.entries], axis=0)
            else:
                own = weights[part.entries]
            part.multiply(own, x, out)

        edges.map(task, x.shape[1] + 8 * weights.shape[1])
        return out

    @cached_property
    def _transposed(self) -> "Edges":
        """Its values tell where each entry came from."""
        parts = np.arange(self.matrix.nnz), self.matrix.indices, self.matrix.indptr
        return Edges(sparse.csr_array(parts, shape=self.matrix.shape).T.tocsr())
