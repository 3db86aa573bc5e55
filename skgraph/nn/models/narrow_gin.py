"""A narrow GIN layer on a batch of whole graphs, as one compiled operation."""

from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from skgraph._compiled.nn import perceptron as compiled
from skgraph._compiled.threads import map_blocks
from skgraph.nn._ops import backend
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.gin import GINConv

# Beyond this, the weights no longer stay in the nearest caches.
_MAX_WIDTH = 128
# How much quicker a multiply-add is here than the one that work is counted in.
_SPEED_UP = 2


def is_narrow_gin(conv: Conv, x: Any) -> bool:
    """Tell whether `narrow_gin` can stand in for ``conv`` on ``x``."""
    if type(conv) is not GINConv or not isinstance(x, Tensor):
        return False
    # Any number of inputs will do, unless they need a gradient.
    widths = [*conv.output_weight.shape] + [conv.n_inputs] * x.requires_grad
    return (
        compiled.SUITS_PROCESSOR
        and backend.uses_numba(x.device)
        and max(*widths, conv.n_inputs) <= _MAX_WIDTH
        and not any(width % compiled.WIDTH for width in widths)
    )


def narrow_gin(conv: GINConv, x: Tensor, block: Block) -> Tensor:
    """Return ``conv(x, block)`` less the bias, where the sources are the targets."""
    weights = conv.weight, conv.hidden_bias, conv.output_weight
    return _NarrowGIN.apply(x, *weights, conv.scale.item(), block.hops[0].csr)


class _NarrowGIN(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Any, first: Any, bias: Any, second: Any, scale: float, hop: Any
    ) -> Tensor:
        sums = hop.multiply(x, scale, None, 0.0, 0).numpy()
        weights = [weight.numpy(force=True) for weight in (first, bias, second)]
        result = x.new_empty(len(sums), second.shape[1])
        hidden, out = x.new_empty(len(sums), len(weights[1])).numpy(), result.numpy()
        ctx.work = len(sums) * (first.numel() + second.numel()) // _SPEED_UP

        def task(start: int, stop: int) -> None:
            rows = slice(start, stop)
            compiled.perceptron(sums[rows], *weights, hidden[rows], out[rows])

        map_blocks(task, len(sums), ctx.work)
        ctx.arrays, ctx.hop, ctx.scale = (sums, hidden, *weights[::2]), hop, scale
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        sums, hidden, first, second = ctx.arrays
        grad_out, needs_x = grad.contiguous().numpy(), ctx.needs_input_grad[0]
        grad_sums = grad.new_empty(len(sums) * needs_x, len(first)).numpy()

        def task(start: int, stop: int) -> Any:
            rows = slice(start, stop)
            return compiled.perceptron_gradient(
                sums[rows], first, second, hidden[rows], grad_out[rows], grad_sums[rows]
            )

        by_block = zip(*map_blocks(task, len(sums), 2 * ctx.work), strict=True)
        totals = [torch.from_numpy(reduce(np.add, parts)) for parts in by_block]
        grad_x = grad.new_zeros(sums.shape) if needs_x else None
        if grad_x is not None:
            indptr, indices, values = ctx.hop._arrays
            matrix = indptr, indices, ctx.scale * values
            compiled.add_transposed_product(*matrix, grad_sums, grad_x.numpy())
        return grad_x, *totals, None, None
