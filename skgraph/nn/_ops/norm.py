"""Batch normalisation that our threads share out."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from skgraph._compiled.nn.columns import COST, column_sums, map_columns
from skgraph._compiled.threads import map_blocks
from skgraph.nn._ops import backend

# A run that diverges is reported by the trainer.
_quietly = np.errstate(all="ignore")


class BatchNorm(torch.nn.BatchNorm1d):
    """torch's layer, whose training pass would run on one thread during a fit."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or len(input) < 2:  # a single row has no variance
            moments = self.running_mean, self.running_var
            return torch.nn.functional.batch_norm(
                input, *moments, self.weight, self.bias, eps=self.eps
            )
        if not backend.uses_numba(input.device):
            return super().forward(input)
        return _Normalize.apply(input.contiguous(), self.weight, self.bias, self)


class _Normalize(torch.autograd.Function):
    @staticmethod
    @_quietly
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: Any) -> Tensor:
        rows, gain, offset = (t.numpy(force=True) for t in (x, weight, bias))
        # Squares about a rough mean do not cancel.
        origin = rows[:: max(len(rows) // 32, 1)].mean(axis=0)
        excess, squares = _means(rows, origin, rows, origin)
        mean, variance = origin + excess, np.maximum(squares - excess**2, 0)
        for running, value in (
            (norm.running_mean.numpy(), mean),
            (norm.running_var.numpy(), variance * len(rows) / (len(rows) - 1)),
        ):
            running += norm.momentum * (value - running)
        norm.num_batches_tracked += 1

        ctx.save_for_backward(x, weight)
        ctx.mean, ctx.scale = mean.astype(rows.dtype), (variance + norm.eps) ** -0.5
        return _mapped(x, rows, ctx.mean, gain * ctx.scale, 0 * gain, offset)

    @staticmethod
    @once_differentiable
    @_quietly
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        grad_rows, gain = grad.contiguous().numpy(force=True), weight.numpy(force=True)
        level, tilt = _means(grad_rows, 0 * gain, x.numpy(force=True), ctx.mean)
        tilt, gain = tilt * ctx.scale, gain * ctx.scale
        factors = ctx.mean, -gain * tilt * ctx.scale, gain, -gain * level
        totals = (x.new_tensor(len(x) * mean) for mean in (tilt, level))
        return _mapped(x, grad_rows, *factors), *totals, None


def _means(x: np.ndarray, x_origin: Any, y: np.ndarray, y_origin: Any) -> Any:
    def task(start: int, stop: int) -> np.ndarray:
        return column_sums(x[start:stop], x_origin, y[start:stop], y_origin)

    return sum(map_blocks(task, len(x), x.size * COST)) / len(x)


def _mapped(x: Tensor, y: np.ndarray, *factors: np.ndarray) -> Tensor:
    out = backend.new_rows(x, *x.shape)
    rows, target, table = x.numpy(force=True), out.numpy(), np.array(factors, y.dtype)

    def task(start: int, stop: int) -> None:
        map_columns(rows[start:stop], y[start:stop], table, target[start:stop])

    map_blocks(task, len(rows), rows.size * COST)
    return out
