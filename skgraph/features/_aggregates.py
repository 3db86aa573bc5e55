"""Columns that hold a node's features, and their aggregates over its neighbours."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from skgraph._compiled.graph.extremes import COST, extremes
from skgraph._compiled.jit import frozen
from skgraph._compiled.threads import map_blocks
from skgraph._linalg.layout import pattern
from skgraph._linalg.product import multiply
from skgraph.features._missing import presence
from skgraph.features._relations import Path, Relations, column_name, paths, steps
from skgraph.graph import Graph

_CHUNK_VALUES = 2**16  # so that a chunk's results stay in the cache


def aggregate_names(names: list[str], relations: Relations, n_hops: int) -> list[str]:
    """Return the names of the columns that `Aggregates.write` fills."""
    return names + [
        column_name(function, path, name)
        for path in paths(relations, n_hops)
        for function in (("mean", "max", "min") if len(path) == 1 else ("mean",))
        for name in names
    ]


class Aggregates:
    """Holds all hops but the last for every node, so a row costs only its edges."""

    def __init__(
        self, graph: Graph, values: np.ndarray, relations: Relations, n_hops: int
    ) -> None:
        self.values = frozen(values, np.float32)
        self.paths = paths(relations, n_hops)
        self.width = len(aggregate_names([""], relations, n_hops)) * values.shape[1]
        self.steps = {name: steps(graph, way) for name, way in relations.items()}
        self.inner: dict[Path, _Averaged] = {(): _Averaged(self.values)}
        self.means: dict[Path, np.ndarray] = {}
        for path in self.paths:
            if any(path == longer[1:] for longer in self.paths):
                means = self.inner[path[1:]].over(self.steps[path[0]], parallel=True)
                self.means[path], self.inner[path] = means, _Averaged(means)

    def write(self, rows: np.ndarray, out: np.ndarray) -> None:
        """Fill ``out`` with the columns of the nodes at these positions."""
        width = self.values.shape[1]
        size = max(_CHUNK_VALUES // width, 1)

        def write_rows(start: int, stop: int) -> None:
            for first in range(start, stop, size):
                chunk = slice(first, min(first + size, stop))
                for i, block in enumerate(self._blocks(rows[chunk])):
                    out[chunk, i * width : (i + 1) * width] = block

        degree = 1 + sum(m.nnz for m in self.steps.values()) // len(self.values)
        map_blocks(write_rows, len(rows), COST * degree * out.size)

    def linear_inputs(self, rows: np.ndarray) -> np.ndarray:
        """Return these nodes' own columns and their means, without the extremes."""
        return np.hstack(list(self._blocks(rows, with_extremes=False)))

    def _blocks(
        self, rows: np.ndarray, with_extremes: bool = True
    ) -> Iterator[np.ndarray]:
        yield self.values.take(rows, axis=0)
        first_steps = {
            name: _rows_of(matrix, rows) for name, matrix in self.steps.items()
        }
        for path in self.paths:
            step = first_steps[path[0]]
            if path in self.means:
                yield self.means[path].take(rows, axis=0)
            else:
                yield self.inner[path[1:]].over(step, parallel=False)
            if len(path) == 1 and with_extremes:
                both = np.empty((2, len(rows), self.values.shape[1]), np.float32)
                extremes(*pattern(step), self.values, *both)
                yield from both


def _rows_of(matrix: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    """Return ``matrix[rows]``, without gathering where they are one run."""
    if (np.diff(rows) != 1).any():
        return matrix[rows]
    indptr = matrix.indptr[rows[0] : rows[-1] + 2]
    part = slice(indptr[0], indptr[-1])
    arrays = matrix.data[part], matrix.indices[part], indptr - indptr[0]
    return sparse.csr_array(arrays, (len(rows), matrix.shape[1]))


class _Averaged:
    """Columns in the form in which a sparse product skips their missing values."""

    def __init__(self, values: np.ndarray) -> None:
        self.terms, self.weight_columns = values, None
        if np.isnan(values.min()):
            masks, which = presence(values)
            self.terms = np.hstack([values, masks])
            np.copyto(self.terms, 0, where=np.isnan(self.terms))
            self.weight_columns = values.shape[1] + which

    def over(self, step: sparse.csr_array, *, parallel: bool) -> np.ndarray:
        """Return the means, and NaN where no neighbour has a value."""
        sums = multiply(step, self.terms, parallel=parallel)
        if self.weight_columns is None:
            sums[np.diff(step.indptr) == 0] = np.nan
            return sums
        weights = sums.take(self.weight_columns, axis=1)
        with np.errstate(invalid="ignore"):
            return np.divide(sums[:, : weights.shape[1]], weights, out=weights)
