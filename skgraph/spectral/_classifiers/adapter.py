"""Carrying labels from one graph to another through matched nodes."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._base.estimator import all_or_nothing, check_fitted
from skgraph._base.nodes import NodeClassifier
from skgraph._compat.sklearn import Interval
from skgraph._compiled.threads import limit_threads
from skgraph._io.storage import public
from skgraph._linalg.chebyshev import ChebyshevFilters
from skgraph._typing import ArrayLike, GraphLike, KernelLike, MatrixLike
from skgraph._validation.columns import is_default
from skgraph._validation.constraints import COUNT, NOT_NEGATIVE, POSITIVE
from skgraph._validation.labels import as_labels
from skgraph._validation.samples import Nodes
from skgraph._validation.targets import check_label_weights
from skgraph.graph import Graph, as_graph
from skgraph.graph._convert.ids import as_index, locate
from skgraph.graph._laplacians import degrees, laplacian
from skgraph.graph._types.node_sets import NodeSet
from skgraph.graph._weighting import learn_weighting, reweighted
from skgraph.spectral._classifiers.adaptation import adapt, sharpening
from skgraph.spectral._wavelets.transform import GraphWaveletTransform

_SHARED = "kernel", "n_scales", "order", "n_jobs"


@public
@dataclass(kw_only=True, repr=False, eq=False)
class WaveletDomainAdapter(NodeClassifier):
    """Classify the nodes of a graph with few labels, helped by a graph with many.

    Matched nodes are taken to see similar labels around them, at every scale. With
    f the scores of a class on both graphs, and Ψ their wavelets at the matched nodes,
    this minimises ``|f - y|² + coupling * |Ψs'fs - Ψt'ft|² + smoothness * f'Lf``,
    the first term over labelled nodes. The idea is from Pilavci and Vural (2019).

    ``X`` and ``y`` are about the target graph alone, so a search splits and scores
    its labels. All of ``y`` may be None or NaN. Features are not used.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The target graph. Edges count in both directions.
    node_type : str, optional
        The type that ``X``, ``source_labels`` and ``pairs`` speak of, on each graph
        that has several. Beyond that, types and times are dropped.
    source_graph : Graph, sparse matrix, array, NetworkX graph or PyG Data
    source_labels : array-like of shape (n_source_nodes,) or Series
        In the order of ``source_graph.ids()``, with None or NaN for no label. A Series
        is matched by its index, and may leave nodes out.
    pairs : array-like or DataFrame of shape (n_pairs, 2)
        A source id and the target id that matches it. Under `NeighborsGraph` a target
        id is a row number of the ``X`` at fit.
    coupling : float, default=0.3
        How much matched nodes must agree. With 0 the source has no bearing.
    smoothness : float, default=0.1
        How much neighbours must agree. L is ``D - W`` over the graph's mean degree.
    kernel : str, Bank or list of callables, default="half_cosine"
    n_scales : int, default=2
    order : int or "auto", default=10
        The wavelets, as for `GraphWaveletTransform` with the random-walk Laplacian.
        More scales reach further, and suit graphs that are more alike.
    scale_weights : bool, default=True
        Whether to even out each graph's edge weights, unless they prove informative.
    tol : float, default=1e-5
        The relative residual at which the solver stops.
    max_iter : int, default=1000
    unlabeled : "auto", None or a label, default="auto"
        A value that means no label besides None and NaN, on both graphs.
    n_jobs : int, optional
        Threads. The default is all cores, or a worker's share.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes of both graphs.
    scores_ : ndarray of shape (n_nodes, n_classes)
        The minimiser on the target graph, in the order of ``graph.nodes``.
    n_iter_ : int

    Examples
    --------
    >>> from skgraph import Graph, WaveletDomainAdapter
    >>> source = Graph.from_edges([("a", "b"), ("b", "c"), ("c", "d")])
    >>> target = Graph.from_edges([(0, 1), (1, 2), (2, 3)])
    >>> model = WaveletDomainAdapter(
    ...     graph=target,
    ...     source_graph=source,
    ...     source_labels=["red", "red", "blue", "blue"],
    ...     pairs=[("a", 0), ("d", 3)],
    ... )
    >>> model.fit([0], ["red"]).predict([1, 2, 3]).tolist()
    ['red', 'blue', 'blue']
    """

    graph: GraphLike | None = None
    node_type: str | None = None
    source_graph: GraphLike | None = None
    source_labels: ArrayLike | None = None
    pairs: ArrayLike | None = None
    coupling: float = 0.3
    smoothness: float = 0.1
    kernel: KernelLike = "half_cosine"
    n_scales: int = 2
    order: int | str = 10
    scale_weights: bool = True
    tol: float = 1e-5
    max_iter: int = 1000
    unlabeled: Hashable = "auto"
    n_jobs: int | None = None
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **{key: GraphWaveletTransform._parameter_constraints[key] for key in _SHARED},
        "graph": "no_validation",
        "node_type": [str, None],
        "source_graph": "no_validation",
        "source_labels": ["array-like", None],
        "pairs": ["array-like", None],
        "coupling": [NOT_NEGATIVE],
        "smoothness": [POSITIVE],
        "scale_weights": ["boolean"],
        "tol": [Interval(Real, 1e-13, 1, closed="left")],
        "max_iter": [COUNT],
        "unlabeled": NodeClassifier._parameter_constraints["unlabeled"],
    }

    @all_or_nothing
    def fit(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Solve for the scores of all nodes, given labels for the rows of ``X``."""
        nodes = self._read_nodes(X, reset=True)
        target = self.graph_
        source, source_rows, source_labels = self._read_source()
        pairs = _read_pairs(self.pairs, self._own(source), self._own(target))
        pairs[:, 0] += target.n_nodes
        both = _side_by_side(target, source)

        rows = np.r_[self._target_rows(nodes), target.n_nodes + source_rows]
        labels = np.r_[as_labels(y, nodes, "y").astype(object), source_labels]
        weights = np.r_[nodes.weights(sample_weight), np.ones(len(source_rows))]
        codes = self._fit_codes(Nodes(both, rows, "both", form=self.form_), labels)
        votes, known = np.zeros((both.n_nodes, len(self.classes_))), codes >= 0
        np.add.at(votes, (rows[known], codes[known]), weights[known])
        check_label_weights(weights[known])
        if self.scale_weights:
            target = _scaled(target, votes[: target.n_nodes])
            source = _scaled(source, votes[target.n_nodes :])
            both = _side_by_side(target, source)

        with limit_threads(self.n_jobs):
            scores, self.n_iter_ = adapt(
                self._wavelets(both),
                laplacian(both, "normalized", "both"),
                np.r_[_relative_degrees(target), _relative_degrees(source)],
                pairs,
                votes,
                coupling=self.coupling,
                smoothness=self.smoothness,
                tol=self.tol,
                max_iter=self.max_iter,
            )
        self.scores_ = scores[: target.n_nodes].copy()
        seen = votes[: target.n_nodes].sum(axis=0)
        if self.coupling:
            seen += scores[pairs[:, 0]].clip(0).sum(axis=0)
        seen = seen if seen.any() else votes.sum(axis=0)
        self._shares = seen / seen.sum()
        self._sharpening: Any = sharpening(self.scores_, self._shares)
        return self

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the scores as probabilities.

        They are shifted and stretched to the shares of the classes among the target's
        labelled and matched nodes. A node that no label reaches gets those shares.
        """
        check_fitted(self)
        nodes = self._read_nodes(X, reset=False)
        if self.form_ == "table":
            links = nodes.graph.adjacency[nodes.rows, : len(self.scores_)]
            scores = links @ self._sharpened(self.scores_)
        else:
            scores = self._sharpened(self.scores_[self._target_rows(nodes)])
        scores[~scores.any(axis=1)] = self._shares
        return scores / scores.sum(axis=1, keepdims=True)

    def _sharpened(self, scores: np.ndarray) -> np.ndarray:
        mean, factor = self._sharpening or sharpening(self.scores_, self._shares)
        is_reached = scores.any(axis=1, keepdims=True)
        return is_reached * (self._shares + (scores - mean) * factor).clip(0)

    def _target_rows(self, nodes: Nodes) -> np.ndarray:
        """Features go unused, so a frame only names nodes of the whole graph."""
        if self.form_ != "frame" or nodes.ids is None:
            return nodes.rows
        return self.graph_.positions(nodes.ids)

    def _read_source(self) -> tuple[Graph, np.ndarray, np.ndarray]:
        """Return the source graph, and the positions and values of its labels."""
        if self.source_graph is None or self.source_labels is None:
            raise ValueError(
                "Pass the graph to learn from and its labels: WaveletDomainAdapter("
                "graph=target, source_graph=source, source_labels=y, pairs=pairs)."
            )
        source, labels = as_graph(self.source_graph), self.source_labels
        own = self._own(source)
        rows = np.arange(own.size)
        if isinstance(labels, pd.Series) and not is_default(labels.index, own.ids):
            ids = as_index(labels.index)
            rows = locate(ids, own.ids, "source_labels.index", "source_graph")
        labels = np.asarray(labels, dtype=object)
        if labels.shape != rows.shape:
            raise ValueError(
                f"source_labels has shape {labels.shape}, for {len(rows)} source "
                "nodes. Give one label for each, with None where it is unknown, or a "
                "Series indexed by node id."
            )
        return source, own.start + rows, labels

    def _own(self, graph: Graph) -> NodeSet:
        return graph._fitted_node_set(self.node_type)

    def _wavelets(self, graph: Graph) -> ChebyshevFilters:
        options = {name: getattr(self, name) for name in _SHARED}
        wavelets = GraphWaveletTransform(
            graph=graph, laplacian="normalized", method="chebyshev", **options
        )
        filters = wavelets.fit(np.zeros((1, graph.n_nodes)))._filters(graph)
        assert isinstance(filters, ChebyshevFilters)
        return filters

    def _why_bound_to_graph(self) -> str | None:
        return "its scores and pairs belong to the nodes of its graph"


def _side_by_side(target: Graph, source: Graph) -> Graph:
    return Graph(sparse.block_diag([target.adjacency, source.adjacency], "csr"))


def _scaled(graph: Graph, votes: np.ndarray) -> Graph:
    rows = np.flatnonzero(votes.any(axis=1))
    codes = votes[rows].argmax(axis=1)
    return reweighted(graph, learn_weighting(graph, rows, codes, use_features=False))


def _relative_degrees(graph: Graph) -> np.ndarray:
    """Divide by the mean degree, so that the units of the weights do not matter."""
    values = degrees(graph)
    return np.divide(values, values.mean(), out=np.ones(len(values)), where=values > 0)


def _read_pairs(pairs: Any, source: NodeSet, target: NodeSet) -> np.ndarray:
    """Return the positions of the matched nodes, each in its own graph."""
    table = pd.DataFrame(pairs)
    if table.shape[1] != 2 or not len(table):
        raise ValueError(
            "pairs must have a row (source id, target id) for each match; got shape "
            f"{table.shape}. If equal ids match, pass pairs=[(i, i) for i in "
            "source.nodes.intersection(target.nodes)]."
        )
    first, second = (as_index(column) for _, column in table.items())
    return (
        np.array([source.start, target.start])
        + np.c_[
            locate(first, source.ids, "the first column of pairs", "source_graph"),
            locate(
                second, target.ids, "the second column of pairs", "the target graph"
            ),
        ]
    )
