"""Spectral graph wavelets: the transformer, and the bank of kernels that it applies."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from skgraph import kernels
from skgraph._base.estimator import check_fitted
from skgraph._compat.sklearn import Interval, StrOptions
from skgraph._compiled.threads import limit_threads
from skgraph._io.storage import public
from skgraph._linalg.series import grid, on_grid
from skgraph._typing import ArrayLike, GraphLike, KernelLike, NodeIds
from skgraph._validation.signals import allocate
from skgraph.graph import Graph
from skgraph.graph._convert.ids import locate_some
from skgraph.graph._laplacians import LAPLACIANS
from skgraph.spectral._filters.design import gains_of
from skgraph.spectral._wavelets.banks import BANKS, own_bank
from skgraph.spectral._wavelets.synthesis import Synthesis


@public
@dataclass(kw_only=True, repr=False, eq=False)
class GraphWaveletTransform(Synthesis):
    """Split signals on a graph into bands of frequency, node by node.

    The result holds ``n_scales + 1`` bands side by side, from the low-pass band to
    the finest wavelets. ``result.reshape(len(X), n_scales + 1, -1)`` parts them.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        Edges count in both directions. Types and times are dropped.
    kernel : str, Bank or list of callables, default="spline"
        ``"spline"``, ``"mexican_hat"``, ``"meyer"``, ``"itersine"``, ``"half_cosine"``,
        ``"spectrum_adapted"``, a bank from `skgraph.kernels`, or a kernel per band.
    n_scales : int, default=4
        The number of bands besides the low-pass one. A list of kernels ignores it.
    samples : {"signals", "nodes"}, default="signals"
        What a row of ``X`` is: a signal with a column for each node, or a node, whose
        features are then transformed.
    node_type : str, optional
        Under ``samples="nodes"``, the type whose ids ``X`` holds, if there are several.
        The features of all types are then signals, with their median on other types.
    laplacian : {"auto", "normalized", "combinatorial", "random_walk"}, default="auto"
        Under the last two a constant signal lies wholly in the low-pass band. Under
        the middle two a tight bank preserves energy. ``"auto"`` is combinatorial for
        signals, which gives both. For nodes it is the random walk, whose bands
        are the same on every graph, and which hubs do not stretch.
    method : {"auto", "chebyshev", "exact"}, default="auto"
        Polynomials of the Laplacian, or its eigenvectors. ``"auto"`` is exact on up
        to 500 nodes, unless ``order`` is given.
    order : int or "auto", default="auto"
        The polynomials' degree, so the number of hops. ``"auto"`` is the lowest that
        meets ``tol``. The exact method ignores it.
    tol : float, default=1e-3
        The largest error in any gain, relative to the largest gain. It has no bearing
        on the accuracy of `inverse_transform`.
    shrinkage : {"sure", "fixed"}, default="sure"
        How far `denoise` shrinks: as far as lowers Stein's unbiased risk estimate,
        which may be not at all; or by the classic fixed threshold.
    scale_weights : bool, default=True
        Whether `denoise` and `estimate_noise` even out the edge weights, so that a
        few heavy edges or hubs do not take up the spectrum. `transform` never does,
        and nor does a list of kernels.
    device : str, default="cpu"
        Where a polynomial is applied: ``"cuda"``, ``"cuda:1"``, or ``"auto"`` for a GPU
        if there is one. Signals come from the host, and results return to it.
    n_jobs : int, optional
        Threads for the polynomials. The default is all cores, or a worker's share.

    Attributes
    ----------
    graph_ : Graph
    kernel_ : Bank or list of callables
    order_ : int or None
        The degree in use; None under the exact method.
    max_eigenvalue_ : float
        An upper bound on the spectrum: 2, unless the Laplacian is combinatorial.
    frame_bounds_ : tuple of two floats
        The least and the greatest sum of squared gains on [0, max_eigenvalue_]. A
        signal's energy grows by a factor between them; under the random walk, the
        energy that counts each node by its degree.

    Examples
    --------
    >>> import numpy as np
    >>> from skgraph import Graph, GraphWaveletTransform
    >>> path = Graph.from_edges([(i, i + 1) for i in range(9)])
    >>> signals = np.arange(20.0).reshape(2, 10)
    >>> wavelets = GraphWaveletTransform(graph=path, kernel="mexican_hat", n_scales=3)
    >>> coefficients = wavelets.fit_transform(signals)
    >>> coefficients.shape
    (2, 40)
    >>> np.allclose(wavelets.inverse_transform(coefficients), signals)
    True
    """

    graph: GraphLike | None = None
    kernel: KernelLike = "spline"
    n_scales: int = 4
    samples: str = "signals"
    node_type: str | None = None
    laplacian: str = "auto"
    method: str = "auto"
    order: int | str = "auto"
    tol: float = 1e-3
    shrinkage: str = "sure"
    scale_weights: bool = True
    device: str = "cpu"
    n_jobs: int | None = None
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Synthesis._parameter_constraints,
        "laplacian": [StrOptions({"auto", *LAPLACIANS})],
        "kernel": [StrOptions(set(BANKS)), kernels.Bank, list, tuple],
        "shrinkage": [StrOptions({"sure", "fixed"})],
        "scale_weights": ["boolean"],
        "n_scales": [Interval(Integral, 1, 256, closed="both")],
    }

    @property
    def frame_bounds_(self) -> tuple[float, float]:
        """The extremes of the sum of the squared gains."""
        check_fitted(self)
        if self.order_ is None:
            between = self._gains(grid(self.max_eigenvalue_, 8192))
            gains = np.hstack([between, self._design["gains"]])
        else:
            gains = on_grid(self._design["coefficients"], 32768)
        total = (gains**2).sum(axis=0)
        return float(total.min()), float(total.max())

    def atoms(self, nodes: NodeIds) -> np.ndarray:
        """Return the wavelets that are centred on some nodes.

        Parameters
        ----------
        nodes : node id or list of node ids

        Returns
        -------
        ndarray of shape (n_centres, n_bands, n_nodes)
            The last axis follows ``graph.nodes``.
        """
        check_fitted(self)
        ids, start = self.graph_.nodes, 0
        if self._on_nodes:
            own = self.graph_._node_set(self._parser.node_type)
            ids, start = own.ids, own.start
        centres = start + locate_some(nodes, ids, "nodes", "the graph").ravel()
        shape = len(centres), self._n_bands, self.graph_.n_nodes
        out = allocate(shape, np.dtype(np.float64))
        impulses = np.zeros((shape[2], shape[0]))
        impulses[centres, np.arange(len(centres))] = 1
        with limit_threads(self.n_jobs):
            self._filters(self.graph_).analyze(impulses, out.transpose(1, 2, 0))
        return out

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> np.ndarray:
        """Return ``"<column>_band<b>"`` for each band and column; band 0 is lowest."""
        names = self._input_names(input_features)
        bands = range(self._n_bands)
        return np.array([f"{n}_band{b}" for b in bands for n in names], dtype=object)

    def _choose_kernel(self, graph: Graph) -> None:
        self.kernel_ = own_bank(self.kernel, graph, self._kind, self.max_eigenvalue_)
        self._n_scales = self.n_scales

    def _gains(self, eigenvalues: np.ndarray) -> np.ndarray:
        if isinstance(self.kernel_, kernels.Bank):
            return self.kernel_(eigenvalues, self._n_scales, self.max_eigenvalue_)
        return np.array([gains_of(kernel, eigenvalues) for kernel in self.kernel_])
