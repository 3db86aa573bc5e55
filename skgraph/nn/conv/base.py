"""What every graph layer provides."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph import Graph, as_graph
from skgraph.graph._operators import DIRECTIONS
from skgraph.nn._ops.sparse import SparseMatrix
from skgraph.nn.conv.block import Block


class Conv(torch.nn.Module):
    """A layer called as ``layer(x, block)``, on an operator that is prepared once."""

    n_hops: int = 1
    """How many products with the operator the layer takes."""
    n_maps: int = 0
    """How many layers `stack` adds to the graph layers, to change the width."""
    reads_subgraph: bool = False
    """Whether the layer works on `Block.subgraph`, of which no part may be left out."""
    reads_initial: bool = False
    """Whether ``forward`` also takes the output of the network's first layer."""
    adds_own: bool = False
    """Whether ``forward`` also takes the weights of a self term, and adds that."""
    attends: bool = False
    """Whether the layer fills `Block.attention`."""
    is_linear: bool = False
    """Whether the output is linear in the weights."""
    reads_once: bool = False
    """Whether the input goes to a single call of `linear`, which may use it up."""
    spreads: bool = False
    """Whether the layer has `spread` and `combine`."""
    uses_host: bool = False
    """Whether each call has work on the CPU, which a CUDA graph cannot hold."""
    sums_neighbors: bool = True
    """Whether a sample of neighbours should be scaled up to stand for them all."""
    floats_per_arc: int = 0
    """About how many numbers training holds for each arc; see ``floats_per_node``."""
    gathered_per_arc: int = 0
    """How many more it holds on a GPU, where it gathers rows for each arc."""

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
        """Return the layers of a network whose rows have these widths in turn."""
        return [cls(*shape, **options) for shape in pairwise(widths)]

    def own_parameters(self) -> list[Tensor]:
        """Return the weights that see a node's own features and no neighbour's."""
        return [
            p for name, p in self.named_parameters() if name.startswith("own_weight")
        ]

    def calibrate(self, operator: sparse.csr_array) -> None:
        """Look at the training graph's operator, once, before the first step."""

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        """Return the matrix by which the layer propagates on the whole graph."""
        raise NotImplementedError(
            f"{type(self).__name__} needs a method operator(graph, direction) that "
            "returns a sparse matrix, whose row i holds what node i hears."
        )

    def block(self, graph: Graph, direction: str = "both") -> Block:
        """Prepare a whole graph for this layer, on the layer's device."""
        if direction not in DIRECTIONS:
            raise ValueError(
                f"direction must be one of {sorted(DIRECTIONS)}; got {direction!r}."
            )
        operator = self.operator(as_graph(graph), direction)
        hop = SparseMatrix.from_scipy(operator, self.device)
        return Block([hop] * self.n_hops, n_targets=hop.shape[0])

    def spread(self, x: Tensor, block: Block) -> Tensor:
        """Return the part of the layer that needs no weights."""
        raise NotImplementedError

    def combine(self, spread: Tensor) -> Tensor:
        """Finish the layer: ``combine(spread(x, block))`` is ``layer(x, block)``."""
        raise NotImplementedError

    def extra_repr(self) -> str:
        return f"{self.n_inputs}, {self.n_outputs}"
