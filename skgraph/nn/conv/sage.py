"""The GraphSAGE layer of Hamilton, Ying and Leskovec."""

import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph import Graph
from skgraph.graph._operators import mean_operator, relative_weights
from skgraph.nn._ops.concat import heard_and_own
from skgraph.nn._ops.linear import Features, linear, new_weight
from skgraph.nn._ops.maximum import pool_max
from skgraph.nn._ops.sparse import propagate
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.lstm import NeighborLSTM

AGGREGATORS = ("mean", "max", "lstm", "gcn")


class SAGEConv(Conv):
    """``x_i W_own + AGG(x_j for each neighbour j) W + b`` (Hamilton et al., 2017).

    Parameters
    ----------
    n_inputs, n_outputs : int
        The width of a node's row before and after the layer.
    aggregator : {"mean", "max", "lstm", "gcn"}, default="mean"
        The weighted mean; the maximum after a dense layer and ReLU; the last state of
        an LSTM; or the mean with the node itself, and then no ``W_own``. The maximum
        and the LSTM scale a neighbour by its weight over the node's largest.
    n_units : int, optional
        The width of the dense layer or the LSTM: ``n_outputs``, or 64 if that is less.
    generator : torch.Generator, optional
        The source of the first weights.

    Examples
    --------
    >>> import torch
    >>> from skgraph import Graph
    >>> from skgraph.nn import SAGEConv
    >>> layer = SAGEConv(4, 2, aggregator="max")
    >>> block = layer.block(Graph.from_edges([(0, 1), (1, 2)]))
    >>> layer(torch.ones(3, 4), block).shape
    torch.Size([3, 2])
    """

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        *,
        aggregator: str = "mean",
        n_units: int | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        if aggregator not in AGGREGATORS:
            raise ValueError(f"aggregator={aggregator!r} must be one of {AGGREGATORS}.")
        super().__init__(n_inputs, n_outputs)
        self.aggregator = aggregator
        self.reads_once = self.spreads = self.is_linear = aggregator in ("mean", "gcn")
        self.sums_neighbors = self.spreads
        width = n_inputs if self.spreads else n_units or max(n_outputs, 64)
        self.weight = new_weight(width, n_outputs, generator)
        self.own_weight = None
        if aggregator != "gcn":
            self.own_weight = new_weight(n_inputs, n_outputs, generator)
        if aggregator == "max":
            self.pool_weight = new_weight(n_inputs, width, generator)
            self.pool_bias = torch.nn.Parameter(torch.zeros(width))
            self.floats_per_node += 3 * width
            self.gathered_per_arc = 3 * width
        elif aggregator == "lstm":
            self.lstm = NeighborLSTM(n_inputs, width, generator)
            self.uses_host = True
            self.floats_per_node += 8 * width
            self.floats_per_arc = 24 * width

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        if not self.sums_neighbors:
            return relative_weights(graph, direction)
        return mean_operator(graph, direction, self.aggregator == "gcn")

    def forward(self, x: Features, block: Block) -> Tensor:
        hop, own = block.hops[0], self.own_weight
        if self.spreads or own is None:
            return linear(x, self.weight, self.bias, hop=hop, own=own)
        if self.aggregator == "max":
            heard = pool_max(hop, linear(x, self.pool_weight, self.pool_bias))
        else:
            heard = self.lstm(x, block)
        return linear(heard, self.weight, self.bias) + linear(block.own(x), own)

    def spread(self, x: Tensor, block: Block) -> Tensor:
        if self.own_weight is None:
            return propagate(block.hops[0], x)
        return heard_and_own(block.hops[0], x, block.targets)

    def combine(self, spread: Tensor) -> Tensor:
        if self.own_weight is None:
            return linear(spread, self.weight, self.bias)
        return linear(spread, torch.cat([self.weight, self.own_weight]), self.bias)
