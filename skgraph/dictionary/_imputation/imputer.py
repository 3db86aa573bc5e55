"""Filling the missing values in signals on a graph."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from skgraph._base.estimator import all_or_nothing, check_fitted
from skgraph._compat.sklearn import StrOptions
from skgraph._compiled.threads import limit_blas
from skgraph._encoding.outliers import learn_fences, without_outliers
from skgraph._encoding.signal_weights import weighting_for
from skgraph._io.storage import public
from skgraph._memory import require_memory
from skgraph._progress import ProgressBar
from skgraph._typing import ArrayLike, GraphLike, MatrixLike, RandomStateLike
from skgraph.dictionary._imputation.dense import DenseModel
from skgraph.dictionary._imputation.missing import hold_out
from skgraph.dictionary._imputation.sparse import SparseModel
from skgraph.dictionary._readings import ReadingsTransformer, own_random_state
from skgraph.graph._weighting import reweighted

_MODELS: dict[str, Any] = {"dense": DenseModel, "sparse": SparseModel}
_MOST_DENSE_NODES = 500
_CONSTANT_READINGS = 3
_COMMON = 0.1


@public
@dataclass(kw_only=True, repr=False, eq=False)
class GraphImputer(ReadingsTransformer):
    """Impute missing values in signals on a graph, such as sensor readings.

    A row of ``X`` is a signal, with a column for each node and NaN for each missing
    value. The imputer learns how nodes vary together, and leans on the graph where
    readings are few. It tunes itself on readings that it holds out. Readings come back
    unchanged, but a gross outlier, such as a code of -9999, has no say in any missing
    value.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph whose nodes the columns of ``X`` are. Edges count both ways.
        Types and times are dropped.
    time_ordered : bool, default=False
        Whether rows are consecutive, evenly spaced times, in ``fit`` and in each call
        of ``transform``. Earlier and later rows then help to fill a missing value.
    method : {"auto", "dense", "sparse"}, default="auto"
        ``"dense"`` learns the covariance of all pairs of nodes. ``"sparse"`` takes time
        and memory linear in the graph's size. ``"auto"`` is dense on up to 500 nodes.
    scale_weights : bool, default=True
        Whether edge weights are evened out, as far as the signals do not show that
        heavier edges join more similar nodes. False takes them as they are.
    random_state : int, RandomState instance or None, default=0
        Chooses the readings that are held out.
    verbose : int, default=0
        Show a progress bar during ``fit``.

    Attributes
    ----------
    graph_ : Graph
    method_ : str
        ``"dense"`` or ``"sparse"``.
    validation_error_ : float
        The root mean squared error on the held-out readings, in the units of ``X``.
        NaN under 200 readings, which are too few to hold any out.

    Examples
    --------
    >>> import numpy as np
    >>> from skgraph import Graph, GraphImputer
    >>> path = Graph.from_edges([(0, 1), (1, 2)])
    >>> X = [[10, np.nan, 12], [20, np.nan, 22], [15, np.nan, 17]]
    >>> GraphImputer(graph=path).fit_transform(X).round().tolist()
    [[10.0, 11.0, 12.0], [20.0, 21.0, 22.0], [15.0, 16.0, 17.0]]
    """

    graph: GraphLike | None = None
    time_ordered: bool = False
    method: str = "auto"
    scale_weights: bool = True
    random_state: RandomStateLike = 0
    verbose: int = 0
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **ReadingsTransformer._parameter_constraints,
        "time_ordered": ["boolean"],
        "method": [StrOptions({"auto", *_MODELS})],
        "scale_weights": ["boolean"],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    @all_or_nothing
    def fit(self, X: MatrixLike, y: ArrayLike | None = None) -> Self:
        """Learn how the nodes vary together."""
        signals = self._read_signals(X, reset=True)
        self._choose_method(*signals.shape)
        self._fences = learn_fences(signals, self.graph_)
        signals = without_outliers(signals, self.graph_, self._fences, at_fit=True)
        self._set_units(signals)
        signals = self._standardised(signals)
        self._weighting = None
        if self.scale_weights:
            self._weighting = weighting_for(self.graph_, signals)
        graph = reweighted(self.graph_, self._weighting)
        seed = own_random_state(self.random_state).randint(2**31 - 1)
        rng = np.random.default_rng(seed)
        held, kind = hold_out(signals, rng), _MODELS[self.method_]
        bar = ProgressBar(
            total=kind.MOST_ROUNDS, unit="round", disable=not self.verbose
        )
        # On matrices this small, the threads of BLAS only fight with ours.
        with bar, limit_blas(1):
            model, errors = kind.learn(
                graph, signals, held, self.time_ordered, rng, bar.update
            )
            bar.total = bar.n
        self._model = vars(model)  # so the models' field names are stored for ever
        squares = (self._unit * held.units * errors) ** 2
        self.validation_error_ = float(squares.mean() ** 0.5) if len(errors) else np.nan
        return self

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Return the imputed signals, and the columns seen at fit."""
        check_fitted(self)
        signals = self._read_signals(X, reset=False)
        filled, missing = signals.copy(), np.isnan(signals)
        if missing.any():
            model = _MODELS[self.method_](**self._model)
            graph = reweighted(self.graph_, self._weighting)
            signals = without_outliers(signals, self.graph_, self._fences)
            with limit_blas(1):
                guesses = model.fill(graph, self._standardised(signals))
            guesses *= self._unit
            guesses += self._offset
            np.copyto(guesses, self._constants, where=~np.isnan(self._constants))
            np.copyto(filled, guesses, where=missing)
        return self._parser.for_next_step(self._parser.in_column_order(filled))

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> np.ndarray:
        """Return the names of the columns, which filling leaves as they are."""
        check_fitted(self)
        return self._parser.feature_names(self, input_features)

    def _choose_method(self, n_signals: int, n_nodes: int) -> None:
        automatic = "dense" if n_nodes <= _MOST_DENSE_NODES else "sparse"
        self.method_ = automatic if self.method == "auto" else self.method
        n_bytes, remedy = 80 * n_signals * n_nodes, "Fit on fewer signals."
        if self.method_ == "dense":
            n_bytes += 300 * n_nodes**2
            remedy = "Pass method='sparse', or fit on fewer signals."
        job = f"Learning from {n_signals:,} signals on {n_nodes:,} nodes"
        require_memory(n_bytes, job, remedy)

    def _set_units(self, signals: np.ndarray) -> None:
        counts = (~np.isnan(signals)).sum(axis=0)
        if not counts.any():
            raise ValueError(
                "Every value of X is missing, so there is nothing to impute "
                "from. Fit on signals that hold some readings."
            )
        lows = np.fmin.reduce(signals).astype(np.float64)
        highs = np.fmax.reduce(signals).astype(np.float64)
        is_constant = (lows == highs) & (counts >= _CONSTANT_READINGS)
        self._constants = np.where(is_constant, lows, np.nan)
        # A stuck sensor says nothing of the others, so the model does without it.
        usable = (counts > 0) & ~is_constant
        self._ignored = is_constant & usable.any()
        # But where the others often read the same, as dry rain gauges do, it works.
        for limit in (np.nanmin(lows), np.nanmax(highs)) if self._ignored.any() else ():
            if (signals[:, usable] == limit).sum() > _COMMON * counts[usable].sum():
                self._ignored &= lows != limit
        usable = (counts > 0) & ~self._ignored
        means = np.nanmean(signals[:, usable], axis=0, dtype=np.float64)
        self._offset = float(means.mean())
        self._unit = float(highs[usable].max() - lows[usable].min()) / 4 or 1.0

    def _standardised(self, signals: np.ndarray) -> np.ndarray:
        standard = np.subtract(signals, self._offset, dtype=np.float64, order="C")
        standard /= self._unit
        standard[:, self._ignored] = np.nan
        return standard

    def _why_bound_to_graph(self) -> str:
        return "its means and covariances belong to the nodes of its graph"
