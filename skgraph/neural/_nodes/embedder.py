"""Node embeddings from a network that learns without labels."""

from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags

from skgraph._base.estimator import check_fitted
from skgraph._base.similar import MostSimilarMixin
from skgraph._compat.sklearn import Interval, StrOptions
from skgraph._encoding.inputs import NodeInputs
from skgraph._memory import require_memory
from skgraph._training.loaders.batcher import Batcher
from skgraph._training.loaders.embedding import EmbeddingLoader
from skgraph._training.loaders.sizes import check_batching, read_fanout
from skgraph._training.muon import suits_muon
from skgraph._training.objectives import DecorrelationObjective, WalkObjective
from skgraph._training.run import Run
from skgraph._training.trainer import Plan, predicting
from skgraph._typing import ArrayLike, GraphLike, MatrixLike
from skgraph._validation.classes import OptionalLabels
from skgraph._validation.constraints import AUTO, COUNT, NOT_NEGATIVE, POSITIVE
from skgraph._validation.nodes import NodeParser
from skgraph._validation.samples import Nodes
from skgraph._validation.targets import Targets
from skgraph.graph import Graph
from skgraph.graph._operators import mean_operator, message_weights
from skgraph.graph._samplers.neighbors import ALL, NeighborSampler
from skgraph.neural._base import Auto, Optimizer
from skgraph.neural._declaration import estimator, with_layer
from skgraph.neural._message_passing import MessagePassingEstimator
from skgraph.neural._nodes.inference import Inference
from skgraph.neural._parameters import NATURAL, RATE
from skgraph.nn._ops.sparse import on_device, propagate
from skgraph.nn.conv.sage import AGGREGATORS
from skgraph.nn.models.node import Network

_AUTO: dict[str, dict[str, Any]] = {
    "walk": {"aggregator": "mean", "n_layers": 2, "smoothing": 0},
    "decorrelation": {"aggregator": "gcn", "n_layers": 1, "smoothing": 1},
}
_RATE, _MUON_RATE = 0.002, 0.02
_CENTRING_NODES = 4096


