"""A network that sums each graph up in one vector, and predicts from that."""

import inspect
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skgraph._gpu.transfer import upload
from skgraph.nn._custom.adapter import Adapter
from skgraph.nn._ops.dropout import Activation
from skgraph.nn._ops.norm import BatchNorm
from skgraph.nn.conv.linear import LinearConv
from skgraph.nn.models.inputs import Batch, GraphBatch, Segments
from skgraph.nn.models.layer import Layer
from skgraph.nn.models.node import Network

N_DENSE = 2
READOUTS = ("sum", "mean", "max")


class ReadoutNetwork(Network):
    """Graph layers, the concatenation of their readouts, and two dense layers.

    ``widths`` run from the features through the graph layers to the output.
    """

    scale: Tensor

    def __init__(
        self, *, widths: list[int], readout: str, norm: str | None, **others: Any
    ) -> None:
        super().__init__(widths=widths[:-1], norm=norm, **others)
        generator = torch.Generator().manual_seed(self.seed + 2)
        last = self.layers.pop(-1)  # it is hidden too, so it needs the normalisation
        self.layers.append(Layer(last.conv, others["self_term"], norm, generator))
        for layer in self.layers:
            _offer_graph_numbers(layer.conv)
            layer.is_graph_level = True
        self.n_graph_layers, self.readout = len(self.layers), readout
        for shape in (sum(widths[1:-1]), widths[-2]), widths[-2:]:
            dense = LinearConv(*shape, generator=generator)
            self.layers.append(Layer(dense, False, None, generator))
        self.register_buffer("scale", torch.ones(()))
        self.n_outputs = widths[-1]
        self.float()

    def calibrate(self, sizes: np.ndarray, n_steps: int) -> None:
        """Look at the training graphs' sizes, and at the steps of an epoch."""
        # Running moments that recall more than an epoch would lag behind the weights.
        for layer in self.layers:
            if isinstance(layer.norm, BatchNorm):
                layer.norm.momentum = max(1 / n_steps, 0.1)
        # In this unit, one learning rate suits graphs of all sizes.
        if self.readout == "sum" and not self.step:
            self.scale.fill_(1 / sizes.mean())

    def forward(self, batch: GraphBatch, view: int = 0) -> Tensor:  # type: ignore[override]
        self.step += self.training
        x, rate = self.embed(batch), self.dropout if self.training else 0.0
        first, last = (self.layers[depth].conv for depth in range(-N_DENSE, 0))
        if not self.training and x.is_cpu:  # or round-off would depend on the batch
            x = torch.addmm(first.bias.double(), x.double(), first.weight.double())
            return torch.addmm(
                last.bias.double(), x.relu(), last.weight.double()
            ).float()
        x = torch.addmm(first.bias, x, first.weight)
        x = Activation(x, rate, np.arange(len(x)), self._seed(1)).result()
        return torch.addmm(last.bias, x, last.weight)

    def embed(self, batch: GraphBatch) -> Tensor:
        """Return a vector for each graph."""
        vectors = [self._embed_part(*part) for part in batch.parts]
        return (torch.cat(vectors) if len(vectors) > 1 else vectors[0]) * self.scale

    def _embed_part(self, batch: Batch, segments: Segments) -> Tensor:
        vectors = []

        def activate(x: Tensor, _: int) -> Tensor:
            x = x.relu()
            vectors.append(_read_out(x, segments, self.readout))
            return x

        self._run_layers(batch, activate)
        return torch.cat(vectors, dim=1)


def _read_out(x: Tensor, segments: Segments, readout: str) -> Tensor:
    """Return the sum, mean or maximum of each graph's rows, which are at least 0."""
    if readout == "max":
        zeros = x.new_zeros(len(segments.sizes), x.shape[1])
        return zeros.scatter_reduce(0, segments.owners[:, None].expand_as(x), x, "amax")
    sums = segments.index.sum(x)
    if readout == "sum":
        return sums
    return sums / upload(segments.sizes, x.device, np.float32)[:, None]


def _offer_graph_numbers(conv: Any) -> None:
    """PyG's layers that compare all rows keep graphs apart if they get ``batch``."""
    if isinstance(conv, Adapter):
        parameters = inspect.signature(conv.module.forward).parameters
        conv.names |= parameters.keys() & {"batch"}
