"""Prediction, then propagation by personalised PageRank."""

from collections.abc import Sequence
from typing import Any

import torch
from scipy import sparse
from torch import Tensor
from torch.autograd.function import once_differentiable

from skgraph.graph import Graph
from skgraph.graph._operators import gcn_operator
from skgraph.nn._ops.linear import Features, linear, new_weight
from skgraph.nn._ops.sparse import SparseMatrix, check_operand, head
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.linear import LinearConv


class APPNPConv(Conv):
    """``H = X W + b``, then ``Z ← (1 - alpha) Â Z + alpha H`` from ``Z = H``.

    This is APPNP (Gasteiger et al., 2019), with the Â of `GCNConv`. In a network it is
    the last layer, and those before it do not look at the graph.

    Parameters
    ----------
    n_inputs, n_outputs : int
        The number of features of a node before and after the layer.
    order : int, default=10
        The number of steps, so of hops.
    alpha : float, default=0.1
        The share of H that each step puts back.
    self_loops : bool, default=True
        Whether nodes without a loop get one of weight 1.
    generator : torch.Generator, optional
        The random generator for the initialisation.

    Examples
    --------
    >>> import torch
    >>> from skgraph import Graph
    >>> from skgraph.nn import APPNPConv
    >>> layer = APPNPConv(4, 2, alpha=0.2)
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
        order: int = 10,
        alpha: float = 0.1,
        self_loops: bool = True,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_inputs, n_outputs)
        self.n_hops, self.alpha, self.self_loops = order, float(alpha), self_loops
        self.floats_per_node += 2 * n_outputs
        self.weight = new_weight(n_inputs, n_outputs, generator)

    @classmethod
    def stack(cls, widths: Sequence[int], **options: Any) -> list[Conv]:
        hidden = LinearConv.stack(widths[:-1], generator=options["generator"])
        return [*hidden, cls(*widths[-2:], **options)]

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return gcn_operator(graph, direction, self.self_loops)

    def forward(self, x: Features, block: Block) -> Tensor:
        start = linear(x, self.weight, self.bias)
        return _PageRank.apply(start, block.hops, self.alpha) if block.hops else start


class _PageRank(torch.autograd.Function):
    """All steps as one operation, whose memory does not grow with their number."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, hops: list[SparseMatrix], alpha: float) -> Tensor:
        check_operand(hops[0], x)
        ctx.hops, ctx.alpha, restart = hops, alpha, alpha * x
        for hop in hops:
            x = hop.csr.multiply(x, 1 - alpha, head(restart, hop.shape[0]), 0.0, 0)
        return x

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        restart = grad.new_zeros(ctx.hops[0].shape[1], grad.shape[1])
        for hop in reversed(ctx.hops):
            head(restart, hop.shape[0]).add_(grad)
            grad = hop.csr.transposed.multiply(grad, 1 - ctx.alpha, None, 0.0, 0)
        return grad.add_(restart, alpha=ctx.alpha), None, None
