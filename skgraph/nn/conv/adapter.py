"""Running a torch module that takes PyG's arguments as one of our layers."""

import inspect
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph import Graph
from skgraph.graph._operators import edge_numbers
from skgraph.nn._ops.sparse import head
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.subgraph import as_finite

_ARGUMENTS = ("edge_index", "edge_weight", "edge_attr", "edge_type", "pos")


class Adapter(Conv):
    """Calls ``module(x, ...)`` with those of the graph's tensors that it names.

    Such a module may count degrees, take several hops or compare all rows. So it gets
    every node and edge of its batch, and an exact batch is the whole graph.
    """

    def __init__(self, module: torch.nn.Module, n_inputs: int, n_outputs: int) -> None:
        super().__init__(n_inputs, n_outputs, bias=False)
        self.module = module
        self.edge_scales: Tensor | None = None
        self.floats_per_node += 2 * n_inputs
        self.floats_per_arc = 2 * n_inputs + 4 * n_outputs  # a message for each edge
        _, *parameters = inspect.signature(module.forward).parameters.values()
        required = {p.name for p in parameters if _is_required(p)}
        if unknown := sorted(required - set(_ARGUMENTS)):
            raise ValueError(
                f"{type(module).__name__}.forward needs {unknown}, but after the node "
                f"features a layer can only ask for {list(_ARGUMENTS)}. Wrap it in a "
                "torch.nn.Module whose forward takes those."
            )
        self.needs_types = (
            getattr(module, "num_relations", 1) > 1
            or "RGCN" in type(module).__name__
            or "edge_type" in required
        )
        self.names = {p.name for p in parameters} & set(_ARGUMENTS)
        if "edge_attr" not in required and _declines_edge_features(module):
            self.names.discard("edge_attr")
        self.reads_edge_features = "edge_attr" in self.names

    def get_extra_state(self) -> Tensor:
        return torch.empty(0) if self.edge_scales is None else self.edge_scales

    def set_extra_state(self, state: Tensor) -> None:
        self.edge_scales = state if len(state) else None

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        # As in PyG's loaders, each neighbour is as likely to be drawn as any other.
        edges = edge_numbers(graph, direction)
        parts = np.ones(edges.nnz, np.float32), edges.indices, edges.indptr
        return sparse.csr_array(parts, shape=edges.shape)

    def forward(self, x: Tensor, block: Block) -> Tensor:
        out = self.module(x, **self._arguments(block.subgraph))
        shape = tuple(out.shape) if isinstance(out, Tensor) else ()
        if len(shape) != 2 or shape[0] != len(x) or shape[1] % self.n_outputs:
            raise ValueError(
                f"conv({self.n_inputs}, {self.n_outputs}) must make a layer that "
                f"returns {self.n_outputs} numbers for each of the {len(x)} nodes, or "
                f"that many for each head; it returned {shape or type(out).__name__}."
            )
        out = head(out, block.n_targets)
        if shape[1] > self.n_outputs:
            out = out.unflatten(1, (-1, self.n_outputs)).mean(dim=1)
        return out

    def _arguments(self, subgraph: Any) -> dict[str, Tensor]:
        plain = self.names - {"edge_attr", "edge_type"}
        arguments = {name: getattr(subgraph, name) for name in plain}
        has_types = subgraph.graph.edge_features is not None
        if "edge_type" in self.names and (has_types or self.needs_types):
            arguments["edge_type"] = self._edge_types(subgraph)
        if "edge_attr" in self.names:
            values = subgraph.edge_features[:, "edge_type" in self.names :]
            expected = getattr(self.module, "edge_dim", values.shape[1])
            if values.shape[1] != expected:
                raise ValueError(
                    f"The layer has edge_dim={expected}, but the graph gives it "
                    f"{values.shape[1]} numbers for each edge. Pass a graph with those "
                    "columns, as from Graph.from_edges(edges, edge_features=[...])."
                )
            if self.edge_scales is None:  # the first step
                self.edge_scales = _scales(subgraph.graph)[
                    int("edge_type" in self.names) :
                ]
            arguments["edge_attr"] = values / self.edge_scales.to(values.device)
        return arguments

    def _edge_types(self, subgraph: Any) -> Tensor:
        table, column = subgraph.graph.edge_features, subgraph.edge_features[:, 0]
        types, limit = column.long(), getattr(self.module, "num_relations", 2**24)
        if (
            table is None
            or (table.shape[1] > 1 and "edge_attr" not in self.names)
            or not ((types == column) & (types >= 0) & (types < limit)).all()
        ):
            raise ValueError(
                "The layer takes edge_type, which is the first edge feature: a whole "
                "number from 0 to num_relations - 1. Only a layer that also takes "
                "edge_attr can have others. Pass a graph such as Graph.from_edges("
                "edges, edge_features=['type'])."
            )
        return types


def _scales(graph: Graph) -> Tensor:
    """Return what brings each edge feature within [-1, 1], like the nodes' features."""
    table = graph.edge_features
    table = graph.adjacency.data[:, None] if table is None else as_finite(table)
    return torch.tensor(abs(table).max(axis=0, initial=1), dtype=torch.float32)


def _declines_edge_features(module: torch.nn.Module) -> bool:
    """PyG's layers have no one way to say that they were built without any."""
    if type(module).__name__ == "GENConv":
        return not hasattr(module, "lin_edge")
    return None in (getattr(module, n, 1) for n in ("edge_dim", "in_edge_channels"))


def _is_required(parameter: inspect.Parameter) -> bool:
    is_starred = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not is_starred
