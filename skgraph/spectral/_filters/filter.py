"""One kernel applied to signals on a graph."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from skgraph import kernels
from skgraph._compat.sklearn import StrOptions
from skgraph._io.storage import public
from skgraph._typing import ArrayLike, GraphLike, KernelLike
from skgraph.graph import Graph
from skgraph.spectral._filters.base import Filtering
from skgraph.spectral._filters.design import gains_of, own_copy

_KERNELS = {
    "heat": kernels.Heat,
    "tikhonov": kernels.Tikhonov,
    "low_pass": kernels.LowPass,
    "band_pass": kernels.BandPass,
    "high_pass": kernels.HighPass,
    "gaussian": kernels.Gaussian,
}


@public
@dataclass(kw_only=True, repr=False, eq=False)
class GraphFilter(Filtering):
    """Smooth or sharpen signals on a graph: ``g(L) x`` for a kernel g.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        Edges count in both directions. Types and times are dropped.
    kernel : str or callable, default="heat"
        A kernel from `skgraph.kernels`, or any function from an array of eigenvalues
        to gains. ``"heat"``, ``"tikhonov"``, ``"low_pass"``, ``"band_pass"``,
        ``"high_pass"`` and ``"gaussian"`` name kernels with their defaults.
    samples : {"signals", "nodes"}, default="signals"
        What a row of ``X`` is: a signal with a column for each node, or a node, whose
        features are then filtered.
    node_type : str, optional
        Under ``samples="nodes"``, the type whose ids ``X`` holds, if there are several.
        The features of all types are then signals, with their median on other types.
    laplacian : {"normalized", "combinatorial", "random_walk"}, default="random_walk"
        Under the last two a constant signal has frequency 0, so smoothing leaves it
        alone. The first distorts readings with an offset, such as temperatures.
    method : {"auto", "chebyshev", "exact"}, default="auto"
        A polynomial of the Laplacian, or its eigenvectors. ``"auto"`` is exact on up
        to 500 nodes, unless ``order`` is given.
    order : int or "auto", default="auto"
        The polynomial's degree, so the number of hops. ``"auto"`` is the lowest that
        meets ``tol``. The exact method ignores it.
    tol : float, default=1e-6
        The largest error in any gain, relative to the largest gain.
    device : str, default="cpu"
        Where a polynomial is applied: ``"cuda"``, ``"cuda:1"``, or ``"auto"`` for a GPU
        if there is one. Signals come from the host, and results return to it.
    n_jobs : int, optional
        Threads for the polynomial. The default is all cores, or a worker's share.

    Attributes
    ----------
    graph_ : Graph
    kernel_ : callable
    order_ : int or None
        The degree in use; None under the exact method.
    max_eigenvalue_ : float
        An upper bound on the spectrum: 2, unless the Laplacian is combinatorial.

    Examples
    --------
    >>> from skgraph import Graph, GraphFilter
    >>> from skgraph.kernels import Heat
    >>> path = Graph.from_edges([(0, 1), (1, 2)])
    >>> smooth = GraphFilter(graph=path, kernel=Heat(0.5), laplacian="combinatorial")
    >>> smooth.fit_transform([[1.0, 0.0, 0.0]]).round(2).tolist()
    [[0.67, 0.26, 0.07]]
    """

    graph: GraphLike | None = None
    kernel: KernelLike = "heat"
    samples: str = "signals"
    node_type: str | None = None
    laplacian: str = "random_walk"
    method: str = "auto"
    order: int | str = "auto"
    tol: float = 1e-6
    device: str = "cpu"
    n_jobs: int | None = None
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Filtering._parameter_constraints,
        "kernel": [StrOptions(set(_KERNELS)), callable],
    }

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> np.ndarray:
        """Return the names of the columns, which filtering leaves as they are."""
        return self._input_names(input_features)

    def _choose_kernel(self, graph: Graph) -> None:
        self.kernel_ = own_copy(self.kernel, _KERNELS)

    def _gains(self, eigenvalues: np.ndarray) -> np.ndarray:
        return gains_of(self.kernel_, eigenvalues)[None]
