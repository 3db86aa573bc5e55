"""A stack of graph layers."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skgraph._io.storage import rebuilt, unpack
from skgraph.nn._custom.stack import custom_stack
from skgraph.nn._ops.dense import mixed_precision
from skgraph.nn._ops.dropout import Activation, activated
from skgraph.nn._ops.sparse import SparseMatrix
from skgraph.nn.conv.catalogue import CONVS
from skgraph.nn.conv.edgewise import EdgewiseConv
from skgraph.nn.models.inputs import Batch
from skgraph.nn.models.layer import Layer


class Network(torch.nn.Module):
    """Graph layers of the given ``widths``, with ReLU and dropout between them.

    All randomness comes from ``seed`` and from the count of training steps. ``edges``
    is the packed `EdgeListEncoder` of layers that tell edges apart.
    """

    mixes_precision = False
    """Whether training takes its dense products in bfloat16."""

    def __init__(
        self,
        *,
        widths: list[int],
        conv: Any,
        options: dict[str, Any],
        norm: str | None,
        self_term: bool,
        edges: Any = None,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        seed: int = 0,
        step: int = 0,
    ) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)
        norms = [norm] * (len(widths) - 2) + [None]
        self.layers: Any = torch.nn.ModuleList()
        if isinstance(conv, str):
            convs = CONVS[conv][0].stack(widths, **options, generator=generator)
        else:
            convs = custom_stack(conv, widths, options, seed + 1)
        for convolution, own_norm in zip(convs, norms, strict=True):
            self.layers.append(Layer(convolution, self_term, own_norm, generator))
        is_edgewise = any(isinstance(one, EdgewiseConv) for one in convs)
        self.edge_encoder = rebuilt(unpack(edges)) if edges and is_edgewise else None
        self.float()  # whatever torch's default type is
        self.dropout, self.input_dropout = float(dropout), float(input_dropout)
        self.keeps_initial = any(layer.reads_initial for layer in self.layers)
        self.mixes_rows = "batch" in norms or self.layers[0].reads_subgraph
        self.n_outputs, self.seed, self.step = widths[-1], seed, step
        self._view = 0

    @property
    def is_linear(self) -> bool:
        """Whether the output is linear in the weights."""
        return len(self.layers) == 1 and self.layers[0].is_linear

    def forward(self, batch: Batch, view: int = 0) -> Tensor:
        """Return the output, or hidden units if the batch stops short of it.

        A ``view`` above 0 is one more pass in the same step, with other noise.
        """
        if not (self.training and self.mixes_precision):
            return self._outputs(batch, view)
        with mixed_precision(self.layers[0].conv.device):
            return self._outputs(batch, view)

    def layer_seeds(self) -> list[int]:
        """Return what each layer draws from in the present step."""
        return [self._seed(-2 - depth) for depth in range(len(self.layers))]

    def seeds(self, step: int) -> list[int]:
        """Return all seeds that a step on two views can use, in a fixed order."""
        depths = range(-1 - len(self.layers), len(self.layers))
        return [self._seed_at(step, v, depth) for v in range(2) for depth in depths]

    def _outputs(self, batch: Batch, view: int) -> Tensor:
        if self.training:
            self.step, self._view = self.step + (not view), view
        rate = self.dropout if self.training else 0.0

        def activate(x: Tensor, depth: int) -> Tensor | Activation:
            if depth == len(self.layers):
                return x
            return Activation(x, rate, batch.nodes, self._seed(depth))

        x = activated(self._run_layers(batch, activate))
        return x if batch.picks is None else batch.picks.gather(x)

    def _run_layers(self, batch: Batch, activate: Callable[[Tensor, int], Any]) -> Any:
        """Run a layer for each block, and then ``activate(output, depth from 1)``."""
        x, initial = batch.take_features(), None
        if self.training and self.input_dropout:
            x = self._drop_input(x, batch.nodes)
        for depth, block in enumerate(batch.blocks):
            block.seed, block.nodes = self._seed(-2 - depth), batch.nodes
            x = self.layers[depth](x, block, initial)
            if batch.advance:
                batch.advance(1)
            if self.keeps_initial and not depth:
                initial = x.relu()
            x = activate(x, depth + 1)
        return x

    def _drop_input(self, x: Any, nodes: np.ndarray) -> Tensor | SparseMatrix:
        rate, seed = self.input_dropout, self._seed(0)
        if isinstance(x, SparseMatrix):
            return x._dropped(rate, seed)
        return Activation(x, rate, nodes, seed, relu=False).result()

    def _seed(self, depth: int) -> int:
        return self._seed_at(self.step, self._view, depth)

    def _seed_at(self, step: int, view: int, depth: int) -> int:
        return hash((self.seed + (view << 32), step, depth)) % 2**32
