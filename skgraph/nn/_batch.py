"""Preparing what some layers need in order to compute the rows of some nodes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from skgraph._compiled.product import COST
from skgraph._gpu.transfer import address_of, resident, upload
from skgraph._memory import require_memory
from skgraph.graph._hops import ALL, NeighborSampler, hears_more_than
from skgraph.graph._mapped import unchanged
from skgraph.nn._block import Block
from skgraph.nn._layer import Layer, Spread
from skgraph.nn._sparse import SparseMatrix, on_device
from skgraph.nn._subgraph import Subgraph

Matrix: TypeAlias = np.ndarray | sparse.csr_array

PART_BYTES = 2**27
"""About how much of a mapped graph an exact pass works on at once."""
# On a GPU, a step on so many arcs takes no longer than launching its kernels.
_FEW_ARCS = 2**20


@dataclass(eq=False)
class Batch:
    """The input of a network, on its device."""

    features: Tensor | SparseMatrix | Spread
    blocks: list[Block]
    """One for each layer to be run."""
    nodes: np.ndarray
    """The graph's position for each row of features; later layers use a prefix."""
    rows: Tensor | None
    """Which of the last layer's rows are wanted, unless it is all in their order."""
    weights: Tensor | None = None
    """Each wanted row's share of the loss."""
    is_disposable: bool = False
    """Whether the network may free the features once it has read them."""
    advance: Callable[[float], Any] | None = None
    """Is told of each layer, or share of one, that is done."""

    def take_features(self) -> Any:
        features = self.features
        if self.is_disposable:
            del self.features
        return features

    def __len__(self) -> int:
        return self.blocks[-1].n_targets if self.rows is None else len(self.rows)


class Deferred(Batch):
    """The exact batch for ``nodes``, too large to hold: it is read part by part."""

    def __init__(self, batcher: "Batcher", nodes: np.ndarray) -> None:
        super().__init__(torch.empty(0), [], nodes, None)
        self.batcher = batcher

    def __len__(self) -> int:
        return len(self.nodes)


