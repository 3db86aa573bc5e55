"""The layer of Morris and others."""

import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph import Graph
from skgraph.graph._operators import sum_operator
from skgraph.nn._ops.concat import concat_with_own
from skgraph.nn._ops.linear import Features, linear, new_weight
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.sums import SumConv


class GraphConv(SumConv):
    """``x_i W_own + Σ_j w_ij x_j W + b`` (Morris et al., 2019).

    Parameters
    ----------
    n_inputs, n_outputs : int
        The number of features of a node before and after the layer.
    generator : torch.Generator, optional
        The random generator for the initialisation.

    Examples
    --------
    >>> import torch
    >>> from skgraph import Graph
    >>> from skgraph.nn import GraphConv
    >>> layer = GraphConv(4, 2)
    >>> block = layer.block(Graph.from_edges([(0, 1), (1, 2)]))
    >>> layer(torch.ones(3, 4), block).shape
    torch.Size([3, 2])
    """

    is_linear = True

    def __init__(
        self, n_inputs: int, n_outputs: int, *, generator: torch.Generator | None = None
    ) -> None:
        super().__init__(n_inputs, n_outputs, n_outputs, generator)
        self.own_weight = new_weight(n_inputs, n_outputs, generator)

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return sum_operator(graph, direction, False)

    def forward(self, x: Features, block: Block) -> Tensor:
        weight = self.scale * self.weight
        return linear(x, weight, self.bias, block.hops[0], self.own_weight)

    def aggregate(self, x: Tensor, block: Block) -> Tensor:
        return concat_with_own(block.hops[0], x, block.targets)

    def combine(self, aggregated: Tensor) -> Tensor:
        weights = torch.cat([self.scale * self.weight, self.own_weight])
        return linear(aggregated, weights, self.bias)
