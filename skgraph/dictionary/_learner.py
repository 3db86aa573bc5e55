"""Learning a dictionary of localised kernels."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from skgraph._base.estimator import GraphEstimator, all_or_nothing
from skgraph._compat.sklearn import Interval, StrOptions
from skgraph._encoding.outliers import learn_fences, moved_fences, without_outliers
from skgraph._encoding.signal_weights import weighting_for
from skgraph._io.storage import public
from skgraph._typing import (
    ArrayLike,
    GraphLike,
    KernelLike,
    MatrixLike,
    RandomStateLike,
)
from skgraph._validation.constraints import AUTO, COUNT, N_JOBS, NOT_NEGATIVE, POSITIVE
from skgraph.dictionary._alternation import Alternation, hold_out
from skgraph.dictionary._blend import learn_shares
from skgraph.dictionary._codes.atoms import Atoms
from skgraph.dictionary._codes.spaces import Space, choose_space
from skgraph.dictionary._coding import SparseCoding
from skgraph.dictionary._kernels.family import (
    Family,
    Fixed,
    Kernels,
    atoms_of,
    stretched,
)
from skgraph.dictionary._kernels.gaussian import Gaussians
from skgraph.dictionary._kernels.nonparametric import Tables
from skgraph.dictionary._kernels.polynomial import Polynomials
from skgraph.dictionary._offsets import moved_levels, node_levels, spread
from skgraph.dictionary._readings import own_random_state
from skgraph.graph import Graph
from skgraph.graph._laplacians import LAPLACIANS
from skgraph.graph._weighting import learn_weighting, reweighted
from skgraph.kernels import Band, Bank
from skgraph.spectral._wavelets.banks import BANKS, own_bank

_FAMILIES = {"polynomial", "nonparametric", "gaussian"}
_CLEARLY_BETTER = 0.98


@public
@dataclass(kw_only=True, repr=False, eq=False)
class GraphDictionaryLearner(SparseCoding):
    """Learn a few patterns that recur all over a graph, and code signals with them.

    A signal is modelled as ``offset_`` plus a few atoms. An atom is a kernel
    ``g(L)`` centred on one node and scaled to unit length, so there are
    ``n_kernels * n_nodes`` atoms and only the kernels are learned. NaN in ``X`` is a
    missing reading. A gross outlier counts as one in all but `transform`.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        Edges count in both directions. Types and times are dropped.
    kernel : str, Bank or list of callables, default="polynomial"
        The family to learn: ``"polynomial"``, ``"gaussian"`` or ``"nonparametric"``.
        Or kernels to keep fixed: anything that `GraphWaveletTransform` takes, such
        as ``"spline"``, or the ``kernels_`` of another model.
    n_kernels : int, default=4
        For a bank, its bands with the low-pass one. A list of kernels ignores it.
    order : int, default=5
        The degree of polynomial kernels, so the hops that an atom reaches.
    epsilon : float, default=0.01
        Polynomial kernels lie in [0, 1], and their sum within this of 1.
    regularization : float, default=1e-5
        The weight of the penalty on the kernels, added to a squared error that is
        relative to the signals' own.
    algorithm : {"auto", "omp", "lasso"}, default="auto"
        Orthogonal matching pursuit, or an L1 penalty. ``"auto"`` is the lasso for
        Gaussian kernels, unless ``n_nonzero_coefs`` is given, and otherwise OMP.
    n_nonzero_coefs : int, optional
        The most atoms in a code, for OMP. The default is a tenth of the nodes, from
        1 up to 32.
    alpha : float, default=0.2
        The lasso's penalty, in units of ``scale_``.
    fill : {"blend", "code"}, default="blend"
        What `impute` puts for NaN: the code's estimate blended with the offset and
        the neighbours' readings, in shares that `fit` validates; or that alone.
    center : bool, default=True
        Whether to learn ``offset_``. If not, it is 0.
    laplacian : {"normalized", "combinatorial", "random_walk"}, default="normalized"
        Under the random walk, lengths and errors count each node by its degree.
    method : {"auto", "chebyshev", "exact"}, default="auto"
        Polynomials of the Laplacian, or its eigenvectors. ``"auto"`` is exact on up
        to 500 nodes for polynomial kernels, 1,500 for others, and always for
        non-parametric ones.
    scale_weights : bool, default=True
        Whether edge weights are evened out if that fits the signals clearly better.
        False takes them as they are, and so does a list of kernels.
    validation_fraction : float or "auto", default="auto"
        The share of the readings that `fit` hides from the coder. The objective is
        then the error on those, so the kernels learn to fill missing values. ``"auto"``
        is 0.25 if a twentieth of ``X`` or more is missing, and otherwise 0.
    max_iter : int, default=50
        The most rounds of coding and updating in a run.
    tol : float, default=1e-3
        A run ends when three rounds lower the objective by less than this share.
    n_init : int, default=1
        The number of runs, of which the best counts. The first starts from regular
        bands, and the others from random ones.
    sparse_output : bool, default=False
        Whether `transform` returns a CSR array.
    n_jobs : int, optional
        Threads. The default is all cores, or a worker's share.
    random_state : int, RandomState instance or None, default=None
        For the runs after the first.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    graph_ : Graph
    kernels_ : list of kernels
        Each can be drawn by `skgraph.plot.response`, or given to `GraphFilter`.
    components_ : ndarray of shape (n_kernels * n_nodes, n_nodes)
        The atoms, kernel by kernel. They are computed on each access.
    offset_ : ndarray of shape (n_nodes,)
        The level of each column of ``X``.
    scale_ : float
        The root mean square of the readings around the first offsets.
    objective_history_ : ndarray of shape (n_iter,)
        For the best run. The kernels are those of its lowest entry.
    n_iter_ : int
    max_eigenvalue_ : float
        An upper bound on the spectrum: 2, unless the Laplacian is combinatorial.

    Examples
    --------
    >>> from skgraph import GraphDictionaryLearner
    >>> from skgraph.datasets import make_sparse_signals
    >>> data = make_sparse_signals(200, random_state=0)
    >>> model = GraphDictionaryLearner(graph=data.graph, n_nonzero_coefs=4)
    >>> codes = model.fit_transform(data.signals)
    >>> codes.shape, int((codes != 0).sum(axis=1).max())
    ((200, 400), 4)
    >>> errors = model.inverse_transform(codes) - data.signals
    >>> bool((errors**2).sum() < 0.05 * (data.signals**2).sum())
    True
    """

    graph: GraphLike | None = None
    kernel: KernelLike = "polynomial"
    n_kernels: int = 4
    order: int = 5
    epsilon: float = 0.01
    regularization: float = 1e-5
    algorithm: str = "auto"
    n_nonzero_coefs: int | None = None
    alpha: float = 0.2
    fill: str = "blend"
    center: bool = True
    laplacian: str = "normalized"
    method: str = "auto"
    scale_weights: bool = True
    validation_fraction: float | str = "auto"
    max_iter: int = 50
    tol: float = 1e-3
    n_init: int = 1
    sparse_output: bool = False
    n_jobs: int | None = None
    random_state: RandomStateLike = None
    verbose: int = 0
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **GraphEstimator._parameter_constraints,
        "kernel": [StrOptions({*_FAMILIES, *BANKS}), Bank, list, tuple],
        "n_kernels": [Interval(Integral, 1, 64, closed="both")],
        "order": [Interval(Integral, 1, 64, closed="both")],
        "epsilon": [Interval(Real, 0, 1, closed="right")],
        "regularization": [NOT_NEGATIVE],
        "algorithm": [StrOptions({"auto", "omp", "lasso"})],
        "n_nonzero_coefs": [COUNT, None],
        "alpha": [POSITIVE],
        "fill": [StrOptions({"blend", "code"})],
        "center": ["boolean"],
        "laplacian": [StrOptions(set(LAPLACIANS))],
        "method": [StrOptions({"auto", "chebyshev", "exact"})],
        "scale_weights": ["boolean"],
        "validation_fraction": [AUTO, Interval(Real, 0, 1, closed="left")],
        "max_iter": [COUNT],
        "tol": [NOT_NEGATIVE],
        "n_init": [COUNT],
        "sparse_output": ["boolean"],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    @all_or_nothing
    def fit(self, X: MatrixLike, y: ArrayLike | None = None) -> Self:
        """Learn the kernels from signals, one in each row. ``y`` is ignored."""
        signals = self._read_signals(X, reset=True).astype(np.float64, order="C")
        if np.isnan(signals).all():
            raise ValueError("X holds nothing but NaN. Pass at least one reading.")
        self._kind, self._gap_caution = self.laplacian, 1.0
        self._family = self.kernel if self.kernel in [*_FAMILIES] else "fixed"
        self._fences = learn_fences(signals, self.graph_)
        signals = without_outliers(signals, self.graph_, self._fences, at_fit=True)
        with self._threads():
            self._choose_weighting(signals)
            loop, offsets = self._alternation(signals)
            starts = self._starts(loop.family)
            with self._bar(len(starts) * self.max_iter * len(signals)) as bar:
                runs = (loop.run(choices, offsets, bar) for choices in starts)
                best = min(runs, key=lambda run: min(run.history))
            coder = loop.coder.tuned(best.atoms, loop.signals, best.offsets)
        self._gap_caution = getattr(coder, "caution", 1.0)
        self._keep(best.kernels, best.atoms)
        self._offsets = best.offsets / self._roots()
        self._learn_shares(signals, best.atoms)
        self.objective_history_ = np.array(best.history)
        self.n_iter_ = len(best.history)
        return self

    def _alternation(self, signals: np.ndarray) -> tuple[Alternation, np.ndarray]:
        """Return the loop that fits these signals, and the offsets to start from."""
        family, roots = self._make_family(self._make_space()), self._roots()
        signals = signals * roots if np.ndim(roots) else signals
        levels = partial(self._levels, roots=roots)
        offsets = levels(signals)
        self.scale_ = spread(signals, offsets)
        loop = Alternation(
            signals=signals,
            held_out=hold_out(signals, self.validation_fraction),
            family=family,
            coder=self._coder(),
            levels=levels,
            scale=self.scale_,
            max_iter=self.max_iter,
            tol=self.tol,
        )
        return loop, offsets

    def _choose_weighting(self, signals: np.ndarray) -> None:
        """Keep the weights as they are, unless evener ones fit clearly better.

        Signals may well be made of atoms of the given weights, however uneven.
        """
        self._weighting = None
        if not self.scale_weights or isinstance(self.kernel, list | tuple):
            return
        evener = weighting_for(self.graph_, signals)
        if reweighted(self.graph_, evener) is self.graph_:
            return

        def objective(weighting: dict[str, float] | None) -> float:
            self._weighting = weighting
            loop, offsets = self._alternation(signals)
            return min(loop.trials(loop.family.openings(self.n_kernels), offsets))

        is_better = objective(evener) < _CLEARLY_BETTER * objective(None)
        self._weighting = evener if is_better else None

    def _learn_shares(self, signals: np.ndarray, atoms: Atoms) -> None:
        def estimate(shown: np.ndarray, offsets: np.ndarray) -> np.ndarray:
            centred = (shown - offsets) * self._roots()
            codes = self._coder().code(atoms, centred, int)
            return atoms.combine(codes) / self._roots() + offsets

        with self._threads():
            graph, levels = self._weighted_graph, partial(self._levels, roots=1.0)
            self._shares = learn_shares(signals, levels, graph, estimate)

    def _levels(self, values: np.ndarray, roots: np.ndarray | float) -> np.ndarray:
        if not self.center:
            return np.zeros(values.shape[1])
        plain = values / roots if np.ndim(roots) else values
        return roots * node_levels(plain, self._weighted_graph)

    def _starts(self, family: Family) -> list[list[Kernels]]:
        """Return for each run the kernels that it may start from."""
        starts = [family.openings(self.n_kernels)]
        if self.n_init > 1 and self._family != "fixed":
            rng = own_random_state(self.random_state)
            widths = rng.dirichlet([2] * self.n_kernels, self.n_init - 1)
            starts += [[family.start(np.r_[0, row.cumsum()[:-1], 1])] for row in widths]
        return starts

    def _make_space(self) -> Space:
        space = choose_space(
            self._weighted_graph, self._symmetric_kind, self._family, self.method
        )
        self.max_eigenvalue_ = space.top
        return space

    def _make_family(self, space: Space) -> Family:
        if self._family == "fixed":
            return Fixed(space, 0.0, self._given_kernels())
        shared: Any = space, self.regularization, self.n_kernels
        if self._family == "polynomial":
            return Polynomials(*shared, order=self.order, epsilon=self.epsilon)
        return Gaussians(*shared) if self._family == "gaussian" else Tables(*shared)

    def _given_kernels(self) -> Kernels:
        top = self.max_eigenvalue_
        given = own_bank(self.kernel, self._weighted_graph, self._kind, top)
        if not isinstance(given, Bank):
            return given
        if self.n_kernels < 2:
            raise ValueError("A bank has two bands or more. Set n_kernels >= 2.")
        return [Band(given, i, self.n_kernels - 1, top) for i in range(self.n_kernels)]

    def _why_bound_to_graph(self) -> str | None:
        if self._family == "nonparametric":
            return "its gains belong to its graph's eigenvalues"
        return None

    def _move_to(self, graph: Graph) -> None:
        nodes, top = self._parser.nodes, self.max_eigenvalue_
        old = Graph(sparse.csr_array((len(nodes),) * 2), nodes=nodes)  # ids alone count
        super()._move_to(graph)
        if self._weighting is not None:
            self._weighting = learn_weighting(graph)
        self._offsets = moved_levels(self._offsets, old, self._weighted_graph)
        if self._fences is not None:
            self._fences = moved_fences(self._fences, old, graph, self._offsets)
        space = self._make_space()
        kernels = [stretched(kernel, space.top / top) for kernel in self.kernels_]
        self._keep(kernels, atoms_of(kernels, space))
