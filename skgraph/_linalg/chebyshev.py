"""The Chebyshev engine: polynomials of a Laplacian, applied to many signals.

Signals are columns here. They pass through in blocks that are a cache line or two
wide, so the memory in use besides the result does not grow with their number.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from skgraph._compiled.jit import empty, frozen
from skgraph._compiled.linalg import chebyshev
from skgraph._compiled.linalg.product import COST
from skgraph._compiled.threads import map_blocks
from skgraph._linalg.layout import by_rings, inverted, pattern, reordered
from skgraph._linalg.series import reciprocal_power
from skgraph.graph._samplers.k_hop import k_hop

_RING = 8  # terms that are kept before the bands take them in
_ROW_BYTES = 128
# Up to this size each thread has a block of its own. Beyond, they share its rows.
_PRIVATE_BLOCK_BYTES = 2**20
# Beyond this size blocks are half as wide, which halves the memory in use.
_LARGE_BLOCK_BYTES = 2**24
_TILE = 1024
# Cutting out a part of the matrix takes about as long as this many products with it.
_CUTTING_STEPS = 4
# From this many products on, putting the nodes in a better order pays.
_REORDERING_STEPS = 64


@dataclass(frozen=True)
class ChebyshevFilters:
    """A bank of polynomials of one Laplacian."""

    matrix: sparse.csr_array
    max_eigenvalue: float
    coefficients: np.ndarray
    """Of shape (n_bands, order + 1), for the interval [0, max_eigenvalue]."""
    is_adjacency: bool = False
    """Whether the Laplacian is ``I - matrix``, and not the matrix itself."""

    def analyze(self, x: np.ndarray, out: np.ndarray, rows: Any = None) -> np.ndarray:
        """Set ``out[b]`` to ``g_b(L) x``, or to the given rows of that."""
        n_slots = min(_RING, self.coefficients.shape[1])
        filters, order, places = self._arranged(x)
        if places is not None:
            rows = places if rows is None else places[rows]

        def process(terms: np.ndarray, bands: np.ndarray, run: Any, at: slice) -> None:
            _copy(x[None, :, at], terms[:1], order)
            run()
            _copy(bands, out[..., at], rows)

        filters._by_blocks(chebyshev.analyze, process, n_slots, x)
        return out

    def synthesize(self, given: np.ndarray) -> np.ndarray:
        """Return the sum of ``g_b(L) given[b]``."""
        out = np.empty_like(given[0])
        filters, order, places = self._arranged(out)

        def process(terms: np.ndarray, bands: np.ndarray, run: Any, at: slice) -> None:
            _copy(given[..., at], bands, order)
            run()
            _copy(terms[:1], out[None, :, at], places)

        filters._by_blocks(chebyshev.synthesize, process, 2, out)
        return out

    def invert(self, given: np.ndarray) -> np.ndarray:
        """Return the signals whose bands are nearest to the given ones.

        The inverse of ``sum(g_b(L) ** 2)`` is one more function of L. It is taken of
        the polynomials, so it is exact however poorly they fit their kernels.
        """
        inverse = reciprocal_power(self.coefficients, np.finfo(given.dtype).eps)
        summed = self.synthesize(given)
        return replace(self, coefficients=inverse).synthesize(summed[None])

    def around(self, rows: np.ndarray) -> tuple[np.ndarray, Self, np.ndarray] | None:
        """Return the nodes that some rows of `analyze` depend on, if that saves time.

        With them come the filters on those nodes alone, and the places of the rows.
        """
        order = self.coefficients.shape[1] - 1
        limit = self.matrix.nnz * order / (order + _CUTTING_STEPS)
        near = k_hop(self.matrix, rows, order, limit)
        if not len(near.nodes):
            return None
        filters = replace(self, matrix=near.cut(self.matrix))
        return near.nodes, filters, near.places(rows)

    def _arranged(self, x: np.ndarray) -> tuple[Self, Any, Any]:
        """Return the filters in the best order of nodes, that order and its inverse.

        Each row keeps the order of its entries, so the result is the same to the bit.
        """
        n_blocks = -(-x.shape[1] // _width(len(x), x.shape[1], x.itemsize))
        is_long = n_blocks * self.coefficients.shape[1] >= _REORDERING_STEPS
        if not is_long or (order := by_rings(self.matrix)) is None:
            return self, None, None
        matrix = reordered(self.matrix, order)
        return replace(self, matrix=matrix), order, inverted(order)

    def _by_blocks(
        self, loop: Any, process: Callable[..., None], n_slots: int, x: np.ndarray
    ) -> None:
        """Call ``process(terms, bands, run, columns)`` for each block of columns."""
        (n_nodes, n_signals), dtype, matrix = x.shape, x.dtype, self.matrix
        n_bands, n_steps = self.coefficients.shape
        width = _width(n_nodes, n_signals, dtype.itemsize)
        scale, values = 2 / self.max_eigenvalue, matrix.data
        if dtype != values.dtype and scale != 1 and not self.is_adjacency:
            scale, values = 1.0, scale * values  # weights may lie beyond float32
        loop = partial(
            loop,
            (*pattern(matrix), frozen(values, dtype)),
            (-scale, scale - 1) if self.is_adjacency else (scale, -1.0),
            frozen(self.coefficients, dtype),
            (dtype.type(0),) * width,
        )
        step_work = COST * max(width, 8) * (matrix.nnz + (n_bands + 2) * n_nodes)
        is_shared = n_nodes * max(width * dtype.itemsize, 32) > _PRIVATE_BLOCK_BYTES

        def do_blocks(first: int, last: int) -> None:
            memory = empty((n_slots + n_bands, n_nodes, width), dtype)
            terms, bands = memory[:n_slots], memory[n_slots:]
            steps = partial(loop, terms.reshape(-1, width), bands.reshape(-1, width))

            def run() -> None:
                if not is_shared:
                    steps(0, n_steps, 0, n_nodes)
                    return
                for k in range(n_steps):
                    map_blocks(partial(steps, k, k + 1), n_nodes, step_work)

            for column in range(first * width, last * width, width):
                count = min(width, n_signals - column)
                memory[..., count:] = 0  # leftovers could be slow subnormal numbers
                at = slice(column, column + count)
                process(terms[..., :count], bands[..., :count], run, at)

        n_blocks = -(-n_signals // width)
        work = 0 if is_shared else n_blocks * n_steps * step_work
        map_blocks(do_blocks, n_blocks, work)


def _width(n_nodes: int, n_signals: int, itemsize: int) -> int:
    is_large = n_nodes * _ROW_BYTES > _LARGE_BLOCK_BYTES
    widest = _ROW_BYTES // itemsize // (2 if is_large else 1)
    return min(widest, 1 << (n_signals - 1).bit_length())


def _copy(source: np.ndarray, target: np.ndarray, rows: Any = None) -> None:
    """Copy along axis 1 in tiles, so that a transposition stays within the cache."""

    def copy(start: int, stop: int) -> None:
        for first in range(start, stop, _TILE):
            tile = slice(first, min(first + _TILE, stop))
            target[:, tile] = source[:, tile if rows is None else rows[tile]]

    map_blocks(copy, target.shape[1], 4 * COST * target.size)
