"""Predicting which pairs of nodes are linked."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import torch
from scipy.special import expit
from sklearn.utils import Tags

from skgraph._base.estimator import check_fitted
from skgraph._base.predictors import Classifier
from skgraph._compat.sklearn import Interval
from skgraph._encoding.features import NodeInputs
from skgraph._encoding.preprocessing import needs_graph
from skgraph._gpu.fallback import predicts_with_cpu_fallback
from skgraph._memory import require_memory
from skgraph._progress import ProgressBar
from skgraph._training.run import Run
from skgraph._training.trainer import Plan, predicting
from skgraph._typing import ArrayLike, GraphLike, MatrixLike, NodeIds
from skgraph._validation.targets import Targets
from skgraph.graph import Graph
from skgraph.graph._convert.ids import locate_some
from skgraph.graph._operators import loopless_weights
from skgraph.link import _pairs
from skgraph.link._links import Links, mean_weight, with_links
from skgraph.link._pair_features import n_columns
from skgraph.link._recommend import best_partners
from skgraph.link._steps import LinkInputs, LinkLoader
from skgraph.neural._base import Scoring
from skgraph.neural._declaration import estimator
from skgraph.neural._message_passing import MessagePassingEstimator
from skgraph.nn.models.link import PairNetwork

_BLOCK_PAIRS = 2**20
_DECAY = 1e-5


@estimator
class LinkPredictor(Classifier, MessagePassingEstimator):
    """Predict links from node vectors, shared neighbours and similar features.

    The logit of a pair is the product of its ends' vectors, which graph layers
    compute, plus a small network on short paths, degrees and the features' cosine.
    It learns from the graph's edges and from the pairs given to ``fit``. A link that
    is being learned is left out of message passing and of its own pair features.
    Non-edges come from negative sampling.

    Parameters
    ----------
    graph : Graph, sparse matrix, array, NetworkX graph or PyG Data
        The known edges, with or without node features. If it is directed, a pair asks
        about the edge from its first node to its second.
    n_folds : int
        The links are dealt into so many folds. An epoch hides one from the layers, and
        learns to tell it from as many random non-edges.
    allow_edges : bool
        Whether to accept pairs that ``graph`` already joins. The model has learned
        those, so their scores say nothing of its accuracy.
    weight_decay : float, list of one float per layer, or "auto"
        The L2 penalty on the graph layers' matrices; ``"auto"`` is 1e-5, or up to
        1e-4 on a small graph without features.
    max_epochs : int or "auto"
        The number of steps; ``"auto"`` is 100.
    preprocessor : transformer
        Runs on the node features. It cannot hold steps that read the graph.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        0 and 1, or False and True if ``y`` held those.
    embedding_ : ndarray of shape (n_nodes, n_components)
        The vectors, in the order of ``graph_.nodes``. On a directed graph they are
        twice as long: the node as a source, then as a target.
    feature_names_in_ : ndarray of shape (2,)
        The columns of ``X``, if they had names.
    graph_
    net_
    history_
    n_iter_
    best_epoch_
    preprocessor_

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

    graph: "GraphLike | None" = None
    n_components: int = 32
    n_layers: int = 1
    n_folds: int = 5
    allow_edges: bool = False
    patience: int = 50
    scoring: Scoring = None

    _module_class: ClassVar = PairNetwork
    _memory_remedy = "Links have no batch_size: pass fewer n_components or hidden_units"
    _constraints: ClassVar = {
        "n_folds": [Interval(Integral, 2, None, closed="left")],
        "allow_edges": ["boolean"],
    }

    def fit(
        self,
        X: MatrixLike | None = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        X_val: MatrixLike | None = None,
        y_val: ArrayLike | None = None,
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
        return super().fit(X, y, sample_weight, X_val, y_val)

    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Return the logit of a link for each pair of node ids in ``X``."""
        check_fitted(self)
        pairs = _pairs.read_pairs(X, self.graph_, self.allow_edges)
        if self._architecture["directed"]:
            _pairs.refuse_swapped(self, X)
        blocks = np.array_split(pairs, 1 + len(pairs) // _BLOCK_PAIRS)
        shown = ProgressBar(blocks, unit="block", delay=1, disable=not self.verbose)
        return np.concatenate([self._logits(block) for block in shown])

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the probabilities of no link and a link, were both equally common."""
        logits = self.decision_function(X)
        return expit(np.column_stack([-logits, logits]))

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return 1 for each pair that is more like a link than like a random pair."""
        is_link = self.decision_function(X) > 0
        return self.classes_[is_link.astype(np.intp)]

    def recommend(
        self, nodes: NodeIds | Hashable, k: int | None = None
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
            The probability of each link, as from `predict_proba`.
        """
        check_fitted(self)
        ids, linked = self.graph_.nodes, loopless_weights(self._inputs.graph, "both")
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
        found, logits = best_partners(
            lambda pairs: self._logits(pairs, grouped=True),
            linked,
            rows.ravel(),
            int(k),
            bool(self.verbose),
        )
        shape = (*rows.shape, int(k))
        partners = ids[found.ravel()].to_numpy().reshape(shape)
        return partners, expit(logits).reshape(shape)

    @predicts_with_cpu_fallback
    def _logits(self, pairs: np.ndarray, grouped: bool = False) -> np.ndarray:
        with predicting(self.net_, self.n_jobs), torch.no_grad():
            pair_features = self._inputs.pair_features.of(pairs, grouped=grouped)
            rows = self.embedding_
            if pairs.size < len(rows):  # copy or send no more than these need
                rows, pairs = rows[pairs.ravel()], np.arange(pairs.size).reshape(-1, 2)
            # joblib's memory maps are read-only, which torch objects to.
            vectors = torch.from_numpy(np.require(rows, requirements="W"))
            logits = self.net_.module_.score(
                vectors.to(self.net_.device), pairs, pair_features
            )
        return logits.numpy(force=True).astype(np.float64)

    def _sample_parser(self) -> _pairs.PairParser:
        graph = _pairs.given_graph(self.graph)
        if needs_graph(self.preprocessor):
            raise ValueError(
                "The preprocessor reads the graph, so its output would give away the "
                "edges that training hides. Keep only steps that work on the features, "
                "and raise n_layers to look further."
            )
        return _pairs.PairParser(graph, self.direction)

    def _target_encoder(self) -> _pairs.LinkEncoder:
        return _pairs.LinkEncoder()

    def _split(self, given: Targets, X: Any, y: Any) -> tuple[Targets, Targets | None]:
        """Refuse validation pairs that would leak, and put them on the known graph."""
        if X is None:
            return given, None
        pairs = self._parser.read(self, X, "X_val")
        _pairs.refuse_repeats(pairs.rows, self.graph_, "X_val")
        others = self._targets.transform(pairs, y, "y_val")
        if not len(others.values):
            raise ValueError("No pair of X_val has a label. Label some in y_val.")
        _pairs.refuse_shared(others.samples.rows, given.samples.rows, self.graph_)
        if self.graph_.directed:
            _pairs.refuse_swapped(self, X, "X_val")
        return given, replace(
            others, samples=replace(others.samples, graph=given.samples.graph)
        )

    def _plan(
        self, training: Targets, inputs: NodeInputs, run: Run, fitted: Any
    ) -> Plan:
        known, directed = training.samples.graph, self.graph_.directed
        if not (len(links := Links(known)) and links.n_non_edges):
            raise ValueError(
                f"The graph and the pairs hold {len(links)} links and leave "
                f"{links.n_non_edges} pairs unlinked, and learning needs some of each. "
                "Pass a graph in which some pairs of distinct nodes have an edge."
            )
        layers = self._layers(inputs, self.n_components * (1 + directed), known, run)
        layers |= {"n_evidence": n_columns(directed), "directed": directed}
        self._require_memory(inputs, layers["widths"])
        self._new_links = training.samples.rows[training.values == 1]
        self._unit = fitted._unit if fitted else mean_weight(inputs.graph)
        features = inputs.rows(np.arange(known.n_nodes))
        self._inputs = LinkInputs(
            known, self.direction, self._features, directed, self._unit, features
        )
        # A vector for each node overfits more easily, most of all on a small graph.
        decay = 0.25 / known.n_nodes if self._features.learns_nodes else 0.0
        return Plan(layers, min(max(decay, _DECAY), 10 * _DECAY))

    def _loader(self, training: Targets, inputs: NodeInputs, run: Run) -> LinkLoader:
        return LinkLoader(self.net_.module_, self._inputs, self.n_folds, run.seed)

    def _finish(self, *_: Any) -> None:
        with predicting(self.net_, self.n_jobs):
            batch = self._inputs.batch(self.net_.module_, self._inputs.graph)
            self.embedding_ = self.net_.evaluation_step((batch, None)).numpy(force=True)

    def _require_memory(self, inputs: NodeInputs, widths: list[int]) -> None:
        graph = inputs.graph
        per_fold = 32 * graph.adjacency.nnz + 4 * inputs.features.size
        per_step = 16 * (graph.n_nodes * sum(widths[1:]) + widths[0] * widths[1])
        require_memory(
            self.n_folds * per_fold + per_step + 150 * graph.adjacency.nnz,
            f"Training on all of {graph}",
            "Lower hidden_units, n_components or n_folds; or fit on "
            "graph.subgraph(ids), and move the model with with_graph(model, graph).",
        )

    @cached_property
    def _inputs(self) -> LinkInputs:
        known, directed = (
            with_links(self.graph_, self._new_links),
            self._architecture["directed"],
        )
        return LinkInputs(
            known, self._parser.direction, self._features, directed, self._unit
        )

    def _move_to(self, graph: Graph) -> None:
        super()._move_to(graph)
        self._new_links = self._new_links[:0]  # those were the old graph's
        self.__dict__.pop("_inputs", None)
        self._finish()

    def __getstate__(self) -> dict[str, Any]:
        stored = super().__getstate__()
        stored["state"].pop("_inputs", None)  # a cache
        return stored

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = False
        tags.input_tags.sparse = tags.classifier_tags.multi_class = False
        return tags