@estimator
@with_layer("sage", self_term=False)
class SAGEEmbedder(
    MostSimilarMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    MessagePassingEstimator,
):
    """Embed nodes with GraphSAGE (Hamilton et al., 2017), also nodes that come later.

    The network is inductive: it learns a function of a node's receptive field, not a
    vector for each node. On a graph without features it reads degrees and triangles.
    Of several node types, only other featureless ones than ``node_type`` get vectors.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph. All its nodes are trained on, whichever ids ``X`` holds.
    objective : {"walk", "decorrelation"}
        Whether nodes that meet on short random walks get similar vectors, or two
        thinned copies of the graph get the same ones, with uncorrelated columns
        (CCA-SSG; Zhang et al., 2021).
    aggregator : {"auto", "mean", "max", "lstm", "gcn"}
        How a layer sums up the neighbours; see `skgraph.nn.SAGEConv`. ``"auto"`` is
        ``"mean"`` for walks and ``"gcn"`` for decorrelation.
    n_layers : int or "auto"
        The number of trained layers: ``"auto"`` is 2 for walks and 1 for decorrelation.
    smoothing : int or "auto"
        How often the network's output is averaged over each node and its neighbours:
        ``"auto"`` is never for walks and once for decorrelation.
    walk_length : int
        The most steps between a node and its partner, up to 1,000. For walks only.
    n_negatives : int
        The nodes that a step's nodes must differ from, drawn by degree to the power
        0.75; up to 10,000. For walks only.
    temperature : float
        What cosines are divided by in the loss. Lower values pull out finer
        communities. For walks only.
    decorrelation : float
        The weight of the mean squared correlation. For decorrelation only.
    edge_dropout : float
        The share of edges that each copy lacks. For decorrelation only.
    supervised_weight : float
        The weight of a linear classifier's loss on the vectors of the rows that have a
        class in ``y``. At 0, ``y`` is ignored.
    lr : float or "auto"
        The learning rate. ``"auto"`` is 0.02 for Muon, and otherwise 0.002.
    weight_decay : float or list of one float per layer
        The L2 penalty on weight matrices.
    max_epochs : int or "auto"
        The passes over all nodes. ``"auto"`` is 30, or with mini-batches as few as
        make 60 steps.
    batch_size : int, None or "auto"
        The most anchors in a step. None takes all nodes and all neighbours. ``"auto"``
        does so for up to 8,192 nodes, if memory allows, and is 512 otherwise.

    Attributes
    ----------
    graph_
    form_
    net_
    history_
    n_iter_
    batch_size_
    preprocessor_
    n_features_in_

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

    graph: "GraphLike | None" = None
    node_type: str | None = None
    n_components: int = 256
    objective: Literal["walk", "decorrelation"] = "walk"
    aggregator: str = "auto"
    n_layers: int | Auto = "auto"  # type: ignore[assignment]
    smoothing: int | Auto = "auto"
    walk_length: int = 5
    n_negatives: int = 100
    temperature: float = 1.0
    decorrelation: float = 0.5
    edge_dropout: float = 0.4
    supervised_weight: float = 0.0
    unlabeled: Hashable = "auto"
    hidden_units: int = 256
    dropout: float = 0.0
    input_dropout: float = 0.2
    optimizer: Optimizer = "auto"
    lr: float | Auto = "auto"  # type: ignore[assignment]
    weight_decay: float | Sequence[float] = 0.0
    batch_size: int | Auto | None = "auto"
    fanout: int | Sequence[int] | None = (25, 10)
    distributed: bool = False
    mixed_precision: bool | Auto = "auto"

    _module_class: ClassVar = Network
    _constraints: ClassVar = {
        "objective": [StrOptions({"walk", "decorrelation"})],
        "aggregator": [StrOptions({"auto", *AGGREGATORS})],
        "n_layers": [COUNT, AUTO],
        "smoothing": [NATURAL, AUTO],
        "walk_length": [Interval(Integral, 1, 1000, closed="both")],
        "n_negatives": [Interval(Integral, 1, 10_000, closed="both")],
        "temperature": [POSITIVE],
        "decorrelation": [NOT_NEGATIVE],
        "edge_dropout": [RATE],
        "supervised_weight": [NOT_NEGATIVE],
        "lr": [POSITIVE, AUTO],
        "weight_decay": [NOT_NEGATIVE, list, tuple],
    }

    def fit(self, X: MatrixLike, y: ArrayLike | None = None) -> Self:  # type: ignore[override]
        """Train on the graph that ``X`` refers to.

        Parameters
        ----------
        X : node ids, DataFrame indexed by node, or matrix
            Ids as from ``graph.ids()``; or, if the graph has no features, those.
        y : array-like of shape (n_rows,), optional
            Classes, with NaN or None for none. Used only with ``supervised_weight``.
        """
        return super().fit(X, y if self.supervised_weight else None)

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Return a float32 vector of length 1 for each row of ``X``.

        It is 0 for a node about which the network has nothing to go by.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
        """
        check_fitted(self)
        return self._embed(Inference(self).read(X, self._smoothing))

    @property
    def _n_features_out(self) -> int:
        return self._architecture["widths"][-1]

    def _arguments(self, *data: Any) -> dict[str, Any]:
        return super()._arguments(*data[:2])

    def _sample_parser(self) -> NodeParser:
        check_batching(self.graph, self.batch_size, self.fanout)
        return NodeParser.of(self.graph, self.direction, self._features)

    def _target_encoder(self) -> OptionalLabels:
        return OptionalLabels(bool(self.supervised_weight), self.unlabeled)

    def _plan(
        self, training: Targets, inputs: NodeInputs, run: Run, fitted: Any
    ) -> Plan:
        self._smoothing = self._resolved("smoothing")
        require_memory(
            1000 * int(self._smoothing), "A matrix for each hop", "Lower smoothing."
        )
        resolved = {name: self._resolved(name) for name in ("n_layers", "aggregator")}
        loss = {
            "width": self.n_components,
            "n_classes": int(training.values.max(initial=-1)) + 1,
            "weight": self.supervised_weight,
        }
        layers = self._layers(inputs, self.n_components, self.graph_, run, **resolved)
        plan = Plan(layers, lr=_RATE, loss_settings=loss, adjust=self._adjust)
        may_choose = self.optimizer == self.lr == "auto"
        if self.optimizer == "muon" or (may_choose and suits_muon(layers["widths"])):
            plan.optimizer, plan.lr = "muon", _MUON_RATE
        return plan

    def _adjust(self, net: Any) -> None:
        net.module_.mixes_precision = self._mixes_precision(net)
        # Standardising cancels the bias, which Adam would then move by round-off.
        net.module_.layers[-1].conv.bias.requires_grad_(self.objective == "walk")

    def _loader(
        self, training: Targets, inputs: NodeInputs, run: Run
    ) -> EmbeddingLoader:
        objective: Any = DecorrelationObjective(self.decorrelation, self.edge_dropout)
        if self.objective == "walk":
            settings = self.walk_length, self.n_negatives, self.temperature
            objective = WalkObjective(
                message_weights(inputs.graph, inputs.direction), *settings
            )
        batching = self.batch_size, self.fanout
        return EmbeddingLoader(
            self.net_.module_, inputs, run, *batching, objective=objective
        )

    def _finish(self, given: Targets, plan: Plan, loader: EmbeddingLoader) -> None:
        self.batch_size_ = loader.sampling and loader.sampling.batch_size
        self.__dict__.pop("_vectors", None)
        if self.form_ == "matrix":  # most_similar has no X to take them from
            self._parser.training_rows = given.samples.graph.features.copy()
        if self.objective == "decorrelation":
            bias = self.net_.module_.layers[-1].conv.bias
            bias -= self._mean_output(loader.batcher)
            loader.run.ranks.copy_first([bias])

    def _embed(self, nodes: Nodes) -> np.ndarray:
        if not self._smoothing:
            return normalize(Inference(self).forward(nodes), copy=False)
        picks, targets = pd.factorize(nodes.rows)
        operator = mean_operator(
            self._features.weighted(nodes.graph), nodes.direction, True
        )
        reached, hops = NeighborSampler(operator).sample(
            targets, [ALL] * self._smoothing
        )
        vectors = torch.from_numpy(Inference(self).forward(nodes.at(reached)))
        with predicting(self.net_, self.n_jobs):
            for hop in hops:
                vectors = propagate(on_device(hop, vectors.device), vectors)
        unit = normalize(vectors.numpy(), copy=False)
        return unit if len(targets) == len(picks) else unit[picks]

    def _resolved(self, name: str) -> Any:
        value = getattr(self, name)
        return _AUTO[self.objective][name] if value == "auto" else value

    def _mean_output(self, batcher: Batcher) -> torch.Tensor:
        """Estimate the mean, which that loss leaves free and cosines would measure."""
        rng = np.random.default_rng(self._seed)
        rows = rng.permutation(batcher.operator.shape[0])[:_CENTRING_NODES]
        batch = batcher.sampled(rows, read_fanout(self.fanout), self._seed)
        return self.net_.evaluation_step((batch, None)).mean(dim=0)

    def _node_vectors(self) -> tuple[pd.Index, np.ndarray]:
        if "_vectors" not in vars(self):
            nodes = self._parser.held(self)
            own = nodes.graph._node_set(nodes.node_type)
            self._vectors = own.ids[nodes.rows - own.start], self._embed(nodes)
        return self._vectors

    def _move_to(self, graph: Graph) -> None:
        super()._move_to(graph)
        self.__dict__.pop("_vectors", None)

    def __getstate__(self) -> dict[str, Any]:
        stored = super().__getstate__()
        stored["state"].pop("_vectors", None)  # a cache
        return stored

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
