"""The ARMA layer of Bianchi and others."""

from collections.abc import Sequence
from typing import Any

import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph import Graph
from skgraph.graph._operators import gcn_operator
from skgraph.nn._ops.dropout import activated, relu
from skgraph.nn._ops.linear import Features, linear, new_weight
from skgraph.nn._ops.sparse import head
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block


class ARMAConv(Conv):
    """The mean of stacks that repeat ``Z ← ReLU(Â Z W_t + X V_t + b_t)`` from X.

    This is ARMA (Bianchi et al., 2021), with ``Â = D^-1/2 A D^-1/2``.

    Parameters
    ----------
    n_inputs, n_outputs : int
        The number of features of a node before and after the layer.
    order : int, default=2
        The number of steps in a stack, so of hops; at least 1.
    n_stacks : int, default=2
        The number of stacks.
    activates : bool, default=True
        Whether the steps end in ReLU. Those of a network's last layer do not.
    generator : torch.Generator, optional
        The random generator for the initialisation.

    Examples
    --------
    >>> import torch
    >>> from skgraph import Graph
    >>> from skgraph.nn import ARMAConv
    >>> layer = ARMAConv(4, 2, n_stacks=3)
    >>> block = layer.block(Graph.from_edges([(0, 1), (1, 2)]))
    >>> layer(torch.ones(3, 4), block).shape
    torch.Size([3, 2])
    """

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        *,
        order: int = 2,
        n_stacks: int = 2,
        activates: bool = True,
        generator: torch.Generator | None = None,
    ) -> None:
        if order < 1:
            raise ValueError(f"An ARMA layer needs order=1 or more; got {order}.")
        super().__init__(n_inputs, n_outputs)
        self.n_hops, self.n_stacks, self.activates = order, n_stacks, activates
        self.floats_per_node *= order * n_stacks

        def for_all_stacks(n_rows: int) -> Tensor:
            shape = n_rows, n_outputs
            parts = tuple(new_weight(*shape, generator) for _ in range(n_stacks))
            return torch.nn.Parameter(torch.cat(parts, dim=1).detach())

        heights = [n_inputs] + [n_outputs] * (order - 1)
        self.weights = torch.nn.ParameterList(map(for_all_stacks, heights))
        self.own_weights = torch.nn.ParameterList(
            map(for_all_stacks, [n_inputs] * order)
        )
        self.bias = torch.nn.Parameter(torch.zeros(order * n_stacks * n_outputs))

    @classmethod
    def stack(cls, widths: Sequence[int], **options: Any) -> list[Conv]:
        hidden = super().stack(widths[:-1], **options)
        options["activates"] = False
        return [*hidden, cls(*widths[-2:], **options)]

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return gcn_operator(graph, direction, False)

    def forward(self, x: Features, block: Block) -> Tensor:
        x, biases = activated(x), self.bias.chunk(self.n_hops)
        steps = zip(block.hops, self.weights, self.own_weights, biases, strict=True)
        out: Any = None
        for hop, weight, own, bias in steps:
            if out is None:
                out = linear(x, weight, bias, hop, own)
            else:
                apart = torch.block_diag(*weight.chunk(self.n_stacks, dim=1))
                out = linear(out, apart, linear(head(x, hop.shape[0]), own, bias), hop)
            out = relu(out) if self.activates else out
        return activated(out).unflatten(1, (self.n_stacks, -1)).mean(dim=1)
