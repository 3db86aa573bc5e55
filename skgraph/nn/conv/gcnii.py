"""The layer of GCNII, for deep networks."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph import Graph
from skgraph.graph._operators import gcn_operator
from skgraph.nn._ops.dropout import Activation, activated
from skgraph.nn._ops.linear import linear, new_weight
from skgraph.nn._ops.sparse import head, propagate
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.linear import SquareConv


class GCNIIConv(SquareConv):
    """``M ((1 - β) I + β W)`` with ``M = (1 - alpha) Â X + alpha X_0``.

    This is GCNII (Chen et al., 2020), with the Â of `GCNConv` and
    ``β = log(1 + theta / depth)``. Call it as ``layer(x, block, initial)``, where
    ``initial`` is X_0, the input of the first such layer.

    Parameters
    ----------
    n_inputs, n_outputs : int
        The number of features of a node, which the layer does not change.
    alpha : float, default=0.1
        The share of X_0 that the layer puts back.
    theta : float, default=0.5
        How far the weights may take the layer from the identity.
    depth : int, default=1
        The layer's place in the network, from 1.
    self_loops : bool, default=True
        Whether nodes without a loop get one of weight 1.
    generator : torch.Generator, optional
        The random generator for the initialisation.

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
    def graph_layers(cls, widths: Sequence[int], **options: Any) -> list[Conv]:
        depths = range(1, len(widths))
        return [cls(widths[0], widths[0], depth=depth, **options) for depth in depths]

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return gcn_operator(graph, direction, self.self_loops)

    def linear_weights(self) -> list[Tensor]:
        return [self.weight]

    def forward(self, x: Tensor | Activation, block: Block, initial: Tensor) -> Tensor:
        x = activated(x)
        n_columns = {x.shape[-1], initial.shape[-1], self.n_inputs}
        if len(n_columns) > 1 or len(initial) < block.n_targets:
            raise ValueError(
                f"x and initial must have {self.n_inputs} columns, and a row for each "
                f"node; got the shapes {tuple(x.shape)} and {tuple(initial.shape)}."
            )
        restart = self.alpha * head(initial, block.n_targets)
        mixed = propagate(block.hops[0], x, factor=1 - self.alpha, plus=restart)
        weight = self.beta * self.weight
        weight.diagonal().add_(1 - self.beta)
        return linear(mixed, weight)
