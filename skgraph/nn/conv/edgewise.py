"""What layers share that tell edges apart, by their relation or by their features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph._encoding.edge_lists import EdgeListEncoder, raw_edge_list
from skgraph._memory import require_memory
from skgraph._typing import GraphLike
from skgraph.graph import Graph, as_graph
from skgraph.graph._types.edge_list import EdgeList, ways_of
from skgraph.nn._ops.dropout import activated
from skgraph.nn._ops.linear import Features, linear, new_weight
from skgraph.nn._ops.operators import Operators
from skgraph.nn._ops.sparse import on_device
from skgraph.nn.conv.base import Conv, check_direction
from skgraph.nn.conv.block import Block

# More input features than this are too many to have weights for each operator.
_WIDE = 256
_LEAST_UNITS = 16


class EdgewiseConv(Conv):
    """A layer on `Block.edges`, in which each edge is a message of its own."""

    normalization: str = "mean"
    """Of the weights of messages; see `edge_list`."""
    n_relations: int = 1
    n_edge_features: int = 0

    def edge_list(
        self, graph: Graph, direction: str, encoder: EdgeListEncoder | None = None
    ) -> EdgeList:
        """List a graph's edges; without an encoder, with their features as they are."""
        if encoder is not None:
            return encoder.transform(graph, self.normalization)
        edges = raw_edge_list(
            graph, direction, self.normalization, self.n_edge_features > 0
        )
        width = 0 if edges.features is None else edges.features.shape[1]
        found = len(ways_of(graph, direction)), width
        if found != (self.n_relations, self.n_edge_features):
            raise ValueError(
                f"The layer has weights for {self.n_relations} relations and "
                f"{self.n_edge_features} edge features, but under direction="
                f"{direction!r} the graph has {found[0]} and {width}. Make it with "
                f"n_relations={found[0]}, and for that many features."
            )
        return edges

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return self.edge_list(graph, direction).matrix

    def block(self, graph: GraphLike, direction: str = "both") -> Block:
        """Prepare a whole graph for this layer, on the layer's device.

        Relations are numbered as in ``graph.edge_types``. One that is read both ways
        counts as two: first its outgoing edges, then its incoming ones.
        """
        edges = self.edge_list(as_graph(graph), check_direction(direction))
        hop = on_device(edges.matrix, self.device)
        return Block([hop] * self.n_hops, hop.shape[0], edges=edges)


class RelationalConv(EdgewiseConv):
    """``x_i W_own + Σ_r A_r X W_r + b``, with ``n_terms`` operators for each relation.

    With ``n_bases``, each ``W_r`` is a weighted sum of so many shared matrices. With
    ``n_units``, all weights share a first factor that narrows the input to that many.
    """

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        n_relations: int,
        n_terms: int,
        n_bases: int | None,
        n_units: int | None,
        generator: torch.Generator | None,
        n_copies: int = 1,
    ) -> None:
        super().__init__(n_inputs, n_outputs)
        self.n_relations, self.n_terms = n_relations, n_terms
        n_operators, width = n_relations * n_terms, n_units or n_inputs
        shape = n_copies * width, n_outputs
        require_memory(
            16 * n_operators * shape[0] * shape[1],
            f"A layer with weights for each of {n_operators:,} operators",
            "Lower hidden_units, merge rare relations, or use conv='gine'.",
        )
        self.projection: Any = n_units and new_weight(n_inputs, n_units, generator)
        self.own_weight = new_weight(width, n_outputs, generator)
        self.mixture: Any = n_bases and new_weight(n_operators, n_bases, generator)
        weights = [new_weight(*shape, generator) for _ in range(n_bases or n_operators)]
        self.weights = torch.nn.Parameter(torch.stack(tuple(weights)).detach())
        # A node takes part in only some of the operators.
        n_touching = min(n_relations, 3) * min(n_terms, 16)
        self.floats_per_node += n_touching * (shape[0] + 2 * n_outputs)
        self.floats_per_arc = 16 * min(n_terms, 8)

    @classmethod
    def stack(cls, widths: Sequence[int], **options: Any) -> list[Conv]:
        is_wide = widths[0] > max(_WIDE, widths[1])
        # Two directions alone can afford weights on the features themselves.
        is_many = options.get("n_relations", 1) > 2 or options.get("order", 1) > 1
        first = dict(options)
        if is_wide and (is_many or options.get("n_edge_features")):
            first.setdefault("n_units", max(widths[1], _LEAST_UNITS))
        return super().stack(widths[:2], **first) + super().stack(widths[1:], **options)

    def own_parameters(self) -> list[Tensor]:
        return [p for p in (self.own_weight, self.projection) if p is not None]

    def linear_weights(self) -> list[Tensor]:
        return [self.own_weight, self.weights.view(-1, *self.own_weight.shape)]

    def terms(self, features: sparse.csr_array) -> sparse.csr_array:
        """Return how much each edge counts in each of its relation's operators."""
        raise NotImplementedError

    def forward(self, x: Features, block: Block) -> Tensor:
        x = activated(x if self.projection is None else linear(x, self.projection))
        own = linear(block.own(x), self.own_weight, self.bias)
        operators = self._operators(block.edges)
        return operators.apply(self._sent(x, block), self._weights(), own)

    def _weights(self) -> Tensor:
        if self.mixture is None:
            return self.weights
        mixed = linear(self.mixture, self.weights.flatten(1))
        return mixed.view(-1, *self.weights.shape[1:])

    def _sent(self, x: Any, block: Block) -> Any:
        """Return what the sources of the last hop send."""
        return x

    def _operators(self, edges: Any) -> Operators:
        if (key := (type(self), self.n_terms)) not in edges.kept:
            matrix, numbers = edges.matrix, edges.ways.astype(np.int32)
            columns: Any = [edges.targets, matrix.indices, numbers, matrix.data]
            if self.n_terms > 1:
                terms = self.terms(edges.features)
                columns = [np.repeat(c, np.diff(terms.indptr)) for c in columns]
                columns[2] = columns[2] * self.n_terms + terms.indices
                columns[3] *= terms.data
            shape: Any = self.n_relations * self.n_terms, *matrix.shape
            edges.kept[key] = Operators(shape, self.device, *columns)
        return edges.kept[key]


def after_ones(values: sparse.csr_array) -> sparse.csr_array:
    """Put a column of ones first."""
    ones = sparse.csr_array(np.ones((values.shape[0], 1), np.float32))
    return sparse.hstack([ones, values], format="csr")
