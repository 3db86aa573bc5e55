"""Predicting which pairs of nodes are linked."""

from collections.abc import Hashable, Sequence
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
from skgraph._compiled.threads import limit_threads
from skgraph._encoding.features import NodeInputs
from skgraph._encoding.preprocessing import needs_graph
from skgraph._gpu.fallback import predicts_with_cpu_fallback
from skgraph._progress import ProgressBar
from skgraph._training.loaders.batches import Sampling
from skgraph._training.loaders.sizes import read_fanout
from skgraph._training.run import Run
from skgraph._training.trainer import Plan, predicting
from skgraph._typing import ArrayLike, GraphLike, MatrixLike, NodeIds
from skgraph._validation.targets import Targets
from skgraph.graph import Graph
from skgraph.graph._convert.ids import locate_some
from skgraph.graph._types.node_sets import NodeSet
from skgraph.graph._types.relations import EdgeType
from skgraph.link import _pairs
from skgraph.link._inputs import LinkInputs, PairEncoder
from skgraph.link._links import Links, mean_weight, with_links
from skgraph.link._recommend import Ranker
from skgraph.link._steps import LinkLoader, choose_batch_size
from skgraph.neural._base import Auto, Scoring
from skgraph.neural._declaration import estimator
from skgraph.neural._message_passing import MessagePassingEstimator
from skgraph.nn.models.link import PairNetwork

_BLOCK_PAIRS = 2**20
_DECAY = 1e-5


