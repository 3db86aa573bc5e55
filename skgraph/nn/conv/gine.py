"""The graph isomorphism layer with edge features, of Hu and others."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph.nn._ops.dropout import activated, relu
from skgraph.nn._ops.linear import Features, linear, new_weight
from skgraph.nn._ops.operators import as_dense
from skgraph.nn._ops.sparse import SparseMatrix, on_device, propagate
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.edgewise import EdgewiseConv
from skgraph.nn.conv.sums import undoing_degrees


class GINEConv(EdgewiseConv):
    """``MLP(x_i + Σ_j w_ij ReLU(x_j + e_ij W + b_r))`` (GINE; Hu et al., 2020).

    Each relation r has its own ``b_r``.

    Parameters
    ----------
    n_inputs, n_outputs : int
        The number of features of a node before and after the layer.
    n_edge_features : int, default=0
        The length of ``e_ij``.
    n_relations : int, default=1
        A relation that is read both ways counts twice.
    n_units : int, optional
        The number of hidden units of the MLP: ``n_outputs``, or 64 if that is less.
    projects : bool, default=False
        Whether a linear layer first brings ``x`` to ``n_units``, as in the first layer
        of a network, whose ReLU would otherwise cut off negative features.
    generator : torch.Generator, optional
        The random generator for the initialisation.

    Examples
    --------
    >>> import torch
    >>> from skgraph import Graph
    >>> from skgraph.nn import GINEConv
    >>> graph = Graph([[0, 1], [1, 0]], edge_features=[[0.5], [-2.0]])
    >>> layer = GINEConv(4, 2, n_edge_features=1)
    >>> layer(torch.ones(2, 4), layer.block(graph)).shape
    torch.Size([2, 2])
    """

    normalization = "sum"
    reads_edge_features = True
    scale: Tensor

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        *,
        n_edge_features: int = 0,
        n_relations: int = 1,
        n_units: int | None = None,
        projects: bool = False,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_inputs, n_outputs)
        self.n_edge_features, self.n_relations = n_edge_features, n_relations
        n_units = n_units or max(n_outputs, 64)
        width = n_units if projects else n_inputs
        self.projection = new_weight(n_inputs, width, generator) if projects else None
        # As in an embedding; smaller terms would hardly shift the ReLU.
        shape = n_relations + n_edge_features, width
        self.edge_weight = torch.nn.Parameter(torch.randn(shape, generator=generator))
        self.weight = new_weight(width, n_units, generator)
        self.hidden_bias = torch.nn.Parameter(torch.zeros(n_units))
        self.output_weight = new_weight(n_units, n_outputs, generator)
        self.register_buffer("scale", torch.ones(()))
        self.floats_per_node += 3 * (n_units + width)
        self.floats_per_arc = 3 * width

    @classmethod
    def stack(cls, widths: Sequence[int], **options: Any) -> list[Conv]:
        first = super().stack(widths[:2], **{"projects": True} | options)
        return first + super().stack(widths[1:], **options)

    def calibrate(self, operator: sparse.csr_array) -> None:
        self.scale.fill_(undoing_degrees(operator, plus=1))

    def forward(self, x: Features, block: Block) -> Tensor:
        x = activated(x if self.projection is None else linear(x, self.projection))
        gather, add_up = self._matrices(block.edges)
        messages = propagate(gather, torch.cat([x := as_dense(x), self.edge_weight]))
        sums = propagate(add_up, activated(relu(messages)), plus=block.own(x))
        hidden = linear(sums, self.scale * self.weight, self.hidden_bias)
        return linear(relu(hidden), self.output_weight, self.bias)

    def _matrices(self, edges: Any) -> tuple[SparseMatrix, ...]:
        """Return the matrix that makes the messages, and the one that sums them."""
        if GINEConv not in edges.kept:
            hop = edges.matrix
            (n_targets, n_sources), n_edges = hop.shape, hop.nnz
            steps = np.arange(n_edges + 1, dtype=hop.indptr.dtype)
            picks = np.column_stack(
                [hop.indices, edges.ways.astype(np.int32) + n_sources]
            )
            arrays = np.ones(2 * n_edges, np.float32), picks.ravel(), 2 * steps
            gather = sparse.csr_array(arrays, (n_edges, n_sources + self.n_relations))
            if self.n_edge_features:
                gather = sparse.hstack([gather, edges.features], format="csr")
            arrays = hop.data, steps[:-1], hop.indptr
            add_up = sparse.csr_array(arrays, (n_targets, n_edges))
            edges.kept[GINEConv] = [on_device(m, self.device) for m in (gather, add_up)]
        return edges.kept[GINEConv]
