"""The GraphSAGE layer of Hamilton, Ying and Leskovec."""

import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph import Graph
from skgraph.graph._operators import mean_operator, relative_weights
from skgraph.nn._ops.concat import concat_with_own
from skgraph.nn._ops.dropout import activated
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
        The number of features of a node before and after the layer.
    aggregator : {"mean", "max", "lstm", "gcn"}, default="mean"
        The weighted mean; the maximum after a dense layer and ReLU; the last state of
        an LSTM; or the mean with the node itself, and then no ``W_own``. The maximum
        and the LSTM scale a neighbour by its weight over the node's largest.
    n_units : int, optional
        The size of the dense layer or the LSTM: ``n_outputs``, or 64 if that is less.
    generator : torch.Generator, optional
        The random generator for the initialisation.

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
        self.sums_neighbors = self.is_linear = aggregator in ("mean", "gcn")
        size = n_inputs if self.is_linear else n_units or max(n_outputs, 64)
        self.weight = new_weight(size, n_outputs, generator)
        self.own_weight = None
        if aggregator != "gcn":
            self.own_weight = new_weight(n_inputs, n_outputs, generator)
        if aggregator == "max":
            self.pool_weight = new_weight(n_inputs, size, generator)
            self.pool_bias = torch.nn.Parameter(torch.zeros(size))
            self.floats_per_node += 3 * size
            self.gpu_floats_per_edge = 3 * size
        elif aggregator == "lstm":
            self.lstm = NeighborLSTM(n_inputs, size, generator)
            self.floats_per_node += 8 * size
            self.floats_per_arc = 24 * size

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        if not self.sums_neighbors:
            return relative_weights(graph, direction)
        return mean_operator(graph, direction, self.aggregator == "gcn")

    def forward(self, x: Features, block: Block) -> Tensor:
        hop, own = block.hops[0], self.own_weight
        if self.is_linear or own is None:
            return linear(x, self.weight, self.bias, hop=hop, own=own)
        x = activated(x)
        if self.aggregator == "max":
            pooled = pool_max(hop, linear(x, self.pool_weight, self.pool_bias))
        else:
            pooled = self.lstm(x, block)
        return linear(pooled, self.weight, self.bias) + linear(block.own(x), own)

    def aggregate(self, x: Tensor, block: Block) -> Tensor:
        if self.own_weight is None:
            return propagate(block.hops[0], x)
        return concat_with_own(block.hops[0], x, block.targets)

    def combine(self, aggregated: Tensor) -> Tensor:
        if self.own_weight is None:
            return linear(aggregated, self.weight, self.bias)
        return linear(aggregated, torch.cat([self.weight, self.own_weight]), self.bias)
