"""Putting the features and edges of a batch on the device, and keeping them there."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph._encoding.pieces import Matrix
from skgraph._gpu.transfer import address_of, resident, upload
from skgraph._memory import require_memory
from skgraph.graph._types.edge_list import EdgeList
from skgraph.nn._custom.subgraph import Subgraph
from skgraph.nn._ops import backend
from skgraph.nn._ops.sparse import SparseMatrix, on_device
from skgraph.nn.conv.block import Block
from skgraph.nn.models.layer import Layer


@dataclass(eq=False)
class Placer:
    """Gives some layers their input for nodes and edges that `Batcher` has chosen."""

    layers: Sequence[Layer]
    operator: sparse.csr_array
    features_of: Callable[[np.ndarray], Matrix]
    """Returns the input for the nodes at some positions."""
    drops_input: bool = False
    """Whether the features get dropout, so that they cannot be propagated ahead."""
    origin: Any = None
    """The graph and the direction that the operator came from."""
    resident_as: tuple[Hashable, int] | None = None
    """A key and the size of the input, if a GPU may keep it and the operator."""
    edges: EdgeList | None = None
    """The operator's entries one by one, for layers that tell edges apart."""

    @property
    def device(self) -> torch.device:
        return self.layers[0].conv.device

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
            out = None
            if backend.uses_numba(self.device):  # torch's memory takes many page faults
                out = backend.new_rows(table, len(nodes), table.shape[1])
            return torch.index_select(table, 0, upload(nodes, self.device), out=out)
        if not is_all:
            return self._place(table[nodes], nodes)
        return self._kept(self.drops_input, partial(self._place, table, nodes))

    def _kept(self, form: Hashable, make: Callable[[], Any]) -> Any:
        if self.resident_as is None:
            return make()
        key, n_bytes = self.resident_as
        return resident((key, form), self.device, n_bytes, make, self.origin[0])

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
        self,
        hops: list[sparse.csr_array],
        nodes: np.ndarray,
        n_targets: int,
        entries: np.ndarray | None = None,
    ) -> list[Block]:
        """Each hop holds the first of these ``entries`` of the operator, or it all."""
        distinct = {id(hop): hop for hop in hops}  # once the receptive field is full
        edges = self.edges
        if edges and self.layers[0].reads_subgraph:
            per_edge = max(layer.conv.floats_per_arc for layer in self.layers)
            require_memory(
                2 * per_edge * hops[0].nnz,
                f"A message for each of {hops[0].nnz:,} edges, as PyG's layers make,",
                "Predict on parts, by with_graph(model, graph.subgraph(ids)), or use a "
                "built-in conv.",
            )
            subgraph = Subgraph(
                self.origin[0], nodes, edges.part(hops[0], entries), edges, self.device
            )
            sizes = [len(nodes)] * (len(self.layers) - 1) + [n_targets]
            return [Block([], size, subgraph=subgraph) for size in sizes]
        placed = {
            key: (self._place_hop(hop), edges and edges.part(hop, entries))
            for key, hop in distinct.items()
        }
        remaining, blocks = [placed[id(hop)] for hop in hops], []
        for layer in self.layers:
            n_hops = layer.conv.n_hops
            own, remaining = remaining[:n_hops], remaining[n_hops:]
            n_rows = remaining[0][0].shape[1] if remaining else n_targets
            last = own[-1][1] if own else None
            blocks.append(Block([hop for hop, _ in own], n_rows, edges=last))
            size = blocks[-1].n_targets, layer.conv.n_outputs
            require_memory(
                4 * size[0] * size[1],
                "A layer's output for {:,} nodes of {:,} units".format(*size),
                "Lower hidden_units, or take fewer nodes at a time: by batch_size in "
                "fit, and by parts of X afterwards.",
            )
        return blocks
