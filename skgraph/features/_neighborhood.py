"""The transformer that joins the families of columns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, check_random_state, gen_batches

from skgraph._base.estimator import all_or_nothing, check_fitted
from skgraph._base.nodes import NodeEstimator
from skgraph._compat.sklearn import HasMethods, Interval, StrOptions
from skgraph._compiled.threads import limit_threads
from skgraph._encoding import preprocessing
from skgraph._encoding.features import FeatureEncoder
from skgraph._io.storage import public
from skgraph._memory import require_memory
from skgraph._typing import ArrayLike, GraphLike, MatrixLike, RandomStateLike
from skgraph._validation.constraints import COUNT, N_JOBS, UNLABELED
from skgraph._validation.nodes import NodeParser
from skgraph._validation.samples import Nodes
from skgraph.features._aggregates import Aggregates, aggregate_names
from skgraph.features._attributes import NodeAttributes
from skgraph.features._embedding import carry_over, embed
from skgraph.features._labels import MOST_HOPS, KnownLabels
from skgraph.features._missing import empty_columns, zero_filled
from skgraph.features._names import check_input_names, distinct
from skgraph.features._relations import Relations, relations_of, shared, steps
from skgraph.features._repeated_rows import identified
from skgraph.features._structure import structure, structure_names
from skgraph.features._targets import TARGET_TYPES
from skgraph.features._trend import LinearTrend
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._convert.parts import is_same_graph
from skgraph.graph._convert.tables import Table, stack_rows
from skgraph.graph._operators import message_weights
from skgraph.graph._recognition import has_most, some_edges
from skgraph.graph._weighting import learn_weighting, reweighted

Span = str | float | timedelta | np.timedelta64
SPAN = [str, Real, timedelta, np.timedelta64, None]


@public
@dataclass(kw_only=True, repr=False, eq=False)
class NeighborhoodFeatures(TransformerMixin, NodeEstimator):
    """Describe each node by named columns, for gradient boosting or any estimator.

    The columns are float32, and NaN where there is nothing to aggregate:

    - the node's features; their mean, maximum and minimum over its neighbours, as in
      ``max(neighbors.age)``; and their mean at each further hop;
    - degree, mean degree of the neighbours, PageRank, triangles, clustering
      coefficient and core number;
    - a factorisation embedding;
    - if ``fit`` is given ``y``, the number of labelled neighbours and the mean known
      label at each hop. A node's own label never reaches its own columns, in
      ``fit_transform`` or in ``transform``;
    - if ``y`` is one number for each node, the estimate of a cross-fitted linear
      model, its mean residual at each hop, and their sums.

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
        Fitted on the features of all nodes, without labels, before they are
        aggregated. Categories, text, dates and missing values do not need one.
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
        "windows": [*SPAN, "array-like"],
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
            self._fit_columns(X, y)
        return self

    @all_or_nothing
    def fit_transform(self, X: MatrixLike, y: ArrayLike | None = None) -> np.ndarray:
        """Fit, and return the columns of the rows of ``X``."""
        with limit_threads(self.n_jobs):
            return self._fit_columns(X, y)

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Return the columns of the rows of ``X``: (n_samples, n_features_out)."""
        check_fitted(self)
        with limit_threads(self.n_jobs):
            nodes = self._read_nodes(X, reset=False)
            if nodes.times is not None and self._history is None:
                raise ValueError(
                    "NeighborhoodFeatures was fitted on ids without times, so what it "
                    "learned draws on all events, and it cannot honour the times in X. "
                    f"Fit it on timed rows, or pass X.drop(columns={self.graph_.time!r})."
                )
            if self.form_ == "table":
                nodes = identified(nodes, self.graph_.n_nodes, self._coordinates(X))
            return zero_filled(self._columns(nodes), self._empty)

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> np.ndarray:
        """Return the names of the columns. ``input_features`` is only checked."""
        check_fitted(self)
        check_input_names(self, input_features)
        if self._history is not None:
            return distinct(self._history.names)
        relations, names = self._relations, []
        if self._attributes is not None:
            names += aggregate_names(self._attributes.names, relations, self._n_hops)
        if self.form_ != "table":
            names += structure_names(relations)
        names += [f"embedding{i}" for i in range(self.embedding_.shape[1])]
        if self._labels is not None:
            names += self._labels.names(relations, self._n_label_hops)
            if self._trend is not None:
                output = self._labels.outputs[0]
                names += self._trend.names(output, relations, self._n_label_hops)
        return distinct(names)

    def _fit_columns(self, X: Any, y: Any) -> np.ndarray:
        columns = self._columns(self._fit(X, y))
        # scikit-learn's boosted trees fail on a column that has no value at all.
        self._empty = empty_columns(columns)
        return zero_filled(columns, self._empty)

    def _fit(self, X: Any, y: Any) -> Nodes:
        direction = "both" if self.direction == "separate" else self.direction
        encoder = FeatureEncoder(self.preprocessor)  # links rows as for a network
        self._parser = NodeParser.of(self.graph, direction, encoder)
        nodes, self._history = self._parser.fit(self, X), None
        if nodes.times is not None:
            from skgraph.features._history import History

            names = "n_hops", "windows", "label_delay", "direction", "target_type"
            names += "unlabeled", "preprocessor"
            self._history = History.learn(
                nodes, y, **{n: getattr(self, n) for n in names}
            )
            self.target_type_, self._preprocessor = self._history.target_type, None
            self._is_related = True
            return nodes
        nodes = self._learn_attributes(nodes)
        graph, is_table = self.graph_, self.form_ == "table"
        self._n_hops = int(self.n_hops)
        # New rows of a table point to the training rows, and none points back.
        self._relations: Relations = (
            {"neighbors": "out"} if is_table else relations_of(graph, self.direction)
        )
        self._labels, self.target_type_ = None, None
        if y is not None:
            self._labels = KnownLabels.of(nodes, y, self.target_type, self.unlabeled)
            self.target_type_ = self._labels.target_type
        self._weighting = learn_weighting(graph) if self.scale_weights else None
        self._edges, self._is_related = some_edges(graph), True

        require_memory(
            graph.n_nodes * (12 * int(self.n_components)),
            f"An embedding of {graph.n_nodes:,} x {self.n_components:,}",
            "Ask for fewer columns, as in n_components=16.",
        )
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        weighted = reweighted(graph, self._weighting)
        settings = int(self.n_components), seed
        compute = partial(embed, weighted, *settings)
        self.embedding_ = shared(weighted, "embedding", settings, compute).copy()
        self.nodes_ = graph.nodes

        self._trend, labels = None, self._labels
        if labels and labels.target_type == "continuous" and len(labels.outputs) == 1:
            graph = self._graph_of(nodes)
            if aggregates := self._aggregates(graph, nodes):
                inputs = partial(self._linear_inputs, graph, aggregates)
                self._trend = LinearTrend.learn(graph, labels, inputs)
        return nodes

    def _learn_attributes(self, nodes: Nodes) -> Nodes:
        """Return the nodes as `transform` would read them."""
        graph, table, found = nodes.graph, nodes.graph.features, None
        self._preprocessor = None
        if self.form_ == "table":  # the parser has preprocessed and encoded the rows
            encoder = self._parser.encoder
            table, names = encoder.of_table(table, False), encoder.table.columns.names
            names += [f"missing({names[i]})" for i in encoder.table.indicated]
            found = NodeAttributes.learn(table, names)
            nodes = replace(nodes, graph=graph._replace(features=table))
        elif self.preprocessor is not None:
            self._preprocessor, table = preprocessing.fit_preprocessor(
                self.preprocessor, graph, self.graph_
            )
            found = NodeAttributes.learn(table)
        elif table is not None:
            found = shared(
                graph, "attributes", (), partial(NodeAttributes.learn, table)
            )
        self._attributes = found if found and found.names else None
        return nodes

    def _coordinates(self, X: Any) -> Table | None:
        """Return those of the training rows and of ``X``, if rows are linked by any."""
        parser = self._parser
        if parser.neighbors.columns is None:
            return None
        tables = parser.training_rows, parser._check_table(self, X, reset=False)
        return stack_rows(*map(parser.neighbors._points, tables))

    @property
    def _n_label_hops(self) -> int:
        return min(self._n_hops + 1, MOST_HOPS)

    def _graph_of(self, nodes: Nodes) -> Graph:
        """In a frame, the nodes that are no row have no features, but have edges."""
        graph = self.graph_
        if self.form_ == "table":
            weights = message_weights(nodes.graph, nodes.direction)
            graph = nodes.graph._replace(adjacency=weights)
        return reweighted(graph, self._weighting)

    def _columns(self, nodes: Nodes) -> np.ndarray:
        if self._history is not None:
            return self._history.columns(nodes)
        graph, rows = self._graph_of(nodes), nodes.rows
        if self.form_ == "frame":
            rows = graph.positions(nodes.graph.nodes[rows])
        tables, aggregates = self._tables(graph), self._aggregates(graph, nodes)
        if self._trend and aggregates:
            tables = [*tables, self._trend_columns(self._trend, graph, aggregates)]

        start = aggregates.width if aggregates else 0
        width = start + sum(table.shape[1] for table in tables)
        require_memory(
            4 * len(rows) * width,
            f"A result of {len(rows):,} x {width:,}",
            "Transform fewer nodes at a time.",
        )
        out = np.empty((len(rows), width), np.float32)
        if aggregates:
            aggregates.write(rows, out[:, :start])
        for chunk in gen_batches(len(rows), 4096):
            parts = [table.take(rows[chunk], axis=0) for table in tables]
            out[chunk, start:] = np.hstack(parts)
        return out

    def _tables(self, graph: Graph) -> list[np.ndarray]:
        """Return the columns that are few enough to keep for all nodes."""
        # Each fit and each move has its own parser, and so its own store.
        kept = {} if self.form_ == "table" else kept_for(self._parser)
        if (tables := kept.get("tables")) is not None:
            return tables
        relations, tables = self._relations, []
        if self.form_ != "table":
            compute = partial(structure, graph, relations)
            tables.append(shared(graph, "structure", (*relations.values(),), compute))
        vectors = self.embedding_
        known = self.nodes_ if self._is_related else self.nodes_[:0]
        if not known.equals(graph.nodes):
            way = "out" if self.form_ == "table" else "both"
            vectors = carry_over(vectors, known, graph, way)
        tables.append(vectors)
        if self._labels is not None:
            labels = self._usable_labels()
            tables.append(labels.columns(graph, relations, self._n_label_hops))
        # Taking rows from an array in another order would copy all of it.
        tables = kept["tables"] = [np.ascontiguousarray(table) for table in tables]
        return tables

    def _usable_labels(self) -> KnownLabels:
        labels: Any = self._labels
        keep = slice(None if self._is_related else 0)
        return replace(labels, nodes=labels.nodes[keep], values=labels.values[keep])

    def _trend_columns(
        self, trend: LinearTrend, graph: Graph, aggregates: Aggregates
    ) -> np.ndarray:
        kept = kept_for(self._parser) if self.form_ == "ids" else {}
        if (found := kept.get("trend")) is None:
            inputs = partial(self._linear_inputs, graph, aggregates)
            reach = self._relations, self._n_label_hops
            found = trend.columns(graph, self._usable_labels(), inputs, *reach)
            kept["trend"] = found
        return found

    def _linear_inputs(
        self, graph: Graph, aggregates: Aggregates, rows: np.ndarray
    ) -> np.ndarray:
        ways = () if self.form_ == "table" else self._relations.values()
        bounds = (steps(graph, direction).indptr for direction in ways)
        sizes = [np.log1p(b[rows + 1] - b[rows], dtype=np.float32) for b in bounds]
        return np.column_stack([aggregates.linear_inputs(rows), *sizes])

    def _aggregates(self, graph: Graph, nodes: Nodes) -> Aggregates | None:
        if (attributes := self._attributes) is None:
            return None

        def compute() -> Aggregates:
            table: Any = nodes.graph.features
            if self._preprocessor is not None:
                table = preprocessing.apply_preprocessor(
                    self._preprocessor, nodes.graph
                )
            values = attributes.transform(table)
            if self.form_ == "frame":
                given = values
                values = np.full((graph.n_nodes, given.shape[1]), np.nan, np.float32)
                values[graph.positions(nodes.graph.nodes)] = given
            return Aggregates(graph, values, self._relations, self._n_hops)

        if self.form_ != "ids":
            return compute()
        kept = kept_for(self._parser)  # the graph's store may pass to another model
        if (found := kept.get("aggregates")) is None:
            settings = attributes.token, self._n_hops, *self._relations.items()
            found = kept["aggregates"] = shared(graph, "aggregates", settings, compute)
        return found

    def _why_bound_to_graph(self) -> str | None:
        reason = super()._why_bound_to_graph()
        return reason or preprocessing.why_bound_to_graph(self._preprocessor)

    def _move_to(self, graph: Graph) -> None:
        if self._history is not None:
            self._history.check(graph)
            super()._move_to(graph)
            return
        is_same = is_same_graph(graph, self.graph_) and self._is_related
        super()._move_to(graph)
        self._is_related = is_same or has_most(graph, self._edges)
        kept_for(self._parser).clear()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
