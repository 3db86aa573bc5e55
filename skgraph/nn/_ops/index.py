"""Gathering and adding up rows by an index, with the same result at every run.

On CUDA, ``index_add`` and the gradient of ``index_select`` add by atomics, in an order
that varies where an index repeats. Here a sparse product takes those sums.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph._gpu.product import Bags
from skgraph._gpu.transfer import upload
from skgraph.nn._ops import backend


class Index:
    """Positions among ``n_rows`` rows, which may repeat."""

    def __init__(self, values: np.ndarray, n_rows: int, device: torch.device) -> None:
        self.values, self.n_rows = values, n_rows
        self.tensor = upload(values, device, np.int64)

    def gather(self, x: Tensor) -> Tensor:
        """Return ``x[index]``."""
        if backend.uses_numba(x.device):
            return x.index_select(0, self.tensor)
        # Further rows, such as sources that are no targets, get no gradient.
        x = x[: self.n_rows] if len(x) > self.n_rows else x
        return _ByIndex.apply(x, self, False)

    def sum(self, x: Tensor) -> Tensor:
        """Return, for each position, the sum of the rows of ``x`` that have it."""
        if backend.uses_numba(x.device) or self._bags is None:
            return x.new_zeros(self.n_rows, *x.shape[1:]).index_add(0, self.tensor, x)
        return _ByIndex.apply(x, self, True)

    @cached_property
    def _bags(self) -> Bags | None:
        n = len(self.values)
        parts = np.ones(n, bool), self.values, np.arange(n + 1)
        members = sparse.csc_array(parts, shape=(self.n_rows, n)).tocsr()
        repeats = np.diff(members.indptr).max(initial=0) > 1
        return Bags(members, self.tensor.device) if repeats else None


class _ByIndex(torch.autograd.Function):
    """Each of the two operations is the other's gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, index: Any, sums: bool) -> Tensor:
        ctx.back = index.gather if sums else index.sum
        if not sums:
            return x.index_select(0, index.tensor)
        rows = backend.widened(x).reshape(len(x), -1)
        out = index._bags.multiply(rows.new_ones(len(x)), rows)
        return out.to(x.dtype).view(index.n_rows, *x.shape[1:]).detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return ctx.back(grad), None, None
