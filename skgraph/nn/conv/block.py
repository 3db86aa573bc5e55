"""The part of a graph that one layer works on."""

from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from skgraph.graph._types.edge_list import EdgeList
from skgraph.nn._custom.subgraph import Subgraph
from skgraph.nn._ops.sparse import SparseMatrix, head

_Rows = TypeVar("_Rows", Tensor, SparseMatrix)


@dataclass(eq=False)
class Block:
    """The sparse products that take a layer from its sources to its targets.

    `Conv.block` makes the block for a whole graph.
    """

    hops: list[SparseMatrix]
    """The layer's operator for each hop, first hop first."""
    n_targets: int
    """The number of rows that the layer returns."""
    targets: Tensor | None = None
    """Which sources are the targets. In ``forward`` they are always the first ones."""
    seed: int | None = None
    """What a layer draws from in this step; if None, torch's global generator."""
    nodes: np.ndarray | None = None
    """The graph's position for each source, and perhaps more; if None, 0, 1, ..."""
    subgraph: Subgraph | None = None
    """The nodes and edges of the whole batch, for a module with PyG's arguments."""
    edges: EdgeList | None = None
    """The edges of the last hop one by one, for a layer that tells them apart."""
    attention: list[Tensor] | None = None
    """Set this to a list, and attention layers append their weights for each edge."""

    def source_nodes(self) -> np.ndarray:
        """Return the graph's position for each row of the layer's input."""
        n_sources = self.hops[0].shape[1] if self.hops else self.n_targets
        return np.arange(n_sources) if self.nodes is None else self.nodes[:n_sources]

    def own(self, x: _Rows) -> _Rows:
        """Return the targets' rows among the rows ``x`` of all sources."""
        if self.targets is None:
            return head(x, self.n_targets)
        return cast(Any, x).index_select(0, self.targets)

    def draw_seed(self) -> int:
        """Return a 32-bit seed for a layer's random choices in this step."""
        return int(torch.randint(2**32, ())) if self.seed is None else self.seed
