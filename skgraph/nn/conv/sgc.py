"""The simplified graph convolution of Wu and others."""

import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph import Graph
from skgraph.graph._operators import gcn_operator
from skgraph.nn._ops.linear import Features, linear, new_weight
from skgraph.nn._ops.sparse import propagate
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block


class SGCConv(Conv):
    """``Â^order X W + b``, with the Â of `GCNConv` (Wu et al., 2019).

    Parameters
    ----------
    n_inputs, n_outputs : int
        The number of features of a node before and after the layer.
    order : int, default=2
        The number of hops.
    self_loops : bool, default=True
        Whether nodes without a loop get one of weight 1.
    generator : torch.Generator, optional
        The random generator for the initialisation.

    Examples
    --------
    >>> import torch
    >>> from skgraph import Graph
    >>> from skgraph.nn import SGCConv
    >>> layer = SGCConv(4, 2, order=3)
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
        order: int = 2,
        self_loops: bool = True,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_inputs, n_outputs)
        self.n_hops, self.self_loops = order, self_loops
        self.weight = new_weight(n_inputs, n_outputs, generator)

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return gcn_operator(graph, direction, self.self_loops)

    def forward(self, x: Features, block: Block) -> Tensor:
        if len(block.hops) < 2:
            return linear(x, self.weight, self.bias, next(iter(block.hops), None))
        first, *middle, last = block.hops
        out = linear(x, self.weight, hop=first)
        for hop in middle:
            out = propagate(hop, out)
        return propagate(last, out, plus=self.bias)

    def aggregate(self, x: Tensor, block: Block) -> Tensor:
        for hop in block.hops:
            x = propagate(hop, x)
        return x

    def combine(self, aggregated: Tensor) -> Tensor:
        return linear(aggregated, self.weight, self.bias)
