"""A sparse matrix times dense rows, as weighted sums over bags of rows.

Unlike torch's sparse tensors, this needs no sorted rows, never waits for the host,
sums in a fixed order, and can be recorded in a CUDA graph.
"""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

from skgraph._gpu.transfer import upload

# One GPU thread walks a whole bag, so a hub's row is cut into several.
MAX_BAG = 512


class Bags:
    """The pattern of a CSR matrix on a device."""

    def __init__(self, matrix: sparse.csr_array, device: torch.device) -> None:
        self.n_rows = matrix.shape[0]
        index = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
        starts, lengths = matrix.indptr[:-1], np.diff(matrix.indptr)
        self._pieces: tuple[Tensor, Tensor] | None = None
        if lengths.max(initial=0) > MAX_BAG:
            counts = np.maximum(-(-lengths // MAX_BAG), 1)
            firsts, pieces = counts.cumsum() - counts, np.arange(counts.sum())
            starts = np.repeat(starts - MAX_BAG * firsts, counts) + MAX_BAG * pieces
            self._pieces = upload(pieces, device, index), upload(firsts, device, index)
        self._columns = upload(matrix.indices, device, index)
        self._starts = upload(starts, device, index)

    def multiply(self, values: Tensor, x: Tensor) -> Tensor:
        """Return ``matrix @ x`` for the given stored values, outside autograd."""
        if not (len(values) and x.numel()):
            return x.new_zeros(self.n_rows, x.shape[1])
        sums = embedding_bag(
            self._columns,
            x.detach().contiguous(),
            self._starts,
            mode="sum",
            per_sample_weights=values.to(x.dtype),
        )
        if self._pieces is None:
            return sums
        pieces, firsts = self._pieces
        return embedding_bag(pieces, sums, firsts, mode="sum")
