"""Node embeddings from a network that learns without labels."""

import copy
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from skgraph._base.estimator import all_or_nothing
from skgraph._base.labels import LabelReader
from skgraph._base.nodes import Nodes
from skgraph._base.similar import MostSimilarMixin
from skgraph._compat.sklearn import Interval, StrOptions
from skgraph._io.storage import public
from skgraph._memory import require_memory
from skgraph._training.loaders.batcher import Batcher
from skgraph._training.loaders.sizes import fits_in_one_batch, read_fanout
from skgraph._training.net import EmbedderNet
from skgraph._training.objectives import (
    DecorrelationObjective,
    EmbeddingSteps,
    WalkObjective,
)
from skgraph._validation.constraints import COUNT, POSITIVE
from skgraph.graph import Graph
from skgraph.graph._operators import heard_weights, mean_operator
from skgraph.graph._sampling import ALL, NeighborSampler
from skgraph.neural._base import AUTO, NOT_NEGATIVE, RATE
from skgraph.neural._estimator import NetworkEstimator
from skgraph.neural._message_passing import with_layer
from skgraph.nn._ops.sparse import on_device, propagate
from skgraph.nn.conv.sage import AGGREGATORS

_AUTO: dict[str, dict[str, Any]] = {
    "walk": {"aggregator": "mean", "n_layers": 2, "smoothing": 0},
    "decorrelation": {"aggregator": "gcn", "n_layers": 1, "smoothing": 1},
}
# Training takes few steps, so beyond this size steps on all nodes only cost time.
_FULL_BATCH_NODES = 8192
_FULL_BATCH_EPOCHS = 30
_SAMPLED_STEPS = 60
_CENTRING_NODES = 4096


