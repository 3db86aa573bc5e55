"""The Chebyshev convolution of Defferrard, Bresson and Vandergheynst."""

import torch
from scipy import sparse
from torch import Tensor

from skgraph._linalg.recurrence import chebyshev_terms, clenshaw_sum, with_signs
from skgraph.graph import Graph
from skgraph.graph._operators import chebyshev_operator
from skgraph.nn._ops.dropout import activated
from skgraph.nn._ops.linear import Features, linear, new_weight
from skgraph.nn._ops.sparse import head, propagate
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block


class ChebConv(Conv):
    """``Σ_k T_k(L - I) X W_k + b`` for k = 0..order (Defferrard et al., 2016).

    L is the normalised Laplacian of the graph without its loops, and T_k is the
    Chebyshev polynomial of degree k.

    Parameters
    ----------
    n_inputs, n_outputs : int
        The number of features of a node before and after the layer.
    order : int, default=2
        The highest degree, which is the number of hops. PyG's ``K`` is one more.
    generator : torch.Generator, optional
        The random generator for the initialisation.

    Examples
    --------
    >>> import torch
    >>> from skgraph import Graph
    >>> from skgraph.nn import ChebConv
    >>> layer = ChebConv(4, 2, order=3)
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
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_inputs, n_outputs)
        self.n_hops = order
        self.floats_per_node += (order + 1) * min(n_inputs, n_outputs)
        self.weights = torch.nn.ParameterList(
            new_weight(n_inputs, n_outputs, generator) for _ in range(order + 1)
        )

    def own_parameters(self) -> list[Tensor]:
        return [self.weights[0]]

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return chebyshev_operator(graph, direction)

    def forward(self, x: Features, block: Block) -> Tensor:
        x = activated(x)
        if isinstance(x, Tensor) and self.n_inputs < self.n_outputs:
            return self.combine(self.aggregate(x, block))

        weights = list(self.weights.parameters())

        def term(k: int, n_rows: int | None) -> Tensor:
            rows = x if n_rows is None else head(x, n_rows)
            return linear(rows, weights[k], None if k else self.bias)

        return clenshaw_sum(propagate, block.hops, term)

    def aggregate(self, x: Tensor, block: Block) -> Tensor:
        _, *terms = chebyshev_terms(propagate, block.hops, x)
        terms = [head(term, block.n_targets) for term in terms]
        return torch.cat([block.own(x), *terms], dim=1)

    def combine(self, aggregated: Tensor) -> Tensor:
        return linear(aggregated, torch.cat(with_signs(self.weights)), self.bias)
