"""The transformer that describes nodes by named columns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from skgraph._base.estimator import all_or_nothing, check_fitted
from skgraph._base.nodes import NodeEstimator
from skgraph._compat.sklearn import HasMethods, Interval, StrOptions
from skgraph._compiled.threads import limit_threads
from skgraph._encoding import preprocessing
from skgraph._encoding.features import FeatureEncoder
from skgraph._io.storage import public
from skgraph._typing import ArrayLike, GraphLike, MatrixLike, RandomStateLike
from skgraph._validation.constraints import COUNT, N_JOBS, UNLABELED
from skgraph._validation.nodes import NodeParser
from skgraph._validation.samples import Nodes
from skgraph.features._history import History
from skgraph.features._learning import learn_static
from skgraph.features._missing import empty_columns, values_needed, zero_filled
from skgraph.features._names import Column, check_input_names, distinct
from skgraph.features._repeated_rows import coordinates, identified
from skgraph.features._targets import TARGET_TYPES
from skgraph.graph import Graph

Span = str | float | timedelta | np.timedelta64
SPAN = [str, Real, timedelta, np.timedelta64, None]
WINDOWS = [*SPAN, "array-like"]

_OF_HISTORY = (
    "n_hops",
    "windows",
    "label_delay",
    "direction",
    "target_type",
    "unlabeled",
    "preprocessor",
)
_FIRST_ROWS, _MOST_ROWS = 512, 2**17


@public
@dataclass(kw_only=True, repr=False, eq=False)
class NeighborhoodFeatures(TransformerMixin, NodeEstimator):
    """Describe each node by named columns, for gradient boosting or any estimator.

    The columns are float32, and NaN where there is nothing to aggregate:

    - the node's features; their mean, maximum and minimum over its neighbours, as in
      ``max(neighbors.age)``; and their mean at each further hop;
    - on a typed graph, the same along each path of relations, as in
      ``mean(pays.shop.rating)``;
    - the number of its edges and aggregates of their features, as in
      ``sum(pays.amount)``;
    - degree, mean degree of the neighbours, PageRank, triangles, clustering
      coefficient and core number;
    - a factorisation embedding;
    - if ``fit`` is given ``y``, the number of labelled neighbours and the mean known
      label at each hop. A node's own label never reaches its own columns, in
      ``fit_transform`` or in ``transform``;
    - if ``y`` is one number for each node, the estimate of a cross-fitted linear
      model, its mean residual at each hop, and their sums.

    If ``X`` is a frame of ids and of the graph's time, each row gets aggregates of the
    events before its time, and no columns of structure or embedding.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph whose nodes the rows of ``X`` are. Self-loops are ignored.
    node_type : str, optional
        The type of the nodes whose ids ``X`` holds, if the graph has several.
    n_hops : int, default=2
        How far features are aggregated. Labels reach one hop further, and at most 3.
    windows : length of time or list of them, optional
        For timed rows, recent periods that get their own aggregates, as in
        ``["1D", "30D"]``. Ignored for other rows.
    label_delay : length of time, optional
        For timed rows, how long after its row's time a label is known. Without it
        they see no labels. Ignored for other rows.
    n_components : int, default=16
        Columns of the embedding; 0 leaves it out.
    target_type : {"auto", "binary", "multiclass", "multilabel", "continuous"}, \
