"""The graph convolution of Kipf and Welling."""

import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph import Graph
from skgraph.graph._operators import gcn_operator
from skgraph.nn._ops.linear import Features, linear, new_weight
from skgraph.nn._ops.sparse import propagate
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block


class GCNConv(Conv):
    """``Â X W + b`` with ``Â = D^-1/2 (A + I) D^-1/2`` (Kipf and Welling, 2017).

    Parameters
    ----------
    n_inputs, n_outputs : int
        The number of features of a node before and after the layer.
    self_loops : bool, default=True
        Whether nodes without a loop get one of weight 1.
    generator : torch.Generator, optional
        The random generator for the initialisation.

    Examples
    --------
    >>> import torch
    >>> from skgraph import Graph
    >>> from skgraph.nn import GCNConv
    >>> layer = GCNConv(4, 2)
    >>> block = layer.block(Graph.from_edges([(0, 1), (1, 2)]))
    >>> layer(torch.ones(3, 4), block).shape
    torch.Size([3, 2])
    """

    is_linear = True

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        *,
        self_loops: bool = True,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_inputs, n_outputs)
        self.self_loops = self_loops
        self.weight = new_weight(n_inputs, n_outputs, generator)

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return gcn_operator(graph, direction, self.self_loops)

    def forward(self, x: Features, block: Block, own: Tensor | None = None) -> Tensor:
        return linear(x, self.weight, self.bias, block.hops[0], own)

    def aggregate(self, x: Tensor, block: Block) -> Tensor:
        return propagate(block.hops[0], x)

    def combine(self, aggregated: Tensor) -> Tensor:
        return linear(aggregated, self.weight, self.bias)
