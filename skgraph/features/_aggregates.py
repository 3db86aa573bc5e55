"""Columns that hold a node's features, and their aggregates over its neighbours."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skgraph._compiled.graph.extremes import COST, extremes
from skgraph._compiled.jit import frozen
from skgraph._compiled.threads import map_blocks
from skgraph._linalg.layout import pattern
from skgraph._linalg.product import multiply
from skgraph.features._missing import presence
from skgraph.features._names import Column
from skgraph.features._relations import Path

_CHUNK_VALUES = 2**16  # so that a chunk's results stay in the cache


@dataclass(frozen=True)
class Block:
    """The columns of one table: the node's own row, or the means along a path."""

    table: Hashable
    inputs: tuple[Column, ...]
    path: Path = ()
    has_extremes: bool = False

    @property
    def columns(self) -> list[Column]:
        if not self.path:
            return list(self.inputs)
        functions = ("mean", "max", "min") if self.has_extremes else ("mean",)
        return [c.along(f, self.path) for f in functions for c in self.inputs]


class Aggregates:
    """Holds all hops but the last for every node, so a row costs only its edges."""

    def __init__(
        self,
        blocks: list[Block],
        tables: dict[Hashable, np.ndarray],
        steps: dict[Hashable, sparse.csr_array],
    ) -> None:
        self.blocks, self.steps = blocks, steps
        self.width = sum(len(block.columns) for block in blocks)
        self.known: dict[tuple[Hashable, Path], Averaged] = {
            (key, ()): Averaged(frozen(values, np.float32))
            for key, values in tables.items()
        }
        for block in blocks:
            self._everywhere(block.table, block.path[1:])

    def write(self, rows: np.ndarray, out: np.ndarray) -> None:
        """Fill ``out`` with the columns of the nodes at these positions."""
        size = max(_CHUNK_VALUES // max(len(b.inputs) for b in self.blocks), 1)

        def write_rows(start: int, stop: int) -> None:
            for first in range(start, stop, size):
                chunk, column = slice(first, min(first + size, stop)), 0
                for values in self._values(rows[chunk]):
                    out[chunk, column : (column := column + values.shape[1])] = values

        degree = 1 + sum(m.nnz // max(m.shape[0], 1) for m in self.steps.values())
        map_blocks(write_rows, len(rows), COST * degree * out.size)

    def linear_inputs(self, rows: np.ndarray) -> np.ndarray:
        """Return these nodes' own columns and their means, without the extremes."""
        return np.hstack(list(self._values(rows, with_extremes=False)))

    def _everywhere(self, table: Hashable, path: Path) -> "Averaged":
        if (table, path) not in self.known:
            inner = self._everywhere(table, path[1:])
            self.known[table, path] = Averaged(inner.over(self.steps[path[0]]))
        return self.known[table, path]

    def _values(
        self, rows: np.ndarray, with_extremes: bool = True
    ) -> Iterator[np.ndarray]:
        firsts = {block.path[0] for block in self.blocks if block.path}
        steps = {name: _rows_of(self.steps[name], rows) for name in firsts}
        for block in self.blocks:
            table, path = block.table, block.path
            if (table, path) in self.known:
                yield self.known[table, path].values.take(rows, axis=0)
            else:
                yield self.known[table, path[1:]].over(steps[path[0]], parallel=False)
            if block.has_extremes and with_extremes:
                yield from self.known[table, ()].extremes(steps[path[0]])


def _rows_of(matrix: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    """Return ``matrix[rows]``, without gathering where they are one run."""
    if (np.diff(rows) != 1).any():
        return matrix[rows]
    indptr = matrix.indptr[rows[0] : rows[-1] + 2]
    part = slice(indptr[0], indptr[-1])
    arrays = matrix.data[part], matrix.indices[part], indptr - indptr[0]
    return sparse.csr_array(arrays, (len(rows), matrix.shape[1]))


class Averaged:
    """Columns in the form in which a sparse product skips their missing values."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = self.terms = values
        self.weight_columns = None
        if np.isnan(values.min(initial=0)):
            masks, which = presence(values)
            self.terms = np.hstack([values, masks])
            np.copyto(self.terms, 0, where=np.isnan(self.terms))
            self.weight_columns = values.shape[1] + which

    def over(self, step: sparse.csr_array, *, parallel: bool = True) -> np.ndarray:
        """Return the means, and NaN where no neighbour has a value."""
        sums = multiply(step, self.terms, parallel=parallel)
        if self.weight_columns is None:
            sums[np.diff(step.indptr) == 0] = np.nan
            return sums
        weights = sums.take(self.weight_columns, axis=1)
        with np.errstate(invalid="ignore"):
            return np.divide(sums[:, : weights.shape[1]], weights, out=weights)

    def extremes(self, step: sparse.csr_array) -> np.ndarray:
        """Return the largest values and the smallest, one above the other."""
        both = np.empty((2, step.shape[0], self.values.shape[1]), np.float32)
        extremes(*pattern(step), self.values, *both)
        return both
