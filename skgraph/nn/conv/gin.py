"""The graph isomorphism layer of Xu and others."""

import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph import Graph
from skgraph.graph._operators import sum_operator
from skgraph.nn._ops.dropout import relu
from skgraph.nn._ops.linear import Features, linear, new_weight
from skgraph.nn._ops.sparse import SparseMatrix, propagate
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.sums import SumConv


class GINConv(SumConv):
    """``MLP(x_i + Σ_j w_ij x_j)``, with one hidden layer (GIN-0; Xu et al., 2019).

    Parameters
    ----------
    n_inputs, n_outputs : int
        The number of features of a node before and after the layer.
    n_units : int, optional
        The number of hidden units of the MLP: ``n_outputs``, or 64 if that is less.
    generator : torch.Generator, optional
        The random generator for the initialisation.

    Examples
    --------
    >>> import torch
    >>> from skgraph import Graph
    >>> from skgraph.nn import GINConv
    >>> layer = GINConv(4, 2)
    >>> block = layer.block(Graph.from_edges([(0, 1), (1, 2)]))
    >>> layer(torch.ones(3, 4), block).shape
    torch.Size([3, 2])
    """

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        *,
        n_units: int | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        n_units = n_units or max(n_outputs, 64)
        super().__init__(n_inputs, n_units, n_outputs, generator)
        self.floats_per_node += 3 * n_units
        self.hidden_bias = torch.nn.Parameter(torch.zeros(n_units))
        self.output_weight = new_weight(n_units, n_outputs, generator)

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return sum_operator(graph, direction, True)

    def forward(self, x: Features, block: Block) -> Tensor:
        return self._perceptron(x, block.hops[0])

    def aggregate(self, x: Tensor, block: Block) -> Tensor:
        return propagate(block.hops[0], x)

    def combine(self, aggregated: Tensor) -> Tensor:
        return self._perceptron(aggregated, None)

    def _perceptron(self, x: Features, hop: SparseMatrix | None) -> Tensor:
        hidden = linear(x, self.scale * self.weight, self.hidden_bias, hop)
        return linear(relu(hidden), self.output_weight, self.bias)
