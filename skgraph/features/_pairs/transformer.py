"""The transformer of pairs."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from skgraph._base.estimator import GraphEstimator, all_or_nothing, check_fitted
from skgraph._compat.sklearn import StrOptions
from skgraph._compiled.threads import limit_threads
from skgraph._io.storage import public
from skgraph._typing import ArrayLike, EdgesLike, GraphLike
from skgraph._validation.constraints import COUNT, N_JOBS, UNLABELED
from skgraph._validation.pairs import read_pair_rows
from skgraph._validation.samples import Samples
from skgraph._validation.schema import check_same_features, with_columns_of
from skgraph.features._history.nodes import known_steps
from skgraph.features._history.reader import Reader
from skgraph.features._history.timeline import known_after
from skgraph.features._metapaths import Step
from skgraph.features._missing import empty_columns, zero_filled
from skgraph.features._names import distinct
from skgraph.features._neighborhood import SPAN, WINDOWS, Span
from skgraph.features._pairs.columns import PairColumns
from skgraph.features._pairs.labels import PairLabels
from skgraph.features._pairs.revealing import without_revealing
from skgraph.features._targets import TARGET_TYPES, read_target
from skgraph.graph import Graph, as_graph
from skgraph.graph._cache import kept_for
from skgraph.graph._recognition import has_most, some_edges


@dataclass(frozen=True)
class _Pairs(Samples):
    noun = "pair"


@public
@dataclass(kw_only=True, repr=False, eq=False)
class PairFeatures(TransformerMixin, GraphEstimator):
    """Describe each pair of nodes by named columns, for any classifier or regressor.

    ``X`` has two columns of ids, and may have a third that is named as the graph's
    time. Such a row sees only the events strictly before its own time. Any other row
    sees the graph without the pair's own edges.

    The columns are float32, and NaN where there is nothing to aggregate:

    - both ends' features, as in ``source.age``, with their difference and cosine;
    - shared neighbours and paths of three steps, whatever their type and direction,
      and the features of the edges to shared neighbours;
    - for each end and relation, counts and aggregates of the features of edges and
      neighbours, as in ``mean(target.in.rating)``;
    - the same for the edges between the two: earlier events, the reverse edge and
      other relations, as in ``time_since_last(pair.out)`` and ``count(pair.in)``;
    - for timed pairs, how busy both ends and their neighbours have been;
    - if ``fit`` is given ``y``, the labels of the training pairs that share an end. A
      row's own label never reaches its columns, in ``fit_transform`` or ``transform``.

    Untimed pairs lose the columns from which trees could work out ``y``: an end's
    aggregates of an edge feature that determines it; or, if ``y`` tells edges from
    other pairs and the graph has edges that ``X`` lacks, all that hold an end's degree.

    Parameters
    ----------
    graph : Graph, sparse matrix, array, NetworkX graph or PyG Data
        The graph whose nodes the pairs join. Self-loops are ignored, and weights are
        read as a feature of the edges, called ``weight``.
    edge_type : str or (source type, relation, target type), optional
        The relation whose pairs ``X`` holds, if the graph has several.
    n_hops : int, default=1
        For timed pairs of a timed relation, 2 adds means over each end's latest
        neighbours, as in ``mean(target.in.out.rating)``. Other pairs get one hop.
    windows : length of time or list of them, optional
        For timed rows, recent periods that get their own aggregates, as in
        ``["1D", "30D"]``. Ignored for other rows.
    label_delay : length of time, optional
        For timed rows, how long after its row's time a label is known. Without it
        they see no labels. Ignored for other rows.
    target_type : {"auto", "binary", "multiclass", "multilabel", "continuous"}, \
