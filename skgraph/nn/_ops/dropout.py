"""Dropout on dense rows, with ReLU in the same pass, from a seed of its own."""

import math
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skgraph._compiled.nn.dropout import COST, drop_dense, gate
from skgraph._compiled.threads import map_blocks
from skgraph.nn._ops import backend

KEPT_SCALES: ContextVar[Any] = ContextVar("kept_scales", default=None)
"""Stands in for `random_scales` while a step is prepared for a CUDA graph."""


@dataclass(slots=True)
class Activation:
    """ReLU and dropout that are still to be applied to ``x``.

    Nothing else reads ``x``, so a single consumer may work in its memory.
    """

    x: Tensor
    rate: float
    nodes: np.ndarray
    """The nodes of the rows of ``x``, and perhaps more."""
    seed: int
    relu: bool = True

    def result(self) -> Tensor:
        """Return the activated rows as an ordinary tensor."""
        if backend.uses_numba(self.x.device):
            if self.relu and not torch.is_grad_enabled() and self.x.is_contiguous():
                return self.in_place()  # a hidden layer; features are the caller's
            return _Activate.apply(self.x, self)
        x = self.x.relu() if self.relu else self.x
        return x * random_scales(x, self.rate, self.seed) if self.rate else x

    def in_place(self) -> Tensor:
        """Activate a contiguous ``x`` on the CPU, outside autograd."""
        rows = self.x.numpy(force=True)
        map_blocks(
            lambda a, b: self.apply_to(rows[a:b], a), len(rows), rows.size * COST
        )
        return self.x

    def apply_to(self, rows: np.ndarray, start: int) -> None:
        """Activate, in place, the rows of ``x`` or of a copy from ``start`` on."""
        floor = 0.0 if self.relu else -math.inf
        drop_dense(rows, floor, self.rate, self.nodes[start:], self.seed)


def relu(x: Tensor) -> Activation:
    """Return a ReLU that the reader of ``x`` applies."""
    return Activation(x, 0.0, np.zeros(len(x), np.int64), 0)


def activated(x: Any) -> Any:
    """Return features with no activation left to apply."""
    return x.result() if isinstance(x, Activation) else x


def random_scales(like: Tensor, rate: float, seed: int) -> Tensor:
    """Return dropout's factors, in the shape and on the device of a tensor."""
    if kept := KEPT_SCALES.get():
        return kept(like, rate, seed)
    return draw_scales(torch.empty_like(like), rate, seed)


def draw_scales(out: Tensor, rate: float, seed: int) -> Tensor:
    """Fill a tensor with such factors, leaving the global generator alone."""
    generator = torch.Generator(out.device).manual_seed(seed)
    return out.bernoulli_(1 - rate, generator=generator).div_(1 - rate)


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, activation: Activation) -> Tensor:
        out = _change_copy(x, activation.apply_to)
        ctx.save_for_backward(out)
        ctx.rate = activation.rate
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (out,), grad_rows = ctx.saved_tensors, grad.contiguous().numpy(force=True)
        return _change_copy(
            out, lambda rows, i: gate(rows, grad_rows[i:], ctx.rate)
        ), None


def _change_copy(x: Tensor, change: Any) -> Tensor:
    """Copy ``x`` and call ``change(rows, start)`` while each block is in the cache."""
    out = backend.new_rows(x, *x.shape)
    source, target = x.numpy(force=True), out.numpy()

    def task(start: int, stop: int) -> None:
        target[start:stop] = source[start:stop]
        change(target[start:stop], start)

    map_blocks(task, len(source), source.size * COST)
    return out
