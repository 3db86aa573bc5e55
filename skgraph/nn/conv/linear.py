"""The layer that does not look at the graph, and those that need it around them."""

from collections.abc import Sequence
from typing import Any

import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph import Graph
from skgraph.nn._ops.linear import Features, linear, new_weight
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block


class LinearConv(Conv):
    """``X W + b``: a layer of no hops, for baselines and to change the size.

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
    >>> from skgraph.nn import LinearConv
    >>> layer = LinearConv(4, 2)
    >>> block = layer.block(Graph.from_edges([(0, 1), (1, 2)]))
    >>> layer(torch.ones(3, 4), block).shape
    torch.Size([3, 2])
    """

    n_hops = 0
    is_linear = True

    def __init__(
        self, n_inputs: int, n_outputs: int, *, generator: torch.Generator | None = None
    ) -> None:
        super().__init__(n_inputs, n_outputs)
        self.weight = new_weight(n_inputs, n_outputs, generator)

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return sparse.csr_array((graph.n_nodes, graph.n_nodes), dtype="float32")

    def forward(self, x: Features, block: Block) -> Tensor:
        return linear(x, self.weight, self.bias)


class SquareConv(Conv):
    """Keeps the number of features, so a network has a `LinearConv` at either end."""

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        if n_inputs != n_outputs:
            raise ValueError(
                f"{type(self).__name__} cannot change the number of features from "
                f"{n_inputs} to {n_outputs}. Put a LinearConv({n_inputs}, {n_outputs}) "
                "before it."
            )
        super().__init__(n_inputs, n_outputs, bias=False)

    @classmethod
    def stack(cls, widths: Sequence[int], **options: Any) -> list[Conv]:
        first, last = (
            LinearConv(*shape, generator=options["generator"])
            for shape in (widths[:2], widths[-2:])
        )
        return [first, *cls.graph_layers(widths[1:-1], **options), last]

    @classmethod
    def graph_layers(cls, widths: Sequence[int], **options: Any) -> list[Conv]:
        """Return the graph layers of a network."""
        return super().stack(widths, **options)
