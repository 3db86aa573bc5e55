"""A batch's part of the graph, as the tensors that PyG's layers take."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skgraph._gpu.transfer import upload
from skgraph.graph import Graph
from skgraph.graph._types.edge_list import EdgeList, Way
from skgraph.graph._types.relations import PLAIN


@dataclass(eq=False)
class Subgraph:
    """Some nodes of a graph and edges between them. Each tensor is made on demand."""

    graph: Graph
    nodes: np.ndarray
    edges: EdgeList
    """Row i has the edges into the i-th of the nodes."""
    all_edges: EdgeList
    """Those of the graph."""
    device: torch.device

    @cached_property
    def edge_index(self) -> Tensor:
        return self._place([self.edges.matrix.indices, self.edges.targets], np.int64)

    @cached_property
    def edge_weight(self) -> Tensor:
        return self._place(self.edges.weights, np.float32)

    @cached_property
    def edge_features(self) -> Tensor:
        """The graph's edge features, or else its weights as one column."""
        if (table := self.edges.features) is None:
            return self.edge_weight[:, None]
        return self._place(table.toarray(), np.float32)

    @cached_property
    def relations(self) -> Tensor | None:
        """Each edge's `relation_numbers`, if the graph's relations have names."""
        numbers = relation_numbers(self.edges.names)
        return (
            None if numbers is None else self._place(numbers[self.edges.ways], np.int64)
        )

    @cached_property
    def pos(self) -> Tensor:
        if self.graph.coords is None:
            raise ValueError(
                "The layer takes pos, but the graph has no coordinates. Pass "
                "Graph(adjacency, features=X, coords=coordinates)."
            )
        return self._place(self.graph.coords[self.nodes], np.float32)

    def _place(self, values: Any, dtype: type) -> Tensor:
        return upload(np.array(values, dtype), self.device)  # a layer may write to it


def relation_numbers(ways: Sequence[Way]) -> np.ndarray | None:
    """Return PyG's ``edge_type`` for each way, or None for a graph without relations.

    Relations whose names are all digits keep those numbers, and others are numbered in
    their order. One that is read both ways has a second number for the way back.
    """
    edge_types = list(dict.fromkeys(edge_type for edge_type, _ in ways))
    if edge_types == [PLAIN] and len(ways) == 1:
        return None
    numbers = dict(zip(edge_types, range(len(edge_types)), strict=True))
    if all(name.isdecimal() for _, name, _ in edge_types):
        numbers = {edge_type: int(edge_type[1]) for edge_type in edge_types}
    size, known = max(numbers.values()) + 1, set(ways)
    is_back = [way == "out" and (edge_type, "in") in known for edge_type, way in ways]
    return np.array([numbers[edge_type] for edge_type, _ in ways]) + size * np.array(
        is_back
    )
