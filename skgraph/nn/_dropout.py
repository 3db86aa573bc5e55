"""Dropout on dense rows, with ReLU in the same pass, from a seed of its own."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skgraph._compiled.dropout import COST, drop_dense, scale_kept
from skgraph._compiled.threads import map_blocks
from skgraph.nn import _device


def dropout(x: Tensor, rate: float, nodes: np.ndarray, seed: int, relu: bool) -> Tensor:
    """Drop a share of the entries of ``x``, whose rows belong to ``nodes[:len(x)]``."""
    if _device.uses_numba(x.device):
        return _Dropout.apply(x, 0.0 if relu else -math.inf, float(rate), nodes, seed)
    x = x.relu() if relu else x
    return x * random_scales(x, rate, seed) if rate else x


def random_scales(like: Tensor, rate: float, seed: int) -> Tensor:
    """Draw dropout's factors on a device, leaving its global generator alone."""
    generator = torch.Generator(like.device).manual_seed(seed)
    kept = torch.empty_like(like).bernoulli_(1 - rate, generator=generator)
    return kept.div_(1 - rate)


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, floor: float, rate: float, nodes: np.ndarray, seed: int
    ) -> Tensor:
        out = _device.new_rows(x, *x.shape)
        source, target = x.contiguous().numpy(force=True), out.numpy()
        kept = np.empty(source.shape, dtype=bool)
        map_blocks(
            lambda a, b: drop_dense(
                source, floor, rate, nodes, seed, target, kept, a, b
            ),
            len(source),
            work=source.size * COST,
        )
        ctx.save_for_backward(torch.from_numpy(kept))
        ctx.scale = 1 / (1 - rate)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        out = _device.new_rows(grad, *grad.shape)
        source, target = grad.numpy(force=True).ravel(), out.numpy().ravel()
        kept, scale = ctx.saved_tensors[0].numpy().ravel(), ctx.scale
        map_blocks(
            lambda a, b: scale_kept(source, kept, scale, target, a, b),
            source.size,
            work=source.size * COST,
        )
        return out, None, None, None, None
