"""The edge-conditioned convolution of Gilmer and others, with a linear edge network."""

import torch
from scipy import sparse

from skgraph.nn.conv.edgewise import RelationalConv, after_ones


class NNConv(RelationalConv):
    """``x_i W_own + mean_j x_j (W_0 + Σ_k e_ijk W_k) + b`` (Gilmer et al., 2017).

    Parameters
    ----------
    n_inputs, n_outputs : int
        The number of features of a node before and after the layer.
    n_edge_features : int, default=0
        The length of ``e_ij``.
    n_relations : int, default=1
        Each has a mean and weights of its own; see `RGCNConv`.
    n_bases, n_units : int, optional
        As for `RGCNConv`.
    generator : torch.Generator, optional
        The random generator for the initialisation.

    Examples
    --------
    >>> import torch
    >>> from skgraph import Graph
    >>> from skgraph.nn import NNConv
    >>> graph = Graph([[0, 1], [1, 0]], edge_features=[[0.5], [-2.0]])
    >>> layer = NNConv(4, 2, n_edge_features=1)
    >>> layer(torch.ones(2, 4), layer.block(graph)).shape
    torch.Size([2, 2])
    """

    reads_edge_features = True

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        *,
        n_edge_features: int = 0,
        n_relations: int = 1,
        n_bases: int | None = None,
        n_units: int | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        n_terms = 1 + n_edge_features
        super().__init__(
            n_inputs, n_outputs, n_relations, n_terms, n_bases, n_units, generator
        )
        self.n_edge_features = n_edge_features

    def terms(self, features: sparse.csr_array) -> sparse.csr_array:
        return after_ones(features)
