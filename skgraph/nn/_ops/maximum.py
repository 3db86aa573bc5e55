"""Max-pooling over neighbours, with autograd."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from skgraph._compiled.jit import frozen
from skgraph._compiled.nn.maximum import COST, max_gradient, max_product
from skgraph._compiled.threads import map_blocks
from skgraph.nn._ops import backend
from skgraph.nn._ops.sparse import SparseMatrix, check_operand


def pool_max(hop: SparseMatrix, x: Tensor) -> Tensor:
    """Return ``max_j ReLU(hop_ij x_j)``."""
    check_operand(hop, x)
    matrix = hop.csr.matrix
    if backend.uses_numba(x.device):
        pattern = frozen(matrix.indptr, np.int64), frozen(matrix.indices, np.int32)
        return _PoolMax.apply(
            x.contiguous(), (*pattern, frozen(matrix.data, np.float32))
        )
    targets, sources, values = hop.csr.entries
    messages = sources.gather(x).relu() * values[:, None]
    out = x.new_zeros(matrix.shape[0], x.shape[1])
    owners = targets.tensor[:, None].expand_as(messages)
    return out.scatter_reduce(0, owners, messages, "amax")


class _PoolMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, arrays: tuple[np.ndarray, ...]) -> Tensor:
        n_rows, width = len(arrays[0]) - 1, x.shape[1]
        out = backend.new_rows(x, n_rows, width)
        task = partial(max_product, *arrays, x.numpy(force=True), out.numpy())
        map_blocks(task, n_rows, len(arrays[1]) * width * COST)
        ctx.arrays = arrays
        ctx.save_for_backward(x, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        x, out = ctx.saved_tensors
        tensors = x, out, grad.contiguous(), torch.zeros_like(x)
        max_gradient(*ctx.arrays, *(tensor.numpy(force=True) for tensor in tensors))
        return tensors[-1], None
