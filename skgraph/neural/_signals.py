"""The classifier of signals on one fixed graph."""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from sklearn.utils import Tags

from skgraph._base.estimator import check_fitted
from skgraph._base.predictors import Classifier
from skgraph._compat.sklearn import StrOptions
from skgraph._encoding.signal_weights import MOST_SIGNALS, weighting_for
from skgraph._encoding.signals import ChannelScaler
from skgraph._gpu.fallback import predicts_with_cpu_fallback
from skgraph._progress import ProgressBar
from skgraph._training.loaders.batches import Sampling
from skgraph._training.loaders.signals import SignalLoader
from skgraph._training.run import Run
from skgraph._training.schedule import OneCycle
from skgraph._training.trainer import Plan, has_scheduler, predicting
from skgraph._typing import GraphLike, MatrixLike
from skgraph._validation.channels import ChannelParser
from skgraph._validation.classes import ClassEncoder
from skgraph._validation.constraints import AUTO, COUNT
from skgraph._validation.targets import Targets
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._weighting import reweighted
from skgraph.neural._base import Auto, NeuralEstimator, Scoring
from skgraph.neural._declaration import estimator
from skgraph.neural._parameters import BOOLEAN, NATURAL
from skgraph.neural._signal_layout import Layout
from skgraph.nn._ops.coarsening import Level
from skgraph.nn._ops.dense import should_mix
from skgraph.nn.models.inputs import SignalBatch
from skgraph.nn.models.signal import SignalNetwork


