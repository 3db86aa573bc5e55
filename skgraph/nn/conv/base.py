"""What every graph layer provides."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from scipy import sparse
from torch import Tensor

from skgraph._typing import GraphLike
from skgraph.graph import Graph, as_graph
from skgraph.graph._operators import DIRECTIONS
from skgraph.nn._ops.sparse import SparseMatrix
from skgraph.nn.conv.block import Block


class Conv(torch.nn.Module):
    """A layer called as ``layer(x, block)``, on an operator that is prepared once.

    A subclass writes `operator` and ``forward(x, block)``.
    """

    n_hops: int = 1
    """How many products with the operator the layer takes."""
    sums_neighbors: bool = True
    """Whether a sample of neighbours should be scaled up to stand for them all."""
    reads_edge_features: bool = False
    """If not, an estimator aggregates edge features into the nodes' inputs."""
    floats_per_node: int
    """About how many numbers training holds for each node."""
    floats_per_arc: int = 0
    """About how many it holds for each directed edge."""

    def __init__(self, n_inputs: int, n_outputs: int, *, bias: bool = True) -> None:
        super().__init__()
        self.n_inputs, self.n_outputs = n_inputs, n_outputs
        self.floats_per_node = 3 * n_outputs
        self.bias: Any = torch.nn.Parameter(torch.zeros(n_outputs)) if bias else None
        self._anchor: Tensor
        self.register_buffer("_anchor", torch.empty(0), persistent=False)

    @property
    def device(self) -> torch.device:
        """Where the layer computes."""
        return self._anchor.device

    @classmethod
    def stack(cls, widths: Sequence[int], **options: Any) -> list["Conv"]:
        """Return the layers of a network with these numbers of features in turn."""
        return [cls(*shape, **options) for shape in pairwise(widths)]

    def own_parameters(self) -> list[Tensor]:
        """Return the weights that see a node's own features and no neighbour's."""
        return [
            p for name, p in self.named_parameters() if name.startswith("own_weight")
        ]

    def linear_weights(self) -> list[Tensor] | None:
        """Return the matrices from inputs to outputs, if no activation is between."""
        matrices = [p for p in self.parameters() if p.ndim > 1]
        return [*matrices] if getattr(self, "is_linear", False) else None

    def calibrate(self, operator: sparse.csr_array) -> None:
        """Look at the training graph's operator, once, before the first step."""

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        """Return the matrix by which the layer propagates on the whole graph."""
        raise NotImplementedError(
            f"{type(self).__name__} needs a method operator(graph, direction) that "
            "returns a sparse matrix, whose row i holds the weights of the "
            "messages to node i."
        )

    def block(self, graph: GraphLike, direction: str = "both") -> Block:
        """Prepare a whole graph for this layer, on the layer's device."""
        operator = self.operator(as_graph(graph), check_direction(direction))
        hop = SparseMatrix.from_scipy(operator, self.device)
        return Block([hop] * self.n_hops, n_targets=hop.shape[0])

    def extra_repr(self) -> str:
        return f"{self.n_inputs}, {self.n_outputs}"


def check_direction(direction: str) -> str:
    """Return a valid direction as it is."""
    if direction not in DIRECTIONS:
        raise ValueError(
            f"direction must be one of {sorted(DIRECTIONS)}; got {direction!r}."
        )
    return direction