default="auto"
        What ``y`` holds, as for `NeighborhoodFeatures`.
    unlabeled : label, None or "auto", default="auto"
        A value of ``y`` that means no label, as NaN and None always do.
    n_jobs : int, optional
        Number of threads; all cores by default. It has no bearing on the result.

    Attributes
    ----------
    target_type_ : str or None
        What ``y`` held, or None if no labels are used.

    Examples
    --------
    >>> from skgraph import Graph, PairFeatures
    >>> graph = Graph.from_edges([("ann", "bo"), ("bo", "cy"), ("ann", "cy")])
    >>> model = PairFeatures(graph=graph).set_output(transform="pandas")
    >>> row = model.fit_transform([("ann", "cy")]).iloc[0]
    >>> row[["common_neighbors", "degree(source.neighbors)"]].tolist()
    [1.0, 1.0]
    """

    graph: GraphLike | None = None
    edge_type: str | tuple[str, str, str] | None = None
    n_hops: int = 1
    windows: Span | Sequence[Span] | None = None
    label_delay: Span | None = None
    target_type: str = "auto"
    unlabeled: Hashable = "auto"
    n_jobs: int | None = None

    _takes_times: ClassVar = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **GraphEstimator._parameter_constraints,
        "edge_type": [str, tuple, None],
        "n_hops": [COUNT],
        "windows": WINDOWS,
        "label_delay": SPAN,
        "target_type": [StrOptions(set(TARGET_TYPES))],
        "unlabeled": UNLABELED,
        "n_jobs": N_JOBS,
    }

    @all_or_nothing
    def fit(self, X: EdgesLike, y: ArrayLike | None = None) -> Self:
        """Learn the encoding of the graph's tables, and keep any labels."""
        self._fit(X, y)
        return self

    @all_or_nothing
    def fit_transform(self, X: EdgesLike, y: ArrayLike | None = None) -> np.ndarray:
        """Fit, and return the columns of the rows of ``X``."""
        return zero_filled(self._fit(X, y), self._empty)

    def transform(self, X: EdgesLike) -> np.ndarray:
        """Return the columns of the rows of ``X``: (n_pairs, n_features_out)."""
        check_fitted(self)
        graph, ends = self.graph_, self._end_names(X)
        if ends and ends != self._ends and ends[::-1] == self._ends:
            raise ValueError(
                f"fit saw the ends in the order {self._ends}, but X has {ends}. Put "
                f"{self._ends[0]!r} first. To reverse pairs, swap the values."
            )
        edge_type = self._columns.edge_type if graph._is_typed else None
        pairs, times = read_pair_rows(X, graph, edge_type)
        if times is not None and self._columns.schema.clock is None:
            raise ValueError(
                "PairFeatures was fitted on pairs without times, so what it learned "
                "draws on all events, and it cannot honour the times in X. Fit it on "
                f"timed rows, or pass X.drop(columns={graph.time!r})."
            )
        with limit_threads(self.n_jobs):
            return zero_filled(self._usable().of(graph, pairs, times), self._empty)

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> np.ndarray:
        """Return the names of the columns. ``input_features`` is ignored."""
        check_fitted(self)
        return distinct(self._columns.names)

    def _fit(self, X: Any, y: Any) -> np.ndarray:
        self.graph_ = graph = as_graph(self.graph)
        pairs, times = read_pair_rows(X, graph, self.edge_type)
        if not len(pairs):
            raise ValueError("X has no rows. Pass at least one pair, as in [(a, b)].")
        self._ends = self._end_names(X)
        edge_type = graph._relation(self.edge_type).edge_type
        steps = known_steps(graph, "separate", times, edge_type)
        own = [step for step in steps if step.edge_type == edge_type]
        self._columns = replace(
            PairColumns.learn(
                graph, edge_type, steps, times, self.windows, self.n_hops
            ),
            labels=self._learn_labels(_Pairs(graph, pairs, "out", times=times), y, own),
        )
        if (labels := self._columns.labels) and times is None:
            reader = Reader(self._columns.schema, graph)
            blocks = without_revealing(self._columns.blocks, reader, labels)
            self._columns = replace(self._columns, blocks=blocks)
        # Events come and go, so only a graph without them is known by its edges.
        is_static = self._columns.labels is not None and times is None
        self._edges = some_edges(graph) if is_static and graph.n_edges else None
        self._is_related = True
        with limit_threads(self.n_jobs):
            columns = self._columns.of(graph, pairs, times)
        # scikit-learn's boosted trees fail on a column that has no value at all.
        self._empty = empty_columns(columns)
        return columns

    def _learn_labels(self, pairs: Any, y: Any, steps: list[Step]) -> PairLabels | None:
        self.target_type_, graph, times = None, pairs.graph, pairs.times
        if times is not None and self.label_delay is not None:
            times = known_after(
                times, graph._clock.span(self.label_delay, "label_delay")
            )
        if y is None or (times is not None and self.label_delay is None):
            return None
        kind, outputs, values = read_target(y, pairs, self.target_type, self.unlabeled)
        self.target_type_, known = kind, ~np.isnan(values).all(axis=1)
        edge_type = steps[0].edge_type
        ends = map(graph._node_set, edge_type[::2])
        sources, targets = [
            nodes.ids[rows - nodes.start]
            for nodes, rows in zip(ends, pairs.rows[known].T, strict=True)
        ]
        rest = None if times is None else times[known], values[known].astype(np.float32)
        target = outputs, kind == "continuous"
        return PairLabels(edge_type, steps, *target, sources, targets, *rest)

    def _usable(self) -> PairColumns:
        """Labels are not for the nodes of another graph that reuses their ids."""
        columns = self._columns
        if self._is_related or columns.labels is None:
            return columns
        without = replace(columns, labels=columns.labels.forgotten())
        return kept_for(columns).setdefault("without labels", without)

    def _end_names(self, X: Any) -> list[str]:
        names = getattr(X, "columns", ())
        return [n for n in names if isinstance(n, str) and n != self.graph_.time]

    def _why_bound_to_graph(self) -> None:
        return None

    def _move_to(self, graph: Graph) -> None:
        check_same_features(self, self.graph_, graph)
        Reader(self._columns.schema, graph).check()
        self.__dict__["graph"] = self.graph_ = with_columns_of(self.graph_, graph)
        self._is_related = self._edges is None or has_most(graph, self._edges)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.string = False, True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