@public
@dataclass(kw_only=True, repr=False, eq=False)
@with_layer("sage", self_term=False)
class SAGEEmbedder(MostSimilarMixin, LabelReader, NetworkEstimator):
    """Embed nodes with GraphSAGE (Hamilton et al., 2017), also nodes that come later.

    The network learns a function of a node's surroundings, not a vector for each node.
    On a graph without features it reads degrees, triangles and the like.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph. All its nodes are trained on, whichever ids ``X`` holds.
    n_components : int, default=256
        The length of the vectors.
    objective : {"walk", "decorrelation"}, default="walk"
        Whether nodes that meet on short random walks get similar vectors, or two
        thinned copies of the graph get the same ones, with uncorrelated columns
        (CCA-SSG; Zhang et al., 2021).
    aggregator : {"auto", "mean", "max", "lstm", "gcn"}, default="auto"
        How a layer sums up the neighbours; see `skgraph.nn.SAGEConv`. ``"auto"`` is
        ``"mean"`` for walks and ``"gcn"`` for decorrelation.
    n_layers : int or "auto", default="auto"
        The number of trained layers: ``"auto"`` is 2 for walks and 1 for decorrelation.
    smoothing : int or "auto", default="auto"
        How often the network's output is averaged over each node and its neighbours:
        ``"auto"`` is never for walks and once for decorrelation.
    walk_length : int, default=5
        The most steps between a node and its partner, up to 1,000. For walks only.
    n_negatives : int, default=100
        The nodes that a step's nodes must differ from, drawn by degree to the power
        0.75; up to 10,000. For walks only.
    temperature : float, default=1.0
        What cosines are divided by in the loss. Lower values pull out finer
        communities. For walks only.
    decorrelation : float, default=0.5
        The weight of the mean squared correlation. For decorrelation only.
    edge_dropout : float, default=0.4
        The share of arcs that each copy lacks. For decorrelation only.
    supervised_weight : float, default=0.0
        The weight of a linear classifier's loss on the vectors of the rows that have a
        class in ``y``. At 0, ``y`` is ignored.
    hidden_units : int, default=256
        The width between layers.
    dropout, input_dropout : float, default=0.0 and 0.2
        The shares of hidden units and of features dropped in training.
    lr : float, default=0.002
        The learning rate of Adam.
    weight_decay : float or list of one float per layer, default=0.0
        The L2 penalty on weight matrices.
    max_epochs : int or "auto", default="auto"
        The passes over all nodes. ``"auto"`` is 30, or with mini-batches as few as
        make 60 steps.
    batch_size : int, None or "auto", default="auto"
        The most anchors in a step. None takes all nodes and all neighbours. ``"auto"``
        does so for up to 8,192 nodes, if memory allows, and is 512 otherwise.
    norm, direction, preprocessor, scale_features, scale_weights, fanout
        As for `GNNClassifier`.
    warm_start, checkpoint, distributed, callbacks, device, n_jobs, random_state
        As for `GNNClassifier`.
    mixed_precision, verbose, unlabeled
        As for `GNNClassifier`.

    Attributes
    ----------
    graph_, form_, net_, history_, batch_size_, n_iter_, preprocessor_, n_features_in_
        As for `GNNClassifier`.

    Examples
    --------
    >>> from skgraph import SAGEEmbedder, with_graph
    >>> from skgraph.datasets import load_digits_graph
    >>> graph = load_digits_graph().graph
    >>> old = graph.subgraph(range(1000))
    >>> model = SAGEEmbedder(graph=old, n_components=32, random_state=0).fit(old.ids())
    >>> with_graph(model, graph).transform([1500, 1501]).shape
    (2, 32)
    """

    n_components: int = 256
    objective: str = "walk"
    aggregator: str = "auto"
    n_layers: Any = "auto"
    smoothing: int | str = "auto"
    walk_length: int = 5
    n_negatives: int = 100
    temperature: float = 1.0
    decorrelation: float = 0.5
    edge_dropout: float = 0.4
    supervised_weight: float = 0.0
    unlabeled: Any = "auto"
    hidden_units: int = 256
    dropout: float = 0.0
    input_dropout: float = 0.2
    lr: float = 0.002
    weight_decay: Any = 0.0
    distributed: bool = False

    _net_class = EmbedderNet
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LabelReader._parameter_constraints,
        **NetworkEstimator._parameter_constraints,
        "n_components": [COUNT],
        "objective": [StrOptions({"walk", "decorrelation"})],
        "aggregator": [StrOptions({"auto", *AGGREGATORS})],
        "n_layers": [COUNT, AUTO],
        "smoothing": [Interval(Integral, 0, None, closed="left"), AUTO],
        "walk_length": [Interval(Integral, 1, 1000, closed="both")],
        "n_negatives": [Interval(Integral, 1, 10_000, closed="both")],
        "temperature": [POSITIVE],
        "decorrelation": [NOT_NEGATIVE],
        "edge_dropout": [RATE],
        "supervised_weight": [NOT_NEGATIVE],
        "weight_decay": [NOT_NEGATIVE, list, tuple],
        "distributed": ["boolean"],
    }

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on the graph that ``X`` refers to.

        Parameters
        ----------
        X : node ids, DataFrame indexed by node, or matrix
            Ids as from ``graph.ids()``; or, if the graph has no features, those.
        y : array-like of shape (n_rows,), optional
            Classes, with NaN or None for none. Used only with ``supervised_weight``.
        """
        with self._as_job(X, y if self.supervised_weight else None):
            self._train(self._start_fit(X), y)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return a float32 vector of length 1 for each row of ``X``.

        It is 0 for a node about which the network has nothing to go by.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
        """
        check_is_fitted(self)
        return self._embed(self._read_request(X, self._smoothing))

    @property
    def _n_features_out(self) -> int:
        return self._architecture["widths"][-1]

    def _train(self, nodes: Nodes, y: Any) -> None:
        self._smoothing = self._resolved("smoothing")
        require_memory(
            1000 * int(self._smoothing), "A matrix for each hop", "Lower smoothing."
        )
        self.__dict__.pop("_vectors", None)
        if self.form_ == "matrix":  # most_similar has no X to take them from
            self._training_rows = nodes.graph.features.copy()  # type: ignore[union-attr]
        codes = np.full(len(nodes.rows), -1)
        if self.supervised_weight:  # a copy reads y, since no class needs keeping
            codes = copy.copy(self)._read_labels(y, nodes, reset=True)
        known = nodes.rows[codes >= 0], codes[codes >= 0]
        if not self._is_resuming():
            self._learn_weighting(nodes.graph, *known if self.supervised_weight else ())
        features = self._training_features(nodes.graph)
        objective = self._objective(nodes)
        with self._training():
            self._build_net(
                self._describe(features.shape[1], self.n_components, self.graph_),
                auto_decay=0.0,
                criterion__width=self.n_components,
                criterion__n_classes=int(codes.max()) + 1,
                criterion__weight=self.supervised_weight,
            )
            # Standardising cancels the bias, which Adam would then move by round-off.
            bias = self.net_.module_.layers[-1].conv.bias
            bias.requires_grad_(self.objective == "walk")
            batcher = self._batcher(nodes, features, training=True)
            sampling = self._choose_sampling(
                lambda: (
                    nodes.graph.n_nodes <= _FULL_BATCH_NODES
                    and all(
                        self._ranks.of_all(
                            fits_in_one_batch(batcher, features, None, n_views=3)
                        )
                    )
                )
            )
            steps = EmbeddingSteps(
                batcher, objective, sampling, self._seed, *known, self._ranks
            )
            data = steps.dataset()
            epochs = min(-(-_SAMPLED_STEPS // data.n_steps), _FULL_BATCH_EPOCHS)
            self._run(data, None, epochs)
            if self.objective == "decorrelation":
                bias -= self._mean_output(batcher)
                self._ranks.copy_first([bias])

    def _embed(self, nodes: Nodes) -> np.ndarray:
        if not self._smoothing:
            return normalize(self._forward(nodes), copy=False)
        picks, targets = pd.factorize(nodes.rows)
        operator = mean_operator(self._weighted(nodes.graph), nodes.direction, True)
        heard, hops = NeighborSampler(operator).field(targets, [ALL] * self._smoothing)
        vectors = torch.from_numpy(self._forward(replace(nodes, rows=heard)))
        with self._predicting():
            for hop in hops:
                vectors = propagate(on_device(hop, vectors.device), vectors)
        unit = normalize(vectors.numpy(), copy=False)
        return unit if len(targets) == len(picks) else unit[picks]

    def _describe(self, n_inputs: int, n_outputs: int, graph: Graph) -> dict[str, Any]:
        resolved = copy.copy(self)
        for name in "n_layers", "aggregator":
            setattr(resolved, name, self._resolved(name))
        return NetworkEstimator._describe(resolved, n_inputs, n_outputs, graph)

    def _resolved(self, name: str) -> Any:
        value = getattr(self, name)
        return _AUTO[self.objective][name] if value == "auto" else value

    def _objective(self, nodes: Nodes) -> WalkObjective | DecorrelationObjective:
        if self.objective == "decorrelation":
            return DecorrelationObjective(self.decorrelation, self.edge_dropout)
        weights = heard_weights(self._weighted(nodes.graph), nodes.direction)
        settings = self.walk_length, self.n_negatives, self.temperature
        return WalkObjective(weights, *settings)

    def _mean_output(self, batcher: Batcher) -> torch.Tensor:
        """Estimate the mean, which that loss leaves free and cosines would measure."""
        rng = np.random.default_rng(self._seed)
        rows = rng.permutation(batcher.operator.shape[0])[:_CENTRING_NODES]
        batch = batcher.sampled(rows, read_fanout(self.fanout), self._seed)
        return self.net_.evaluation_step((batch, None)).mean(dim=0)

    def _node_vectors(self) -> tuple[pd.Index, np.ndarray]:
        if "_vectors" not in vars(self):
            nodes = self._held_nodes()
            self._vectors = nodes.graph.nodes[nodes.rows], self._embed(nodes)
        return self._vectors

    def _move_to(self, graph: Graph) -> None:
        super()._move_to(graph)
        self.__dict__.pop("_vectors", None)

    def __getstate__(self) -> dict[str, Any]:
        stored = super().__getstate__()
        stored["state"].pop("_vectors", None)  # a cache
        return stored
