"""Spectral graph wavelets: a bank of kernels, its inverse, and denoising."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from skgraph import kernels
from skgraph._base.signals import FLOATS, allocate
from skgraph._base.sklearn_private import Interval, StrOptions
from skgraph._compiled.threads import limit_threads
from skgraph._storage import public
from skgraph.graph import Graph
from skgraph.graph._laplacians import LAPLACIANS
from skgraph.spectral import _series, _thresholding
from skgraph.spectral._design import Filters, gains_of, own_copy
from skgraph.spectral._estimates import eigenvalue_distribution
from skgraph.spectral._filtering import Filtering

BANKS = {
    "spline": kernels.Spline,
    "mexican_hat": kernels.MexicanHat,
    "meyer": kernels.Meyer,
    "itersine": kernels.Itersine,
    "half_cosine": kernels.HalfCosine,
    "spectrum_adapted": kernels.SpectrumAdapted,
}


@public
@dataclass(kw_only=True, repr=False, eq=False)
class GraphWaveletTransform(Filtering):
    """Split signals on a graph into bands of frequency, node by node.

    The result holds ``n_scales + 1`` bands side by side, from the low-pass band to
    the finest wavelets. ``result.reshape(len(X), n_scales + 1, -1)`` parts them.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        Arcs count in both directions.
    kernel : str, Bank or list of callables, default="spline"
        ``"spline"``, ``"mexican_hat"``, ``"meyer"``, ``"itersine"``, ``"half_cosine"``,
        ``"spectrum_adapted"``, a bank from `skgraph.kernels`, or a kernel per band.
    n_scales : int, default=4
        The number of bands beside the low-pass one. A list of kernels ignores it.
    samples : {"signals", "nodes"}, default="signals"
        What a row of ``X`` is: a signal with a column for each node, or a node, whose
        features are then transformed.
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

    graph: Any = None
    kernel: Any = "spline"
    n_scales: int = 4
    samples: str = "signals"
    laplacian: str = "auto"
    method: str = "auto"
    order: int | str = "auto"
    tol: float = 1e-3
    n_jobs: int | None = None
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Filtering._parameter_constraints,
        "laplacian": [StrOptions({"auto", *LAPLACIANS})],
        "kernel": [StrOptions(set(BANKS)), kernels.Bank, list, tuple],
        "n_scales": [Interval(Integral, 1, 256, closed="both")],
    }

    @property
    def frame_bounds_(self) -> tuple[float, float]:
        """The extremes of the sum of the squared gains."""
        check_is_fitted(self)
        if self.order_ is None:
            between = self._gains(_series.grid(self.max_eigenvalue_, 8192))
            gains = np.hstack([between, self._design["gains"]])
        else:
            gains = _series.on_grid(self._design["coefficients"], 32768)
        total = (gains**2).sum(axis=0)
        return float(total.min()), float(total.max())

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return the signals whose coefficients are nearest to ``X``.

        This undoes `transform` to round-off, for any bank that covers the spectrum and
        at any order. Under ``samples="nodes"`` it takes a row for every node, in the
        order seen at fit.
        """
        check_is_fitted(self)
        table = check_array(X, dtype=FLOATS, input_name="X", estimator=self)
        n_nodes = self.graph_.n_nodes
        rows = self._rows_of_all_nodes(X) if self._on_nodes else self._columns
        width = self._n_bands * (len(self._names) if self._on_nodes else n_nodes)
        if table.shape[1] != width:
            raise ValueError(
                f"X has {table.shape[1]} columns, but transform gives {width}. Pass "
                "all bands side by side, with zeros for those to leave out."
            )
        bands = self._as_bands(table, self._n_bands)
        with limit_threads(self.n_jobs):
            bands = bands if rows is None else bands[:, np.argsort(rows)]
            return self._as_rows(self._filters(self.graph_).invert(bands), rows)

    def atoms(self, nodes: Any) -> np.ndarray:
        """Return the wavelets that are centred on some nodes.

        Parameters
        ----------
        nodes : node id or list of node ids

        Returns
        -------
        ndarray of shape (n_centres, n_bands, n_nodes)
            The last axis follows ``graph.nodes``.
        """
        check_is_fitted(self)
        is_one = np.isscalar(nodes) or isinstance(nodes, tuple)
        centres = self.graph_.positions([nodes] if is_one else nodes)
        shape = len(centres), self._n_bands, self.graph_.n_nodes
        out = allocate(shape, np.dtype(np.float64))
        impulses = np.zeros((shape[2], shape[0]))
        impulses[centres, np.arange(len(centres))] = 1
        with limit_threads(self.n_jobs):
            self._filters(self.graph_).analyze(impulses, out.transpose(1, 2, 0))
        return out

    def estimate_noise(self, X: Any) -> np.ndarray:
        """Return the standard deviation of the white noise in each signal."""
        with limit_threads(self.n_jobs):
            _, _, _, bands, gains = self._decompose(X)
        return _thresholding.estimate_noise(bands, gains)

    def denoise(
        self,
        X: Any,
        *,
        noise: Any = None,
        mode: str = "garrote",
        threshold: float | None = None,
    ) -> np.ndarray:
        """Drop the wavelet coefficients that noise alone could explain.

        The mean of each signal and the low-pass band stay as they are.

        Parameters
        ----------
        X : array-like
            As for `transform`.
        noise : float or array-like of shape (n_signals,), optional
            The noise's standard deviation; by default from `estimate_noise`.
        mode : {"garrote", "hard", "soft"}, default="garrote"
            A coefficient c beyond its limit t shrinks by ``t² / c``, not at all, or t.
        threshold : float, optional
            The limit, in standard deviations of the noise in a coefficient. The
            defaults of the three modes are 2, 3 and 1.5.

        Returns
        -------
        ndarray with a row for each row of ``X``
        """
        threshold = _thresholding.check_rule(mode, threshold)
        with limit_threads(self.n_jobs):
            filters, means, rows, bands, gains = self._decompose(X)
            limits = threshold * _thresholding.noise_levels(noise, bands, gains)
            for band, gain in zip(bands[1:], gains[1:], strict=True):
                _thresholding.shrink(band, np.outer(gain, limits), mode)
            return self._as_rows(filters.invert(bands) + means, rows)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return ``"<column>_band<b>"`` for each band and column; band 0 is lowest."""
        names = self._input_names(input_features)
        bands = range(self._n_bands)
        return np.array([f"{n}_band{b}" for b in bands for n in names], dtype=object)

    def _choose_kernel(self, graph: Graph) -> None:
        self.kernel_, self._n_scales = own_copy(self.kernel, BANKS), self.n_scales
        bank = self.kernel_
        if isinstance(bank, kernels.SpectrumAdapted) and bank.distribution is None:
            top = self.max_eigenvalue_
            bank.distribution = eigenvalue_distribution(graph, self._kind, top)
        if bank == []:
            raise ValueError("kernel is an empty list. Give a kernel for each band.")

    def _gains(self, eigenvalues: np.ndarray) -> np.ndarray:
        if isinstance(self.kernel_, kernels.Bank):
            return self.kernel_(eigenvalues, self._n_scales, self.max_eigenvalue_)
        return np.array([gains_of(kernel, eigenvalues) for kernel in self.kernel_])

    def _decompose(self, X: Any) -> tuple[Filters, Any, Any, np.ndarray, np.ndarray]:
        """Return filters, means, rows, the bands of centred signals and noise gains."""
        check_is_fitted(self)
        self._refuse_attached_rows()
        filters, signals, rows = self._read(X, needs_all=True)
        means = signals.mean(axis=0, dtype=np.float64).astype(signals.dtype)
        _, bands = self._allocate(self._n_bands, len(signals), signals)
        filters.analyze(signals - means, bands)
        gains = _thresholding.noise_gains(filters, self._n_bands, len(signals))
        return filters, means, rows, bands, gains

    def _as_rows(self, signals: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
        signals = signals if rows is None else signals[rows]
        return signals if self._on_nodes else signals.T

    def _rows_of_all_nodes(self, X: Any) -> np.ndarray:
        self._refuse_attached_rows()
        rows, n_nodes = self._rows, self.graph_.n_nodes
        if isinstance(X, pd.DataFrame) and self.form_ == "frame":
            rows = self.graph_.positions(X.index)
        if rows is None or len(X) != n_nodes or len(np.unique(rows)) != n_nodes:
            raise ValueError(
                f"The inverse needs the coefficients of all {n_nodes} nodes, once "
                "each. Fit and transform them all, as in fit_transform(graph.ids())."
            )
        return rows

    def _refuse_attached_rows(self) -> None:
        if self._attaches_rows():
            raise ValueError(
                "Rows that attach to a NeighborsGraph have no inverse transform. Build "
                "the graph first: graph=NeighborsGraph().build(X)."
            )
