"""What the feature encoder gives a network."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skgraph._encoding.blocks import Columns, deviations
from skgraph._encoding.pieces import Matrix
from skgraph._encoding.scaling import scaled
from skgraph.graph import Graph


@dataclass(frozen=True, eq=False)
class NodeInputs:
    """A graph as a network sees it."""

    graph: Graph
    """With the scaled edge weights."""
    direction: str
    features: Matrix
    """Before scaling, which is done for the rows that are read."""
    scaling: dict[str, Any]
    is_plain: bool
    """Whether the graph alone decides the features, so that fits can share work."""
    numbers: np.ndarray | None = None
    """Which features are numbers, if others are categories, words or indicators."""
    blocks: list[Columns] | None = None
    """What the features were joined from, if so. They are then scaled already."""
    roots: Any = None
    """For timed rows, their `Nodes` in ``graph``, which holds the past of each."""
    origins: np.ndarray | None = None
    """For timed rows, each node's position in the graph of events."""

    def rows(self, nodes: np.ndarray) -> Matrix:
        """Return the input for the nodes at some positions."""
        if self.blocks is not None:
            return self.features[nodes]
        return scaled(self.features, nodes, **self.scaling)

    def unscaled(self, nodes: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return some numbers in their own units."""
        if self.blocks is not None:
            return deviations(self.blocks, nodes, columns)
        part: Any = self.features[np.ix_(nodes, columns)]
        return part.toarray() if sparse.issparse(part) else part
