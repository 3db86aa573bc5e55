"""The relational graph convolution of Schlichtkrull and others."""

from typing import Any

import torch
from scipy import sparse
from torch import Tensor

from skgraph._linalg.recurrence import chebyshev_terms
from skgraph.nn._ops.operators import as_dense
from skgraph.nn._ops.sparse import head, propagate
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.edgewise import RelationalConv
from skgraph.nn.conv.sums import undoing_degrees

NORMALIZATIONS = ("mean", "sum", "symmetric", "laplacian")


class RGCNConv(RelationalConv):
    """``x_i W_own + Σ_r mean(x_j for j in relation r) W_r + b`` (R-GCN).

    This is the layer of Schlichtkrull et al., 2018.

    Parameters
    ----------
    n_inputs, n_outputs : int
        The number of features of a node before and after the layer.
    n_relations : int, default=1
        A relation that is read both ways counts twice.
    n_bases : int, optional
        Makes each ``W_r`` a weighted sum of so many shared matrices.
    n_units : int, optional
        Makes all weights share a first factor, which narrows the input to that many.
    normalization : {"mean", "sum", "symmetric", "laplacian"}, default="mean"
        ``"symmetric"`` divides a weight by the roots of its ends' degrees in its
        relation, as Dir-GNN does, and ``"laplacian"`` by those in the whole graph.
    order : int, default=1
        The number of hops. A node sends its Chebyshev terms of the degrees below it,
        for which ``normalization="laplacian"`` is meant.
    generator : torch.Generator, optional
        The random generator for the initialisation.

    Examples
    --------
    >>> import torch
    >>> from skgraph import Graph
    >>> from skgraph.nn import RGCNConv
    >>> graph = Graph.from_edges([(0, 1), (1, 2)], directed=True)
    >>> layer = RGCNConv(4, 2, n_relations=2)
    >>> layer(torch.ones(3, 4), layer.block(graph, "separate")).shape
    torch.Size([3, 2])
    """

    scale: Tensor

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        *,
        n_relations: int = 1,
        n_bases: int | None = None,
        n_units: int | None = None,
        normalization: str = "mean",
        order: int = 1,
        generator: torch.Generator | None = None,
    ) -> None:
        if normalization not in NORMALIZATIONS or order < 1:
            raise ValueError(
                f"normalization must be one of {NORMALIZATIONS}, and order at least 1; "
                f"got {normalization!r} and {order!r}."
            )
        super().__init__(
            n_inputs, n_outputs, n_relations, 1, n_bases, n_units, generator, order
        )
        self.normalization, self.n_hops = normalization, order
        self.register_buffer("scale", torch.ones(()))

    def calibrate(self, operator: sparse.csr_array) -> None:
        if self.normalization == "sum":
            self.scale.fill_(undoing_degrees(operator))

    def _sent(self, x: Any, block: Block) -> Any:
        if self.n_hops > 1:
            terms = chebyshev_terms(propagate, block.hops[:-1], as_dense(x))
            return torch.cat([head(t, block.hops[-1].shape[1]) for t in terms], dim=1)
        return x

    def _weights(self) -> Tensor:
        weights = super()._weights()
        return self.scale * weights if self.normalization == "sum" else weights
