"""The layer of GCNII, for deep networks."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph import Graph
from skgraph.graph._operators import gcn_operator
from skgraph.nn._block import Block
from skgraph.nn._conv import Conv
from skgraph.nn._dense import SquareConv
from skgraph.nn._dropout import Activation, activated
from skgraph.nn._linear import linear, new_weight
from skgraph.nn._sparse import head, propagate


class GCNIIConv(SquareConv):
    """``M ((1 - β) I + β W)`` with ``M = (1 - alpha) Â X + alpha X_0``.

    This is GCNII (Chen et al., 2020), with the Â of `GCNConv` and
    ``β = log(1 + theta / depth)``. Call it as ``layer(x, block, initial)``, where
    ``initial`` is X_0, the input of the first such layer.

    Parameters
    ----------
    n_inputs, n_outputs : int
        The width of a node's row, which the layer does not change.
    alpha : float, default=0.1
        The share of X_0 that the layer puts back.
    theta : float, default=0.5
        How far the weights may take the layer from the identity.
    depth : int, default=1
        The layer's place in the network, from 1.
    self_loops : bool, default=True
        Whether nodes without a loop get one of weight 1.
    generator : torch.Generator, optional
        The source of the first weights.

    Examples
    --------
    >>> import torch
    >>> from skgraph import Graph
    >>> from skgraph.nn import GCNIIConv
    >>> layer = GCNIIConv(4, 4, depth=2)
    >>> block = layer.block(Graph.from_edges([(0, 1), (1, 2)]))
    >>> layer(torch.ones(3, 4), block, torch.ones(3, 4)).shape
    torch.Size([3, 4])
    """

    reads_once = reads_initial = True

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        *,
        alpha: float = 0.1,
        theta: float = 0.5,
        depth: int = 1,
        self_loops: bool = True,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_inputs, n_outputs)
        self.alpha, self.beta = float(alpha), math.log1p(theta / depth)
        self.self_loops = self_loops
        self.weight = new_weight(n_inputs, n_outputs, generator)

    @classmethod
    def between_maps(cls, widths: Sequence[int], **options: Any) -> list[Conv]:
        depths = range(1, len(widths))
        return [cls(widths[0], widths[0], depth=depth, **options) for depth in depths]

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return gcn_operator(graph, direction, self.self_loops)

    def forward(self, x: Tensor | Activation, block: Block, initial: Tensor) -> Tensor:
        restart = self.alpha * head(initial, block.n_targets)
        hop, weight = block.hops[0], self.beta * self.weight
        mixed = propagate(hop, activated(x), factor=1 - self.alpha, plus=restart)
        weight.diagonal().add_(1 - self.beta)
        return linear(mixed, weight)
