"""The Chebyshev convolution of Defferrard, Bresson and Vandergheynst."""

import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph import Graph
from skgraph.graph._operators import chebyshev_operator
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
        The width of a node's row before and after the layer.
    order : int, default=2
        The highest degree, which is the number of hops. PyG's ``K`` is one more.
    generator : torch.Generator, optional
        The source of the first weights.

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

    spreads = is_linear = True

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
        if isinstance(x, Tensor) and self.n_inputs < self.n_outputs:
            return self.combine(self.spread(x, block))

        # Clenshaw's recurrence, from the highest degree down. Each step needs only
        # the rows that the remaining hops can carry to the targets.
        weights, k = list(self.weights.parameters()), self.n_hops
        current, previous = linear(x, weights[k], None if k else self.bias), None
        for hop in block.hops:
            k, n_rows = k - 1, hop.shape[0]
            term = linear(head(x, n_rows), weights[k], None if k else self.bias)
            if previous is not None:
                term = term - head(previous, n_rows)
            following = propagate(hop, current, factor=2 if k else 1, plus=term)
            current, previous = following, current
        return current

    def spread(self, x: Tensor, block: Block) -> Tensor:
        terms = [x] + [propagate(hop, x) for hop in block.hops[:1]]
        for hop in block.hops[1:]:
            older = head(terms[-2], hop.shape[0])
            terms.append(propagate(hop, terms[-1], factor=2, plus=-older))
        heard = [head(term, block.n_targets) for term in terms[1:]]
        return torch.cat([block.own(x), *heard], dim=1)

    def combine(self, spread: Tensor) -> Tensor:
        return linear(spread, torch.cat(list(self.weights.parameters())), self.bias)
