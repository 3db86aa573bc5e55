"""A stack of graph layers, and the batches that it reads."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph import Graph
from skgraph.graph._hops import receptive_field
from skgraph.nn._block import Block
from skgraph.nn._cheb import ChebConv
from skgraph.nn._conv import Conv
from skgraph.nn._dropout import dropout
from skgraph.nn._gcn import GCNConv
from skgraph.nn._linear import Features, linear, new_weight
from skgraph.nn._sparse import SparseMatrix, on_device

# Each layer, with the options of the estimator that it takes.
CONVS: dict[str, tuple[Callable[..., Conv], tuple[str, ...]]] = {
    "gcn": (GCNConv, ("self_loops",)),
    "chebyshev": (ChebConv, ("order",)),
}
NORMS = {"batch": torch.nn.BatchNorm1d, "layer": torch.nn.LayerNorm}


@dataclass(eq=False)
class Batch:
    """All that the network needs to compute some rows of output."""

    features: Features
    blocks: list[Block]
    nodes: np.ndarray
    """The graph's position for each row of features; later layers use a prefix."""
    rows: Tensor | None
    """Which of the last layer's rows are wanted, unless it is all in their order."""
    weights: Tensor | None = None
    """Each wanted row's share of the loss."""

    def __len__(self) -> int:
        return self.blocks[-1].n_targets if self.rows is None else len(self.rows)


class Layer(torch.nn.Module):
    """A convolution, plus a map of the node itself, then a normalisation."""

    def __init__(
        self, conv: Conv, self_term: bool, norm: str | None, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.conv = conv
        shape = conv.n_inputs, conv.n_outputs
        self.own_weight = new_weight(*shape, generator) if self_term else None
        self.norm = None if norm is None else NORMS[norm](conv.n_outputs)

    def forward(self, x: Features, block: Block) -> Tensor:
        out = self.conv(x, block)
        if self.own_weight is not None:
            out = out + linear(x, self.own_weight, n_rows=block.n_targets)
        return out if self.norm is None else self.norm(out)


class Network(torch.nn.Module):
    """Graph layers of the given ``widths``, with ReLU and dropout between them.

    All randomness comes from ``seed`` and from the count of training steps.
    """

    def __init__(
        self,
        *,
        widths: list[int],
        conv: str,
        options: dict[str, object],
        norm: str | None,
        self_term: bool,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        seed: int = 0,
        step: int = 0,
    ) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)
        norms = [norm] * (len(widths) - 2) + [None]
        convs = (
            CONVS[conv][0](*w, **options, generator=generator) for w in pairwise(widths)
        )
        self.layers = torch.nn.ModuleList(
            Layer(c, self_term, n, generator) for c, n in zip(convs, norms, strict=True)
        )
        self.rates = [input_dropout] + [dropout] * (len(widths) - 2)
        self.mixes_rows = "batch" in norms
        self.n_outputs = widths[-1]
        self.seed, self.step = seed, step

    def batch(
        self,
        graph: Graph,
        direction: str,
        rows: np.ndarray,
        features_of: Callable[[np.ndarray], np.ndarray | sparse.csr_array],
        *,
        training: bool = False,
        reused: bool = False,
        n_layers: int | None = None,
    ) -> Batch:
        """Prepare the outputs of the first ``n_layers`` layers for some nodes.

        Only the rows that those nodes can hear take part, except while batch
        normalisation takes its statistics. A batch that is ``reused`` keeps what
        its first layer propagates.
        """
        convs = [layer.conv for layer in list(self.layers)[:n_layers]]
        device = convs[0].bias.device
        if training and self.mixes_rows:
            picks, targets = rows, np.arange(graph.n_nodes)
        else:
            picks, targets = pd.factorize(rows)
        n_hops = sum(conv.n_hops for conv in convs)
        operator = convs[0].operator(graph, direction)
        nodes, matrices = receptive_field(operator, targets, n_hops)

        distinct = {matrix.shape: matrix for matrix in matrices}
        placed = {shape: on_device(m, device) for shape, m in distinct.items()}
        hops = (placed[matrix.shape] for matrix in matrices)
        blocks = []
        for conv in convs:
            own = [next(hops) for _ in range(conv.n_hops)]
            blocks.append(Block(own, own[-1].shape[0] if own else len(targets)))

        values = features_of(nodes)
        features: Features
        if isinstance(values, np.ndarray):
            features = torch.from_numpy(values).to(device)
            blocks[0].constant = features if reused else None
        else:
            features = on_device(values, device, nodes if training else None)
        is_all = np.array_equal(picks, np.arange(len(targets)))
        wanted = None if is_all else torch.tensor(picks, device=device)
        return Batch(features, blocks, nodes, wanted)

    def forward(self, batch: Batch) -> Tensor:
        """Return class scores, or hidden units if the batch stops short of those."""
        if self.training:
            self.step += 1
        x = self._drop(batch.features, batch, depth=0)
        for depth, (layer, block) in enumerate(zip(self.layers, batch.blocks), 1):  # noqa: B905
            x = layer(x, block)
            if depth < len(self.rates):
                x = self._drop(x, batch, depth)
        assert isinstance(x, Tensor)
        return x if batch.rows is None else x[batch.rows]

    def _drop(self, x: Features, batch: Batch, depth: int) -> Features:
        """Apply dropout before the layer at this depth, and ReLU if it is not first."""
        rate = self.rates[depth] if self.training else 0.0
        if not rate and not depth:
            return x
        seed = hash((self.seed, self.step, depth)) % 2**32
        if isinstance(x, SparseMatrix):
            return x.dropout(rate, seed)
        return dropout(x, rate, batch.nodes, seed, relu=depth > 0)