@estimator
class LinkPredictor(Classifier, MessagePassingEstimator):
    """Predict links from node vectors, shared neighbours and similar features.

    The logit of a pair is the product of its ends' vectors, which graph layers
    compute, plus a small network on short paths, degrees, the features' cosine and, if
    the relation is bipartite, the scores of low-pass filters. It learns from the
    graph's edges and from the pairs given to ``fit``. A link that is being learned is
    left out of message passing and of its own pair features. Non-edges come from
    negative sampling, among the pairs that the relation could join.

    Parameters
    ----------
    graph : Graph, sparse matrix, array, NetworkX graph or PyG Data
        The known edges, with or without node features. If it is directed, a pair asks
        about the edge from its first node to its second. If it has times, rows of ``X``
        may have a time too, later than all its events.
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
        ``"auto"`` is 100. In mini-batches it is as many rounds of the folds as make
        100 steps.
    batch_size : int, None or "auto"
        The most pairs in a step, which then sees a sample of their neighbours. None
        takes a whole fold. ``"auto"`` does so too, unless that needs over a quarter of
        the memory; then it is 8,192.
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
    batch_size_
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
    edge_type: str | EdgeType | None = None
    n_components: int = 32
    n_layers: int = 1
    n_folds: int = 5
    allow_edges: bool = False
    batch_size: int | Auto | None = "auto"
    fanout: int | Sequence[int] | None = (25, 10)
    patience: int = 50
    scoring: Scoring = None

    _module_class: ClassVar = PairNetwork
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
            None for unknown. A link with a time is learned from, but becomes no edge.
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
        pairs = self._read(X).rows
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
        self,
        nodes: NodeIds | Hashable,
        k: int | None = None,
        candidates: NodeIds | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find each node's ``k`` most probable new links.

        Only nodes that the relation can join are suggested: those of its target type,
        or of the other side of a bipartite graph. Left out are the node itself and
        those that the relation or a fitted pair joins it to, in either direction. Of
        many candidates, the model scores a shortlist that a fast retrieval finds.

        Parameters
        ----------
        nodes : node id or array-like of node ids
            The nodes to ask about, of the relation's source type.
        k : int, optional
            How many to return for each: by default 10, or as many as all of them have.
        candidates : array-like of node ids, optional
            The only nodes to choose from, such as the items in stock.

        Returns
        -------
        ids : ndarray of shape (n_queries, k), or (k,) for one bare id
            The partners, best first.
        scores : ndarray of the same shape
            The probability of each link, as from `predict_proba`.
        """
        check_fitted(self)
        rows = self._locate(nodes, "nodes", end=0)
        found, logits = self._ranked(rows.ravel(), k, candidates)
        targets, shape = self._node_set(end=1), (*rows.shape, found.shape[1])
        partners = targets.ids[found.ravel() - targets.start].to_numpy()
        return partners.reshape(shape), expit(logits).reshape(shape)

    def _ranked(
        self, asked: np.ndarray, k: Any, candidates: Any, may_be_short: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions and the logits of the best partners; -1 for none."""
        if candidates is not None:
            candidates = self._locate(candidates, "candidates", end=1).ravel()
        with limit_threads(self.n_jobs):
            given = asked, k, candidates, may_be_short, self.verbose
            return self._ranker.lists(self._logits, *given)

    def _read(self, X: Any, name: str = "X") -> _pairs.Pairs:
        pairs = self._parser.read(self, X, name)
        if self.graph_._relation(pairs.edge_type).directed:
            _pairs.refuse_swapped(self, X, name)
        return pairs

    def _node_set(self, end: int) -> NodeSet:
        """Return the type of the relation's sources, or of its targets."""
        relation = self.graph_._relation(self._parser.edge_type)
        return self.graph_._node_set(relation.edge_type[2 * end])

    def _locate(self, ids: Any, name: str, end: int) -> np.ndarray:
        nodes = self._node_set(end)
        among = f"the {nodes.name!r} nodes" if self.graph_._is_typed else "the graph"
        return nodes.start + locate_some(ids, nodes.ids, name, among)

    @predicts_with_cpu_fallback
    def _logits(self, pairs: np.ndarray, pair_features: Any = None) -> np.ndarray:
        with predicting(self.net_, self.n_jobs), torch.no_grad():
            if pair_features is None:
                pair_features = self._inputs.for_scoring(pairs)
            rows, ends = self.embedding_, pairs
            if pairs.size < len(rows):  # copy or send no more than these need
                rows, ends = rows[pairs.ravel()], np.arange(pairs.size).reshape(-1, 2)
            # joblib's memory maps are read-only, which torch objects to.
            vectors = torch.from_numpy(np.require(rows, requirements="W"))
            logits = self.net_.module_.score(
                vectors.to(self.net_.device), ends, pair_features
            )
        found = logits.numpy(force=True).astype(np.float64)
        return self._inputs.with_cold_start(pairs, found, self.embedding_)

    def _sample_parser(self) -> _pairs.PairParser:
        graph = _pairs.given_graph(self.graph)
        if needs_graph(self.preprocessor):
            raise ValueError(
                "The preprocessor reads the graph, so its output would give away the "
                "edges that training hides. Keep only steps that work on the features, "
                "and raise n_layers to look further."
            )
        read_fanout(self.fanout)
        self.__dict__.pop("_new_links", None)  # those of an earlier fit
        return _pairs.PairParser(graph, self.direction, self.edge_type)

    def _target_encoder(self) -> _pairs.LinkEncoder:
        return _pairs.LinkEncoder()

    def _split(self, given: Targets, X: Any, y: Any) -> tuple[Targets, Targets | None]:
        """Refuse validation pairs that would leak, and put them on the known graph."""
        self._new_links = _pairs.new_links(given)
        if X is None:
            return given, None
        pairs = self._read(X, "X_val")
        _pairs.refuse_repeats(pairs, "X_val")
        others = self._targets.transform(pairs, y, "y_val")
        if not len(others.values):
            raise ValueError("No pair of X_val has a label. Label some in y_val.")
        _pairs.refuse_shared(others.samples, given.samples.rows)
        return given, replace(
            others, samples=replace(others.samples, graph=given.samples.graph)
        )

    def _plan(
        self, training: Targets, inputs: NodeInputs, run: Run, fitted: Any
    ) -> Plan:
        known = training.samples.graph
        if not (len(links := Links(known, self.edge_type)) and links.n_non_edges):
            raise ValueError(
                f"The graph and the pairs hold {len(links)} links and leave "
                f"{links.n_non_edges} pairs unlinked, and learning needs some of each. "
                "Pass a graph in which some pairs of distinct nodes have an edge."
            )
        relation = self.graph_._relation(self.edge_type)
        directed = relation.directed and not relation.is_bipartite
        learns_nodes = self._features.learns_nodes
        if fitted:
            self._pair_encoder: PairEncoder = replace(fitted._pair_encoder)
        elif run.version < 3:  # a checkpoint resumes with the features it began with
            self._pair_encoder = PairEncoder(mean_weight(inputs.graph), directed)
        else:
            self._pair_encoder = PairEncoder.of(
                links, inputs.graph, relation.directed, learns_nodes
            )
        layers = self._layers(inputs, self.n_components * (1 + directed), known, run)
        layers |= {"n_evidence": self._pair_encoder.n_columns, "directed": directed}
        self.batch_size_ = choose_batch_size(
            self.batch_size, inputs, layers["widths"], self.n_folds
        )
        self._read_graph(known).links = links
        # A vector for each node overfits more easily, most of all on a small graph.
        decay = 0.25 / known.n_nodes if learns_nodes else 0.0
        return Plan(layers, min(max(decay, _DECAY), 10 * _DECAY))

    def _loader(self, training: Targets, inputs: NodeInputs, run: Run) -> LinkLoader:
        self._pair_encoder.factors = self._inputs.factors(self._inputs.graph)
        size, fanout = self.batch_size_, read_fanout(self.fanout)
        sampling = Sampling(size, fanout, run.seed) if size else None
        module = self.net_.module_
        return LinkLoader(module, self._inputs, self.n_folds, run.seed, sampling)

    def _finish(self, *_: Any) -> None:
        with predicting(self.net_, self.n_jobs):
            batch = self._inputs.batch(self.net_.module_, self._inputs.graph)
            self.embedding_ = self.net_.evaluation_step((batch, None)).numpy(force=True)

    def _read_graph(self, known: Graph) -> LinkInputs:
        """Start anew on what is derived from the graph."""
        self.__dict__.pop("_ranker", None)
        parser, encoders = self._parser, (self._features, self._pair_encoder)
        self._inputs = LinkInputs(known, parser.edge_type, parser.direction, *encoders)
        return self._inputs

    @cached_property
    def _inputs(self) -> LinkInputs:
        edge_type = self._parser.edge_type
        return self._read_graph(with_links(self.graph_, self._new_links, edge_type))

    @cached_property
    def _ranker(self) -> Ranker:
        return Ranker(self._inputs, self.embedding_, self._architecture["directed"])

    def _move_to(self, graph: Graph) -> None:
        super()._move_to(graph)
        self._new_links = self._new_links[:0]  # those were the old graph's
        with limit_threads(self.n_jobs):
            factors = self._read_graph(self.graph_).factors(self.graph_)
        self._pair_encoder.factors = factors
        self._finish()

    def __getstate__(self) -> dict[str, Any]:
        stored = super().__getstate__()
        for cache in "_inputs", "_ranker":
            stored["state"].pop(cache, None)
        return stored

    def __setstate__(self, stored: dict[str, Any]) -> None:
        super().__setstate__(stored)
        if hasattr(self, "graph_") and not self.graph_.n_nodes:
            # This is the copy that with_graph(model, None) makes.
            self.embedding_ = self.embedding_[:0].copy()
            self._new_links = self._new_links[:0].copy()
            self._pair_encoder.factors = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = False
        tags.input_tags.sparse = tags.classifier_tags.multi_class = False
        return tags
