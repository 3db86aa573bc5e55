"""Sparse features whose products read the dense factor from the cache."""

from functools import cached_property, partial

import numpy as np
from scipy import sparse
from torch import Tensor

from skgraph._compiled.jit import frozen
from skgraph._compiled.linalg.product import COST
from skgraph._compiled.nn.pairs import tiled_product
from skgraph._compiled.threads import map_blocks
from skgraph.nn._ops import device as _device
from skgraph.nn._ops.csr import CompiledCSR

_TILE = 1024  # so many rows of 32 floats fill 128 kB
_MIN_ENTRIES = 8  # in a tile's mean row, to pay for loading and storing its sum


class TiledCSR(CompiledCSR):
    """A matrix that is multiplied often enough to pay for a copy in column tiles."""

    @cached_property
    def _n_tiled_rows(self) -> int:
        return self.shape[0] * -(-self.shape[1] // _TILE)

    @cached_property
    def _tiles(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The CSR arrays of the tiles, each below the one before."""
        tiles = self.matrix
        if self.shape[1] > _TILE:
            entries = tiles.tocoo()
            rows = entries.col // _TILE * np.int64(self.shape[0]) + entries.row
            places = rows, entries.col % _TILE
            tiles = sparse.csr_array(
                (entries.data, places), (self._n_tiled_rows, _TILE)
            )
        return (
            frozen(tiles.indptr, np.int64),
            frozen(tiles.indices, np.uint16),
            frozen(tiles.data, np.float32),
        )

    def multiply(
        self, x: Tensor, factor: float, plus: Tensor | None, rate: float, noise: int
    ) -> Tensor:
        is_plain = factor == 1 and plus is None and not rate
        if not (is_plain and self.matrix.nnz > _MIN_ENTRIES * self._n_tiled_rows):
            return super().multiply(x, factor, plus, rate, noise)
        dense = x.contiguous().numpy(force=True)
        out = _device.new_rows(x, self.shape[0], x.shape[1])
        task = partial(tiled_product, *self._tiles, dense, _TILE, out.numpy())
        map_blocks(task, self.shape[0], self.matrix.nnz * x.shape[1] * COST // 2)
        return out