@estimator
class ChebNetSignalClassifier(Classifier, NeuralEstimator):
    """Classify signals on one graph by convolutions, pooling and dense layers.

    This is the network of Defferrard, Bresson and Vandergheynst (2016). A row of ``X``
    is a signal, with a value or several channels for each node: the shape is
    (n_signals, n_nodes) or (n_signals, n_nodes, n_channels). The columns of a DataFrame
    are matched to nodes by name; an array needs a graph whose nodes are 0..n-1. In
    ``y``, -1 is a class.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph. Edges count in both directions. `NeighborsGraph` links similar
        columns of ``X``.
    conv : {"chebyshev", "spectral"}
        A filter is a polynomial of the normalised Laplacian, or has a free weight for
        each eigenvector. The latter takes graphs of up to 5,000 nodes.
    order : int or list of int
        The degree of the polynomials, which is the hops that they reach, for all
        convolutions or for each. The paper has 24. Free filters ignore it.
    n_filters : int or list of int
        The channels that each convolution puts out. One number is one convolution.
    pool_size : int, list of int or "auto"
        The most nodes that max pooling merges after every convolution, or after each:
        a power of 2, and 1 for no pooling. ``"auto"`` is 4, or 1 where the graph has
        under 16 nodes by then. See `skgraph.graph.coarsen`.
    hidden_units : int or list of int
        The width of each dense layer before the class scores; ``()`` for none.
    scale_signals : bool
        Whether to give each channel mean 0 and variance 1, over all nodes together.
        Gross outliers in the training signals are clipped first.
    scale_weights : bool
        Whether edge weights are evened out, as far as the signals do not show that
        heavier edges join more similar nodes. False takes them as they are.
    dropout : float
        The share of the dense layers' units dropped in training.
    input_dropout : float
        The same for the values of the signals.
    lr : float
        The highest learning rate.
    schedule : {"auto", "one_cycle", "constant"}
        In one cycle, the rate rises for a tenth of ``max_epochs`` and then falls to 0
        along a cosine. ``"auto"`` is one cycle, unless ``callbacks`` has skorch's
        ``LRScheduler``. Choose ``"constant"`` if another callback sets the rate.
    weight_decay : float, list of one float per layer, or "auto"
        The L2 penalty on weights. For n signals, ``"auto"`` is ``1 / n``, up to 0.001.
    max_epochs : int or "auto"
        The most passes over the signals in one ``fit``. ``"auto"`` makes about 1,000
        steps, in 10 to 100 epochs.
    batch_size : int
        The most signals in a step.
    class_weight : dict, "balanced" or None
        A weight for each class in the loss.
    mixed_precision : bool or "auto"
        Whether training takes its large products in bfloat16, on a CPU that has that
        type. Weights and predictions stay float32. ``"auto"`` is ``scale_signals``.

    Attributes
    ----------
    classes_
    graph_
    net_
    history_
    n_iter_
    best_epoch_
    clusters_ : list of ndarray
        For each convolution, the cluster into which each of its nodes is pooled.
    n_features_in_ : int
        The number of nodes.
    n_channels_ : int
        The number of values at each node.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skgraph import ChebNetSignalClassifier
    >>> from skgraph.datasets import make_grid
    >>> X, y = load_digits(return_X_y=True)
    >>> grid = make_grid(8, n_neighbors=8).graph
    >>> model = ChebNetSignalClassifier(graph=grid, max_epochs=5, random_state=0)
    >>> model.fit(X[3:], y[3:]).predict(X[:2]).tolist()
    [0, 1]
    """

    graph: "GraphLike | None" = None
    conv: Literal["chebyshev", "spectral"] = "chebyshev"
    order: int | Sequence[int] = 8
    n_filters: int | Sequence[int] = (32, 64)
    pool_size: int | Sequence[int] | Auto = "auto"
    hidden_units: int | Sequence[int] = 512
    scale_signals: bool = True
    scale_weights: bool = True
    lr: float = 0.003
    schedule: Literal["auto", "one_cycle", "constant"] = "auto"
    batch_size: int = 100
    early_stopping: bool | Auto = "auto"
    validation_fraction: float = 0.1
    patience: int = 20
    scoring: Scoring = None
    class_weight: dict[Hashable, float] | Literal["balanced"] | None = None
    mixed_precision: bool | Auto = "auto"

    _module_class: ClassVar = SignalNetwork
    _constraints: ClassVar = {
        "conv": [StrOptions({"chebyshev", "spectral"})],
        "order": [NATURAL, list, tuple],
        "n_filters": [COUNT, list, tuple],
        "pool_size": [COUNT, list, tuple, AUTO],
        "hidden_units": [COUNT, list, tuple],
        "scale_signals": BOOLEAN,
        "schedule": [StrOptions({"auto", "one_cycle", "constant"})],
        "batch_size": [COUNT],
    }

    @predicts_with_cpu_fallback
    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the probability of each class, in float32, for each signal."""
        check_fitted(self)
        signals = self._features.transform(self._parser.read(self, X))
        chunks = list(self.net_.module_.chunks(SignalBatch(signals, self._on_device())))
        shown = ProgressBar(chunks, unit="batch", delay=1, disable=not self.verbose)
        with predicting(self.net_, self.n_jobs):
            logits = [
                self.net_.evaluation_step((c, None)).numpy(force=True) for c in shown
            ]
        return self._targets.activate(np.concatenate(logits))

    @property
    def clusters_(self) -> list[np.ndarray]:
        """For each convolution, the cluster into which each of its nodes is pooled."""
        return [level["clusters"] for level in self._levels]

    def _sample_parser(self) -> ChannelParser:
        return ChannelParser.of(self.graph)

    def _target_encoder(self) -> ClassEncoder:
        return ClassEncoder(None, self.class_weight, allows_fewer_classes=True)

    def _feature_encoder(self, run: Run) -> ChannelScaler:
        return ChannelScaler(self.scale_signals)

    def _plan(
        self, training: Targets, signals: np.ndarray, run: Run, fitted: Any
    ) -> Plan:
        layout = Layout(
            self.conv, self.order, self.n_filters, self.pool_size, self.hidden_units
        )
        if not fitted:
            self._pool_sizes = layout.pool_sizes
            self._levels = layout.coarsen(
                self._pooled_graph(training, signals), run.seed
            )
        elif layout.pool_sizes != self._pool_sizes:
            raise ValueError(
                "warm_start continues a network with its clusters, but pool_size or "
                "the number of convolutions has changed. Pass warm_start=False."
            )
        n_signals = len(training.values)
        sizes = (
            self.n_channels_,
            len(self.classes_),
            min(int(self.batch_size), n_signals),
        )
        architecture, self._levels = layout.architecture(self._levels, *sizes)
        schedule = [("schedule", OneCycle())] * self._cycles()
        decay = min(1 / n_signals, 1e-3)
        return Plan(architecture, decay, callbacks=schedule, adjust=self._adjust)

    def _adjust(self, net: Any) -> None:
        device = torch.device(net.device)
        is_wanted = device.type == "cpu" and self.mixed_precision
        net.module_.mixes_precision = should_mix(is_wanted, device, self.scale_signals)

    def _loader(self, training: Targets, signals: np.ndarray, run: Run) -> SignalLoader:
        size = min(int(self.batch_size), len(training.values))
        return SignalLoader(signals, self._on_device(), Sampling(size, (), run.seed))

    def _pooled_graph(self, training: Targets, signals: np.ndarray) -> Graph:
        """Return the graph of the first convolution."""
        if self._parser.links_columns and self.scale_signals and self.n_channels_ > 1:
            # Link anew, or the channel in the smallest unit would decide alone.
            self._parser.fit(self, signals)
        graph = self.graph_
        if not self.scale_weights:
            return graph
        sample = signals[training.places[:MOST_SIGNALS]].transpose(0, 2, 1)
        return reweighted(
            graph, weighting_for(graph, sample.reshape(-1, graph.n_nodes))
        )

    def _cycles(self) -> bool:
        """Tell whether the rate makes one cycle, which overrides any other schedule."""
        has_own = has_scheduler(self.callbacks)
        if has_own and self.schedule == "one_cycle":
            raise ValueError(
                "schedule='one_cycle' would override the LRScheduler in callbacks. "
                "Drop that callback, or pass schedule='auto'."
            )
        return not has_own and self.schedule != "constant"

    def _on_device(self) -> list[Level]:
        kept, device = kept_for(self.net_), self.net_.module_.layers[0].bias.device
        if (levels := kept.get(device)) is None:
            levels = kept[device] = [Level(level, device) for level in self._levels]
        return levels

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
