"""A layer's activated rows, and their sum, mean or maximum in each graph."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from skgraph._compiled.nn.readout import (
    moments,
    rectify_and_sum,
    rectify_gradient,
)
from skgraph._gpu.transfer import upload
from skgraph.nn._ops import device as _device
from skgraph.nn._ops.norm import BatchNorm
from skgraph.nn.conv.block import Block
from skgraph.nn.models.inputs import Segments
from skgraph.nn.models.layer import Layer
from skgraph.nn.models.narrow_gin import is_narrow_gin, narrow_gin

READOUTS = ("sum", "mean", "max")


def convolve_and_pool(
    layer: Layer, x: Any, block: Block, initial: Any, segments: Segments, readout: str
) -> tuple[Tensor, Tensor]:
    """Return ``relu(layer(x))``, and a row for each graph that sums its rows up."""
    if is_narrow_gin(layer, x):
        x = narrow_gin(layer, x, block)
    else:
        x = layer._convolve(x, block, initial)
    # The compiled loops below check no bounds, and the layer may be anyone's.
    n_rows, width = int(segments.bounds[-1]), layer.conv.n_outputs
    if x.shape != (n_rows, width):
        raise ValueError(
            f"{type(layer.conv).__name__}.forward must return {width} numbers for each "
            f"of the {n_rows} nodes; it returned the shape {tuple(x.shape)}."
        )
    norm: Any = layer.norm
    shape = len(segments.sizes), x.shape[1]
    is_batch_norm = isinstance(norm, BatchNorm) and norm.training and len(x) > 1
    if is_batch_norm and readout != "max" and _device.uses_numba(x.device):
        arguments = norm.weight, norm.bias, norm, segments.bounds
        x, sums = _NormalizeAndSum.apply(x.contiguous(), *arguments)
    else:
        x = (x if norm is None else norm(x)).relu()
        if readout == "max":
            owners = segments.owners[:, None].expand_as(x)
            return x, x.new_zeros(shape).scatter_reduce(0, owners, x, "amax")
        sums = x.new_zeros(shape).index_add(0, segments.owners, x)
    if readout == "mean":
        sums = sums / upload(segments.sizes, x.device, np.float32)[:, None]
    return x, sums


class _NormalizeAndSum(torch.autograd.Function):
    """Batch normalisation, ReLU and the sums: in five passes over the rows in all."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: Any, bounds: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        rows, gain, offset = (t.numpy(force=True) for t in (x, weight, bias))
        running = norm.running_mean.numpy(), norm.running_var.numpy()
        factors = moments(rows, gain, offset, *running, norm.momentum, norm.eps)
        out, sums = torch.empty_like(x), x.new_empty(len(bounds) - 1, len(gain))
        rectify_and_sum(rows, factors, bounds, out.numpy(), sums.numpy())
        ctx.save_for_backward(x)
        ctx.set_materialize_grads(False)
        ctx.factors, ctx.bounds = factors, bounds
        return out, sums

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor | None, grad_sums: Tensor) -> tuple[Any, ...]:
        rows = ctx.saved_tensors[0].numpy(force=True)
        slopes = rows[:0] if grad is None else grad.contiguous().numpy()
        shared, out = grad_sums.contiguous().numpy(), grad_sums.new_empty(rows.shape)
        totals = rectify_gradient(
            rows, ctx.factors, ctx.bounds, slopes, shared, out.numpy()
        )
        return out, *map(torch.from_numpy, totals), None, None
