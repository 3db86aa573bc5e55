"""The network that classifies signals on one graph, and its batches."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skgraph._gpu.transfer import upload
from skgraph.nn._ops.dense import mixed_precision
from skgraph.nn._ops.dropout import Activation
from skgraph.nn._ops.linear import new_weight
from skgraph.nn._ops.matmul import matmul
from skgraph.nn.conv.signal import SignalConv
from skgraph.nn.models.inputs import SignalBatch

_CHUNK = 2**22  # floats in the widest array of a pass that does not train


class _Dense(torch.nn.Module):
    def __init__(self, n_inputs: int, n_outputs: int, generator: Any) -> None:
        super().__init__()
        self.weight = new_weight(n_inputs, n_outputs, generator)
        self.bias = torch.nn.Parameter(torch.zeros(n_outputs))

    def forward(self, x: Tensor) -> Tensor:
        return matmul(x, self.weight) + self.bias


class SignalNetwork(torch.nn.Module):
    """Convolutions between ``channels``, then dense layers between ``widths``.

    All randomness comes from ``seed`` and from the count of training steps.
    """

    mixes_precision = False
    """Whether training takes its large products on the CPU in bfloat16."""

    def __init__(
        self,
        *,
        channels: list[int],
        n_terms: list[int],
        is_free: bool,
        widths: list[int],
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        seed: int = 0,
        step: int = 0,
    ) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)
        shapes = zip(channels[:-1], channels[1:], n_terms, strict=True)
        self.layers: Any = torch.nn.ModuleList(
            [SignalConv(*shape, is_free, generator) for shape in shapes]
            + [_Dense(*shape, generator) for shape in pairwise(widths)]
        )
        self.float()  # whatever torch's default type is
        self.dropout, self.input_dropout = float(dropout), float(input_dropout)
        self.n_outputs, self.seed, self.step = widths[-1], seed, step

    def forward(self, batch: SignalBatch, view: int = 0) -> Tensor:
        """Return the class scores of each signal."""
        if self.training:
            self.step += 1
            with mixed_precision(self.layers[0].bias.device, self.mixes_precision):
                return self._scores(batch)
        return torch.cat([self._scores(chunk) for chunk in self.chunks(batch)])

    def chunks(self, batch: SignalBatch) -> Iterator[SignalBatch]:
        """Cut a batch of any size into ones that need little memory."""
        layers = zip(self.layers, batch.levels, strict=False)
        widths = [layer.floats_per_signal(level) for layer, level in layers]
        widest = max(widths + [len(layer.bias) for layer in self.layers])
        size = max(_CHUNK // widest, 1)
        for start in range(0, len(batch), size):
            yield SignalBatch(batch.signals[start : start + size], batch.levels)

    def _scores(self, batch: SignalBatch) -> Tensor:
        layers, n_convs = list(self.layers), len(batch.levels)
        x = upload(batch.signals.copy(), layers[0].bias.device)
        if self.training and self.input_dropout:
            x = self._activate(x.flatten(1), self.input_dropout, 0).view(x.shape)
        x = x.transpose(0, 1).contiguous()
        for layer, level in zip(layers, batch.levels, strict=False):
            x = layer(x, level)
        x, rate = x.transpose(0, 1).flatten(1), self.dropout * self.training
        for depth, layer in enumerate(layers[n_convs:-1], 1):
            x = self._activate(layer(x), rate, depth)
        return layers[-1](x)

    def _activate(self, x: Tensor, rate: float, depth: int) -> Tensor:
        seed = hash((self.seed, self.step, depth)) % 2**32
        return Activation(x, rate, np.arange(len(x)), seed, relu=depth > 0).result()
