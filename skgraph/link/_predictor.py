"""Predicting which pairs of nodes are linked."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import torch
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skgraph._base.estimator import all_or_nothing
from skgraph._base.nodes import have_same_columns
from skgraph._compat.sklearn import check_sample_weight
from skgraph._encoding.preprocessing import needs_graph
from skgraph._io.storage import public
from skgraph._memory import require_memory
from skgraph._progress import ProgressBar
from skgraph.graph import Graph
from skgraph.graph._convert.ids import locate_some
from skgraph.graph._operators import loopless_weights
from skgraph.link import _pairs
from skgraph.link._recommend import best_partners
from skgraph.link._trainer import Labelled, LinkTrainer
from skgraph.neural._message_passing import OTHER_INPUTS

_BLOCK_PAIRS = 2**20


@public
@dataclass(kw_only=True, repr=False, eq=False)
class LinkPredictor(ClassifierMixin, LinkTrainer):
    """Predict links from node vectors, shared neighbours and similar features.

    The log-odds of a pair are the product of its ends' vectors, which graph layers
    compute, plus a small network on short paths, degrees and the features' cosine.
    It learns from the graph's edges and from the pairs given to ``fit``. A link that
    is being learned is absent from the messages and from its own evidence.

    Parameters
    ----------
    graph : Graph, sparse matrix, array, NetworkX graph or PyG Data
        The known edges, with or without node features. If it is directed, a pair asks
        about the arc from its first node to its second.
    n_components : int, default=32
        The length of the node vectors.
    n_layers : int, default=1
        The number of graph layers.
    n_folds : int, default=5
        The links are dealt into so many folds. An epoch hides one from the layers, and
        learns to tell it from as many random non-edges.
    allow_edges : bool, default=False
        Whether to accept pairs that ``graph`` already joins. The model has learned
        those, so their scores say nothing of its accuracy.
    dropout, input_dropout : float, default=0.5 and 0.0
        The shares of hidden units and of features dropped in training.
    weight_decay : float, list of one float per layer, or "auto", default="auto"
        The L2 penalty on the graph layers' matrices; ``"auto"`` is 1e-5, or up to
        1e-4 on a small graph without features.
    max_epochs : int or "auto", default="auto"
        The number of steps; ``"auto"`` is 100.
    patience : int, default=50
        With ``X_val``, training stops after so many epochs without a lower validation
        loss, and the best epoch's weights are kept.
    preprocessor : transformer, optional
        Runs on the node features. It cannot hold steps that read the graph.
    conv, hidden_units, norm, self_term, self_loops, direction, scale_weights
        As for `GNNClassifier`.
    order, aggregator, n_heads, attention_dropout, alpha, scale_features, lr
        As for `GNNClassifier`.
    warm_start, checkpoint, callbacks, device, n_jobs, random_state, verbose
        As for `GNNClassifier`.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        0 and 1, or False and True if ``y`` held those.
    embedding_ : ndarray of shape (n_nodes, n_components)
        The vectors, in the order of ``graph_.nodes``. On a directed graph they are
        twice as long: the node as a source, then as a target.
    feature_names_in_ : ndarray of shape (2,)
        The columns of ``X``, if they had names.
    graph_, net_, history_, n_iter_, best_epoch_, preprocessor_
        As for `GNNClassifier`.

    Examples
    --------
    >>> import networkx as nx
    >>> from skgraph import LinkPredictor, split_edges
    >>> graph, pairs, y = split_edges(nx.caveman_graph(10, 8), random_state=0)
    >>> model = LinkPredictor(graph=graph, random_state=0).fit()
    >>> model.score(pairs, y) > 0.95
    True
    >>> model.recommend([0, 1], k=3)[0].shape
    (2, 3)
    """

    allow_edges: bool = False

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinkTrainer._parameter_constraints,
        "allow_edges": ["boolean"],
    }

    @all_or_nothing
    def fit(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Learn from the graph's edges, and from any pairs given.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_pairs, 2), optional
            Node ids. No pair may occur twice, in either order of its ends.
        y : array-like of shape (n_pairs,), optional
            1 for a link, which then counts as an edge of the graph; 0 for none; NaN or
            None for unknown.
        sample_weight : array-like of shape (n_pairs,), optional
            How much each pair counts within its class, where an edge of the graph
            counts 1. A pair of weight 0 is left out altogether.
        X_val, y_val : optional
            Other pairs, which only decide when to stop.
        """
        with self._fitting(X, y, sample_weight, X_val, y_val):
            graph = _pairs.given_graph(self.graph)
            self._check_reuse(graph)
            self.graph_ = graph
            _pairs.note_columns(self, X)
            if X is None and y is None:
                X, y = np.empty((0, 2), dtype=np.int64), np.empty(0)
            given, validation = self._read(X, y, sample_weight, "X", "y"), None
            if X_val is not None:
                validation = self._read_validation(X_val, y_val, given[0])
            is_boolean = np.asarray(y).dtype == bool
            self.classes_ = np.array([0, 1], dtype=bool if is_boolean else np.int64)
            self._train(given, validation)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of a link for each pair of node ids in ``X``."""
        check_is_fitted(self)
        pairs = _pairs.read_pairs(X, self.graph_, self.allow_edges)
        if self._architecture["directed"]:
            _pairs.refuse_swapped(self, X)
        blocks = np.array_split(pairs, 1 + len(pairs) // _BLOCK_PAIRS)
        shown = ProgressBar(blocks, unit="block", delay=1, disable=not self.verbose)
        return np.concatenate([self._log_odds(block) for block in shown])

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the chances of no link and of a link, were both equally common."""
        odds = self.decision_function(X)
        return expit(np.column_stack([-odds, odds]))

    def predict(self, X: Any) -> np.ndarray:
        """Return 1 for each pair that is more like a link than like a random pair."""
        is_link = self.decision_function(X) > 0
        return self.classes_[is_link.astype(np.intp)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the pairs that have a label."""
        predicted = self.predict(X)
        truth = _pairs.read_answers(y, len(predicted))
        weights, known = check_sample_weight(sample_weight, truth), ~np.isnan(truth)
        return accuracy_score(
            truth[known], predicted[known], sample_weight=weights[known]
        )

    def recommend(
        self, nodes: Any, k: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find each node's ``k`` most probable new links, among all nodes.

        Left out are the node itself and those that the graph or a fitted pair joins it
        to, in either direction.

        Parameters
        ----------
        nodes : node id or array-like of node ids
            The nodes to ask about.
        k : int, optional
            How many to return for each: by default 10, or as many as all of them have.

        Returns
        -------
        ids : ndarray of shape (n_queries, k), or (k,) for one bare id
            The partners, best first.
        scores : ndarray of the same shape
            The chance of each link, as from `predict_proba`.
        """
        check_is_fitted(self)
        ids, linked = self.graph_.nodes, loopless_weights(self._known, "both")
        rows = locate_some(nodes, ids, "nodes", "the graph")
        counts = np.diff(linked.indptr)[rows.ravel()]
        most = len(ids) - 1 - int(counts.max(initial=0))
        k = min(max(most, 1), 10) if k is None else k
        if not isinstance(k, Integral) or not 1 <= k <= most:
            busiest = ids[rows.ravel()[counts.argsort()[-1:]]].tolist()
            raise ValueError(
                f"k={k!r} must be a positive integer, at most the number of nodes left "
                f"to link to, which is {most} for {busiest}. "
                + ("Change k, or leave that node out." if most else "Leave it out.")
            )
        require_memory(
            32 * rows.size * int(k),
            f"A list of {k:,} partners for each of {rows.size:,} nodes",
            "Lower k, or ask about fewer nodes at a time.",
        )
        found, odds = best_partners(
            lambda pairs: self._log_odds(pairs, grouped=True),
            linked,
            rows.ravel(),
            int(k),
            bool(self.verbose),
        )
        shape = (*rows.shape, int(k))
        return ids[found.ravel()].to_numpy().reshape(shape), expit(odds).reshape(shape)

    def _log_odds(self, pairs: np.ndarray, grouped: bool = False) -> np.ndarray:
        with self._predicting(), torch.no_grad():
            evidence = self._evidence.of(pairs, grouped=grouped)
            rows = self.embedding_
            if pairs.size < len(rows):  # copy or send no more than these need
                rows, pairs = rows[pairs.ravel()], np.arange(pairs.size).reshape(-1, 2)
            # joblib's memory maps are read-only, which torch objects to.
            vectors = torch.from_numpy(np.require(rows, requirements="W"))
            odds = self.net_.module_.score(
                vectors.to(self.net_.device), pairs, evidence
            )
        return odds.numpy(force=True).astype(np.float64)

    def _read(self, X: Any, y: Any, weights: Any, name: str, y_name: str) -> Labelled:
        """Return the pairs that count."""
        graph = self.graph_
        pairs = _pairs.read_pairs(X, graph, self.allow_edges, name)
        _pairs.refuse_repeats(pairs, graph, name)
        answers = _pairs.read_answers(y, len(pairs), y_name)
        denied = pairs[answers == 0]
        _pairs.refuse(
            denied[_pairs.are_linked(denied, graph)],
            graph,
            f"in {name} have the label 0, though the graph joins them",
            "Drop those rows, or those edges.",
        )
        if weights is None:
            weights = np.ones(len(pairs))
        else:
            weights = check_sample_weight(weights, pairs, ensure_non_negative=True)
        counts = ~np.isnan(answers) & (weights > 0)
        return pairs[counts], answers[counts], weights[counts].astype(np.float64)

    def _read_validation(self, X: Any, y: Any, trained_on: np.ndarray) -> Labelled:
        validation = self._read(X, y, None, "X_val", "y_val")
        if not len(validation[0]):
            raise ValueError("No pair of X_val has a label. Label some in y_val.")
        _pairs.refuse_shared(validation[0], trained_on, self.graph_)
        if self.graph_.directed:
            _pairs.refuse_swapped(self, X, "X_val")
        return validation

    def _check_reuse(self, graph: Graph) -> None:
        """Refuse parts that have seen other edges or nodes than they should."""
        if needs_graph(self.preprocessor):
            raise ValueError(
                "The preprocessor reads the graph, so its output would give away the "
                "edges that training hides. Keep only steps that work on the features, "
                "and raise n_layers to look further."
            )
        if self._is_resuming() and not (
            have_same_columns(self.graph_.features, graph.features)
            and (not self._learns_nodes or self.graph_.nodes.equals(graph.nodes))
        ):
            raise ValueError(OTHER_INPUTS)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_class = False
        return tags
