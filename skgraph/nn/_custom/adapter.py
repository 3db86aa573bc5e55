"""Running a torch module that takes PyG's arguments as one of our layers."""

import inspect
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph._encoding.edge_lists import EdgeListEncoder, raw_edge_list
from skgraph.graph import Graph
from skgraph.graph._types.edge_list import EdgeList
from skgraph.graph._types.relations import PLAIN
from skgraph.nn._custom.subgraph import relation_numbers
from skgraph.nn._ops.sparse import head
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.edgewise import EdgewiseConv

_ARGUMENTS = ("edge_index", "edge_weight", "edge_attr", "edge_type", "pos")


class Adapter(EdgewiseConv):
    """Calls ``module(x, ...)`` with those of the graph's tensors that it names.

    Such a module may count degrees, take several hops or compare all rows. So it gets
    every node and edge of its batch, and an exact batch is the whole graph.
    """

    normalization = "count"  # as in PyG's loaders, all edges are as likely to be drawn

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
        self.reads_columns = bool(self.names & {"edge_attr", "edge_type"})

    def get_extra_state(self) -> Tensor:
        return torch.empty(0) if self.edge_scales is None else self.edge_scales

    def set_extra_state(self, state: Tensor) -> None:
        self.edge_scales = state if len(state) else None

    def edge_list(
        self, graph: Graph, direction: str, encoder: EdgeListEncoder | None = None
    ) -> EdgeList:
        if encoder is not None:
            return super().edge_list(graph, direction, encoder)
        edges = raw_edge_list(graph, for_pyg(direction), "count", self.reads_columns)
        if (
            edges.features is None
            and (types := relation_numbers(edges.names)) is not None
        ):
            # To the models of earlier releases, edge_type is the one edge feature.
            edges.features = sparse.csr_array(types[edges.ways, None].astype("f4"))
            edges.names = [(PLAIN, direction)]
        return edges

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
        # Without relations, the first edge feature is the type.
        skips = "edge_type" in self.names and subgraph.relations is None
        has_types = not skips or subgraph.edges.features is not None
        if "edge_type" in self.names and (has_types or self.needs_types):
            arguments["edge_type"] = self._edge_types(subgraph)
        if "edge_attr" in self.names:
            values = subgraph.edge_features[:, int(skips) :]
            expected = getattr(self.module, "edge_dim", values.shape[1])
            if values.shape[1] != expected:
                raise ValueError(
                    f"The layer has edge_dim={expected}, but the graph gives it "
                    f"{values.shape[1]} numbers for each edge. Pass a graph with those "
                    "columns, as from Graph.from_edges(edges, edge_features=[...])."
                )
            if self.edge_scales is None:  # the first step
                self.edge_scales = _scales(subgraph.all_edges)[int(skips) :]
            arguments["edge_attr"] = values / self.edge_scales.to(values.device)
        return arguments

    def _edge_types(self, subgraph: Any) -> Tensor:
        table, column = subgraph.edges.features, subgraph.edge_features[:, 0]
        types, limit = column.long(), getattr(self.module, "num_relations", 2**24)
        if (relations := subgraph.relations) is not None:
            if (relations >= limit).any():
                raise ValueError(
                    f"The layer takes edge_type with num_relations={limit}, but the "
                    f"graph's go up to {int(relations.max())}. Leave num_relations out."
                )
            return relations
        if (
            table is None
            or (table.shape[1] > 1 and "edge_attr" not in self.names)
            or not ((types == column) & (types >= 0) & (types < limit)).all()
        ):
            raise ValueError(
                "The layer takes edge_type, so the graph needs relations, as from "
                "Graph.from_edges(edges, edge_type='kind'). Or else its first edge "
                "feature is a whole number from 0 to num_relations - 1, and only a "
                "layer that also takes edge_attr can have others."
            )
        return types


def for_pyg(direction: str) -> str:
    """PyG's users list both directions themselves, so only missing ones are added."""
    return "either" if direction == "both" else direction


def _scales(edges: Any) -> Tensor:
    """Return what brings each edge feature within [-1, 1], like the nodes' features."""
    table = edges.features
    table = sparse.csr_array(edges.weights[:, None]) if table is None else table
    largest = np.ones(table.shape[1], np.float32)
    np.maximum.at(largest, table.indices, abs(table.data))
    return torch.from_numpy(largest)


def _declines_edge_features(module: torch.nn.Module) -> bool:
    """PyG's layers have no one way to say that they were built without any."""
    if type(module).__name__ == "GENConv":
        return not hasattr(module, "lin_edge")
    return None in (getattr(module, n, 1) for n in ("edge_dim", "in_edge_channels"))


def _is_required(parameter: inspect.Parameter) -> bool:
    is_starred = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not is_starred