@dataclass(eq=False)
class Batcher:
    """Makes batches for some layers on one graph."""

    layers: Sequence[Layer]
    operator: sparse.csr_array
    features_of: Callable[[np.ndarray], Matrix]
    """Returns the input for the nodes at some positions."""
    drops_input: bool = False
    """Whether the features get dropout, so that they cannot be propagated ahead."""
    origin: Any = None
    """The graph and the direction that the operator came from."""
    keeps_table: bool = True
    """Whether sampling prepares the input of all nodes once, or a step's each time."""
    mapped: Any = None
    """The features or the adjacency, if in a file. Large exact batches are deferred."""
    resident_as: tuple[Hashable, int] | None = None
    """A key and the size of the input, if a GPU may keep it and the operator."""

    @property
    def device(self) -> torch.device:
        return self.layers[0].conv.device

    @property
    def n_hops(self) -> int:
        return sum(layer.conv.n_hops for layer in self.layers)

    def exact(
        self, rows: np.ndarray, *, prune: bool = True, reused: bool = False
    ) -> Batch:
        """Return the batch that gives ``rows`` their outputs on the whole graph.

        With ``prune``, only the nodes that those can hear take part. A batch that is
        ``reused`` at every step is worth more preparation.
        """
        n_nodes = self.operator.shape[0]
        picks, targets = pd.factorize(rows)
        if not reused and self._is_too_large(targets):
            return Deferred(self, rows)
        prune = prune and not self.layers[0].conv.reads_subgraph
        # Steps that take no sparse product cost only what their rows do.
        is_spread = reused and self._spreads and len(self.layers) == 1
        stays = reused and self.resident_as is not None
        is_part = 2 * len(targets) <= n_nodes
        is_part &= not (stays and self.operator.nnz <= _FEW_ARCS)
        if prune and (is_part or is_spread or not self.n_hops):
            sampler = NeighborSampler(self.operator)
            nodes, hops = sampler.field(targets, [ALL] * self.n_hops)
        else:  # no copy of the operator is needed
            picks, targets = rows, np.arange(n_nodes)
            nodes, hops = targets, [self.operator] * self.n_hops
        blocks = self._blocks(hops, nodes, len(targets))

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
            features = self.layers[0].spread(features, blocks[0])
        return Batch(features, blocks, nodes, self._wanted(picks, len(targets)))

    def sampled(
        self,
        rows: np.ndarray,
        fanout: Sequence[int],
        seed: int,
        edge_dropout: float = 0.0,
    ) -> Batch:
        """Return a batch for ``rows`` on a sample of what they hear.

        ``fanout`` has a count for each hop outwards; its last serves all further ones.
        """
        picks, targets = pd.factorize(rows)
        fanouts = [fanout[min(hop, len(fanout) - 1)] for hop in range(self.n_hops)]
        self.check_files()
        table, first = self._table if self.keeps_table else None, self.layers[0]
        spreads = self._spreads and first.conv.n_hops == 1
        in_place = isinstance(table, Tensor) and spreads
        nodes, hops = self._sampler.field(
            targets, fanouts, seed, edge_dropout=edge_dropout, from_all=in_place
        )
        blocks, features = self._blocks(hops, nodes, len(targets)), table
        if table is None:
            features = self._place(self.features_of(nodes), nodes)
            if isinstance(features, Tensor) and spreads:
                features = first.spread(features, blocks[0])
        elif in_place:
            blocks[0].targets = upload(nodes, self.device)
            features = first.spread(table, blocks[0])
        else:
            features = self._from_table(nodes)
        for block in blocks[isinstance(features, Spread) :]:
            for hop in block.hops:
                hop.csr.prepare(backward=True)
        return Batch(features, blocks, nodes, self._wanted(picks, len(targets)))

    def closed(self, nodes: np.ndarray, hop: sparse.csr_array, values: Any) -> Batch:
        """Return the batch of nodes that hear only each other, through ``hop``."""
        blocks = self._blocks([hop] * self.n_hops, nodes, len(nodes))
        return Batch(self._place(values, nodes), blocks, nodes, None)

    @property
    def bytes_per_node(self) -> int:
        """About how much an exact pass holds for each node that it reads."""
        convs = [layer.conv for layer in self.layers]
        widths = [conv.n_inputs for conv in convs]
        if sparse.issparse(self.mapped) and not self.keeps_table:
            widths[0] = 8 * self.mapped.nnz // self.mapped.shape[0]
        return 4 * max(
            width + conv.floats_per_node // 3 + conv.floats_per_arc + 8
            for width, conv in zip(widths, convs, strict=True)
        )

    def _is_too_large(self, targets: np.ndarray) -> bool:
        if self.mapped is None or self.layers[0].conv.reads_subgraph:
            return False
        self.check_files()
        operator, limit = self.operator, PART_BYTES / self.bytes_per_node
        if operator.shape[0] <= limit and 8 * operator.nnz <= PART_BYTES:
            return False
        return hears_more_than(operator, targets, self.n_hops, limit)

    def check_files(self) -> None:
        if self.mapped is not None:
            for part in self.origin[0]._parts.values():
                unchanged(part)

    @property
    def _spreads(self) -> bool:
        return self.layers[0].conv.spreads and not self.drops_input

    @cached_property
    def _sampler(self) -> NeighborSampler:
        sums = all(layer.conv.sums_neighbors for layer in self.layers)
        return NeighborSampler(self.operator, keeps_sums=sums)

    @cached_property
    def _table(self) -> Any:
        """The input for all nodes: dense on the device, or sparse."""

        def make() -> Any:
            values = self.features_of(np.arange(self.operator.shape[0]))
            return values if sparse.issparse(values) else self._place(values, None)

        return self._kept("table", make)

    def _from_table(self, nodes: np.ndarray) -> Any:
        table = self._table
        is_all = len(nodes) == table.shape[0] and (nodes[1:] > nodes[:-1]).all()
        if isinstance(table, Tensor):
            if is_all and self.resident_as:
                return table
            return table.index_select(0, upload(nodes, self.device))
        if not is_all:
            return self._place(table[nodes], nodes)
        return self._kept(self.drops_input, partial(self._place, table, nodes))

    def _kept(self, form: Hashable, make: Callable[[], Any]) -> Any:
        if self.resident_as is None:
            return make()
        key, n_bytes = self.resident_as
        return resident((key, form), self.device, n_bytes, make)

    def _place_hop(self, hop: sparse.csr_array) -> SparseMatrix:
        place, n_bytes = partial(on_device, hop, self.device), 36 * hop.nnz
        if hop is self.operator and self.resident_as:
            return resident(address_of(hop), self.device, n_bytes, place)
        return place()

    def _place(self, values: Matrix, nodes: np.ndarray | None) -> Any:
        if sparse.issparse(values) and self.layers[0].is_custom:
            require_memory(
                8 * values.shape[0] * values.shape[1],
                "Making the features dense for a layer that is not built in",
                "Narrow them, as with preprocessor=TruncatedSVD(128); give the graph "
                "features if it has none; or use a built-in conv.",
            )
            values = sparse.csr_array(values).toarray()
        if sparse.issparse(values):
            return on_device(values, self.device, nodes if self.drops_input else None)
        return upload(values, self.device)

    def _blocks(
        self, hops: list[sparse.csr_array], nodes: np.ndarray, n_targets: int
    ) -> list[Block]:
        if self.layers[0].conv.reads_subgraph:
            graph, direction = self.origin
            per_arc = max(layer.conv.floats_per_arc for layer in self.layers)
            require_memory(
                2 * per_arc * hops[0].nnz,
                f"A message for each of {hops[0].nnz:,} arcs, as PyG's layers make,",
                "Predict on parts, by with_graph(model, graph.subgraph(ids)), or use a "
                "built-in conv.",
            )
            subgraph = Subgraph(graph, direction, nodes, hops[0], self.device)
            sizes = [len(nodes)] * (len(self.layers) - 1) + [n_targets]
            return [Block([], size, subgraph=subgraph) for size in sizes]
        # Once the field has stopped growing, hops are one and the same matrix.
        distinct = {id(hop): hop for hop in hops}
        placed = {key: self._place_hop(hop) for key, hop in distinct.items()}
        remaining, blocks = [placed[id(hop)] for hop in hops], []
        for layer in self.layers:
            own, remaining = (
                remaining[: layer.conv.n_hops],
                remaining[layer.conv.n_hops :],
            )
            blocks.append(Block(own, remaining[0].shape[1] if remaining else n_targets))
            size = blocks[-1].n_targets, layer.conv.n_outputs
            require_memory(
                4 * size[0] * size[1],
                "A layer's output for {:,} nodes of {:,} units".format(*size),
                "Lower hidden_units, or take fewer nodes at a time: by batch_size in "
                "fit, and by parts of X afterwards.",
            )
        return blocks

    def _wanted(self, picks: np.ndarray, n_targets: int) -> Tensor | None:
        is_all = np.array_equal(picks, np.arange(n_targets))
        return None if is_all else upload(picks, self.device)


def _is_cheaper_dense(features: sparse.csr_array, block: Block) -> bool:
    """Tell whether sparse features, made dense and spread once, give quicker steps."""
    n_sources, width = features.shape
    is_affordable = n_sources * width <= 16 * features.nnz
    return is_affordable and block.n_targets * width <= COST * features.nnz