default="auto"
        What ``y`` holds. ``"auto"`` takes whole numbers for classes if there are at
        most 20 different ones, or if they are numbered from 0 or 1. Of many classes
        or outputs, the 64 commonest get columns.
    unlabeled : label, None or "auto", default="auto"
        A value of ``y`` that means no label, as NaN and None always do.
    direction : {"separate", "both", "in", "out"}, default="separate"
        On a directed graph, ``"separate"`` gives incoming and outgoing edges their
        own columns, as in ``mean(in.out.age)``, and ``"both"`` merges them.
    preprocessor : transformer, optional
        Fitted on the features of all nodes of ``node_type``, without labels, before
        they are aggregated. Categories, text, dates and missing values need none.
    scale_weights : bool, default=True
        Whether to even out edge weights, unless they prove informative. False takes
        the weights as they are.
    n_jobs : int, optional
        Number of threads; all cores by default. It has no bearing on the result.
    random_state : int, RandomState instance or None, default=0
        Seeds the embedding.

    Attributes
    ----------
    target_type_ : str or None
        What ``y`` held, or None if there was none.
    embedding_ : float32 ndarray of shape (n_nodes, n_components)
        The vectors of all nodes that ``fit`` saw.
    nodes_ : pandas.Index of shape (n_nodes,)
        Their ids.

    Examples
    --------
    >>> import pandas as pd
    >>> from skgraph import Graph, NeighborhoodFeatures
    >>> people = pd.DataFrame({"age": [20, 30, 50]}, index=["ann", "bo", "cy"])
    >>> graph = Graph.from_edges([("ann", "bo"), ("bo", "cy")], features=people)
    >>> model = NeighborhoodFeatures(graph=graph).set_output(transform="pandas")
    >>> model.fit_transform(graph.ids())["mean(neighbors.age)"].tolist()
    [30.0, 35.0, 30.0]
    """

    graph: GraphLike | None = None
    node_type: str | None = None
    n_hops: int = 2
    windows: Span | Sequence[Span] | None = None
    label_delay: Span | None = None
    n_components: int = 16
    target_type: str = "auto"
    unlabeled: Hashable = "auto"
    direction: str = "separate"
    preprocessor: TransformerMixin | None = None
    scale_weights: bool = True
    n_jobs: int | None = None
    random_state: RandomStateLike = 0

    _takes_times: ClassVar = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NodeEstimator._parameter_constraints,
        "node_type": [str, None],
        "n_hops": [COUNT],
        "windows": WINDOWS,
        "label_delay": SPAN,
        "n_components": [Interval(Integral, 0, None, closed="left")],
        "target_type": [StrOptions(set(TARGET_TYPES))],
        "unlabeled": UNLABELED,
        "direction": [StrOptions({"separate", "both", "in", "out"})],
        "preprocessor": [HasMethods(["fit_transform", "transform"]), None],
        "scale_weights": ["boolean"],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
    }

    @all_or_nothing
    def fit(self, X: MatrixLike, y: ArrayLike | None = None) -> Self:
        """Learn the encoding and the embedding, and keep any labels."""
        with limit_threads(self.n_jobs):
            self._empty = self._empty_columns(self._fit(X, y))
        return self

    @all_or_nothing
    def fit_transform(self, X: MatrixLike, y: ArrayLike | None = None) -> np.ndarray:
        """Fit, and return the columns of the rows of ``X``."""
        with limit_threads(self.n_jobs):
            columns = self._columns(self._fit(X, y))
        # scikit-learn's boosted trees fail on a column that has no value at all.
        self._empty = empty_columns(columns)
        return zero_filled(columns, self._empty)

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Return the columns of the rows of ``X``: (n_samples, n_features_out)."""
        check_fitted(self)
        with limit_threads(self.n_jobs):
            nodes = self._read_nodes(X, reset=False)
            if nodes.times is not None and self._history is None:
                raise ValueError(
                    "NeighborhoodFeatures was fitted on ids without times, so what it "
                    "learned draws on all events, and it cannot honour the times in X. "
                    "Fit it on timed rows, or pass "
                    f"X.drop(columns={self.graph_.time!r})."
                )
            if self.form_ == "table":
                nodes = identified(nodes, self.graph_.n_nodes, coordinates(self, X))
            return zero_filled(self._columns(nodes), self._empty)

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> np.ndarray:
        """Return the names of the columns. ``input_features`` is only checked."""
        check_fitted(self)
        check_input_names(self, input_features)
        if self._history is not None:
            return distinct(self._history.names)
        return distinct([column.name for column in self._describe()])

    @property
    def embedding_(self) -> np.ndarray:
        """The vectors of all nodes that ``fit`` saw; absent after timed rows."""
        return self._static.embedding

    @property
    def nodes_(self) -> pd.Index:
        """The ids of the rows of ``embedding_``."""
        return self._static.nodes

    @property
    def _is_related(self) -> bool:
        """Whether the graph is a state of that of the fit, whose labels then hold."""
        return self._static is None or self._static.is_related

    def _origins(self) -> list[tuple[Any, ...]]:
        """Return the fields of each output's `Column`, but for its name."""
        if self._history is not None:
            return self._history.origins
        columns = self._describe()
        if self.form_ == "table":  # the parser has encoded the user's columns
            sources = dict(enumerate(self._parser.encoder.table.source_names))
            columns = [c._replace(source=sources.get(c.source)) for c in columns]
        return [tuple(column[1:]) for column in columns]

    def _describe(self) -> list[Column]:
        return self._static.describe(self.graph_._node_set(self._parser.node_type).name)

    def _fit(self, X: Any, y: Any) -> Nodes:
        direction = "both" if self.direction == "separate" else self.direction
        encoder = FeatureEncoder(self.preprocessor)  # links rows as for a network
        self._parser = NodeParser.of(self.graph, direction, encoder)
        nodes = self._parser.fit(self, X)
        self._history: Any = None
        self._static: Any = None
        if nodes.times is None:
            self._static, nodes = learn_static(self, nodes, y)
            labels = self._static.labels
            self.target_type_ = labels and labels.target_type
        else:
            settings = {name: getattr(self, name) for name in _OF_HISTORY}
            self._history = History.learn(nodes, y, **settings)
            self.target_type_ = self._history.target_type
        return nodes

    def _columns(self, nodes: Nodes) -> np.ndarray:
        if self._history is not None:
            return self._history.columns(nodes)
        return self._static.columns(self.graph_, nodes)

    def _empty_columns(self, nodes: Nodes) -> np.ndarray:
        """Read more and more of the rows, until every column has shown its values."""
        n_rows, start, counts = len(nodes.rows), 0, np.zeros(1, np.intp)
        size = _FIRST_ROWS if self.form_ == "ids" else n_rows
        order = np.random.default_rng(0).permutation(n_rows)
        while start < n_rows and (counts < values_needed(n_rows)).any():
            columns = self._columns(nodes[order[start : start + size]])
            counts = counts + (~np.isnan(columns)).sum(axis=0)
            start, size = start + size, min(8 * size, _MOST_ROWS)
        return np.flatnonzero(counts < values_needed(n_rows))

    def _why_bound_to_graph(self) -> str | None:
        preprocessor = self._static and self._static.preprocessor
        reason = super()._why_bound_to_graph()
        return reason or preprocessing.why_bound_to_graph(preprocessor)

    def _move_to(self, graph: Graph) -> None:
        old = self.graph_
        super()._move_to(graph)
        if self._history is not None:
            self._history.check(self.graph_)
        else:
            self._static = self._static.moved(old, self.graph_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
