"""The B-spline convolution of Fey and others."""

import numpy as np
import torch
from scipy import sparse

from skgraph.nn.conv.edgewise import RelationalConv, after_ones

# With more edge features, a grid over all of them would have too many points.
_MAX_GRID_DIMENSIONS = 3


class SplineConv(RelationalConv):
    """``x_i W_own + mean_j x_j Σ_p B_p(e_ij) W_p + b`` (Fey et al., 2018).

    The ``B_p`` are open B-splines of degree 1 on a grid over [0, 1], to which edge
    features are clipped. With more than three features, each has splines of its own,
    and their kernels add up.

    Parameters
    ----------
    n_inputs, n_outputs : int
        The number of features of a node before and after the layer.
    n_edge_features : int, default=0
        The length of ``e_ij``.
    kernel_size : int, default=5
        The points of the grid along each feature.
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
    >>> from skgraph.nn import SplineConv
    >>> graph = Graph([[0, 1], [1, 0]], edge_features=[[0.1, 0.8], [0.9, 0.2]])
    >>> layer = SplineConv(4, 2, n_edge_features=2)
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
        kernel_size: int = 5,
        n_relations: int = 1,
        n_bases: int | None = None,
        n_units: int | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        if kernel_size < 2:
            raise ValueError(f"kernel_size must be at least 2; got {kernel_size}.")
        n_terms = 1 + n_edge_features * (kernel_size - 1)
        if n_edge_features <= _MAX_GRID_DIMENSIONS:
            n_terms = kernel_size**n_edge_features
        super().__init__(
            n_inputs, n_outputs, n_relations, n_terms, n_bases, n_units, generator
        )
        self.n_edge_features, self.kernel_size = n_edge_features, kernel_size

    def terms(self, features: sparse.csr_array) -> sparse.csr_array:
        size, n_edges = self.kernel_size, features.shape[0]
        if self.n_edge_features > _MAX_GRID_DIMENSIONS:
            # One constant stands for the splines at 0, so sparse features stay sparse.
            points, values = _splines(features.data, size)
            columns = features.indices[:, None] * (size - 1) + (points - 1).clip(0)
            arrays = (
                (values * (points > 0)).ravel(),
                columns.ravel(),
                2 * features.indptr,
            )
            terms = after_ones(sparse.csr_array(arrays, (n_edges, self.n_terms - 1)))
        else:
            columns, values = np.zeros((n_edges, 1), int), np.ones((n_edges, 1), "f4")
            for axis, column in enumerate(features.toarray().T):
                points, own = _splines(column, size)
                columns = np.hstack(
                    [columns + size**axis * points[:, [i]] for i in (0, 1)]
                )
                values = np.hstack([values * own[:, [i]] for i in (0, 1)])
            indptr = np.arange(n_edges + 1) * values.shape[1]
            arrays = values.ravel(), columns.ravel(), indptr
            terms = sparse.csr_array(arrays, (n_edges, self.n_terms))
        terms.eliminate_zeros()
        return terms


def _splines(values: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the two grid points around each value, and their splines there."""
    places = values.clip(0, 1) * (size - 1)
    below = np.minimum(np.floor(places), size - 2)
    shares = np.column_stack([1 - (places - below), places - below])
    return below.astype(int)[:, None] + [0, 1], shares
