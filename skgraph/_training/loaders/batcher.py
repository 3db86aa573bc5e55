"""Preparing what some layers need in order to compute the rows of some nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from skgraph._compiled.linalg.product import COST
from skgraph._gpu.memory import memory_of
from skgraph._gpu.transfer import upload
from skgraph._io.mapped import unchanged
from skgraph._memory import require_memory, total_memory
from skgraph._training.loaders.placing import Placer
from skgraph.graph import Graph
from skgraph.graph._convert.adjacency import checked_copy
from skgraph.graph._samplers.neighbors import (
    ALL,
    EdgeSampler,
    NeighborSampler,
    receptive_field_exceeds,
)
from skgraph.nn._ops import backend
from skgraph.nn._ops.index import Index
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.edgewise import EdgewiseConv
from skgraph.nn.models.inputs import Batch
from skgraph.nn.models.layer import Aggregated
from skgraph.nn.models.node import Network

PART_BYTES = 2**27
"""About how much of a mapped graph an exact pass works on at once."""
# The rest of a GPU is for the features that it keeps, and for temporary tensors.
_PASS_SHARE = 0.125
# A pass on the CPU that takes edges one by one goes in parts if it needs more.
_MESSAGE_BYTES = 2**30
# On a GPU, a step on so many edges takes no longer than launching its kernels.
_FEW_EDGES = 2**20


class Deferred(Batch):
    """The exact batch for ``nodes``, too large to hold: it is read part by part."""

    def __init__(self, batcher: "Batcher", nodes: np.ndarray) -> None:
        super().__init__(torch.empty(0), [], nodes, None)
        self.batcher = batcher

    def __len__(self) -> int:
        return len(self.nodes)


@dataclass(eq=False)
class Batcher(Placer):
    """Makes batches for some layers on one graph."""

    keeps_table: bool = True
    """Whether sampling prepares the input of all nodes once, or a step's each time."""
    mapped: Any = None
    """The features or the adjacency, if in a file. Large exact batches are deferred."""
    floats_per_input: int | None = None
    """What a row of the first layer's input takes, if that is sparse."""

    @classmethod
    def of(
        cls,
        network: Network,
        graph: Graph,
        direction: str,
        features_of: Callable[[np.ndarray], Any],
        *,
        training: bool = False,
        n_layers: int | None = None,
    ) -> Self:
        """Return the batcher for the first ``n_layers`` layers, or for all."""
        layers = list(network.layers)[:n_layers]
        # Layers have either no hops, or one and the same operator.
        convs = [layer.conv for layer in layers]
        conv, edges = max(convs, key=lambda conv: conv.n_hops), None
        if isinstance(conv, EdgewiseConv):
            edges = conv.edge_list(graph, direction, network.edge_encoder)
        operator = edges.matrix if edges else conv.operator(graph, direction)
        if not edges and any(layer.is_custom for layer in layers):
            require_memory(
                16 * getattr(operator, "nnz", 0),
                "Copying the operator of a layer that is not built in",
                "Use a built-in conv, which can train from disk.",
            )
            operator = sparse.csr_array(checked_copy(operator, "operator"), dtype="f4")
            operator.sum_duplicates()
        if training and not network.step:
            for conv in convs:
                conv.calibrate(operator)
        drops_input = training and network.input_dropout > 0
        origin = graph, direction
        return cls(layers, operator, features_of, drops_input, origin, edges=edges)

    @property
    def n_hops(self) -> int:
        return sum(layer.conv.n_hops for layer in self.layers)

    def exact(
        self, rows: np.ndarray, *, prune: bool = True, reused: bool = False
    ) -> Batch:
        """Return the batch that gives ``rows`` their outputs on the whole graph.

        With ``prune``, only the receptive field of those takes part. A batch that is
        ``reused`` at every step is worth more preparation.
        """
        n_nodes = self.operator.shape[0]
        picks, targets = pd.factorize(rows)
        if not reused and self._is_too_large(targets):
            return Deferred(self, rows)
        prune = prune and not self.layers[0].reads_subgraph
        # Steps that take no sparse product cost only what their rows do.
        is_spread = reused and self._spreads and len(self.layers) == 1
        stays = reused and self.resident_as is not None
        is_part = 2 * len(targets) <= n_nodes
        is_part &= not (stays and self.operator.nnz <= _FEW_EDGES)
        if prune and (is_part or is_spread or not self.n_hops):
            sampler = self._new_sampler()
            nodes, hops = sampler.sample(targets, [ALL] * self.n_hops)
            entries = sampler.entries
        else:  # no copy of the operator is needed
            picks, targets = rows, np.arange(n_nodes)
            nodes, hops, entries = targets, [self.operator] * self.n_hops, None
        blocks = self._blocks(hops, nodes, len(targets), entries)

        spreads = reused and self._spreads
        if stays:
            features = self._from_table(nodes)
        else:
            values: Any = self.features_of(nodes)
            is_sparse = sparse.issparse(values)
            if spreads and is_sparse and _is_cheaper_dense(values, blocks[0]):
                values = values.toarray()
            features = self._place(values, nodes)
        if spreads and isinstance(features, Tensor):
            features = self.layers[0].aggregate(features, blocks[0])
        return Batch(features, blocks, nodes, self._wanted(picks, len(targets)))

    def exact_or_deferred(self, rows: np.ndarray) -> Batch:
        """Return the exact batch for one pass, in parts if it is too large."""
        return Deferred(self, rows) if self.exceeds_device(rows) else self.exact(rows)

    def exceeds_device(self, rows: np.ndarray) -> bool:
        """Tell whether an exact pass would crowd a GPU, or hold too many messages."""
        is_cpu = backend.uses_numba(self.device)
        if (is_cpu and not self.edges) or self.layers[0].reads_subgraph:
            return False
        operator, per_node = self.operator, self.bytes_per_node
        room = _MESSAGE_BYTES if is_cpu else self.part_bytes
        per_edge = 4 * (6 + max(layer.floats_per_edge for layer in self.layers))
        if operator.shape[0] * per_node + operator.nnz * per_edge <= room:
            return False
        return receptive_field_exceeds(
            operator, pd.unique(rows), self.n_hops, room / per_node
        )

    def sampled(
        self,
        rows: np.ndarray,
        fanout: Sequence[int],
        seed: int,
        edge_dropout: float = 0.0,
    ) -> Batch:
        """Return a batch for ``rows`` on a sample of their receptive field.

        ``fanout`` has a count for each hop outwards; its last serves all further ones.
        """
        picks, targets = pd.factorize(rows)
        fanouts = [fanout[min(hop, len(fanout) - 1)] for hop in range(self.n_hops)]
        self.check_files()
        table, first = self._table if self.keeps_table else None, self.layers[0]
        spreads = self._spreads and first.conv.n_hops == 1
        in_place = isinstance(table, Tensor) and spreads
        nodes, hops = self._sampler.sample(
            targets, fanouts, seed, edge_dropout=edge_dropout, from_all=in_place
        )
        blocks = self._blocks(hops, nodes, len(targets), self._sampler.entries)
        features = table
        if table is None:
            features = self._place(self.features_of(nodes), nodes)
            if isinstance(features, Tensor) and spreads:
                features = first.aggregate(features, blocks[0])
        elif in_place:
            blocks[0].targets = upload(nodes, self.device)
            features = first.aggregate(table, blocks[0])
        else:
            features = self._from_table(nodes)
        for block in blocks[isinstance(features, Aggregated) :]:
            for hop in block.hops:
                hop.csr.prepare(backward=True)
        return Batch(features, blocks, nodes, self._wanted(picks, len(targets)))

    def closed(
        self, nodes: np.ndarray, hop: sparse.csr_array, entries: np.ndarray, values: Any
    ) -> Batch:
        """Return a batch whose nodes aggregate only from each other, by ``hop``."""
        blocks = self._blocks([hop] * self.n_hops, nodes, len(nodes), entries)
        return Batch(self._place(values, nodes), blocks, nodes, None)

    @property
    def part_bytes(self) -> int:
        """About how much an exact pass works on at once."""
        if backend.uses_numba(self.device):
            return PART_BYTES
        room = int(_PASS_SHARE * min(memory_of(self.device), total_memory()))
        return room if self.mapped is None else min(room, PART_BYTES)

    @property
    def bytes_per_node(self) -> int:
        """About how much an exact pass holds for each node that it reads."""
        widths = [layer.conv.n_inputs for layer in self.layers]
        if self.floats_per_input is not None:
            widths[0] = self.floats_per_input
        return 4 * max(
            width + layer.conv.floats_per_node // 3 + layer.floats_per_edge + 8
            for width, layer in zip(widths, self.layers, strict=True)
        )

    def _is_too_large(self, targets: np.ndarray) -> bool:
        if self.mapped is None or self.layers[0].reads_subgraph:
            return False
        self.check_files()
        operator, limit = self.operator, PART_BYTES / self.bytes_per_node
        if operator.shape[0] <= limit and 8 * operator.nnz <= PART_BYTES:
            return False
        return receptive_field_exceeds(operator, targets, self.n_hops, limit)

    def check_files(self) -> None:
        if self.mapped is not None:
            for part in self.origin[0]._parts.values():
                unchanged(part)

    @property
    def _spreads(self) -> bool:
        return self.layers[0].can_aggregate and not self.drops_input

    @cached_property
    def _sampler(self) -> NeighborSampler:
        return self._new_sampler()

    def _new_sampler(self) -> NeighborSampler:
        if self.edges:
            return EdgeSampler(self.edges)
        sums = all(layer.conv.sums_neighbors for layer in self.layers)
        return NeighborSampler(self.operator, keeps_sums=sums)

    def _wanted(self, picks: np.ndarray, n_targets: int) -> Index | None:
        is_all = np.array_equal(picks, np.arange(n_targets))
        return None if is_all else Index(picks, n_targets, self.device)


def _is_cheaper_dense(features: sparse.csr_array, block: Block) -> bool:
    """Tell whether sparse features, made dense and spread once, give quicker steps."""
    n_sources, width = features.shape
    is_affordable = n_sources * width <= 16 * features.nnz
    return is_affordable and block.n_targets * width <= COST * features.nnz
