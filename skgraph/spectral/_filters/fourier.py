"""The graph Fourier transform: signals as sums of the Laplacian's eigenvectors."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array

from skgraph._base.estimator import all_or_nothing, check_fitted
from skgraph._base.signals import SignalEstimator
from skgraph._compat.sklearn import StrOptions
from skgraph._io.storage import public
from skgraph._linalg.eigenpairs import Spectrum, fix_signs
from skgraph._linalg.eigensolver import SOLVER_CONSTRAINTS, Eigensolver
from skgraph._linalg.low_degree import require_basis
from skgraph._memory import require_memory
from skgraph._typing import ArrayLike, GraphLike, MatrixLike, RandomStateLike
from skgraph._validation.constraints import COUNT
from skgraph._validation.signals import FLOATS
from skgraph.graph._laplacians import LAPLACIANS


@public
@dataclass(kw_only=True, repr=False, eq=False)
class GraphFourierTransform(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, SignalEstimator
):
    """Express signals on a graph in the eigenvectors of its Laplacian.

    A row of ``X`` is a signal, with a column for each node. Its coefficients run
    from smooth to oscillating. Edges count both ways, and self-loops are ignored.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph whose nodes the columns of ``X`` are. Types and times are dropped.
    n_components : int, default=None
        How many of the lowest frequencies to keep. The default is all, which takes
        time cubic and memory quadratic in the number of nodes.
    laplacian : {"normalized", "combinatorial", "random_walk"}, default="combinatorial"
        The first two keep a signal's energy. Under ``"random_walk"`` the energy that
        is kept counts each node by its degree. Under the last two the lowest mode is
        constant, so dropping high frequencies keeps a signal's offset.
    solver : {"auto", "dense", "chebyshev", "shift_invert"}, default="auto"
        As for `SpectralEmbedding`.
    tol : float, default=1e-4
        Largest residual of an eigenvector, relative to its eigenvalue. A full basis
        is exact whatever this is.
    max_iter : int, default=100
        Rounds of the solver after which it warns that it has not converged.
    random_state : int, RandomState instance or None, default=0
        Seeds the solver's start.

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_components,)
        The eigenvalues, in rising order. Each connected component gives one 0.
    components_ : ndarray of shape (n_components, n_nodes)
        The Fourier modes, each a signal with columns in the order of ``graph.nodes``.
    n_iter_ : int
        Rounds that the solver took.

    Examples
    --------
    >>> from skgraph import GraphFourierTransform
    >>> path = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> fourier = GraphFourierTransform(graph=path)
    >>> coefficients = fourier.fit_transform([[4.0, 2.0, 1.0]])
    >>> fourier.frequencies_.round(2)
    array([0., 1., 3.])
    >>> coefficients.round(2)
    array([[ 4.04,  2.12, -0.41]])
    >>> fourier.inverse_transform(coefficients)
    array([[4., 2., 1.]])
    """

    graph: GraphLike | None = None
    n_components: int | None = None
    laplacian: str = "combinatorial"
    solver: str = "auto"
    tol: float = 1e-4
    max_iter: int = 100
    random_state: RandomStateLike = 0

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SignalEstimator._parameter_constraints,
        **SOLVER_CONSTRAINTS,
        "n_components": [COUNT, None],
        "laplacian": [StrOptions(set(LAPLACIANS))],
    }

    @all_or_nothing
    def fit(self, X: MatrixLike, y: ArrayLike | None = None) -> Self:
        """Compute the modes. ``X`` only tells how its columns match the nodes."""
        self._read_signals(X, reset=True)
        n_nodes = self.graph_.n_nodes
        n_modes = int(self.n_components or n_nodes)
        if n_modes > n_nodes:
            raise ValueError(
                f"n_components={n_modes} exceeds the number of nodes, here n_features="
                f"{n_nodes}. Lower it, or pass n_components=None for all modes."
            )
        require_memory(
            32 * n_nodes * n_modes,
            f"A Fourier basis of {n_modes:,} modes on {n_nodes:,} nodes",
            "Keep the lowest frequencies, as in n_components=100, or use GraphFilter "
            "or GraphWaveletTransform, which need no basis.",
        )
        require_basis(self.graph_, self.laplacian, "Use laplacian='combinatorial'.")
        spectrum = Spectrum(self.graph_, self.laplacian)
        solver = Eigensolver(self.solver, self.tol, self.max_iter, self.random_state)
        n_null = min(len(spectrum.sizes), n_modes)
        values, vectors = spectrum.lowest(n_modes - n_null, solver)
        nulls = (spectrum.labels[:, None] == np.arange(n_null)) * spectrum.null[:, None]
        modes = np.hstack([nulls, vectors])
        modes /= spectrum.scale[:, None]
        self.frequencies_ = np.r_[np.zeros(n_null), values]
        self.components_, self.n_iter_ = fix_signs(modes).T, solver.n_iter
        # The modes are orthonormal once each node is counted with this weight.
        self._node_weights = spectrum.scale**2
        return self

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Return the coefficients of the signals: (n_signals, n_components)."""
        check_fitted(self)
        signals = self._read_signals(X, reset=False)
        if (self._node_weights != 1).any():
            signals = signals * self._node_weights.astype(signals.dtype)
        return signals @ self.components_.T.astype(signals.dtype, copy=False)

    def inverse_transform(self, X: MatrixLike) -> np.ndarray:
        """Return the signals with these coefficients, with the columns seen at fit."""
        check_fitted(self)
        coefficients = check_array(X, dtype=FLOATS, input_name="X", estimator=self)
        if coefficients.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {coefficients.shape[1]} columns, but there are "
                f"{self._n_features_out} modes. Pass what transform returned; to drop "
                "some frequencies, set their columns to 0."
            )
        modes = self.components_.astype(coefficients.dtype, copy=False)
        return self._parser.for_next_step(
            self._parser.in_column_order(coefficients @ modes)
        )

    @property
    def _n_features_out(self) -> int:
        return len(self.frequencies_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
