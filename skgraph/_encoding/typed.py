"""The input of a network on a graph with types or edge features."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse

from skgraph._encoding import preprocessing, vectors
from skgraph._encoding.balance import number_outputs
from skgraph._encoding.blocks import Columns, is_sparse_when_joined
from skgraph._encoding.edges import STRUCTURE, EdgeSummary, side_by_side, summed_sets
from skgraph._encoding.scaling import learn_scaling
from skgraph._encoding.tables import NothingToEncodeError
from skgraph._io.storage import stored_part
from skgraph._validation.samples import Samples
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._types.node_sets import NodeSet


@stored_part
@dataclass(eq=False)
class InputBlock:
    """How some columns of the input are made."""

    kind: str
    """A type's "table", "edges" or "type", or the learned "vectors" of all types."""
    node_type: str | None = None
    encoder: Any = None
    """The `FeatureEncoder` of a table, a list of `EdgeSummary`, or `NodeVectors`."""
    scaling: dict[str, Any] = field(default_factory=dict)
    width: int = 1

    def nodes_in(self, graph: Graph) -> NodeSet:
        return graph._fitted_node_set(self.node_type)

    def values(self, graph: Graph, direction: str, has_one_relation: bool) -> Any:
        """Return the unscaled rows of the nodes of the type."""
        if self.kind == "vectors":
            return self.encoder.propagated(graph, direction)
        nodes = self.nodes_in(graph)
        if self.kind == "type" or (self.kind == "table" and not nodes.size):
            return np.ones((nodes.size, self.width), np.float32)
        if self.kind == "table":
            return self.encoder._features(_alone(graph, nodes, direction))
        sets, parts = summed_sets(graph, direction), []
        by_type = {
            t: [*own] for t, own in groupby(sets, lambda e: e.relation.edge_type)
        }
        for summary in self.encoder:
            alike = by_type.get(summary.edge_type, sets)
            parts += summary.of(summary.among(alike, has_one_relation), nodes.size)
        return side_by_side(parts)

    @property
    def numbers(self) -> np.ndarray:
        """Which columns are numbers in a unit, and no category or id."""
        table = self.encoder.table if self.kind == "table" else None
        if "unit" not in self.scaling:
            return np.arange(0)
        return np.arange(self.width) if table is None else number_outputs(table)

    def names(self, graph: Graph) -> list[Any]:
        """For each column, the user's column or node that it comes from."""
        if self.kind == "type":
            return [STRUCTURE]
        if self.kind == "edges":
            return [name for summary in self.encoder for name in summary.names]
        is_typed = len(graph.node_types) > 1
        if self.kind == "vectors":
            sets = self.encoder.node_sets
            return [f"{n.name}={i}" if is_typed else i for n in sets for i in n.ids]
        names = self.encoder.input_names(_alone(graph, self.nodes_in(graph), "").graph)
        return [f"{self.node_type}.{name}" if is_typed else name for name in names]


def choose_blocks(blank: Any, samples: Samples, given: Graph) -> list[InputBlock]:
    """Return the blocks for a graph. ``blank`` is an unfitted `FeatureEncoder`."""
    graph, own_type = samples.graph, getattr(samples, "node_type", None)
    blocks, bare, is_timed = [], [], samples.times is not None
    for nodes in graph._node_sets.values():
        block = _table_block(blank, samples, nodes, given)
        blocks += [block] if block else []
        bare += [] if block else [nodes]
    if is_timed or not blank.learns_nodes:  # the samples then carry over to any nodes
        bare = [nodes for nodes in bare if own_type not in (None, nodes.name)]
    if learned := (vectors.of_busiest if is_timed else vectors.of_smallest)(
        graph, bare
    ):
        blocks.append(InputBlock("vectors", None, learned, vectors.SCALING))
    if len(graph.node_types) > 1:
        scaling = {"keep_sparse": False}
        blocks += [InputBlock("type", name, None, scaling) for name in graph.node_types]
    elif not blocks and not is_timed:
        structure = replace(blank, learns_nodes=False)
        structure._fit(samples, given)
        blocks.append(
            InputBlock("table", graph.node_types[0], structure, structure.scaling)
        )
    summaries = EdgeSummary.learn(samples, blank.aggregates_edges or is_timed)
    for name in graph.node_types:
        if own := [one for one in summaries if one.node_type == name]:
            blocks.append(InputBlock("edges", name, own))
    return blocks


def learn_scales(blocks: list[InputBlock], values: list[Any], n_nodes: int) -> bool:
    """Complete the blocks, given their values; tell whether the input is sparse.

    Beside rows of length 1, such as bags of words, no other block is any longer.
    """
    for block, own in zip(blocks, values, strict=True):
        block.width = own.shape[1]
        if block.kind == "edges":
            rows = own if own.shape[0] else np.zeros((1, block.width))
            block.scaling = learn_scaling(rows, True, allows_unit_rows=False)
    columns = [Columns(0, v, b.scaling) for b, v in zip(blocks, values, strict=True)]
    is_sparse = is_sparse_when_joined(columns, n_nodes)
    if is_sparse and any(block.scaling.get("unit_rows") for block in blocks):
        for block, own in zip(blocks, columns, strict=True):
            if "unit" in block.scaling and own.values.shape[0]:
                gain = block.scaling["gain"] / np.sqrt(own.squared_norm())
                block.scaling = block.scaling | {"gain": gain}
    return is_sparse


def _table_block(
    blank: Any, samples: Samples, nodes: NodeSet, given: Graph
) -> InputBlock | None:
    """The preprocessor is for the samples' type, or for each if they have none."""
    is_typed, own_type = len(given.node_types) > 1, getattr(samples, "node_type", None)
    if is_typed and preprocessing.needs_graph(blank.preprocessor):
        raise ValueError(
            "A step of the preprocessor works on the graph, but each node type has a "
            "table of its own. Keep only steps that work on one table's columns."
        )
    if samples.times is not None and preprocessing.needs_graph(blank.preprocessor):
        raise ValueError(
            "A step of the preprocessor reads all events of the graph, so it would "
            "show timed rows their future. Keep only steps that work on the columns."
        )
    encoder = replace(blank, learns_nodes=False)
    if is_typed and own_type not in (None, nodes.name):
        encoder.preprocessor = None
    is_required = encoder.preprocessor is not None and (own_type or not is_typed)
    if not is_required and (nodes.features is None or not nodes.size):
        return None
    alone = _alone(samples.graph, nodes, samples.direction)
    with suppress(*[NothingToEncodeError] * is_typed):  # a table of names, say
        encoder._fit(alone, given)
        return InputBlock("table", nodes.name, encoder, encoder.scaling)
    return None


def _alone(graph: Graph, nodes: NodeSet, direction: str) -> Samples:
    """Return the nodes of a type as a graph of one type."""
    if len(graph.node_types) > 1:
        if "alone" not in (kept := kept_for(nodes)):
            empty = Graph(sparse.csr_array((nodes.size,) * 2))
            kept["alone"] = empty._replace(nodes=nodes.ids, features=nodes.features)
        graph = kept["alone"]
    return Samples(graph, np.arange(0), direction)
