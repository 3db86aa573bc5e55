"""What filters and wavelets share: kernels applied to signals or to nodes' features."""

import copy
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from skgraph._base.estimator import GraphEstimator, all_or_nothing, check_fitted
from skgraph._base.nodes import NodeEstimator
from skgraph._base.signals import SignalEstimator
from skgraph._compat.sklearn import Interval, StrOptions
from skgraph._compiled.threads import limit_threads
from skgraph._linalg.series import MAX_ORDER, evaluate
from skgraph._typing import ArrayLike, MatrixLike
from skgraph._validation.constraints import AUTO, N_JOBS
from skgraph._validation.samples import Nodes
from skgraph._validation.signals import allocate, dense
from skgraph.graph import Graph, NeighborsGraph
from skgraph.graph._laplacians import LAPLACIANS
from skgraph.spectral._filters.design import Filters, build, design, require_bounded
from skgraph.spectral._filters.estimates import top_of_spectrum
from skgraph.spectral._filters.exact import require_room
from skgraph.spectral._filters.node_signals import NodeSignals, TypedSignals


class Filtering(TransformerMixin, SignalEstimator, NodeEstimator):
    """A transformer that applies a bank of kernels. Subclasses say which."""

    samples: str
    laplacian: str
    method: str
    order: int | str
    tol: float
    device: str
    n_jobs: int | None
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **GraphEstimator._parameter_constraints,
        "samples": [StrOptions({"signals", "nodes"})],
        "node_type": [str, None],
        "laplacian": [StrOptions(set(LAPLACIANS))],
        "method": [StrOptions({"auto", "chebyshev", "exact"})],
        "order": [AUTO, Interval(Integral, 0, MAX_ORDER, closed="both")],
        "tol": [Interval(Real, 1e-13, 1, closed="left")],
        "device": [str],
        "n_jobs": N_JOBS,
    }

    def _choose_kernel(self, graph: Graph) -> None:
        """Set ``kernel_``; ``max_eigenvalue_`` is known by now."""
        raise NotImplementedError

    def _gains(self, eigenvalues: np.ndarray) -> np.ndarray:
        """Return what ``kernel_`` asks for, of shape (n_bands, n_eigenvalues)."""
        raise NotImplementedError

    @all_or_nothing
    def fit(self, X: MatrixLike, y: ArrayLike | None = None) -> Self:
        """Prepare the filters for the graph. ``y`` is ignored."""
        if self.device != "cpu":
            from skgraph._gpu.devices import choose_device  # torch is slow to import

            choose_device(self.device)
        self._on_nodes, self._kind = self.samples == "nodes", self.laplacian
        if self._kind == "auto":
            self._kind = "random_walk" if self._on_nodes else "combinatorial"
        if self._on_nodes:
            self._signals: Any = NodeSignals()
            nodes = self._read_features(X, reset=True)
            if len(self.graph_.node_types) > 1:
                self._signals = TypedSignals()
            self._names = self._signals.fit(nodes.graph)
            every_row = np.arange(self.graph_.n_nodes)
            is_whole = np.array_equal(np.sort(nodes.rows), every_row)
            self._rows = nodes.rows if is_whole else None
            graph = nodes.graph
        else:
            self._read_signals(X, reset=True)
            graph = self.graph_
        with limit_threads(self.n_jobs):
            self._prepare(graph)
        return self

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Return the filtered rows of ``X``, the bands side by side."""
        check_fitted(self)
        with limit_threads(self.n_jobs):
            filters, signals, rows = self._read(X)
            n_rows = len(signals if rows is None else rows)
            out, bands = self._allocate(self._n_bands, n_rows, signals)
            filters.analyze(signals, bands, rows)
        are_signals = self._n_bands == 1 and not self._on_nodes
        return self._parser.for_next_step(out) if are_signals else out

    def response(self, eigenvalues: ArrayLike) -> np.ndarray:
        """Return the gains that are applied: the kernels', or their polynomials'.

        Parameters
        ----------
        eigenvalues : array-like of shape (n_eigenvalues,)
            Points between 0 and ``max_eigenvalue_``.

        Returns
        -------
        ndarray of shape (n_bands, n_eigenvalues)
        """
        check_fitted(self)
        points = np.asarray(eigenvalues, dtype=np.float64).ravel()
        if self.order_ is None:
            return self._gains(points)
        series = self._design["coefficients"]
        return evaluate(series, self.max_eigenvalue_, points)

    def _prepare(self, graph: Graph) -> None:
        method = self.method
        if self._attaches_rows():
            if method == "exact":
                raise ValueError(
                    "New rows of a NeighborsGraph have no place in the Fourier basis, "
                    "so method='exact' cannot filter them. Use method='chebyshev'."
                )
            method = "chebyshev"
        if method == "exact":
            remedy = "Use method='chebyshev', which needs no eigenvectors."
            require_room(graph, "Exact filtering", remedy)
        self.max_eigenvalue_ = top = top_of_spectrum(graph, self._kind)
        self._choose_kernel(graph)
        options: dict[str, Any] = {"order": self.order, "tol": self.tol}
        self._design = design(
            graph, self._kind, self._gains, top, method=method, **options
        )
        require_bounded(self._design, graph, self._kind)
        self._designed_for = graph._fingerprint
        series = self._design.get("coefficients")
        self.order_ = None if series is None else series.shape[1] - 1
        self._n_bands = len(self._design["gains"] if series is None else series)

    def _filters(self, graph: Graph) -> Filters:
        if graph._fingerprint == self._designed_for:
            return self._build(graph)
        # In the frame form the graph grows with the rows that are asked for.
        twin = copy.copy(self)
        twin._prepare(graph)
        return twin._filters(graph)

    def _build(self, graph: Graph, direction: str = "both") -> Filters:
        filters = build(self._design, graph, self._kind, direction)
        if self.device == "cpu" or self.order_ is None:
            return filters
        from skgraph._linalg.chebyshev_gpu import on_device  # torch is slow to import

        return on_device(filters, self.device)

    def _attaches_rows(self) -> bool:
        return self._on_nodes and self.form_ == "table"

    def _read(self, X: Any) -> tuple[Filters, np.ndarray, np.ndarray | None]:
        """Return the filters, a column for each signal, and the nodes to report.

        Nodes that have no bearing on those may be left out.
        """
        if not self._on_nodes:
            signals = self._read_signals(X, reset=False).T
            return self._filters(self.graph_), signals, self._parser.columns
        nodes = self._read_features(X, reset=False)
        if self._attaches_rows():
            # The new rows send no messages, so the spectrum stays within its bounds.
            filters = self._build(nodes.graph, nodes.direction)
        else:
            filters = self._filters(nodes.graph)
        part = filters.around(nodes.rows)
        needed, filters, rows = part or (None, filters, nodes.rows)
        return filters, dense(self._signals.of(nodes, needed)), rows

    def _read_features(self, X: Any, *, reset: bool) -> Nodes:
        if reset:
            self._parser = None
        try:
            return self._read_nodes(X, reset=reset, encoder=self._signals)
        except ValueError as error:
            n_nodes = getattr(getattr(self._parser, "graph", None), "n_nodes", None)
            if isinstance(self.graph, NeighborsGraph) or getattr(X, "shape", ())[
                1:
            ] != (n_nodes,):
                raise
            hint = "If the rows are signals on the graph, set samples='signals'."
            raise ValueError(f"{error} {hint}") from None

    def _allocate(
        self, n_bands: int, n_rows: int, signals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return an empty result, and its view by `_as_bands`."""
        shape = n_rows, signals.shape[1]
        n_samples, width = shape if self._on_nodes else shape[::-1]
        out = allocate((n_samples, n_bands * width), signals.dtype)
        return out, self._as_bands(out, n_bands)

    def _as_bands(self, table: np.ndarray, n_bands: int) -> np.ndarray:
        """View a result as (n_bands, n_nodes, n_signals), as the engine has it."""
        cube = table.reshape(len(table), n_bands, -1)
        return cube.transpose((1, 0, 2) if self._on_nodes else (1, 2, 0))

    def _input_names(self, input_features: Any) -> np.ndarray:
        """Name the nodes of a signal, or the features of a node."""
        check_fitted(self)
        if not self._on_nodes:
            return self._parser.feature_names(self, input_features)
        if self.form_ == "ids" or not self._signals.table.is_plain:
            return self._names.copy()
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)

    def _why_bound_to_graph(self) -> str | None:
        return NodeEstimator._why_bound_to_graph(self) if self._on_nodes else None

    def _move_to(self, graph: Graph) -> None:
        super()._move_to(graph)
        if self._on_nodes:
            self._rows = np.arange(graph.n_nodes)
        self._prepare(graph)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.allow_nan = tags.input_tags.string = self.samples == "nodes"
        return tags
