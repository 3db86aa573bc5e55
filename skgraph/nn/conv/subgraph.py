"""A batch's part of the graph, as the tensors that PyG's layers take."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph._gpu.transfer import upload
from skgraph.graph import Graph
from skgraph.graph._operators import edge_numbers


@dataclass(eq=False)
class Subgraph:
    """Some nodes of a graph and edges between them. Each tensor is made on demand."""

    graph: Graph
    direction: str
    nodes: np.ndarray
    adjacency: sparse.csr_array
    """Row i has the edges into the i-th of the nodes."""
    device: torch.device

    @cached_property
    def edge_index(self) -> Tensor:
        return self._place(np.array(self.adjacency.tocoo().coords[::-1]), np.int64)

    @cached_property
    def edge_weight(self) -> Tensor:
        adjacency = self.graph.adjacency
        weights = adjacency.data[self._entries]
        if self.direction == "both" and self.graph.directed and len(weights):
            weights = np.maximum(weights, adjacency[self._ends])
        return self._place(weights, np.float32)

    @cached_property
    def edge_features(self) -> Tensor:
        """The graph's edge features, or else its weights as one column."""
        table = self.graph.edge_features
        if table is None:
            return self.edge_weight[:, None]
        return self._place(as_finite(table[self._entries]), np.float32)

    @cached_property
    def pos(self) -> Tensor:
        if self.graph.coords is None:
            raise ValueError(
                "The layer takes pos, but the graph has no coordinates. Pass "
                "Graph(adjacency, features=X, coords=coordinates)."
            )
        return self._place(self.graph.coords[self.nodes], np.float32)

    @cached_property
    def _ends(self) -> tuple[np.ndarray, ...]:
        return tuple(self.nodes[ends] for ends in self.adjacency.tocoo().coords)

    @cached_property
    def _entries(self) -> np.ndarray:
        """Each edge's place in ``graph.adjacency.data``."""
        if not self.adjacency.nnz:
            return np.empty(0, int)
        return edge_numbers(self.graph, self.direction)[self._ends] - 1

    def _place(self, values: np.ndarray, dtype: type) -> Tensor:
        return upload(np.array(values, dtype), self.device)  # a layer may write to it


def as_finite(edge_features: Any) -> np.ndarray:
    """Return edge features as floats, or say what keeps them from being that."""
    try:
        values = edge_features.astype(np.float32)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if not np.isfinite(values).all():
        raise ValueError(
            "The layer takes edge features, but some are text, NaN or infinite. Fill "
            "in the missing values, and number any types: edges['type'] = "
            "pd.factorize(edges['type'])[0]."
        )
    return values
