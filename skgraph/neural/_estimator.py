"""What neural node estimators share: their inputs, their net, and storing both."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from skorch.callbacks import Callback, EarlyStopping
from skorch.history import History

from skgraph._base.nodes import NodeEstimator, Nodes, have_same_columns
from skgraph._base.sklearn_private import HasMethods, Interval, StrOptions
from skgraph._storage import restore, store
from skgraph.neural._features import FeatureReader
from skgraph.neural._scaling import Matrix, scaled
from skgraph.nn._batch import Batch
from skgraph.nn._device import choose_device, own_threads
from skgraph.nn._layer import CONVS, NORMS
from skgraph.nn._net import FullBatch, GraphNet
from skgraph.nn._network import Network

_COUNT = Interval(Integral, 1, None, closed="left")
_RATE = Interval(Real, 0, 1, closed="left")


@dataclass(frozen=True)
class Targets:
    """Nodes with their known outputs, and how much each counts in the loss."""

    nodes: Nodes
    values: np.ndarray
    weights: np.ndarray

    def __getitem__(self, keep: np.ndarray) -> "Targets":
        nodes = Nodes(self.nodes.graph, self.nodes.rows[keep], self.nodes.direction)
        return Targets(nodes, self.values[keep], self.weights[keep])


@dataclass(kw_only=True, repr=False, eq=False)
class NetworkEstimator(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, FeatureReader
):
    """A node estimator that holds a skorch net. `GNNClassifier` has the docs."""

    graph: Any = None
    conv: str = "gcn"
    order: int = 2
    n_layers: int = 2
    hidden_units: int = 64
    norm: str | None = None
    self_term: bool = False
    self_loops: bool = True
    direction: str = "both"
    preprocessor: Any = None
    scale_features: bool = True
    dropout: float = 0.5
    input_dropout: float = 0.0
    lr: float = 0.01
    weight_decay: float | Sequence[float] | str = "auto"
    max_epochs: int = 200
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    patience: int = 50
    warm_start: bool = False
    callbacks: Sequence[Any] | None = None
    device: Any = "auto"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NodeEstimator._parameter_constraints,
        "conv": [StrOptions(set(CONVS))],
        "order": [Interval(Integral, 0, None, closed="left")],
        "n_layers": [_COUNT],
        "hidden_units": [_COUNT],
        "norm": [StrOptions(set(NORMS)), None],
        "self_term": ["boolean"],
        "self_loops": ["boolean"],
        "preprocessor": [HasMethods(["fit_transform", "transform"]), None],
        "scale_features": ["boolean"],
        "dropout": [_RATE],
        "input_dropout": [_RATE],
        "lr": [Interval(Real, 0, None, closed="neither")],
        "weight_decay": [
            Interval(Real, 0, None, closed="left"),
            StrOptions({"auto"}),
            list,
            tuple,
        ],
        "max_epochs": [_COUNT],
        "early_stopping": ["boolean", StrOptions({"auto"})],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "patience": [_COUNT],
        "warm_start": ["boolean"],
        "callbacks": [list, tuple, None],
        "device": [str, torch.device],
        "n_jobs": [_COUNT, Interval(Integral, None, -1, closed="right"), None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    def transform(self, X: Any) -> np.ndarray:
        """Return the last hidden layer for each row of ``X``.

        A network of one layer has no hidden one, and returns its class scores.

        Returns
        -------
        ndarray of shape (n_rows, hidden_units), float32
        """
        check_is_fitted(self)
        n_layers = len(self._architecture["widths"]) - 1
        return self._forward(X, n_layers=max(n_layers - 1, 1))

    @property
    def history_(self) -> History:
        """One record for each epoch."""
        return self.net_.history

    @property
    def _n_features_out(self) -> int:
        return self._architecture["widths"][1]

    def _is_resuming(self) -> bool:
        return self.warm_start and hasattr(self, "net_")

    def _start_fit(self, X: Any) -> Nodes:
        """Read ``X``; then draw a seed, or check that the fitted network suits it."""
        if not self._is_resuming():
            self._seed = int(check_random_state(self.random_state).randint(2**31))
            self._scaling = {}  # to be learned anew
            return self._read_nodes(X, reset=True)
        before = self.graph_, self.form_, list(getattr(self, "feature_names_in_", []))
        nodes = self._read_nodes(X, reset=True)
        if (
            before[1:] != (self.form_, list(getattr(self, "feature_names_in_", [])))
            or self._learns_nodes != (nodes.graph.features is None)
            or (self._learns_nodes and not before[0].nodes.equals(self.graph_.nodes))
            or not have_same_columns(before[0].features, self.graph_.features)
        ):
            raise ValueError(
                "warm_start continues a network for other inputs: the features, or the "
                "nodes of a graph without any, have changed. Pass warm_start=False."
            )
        return nodes

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _train(
        self, training: Targets, validation: Targets | None, n_outputs: int
    ) -> None:
        """Build the net and train it."""
        resuming = self._is_resuming()
        graph = training.nodes.graph
        features = self._training_features(graph)
        architecture = self._describe(features.shape[1], n_outputs)
        if resuming and architecture != self._architecture:
            raise ValueError(
                f"warm_start continues the fitted network, {self._architecture}, but "
                f"this fit needs {architecture}. Pass warm_start=False to start anew."
            )
        network = Network(
            **architecture,
            dropout=self.dropout,
            input_dropout=self.input_dropout,
            seed=self._seed,
            step=len(self.history_) if resuming else 0,
        )
        stopper = EarlyStopping(
            patience=self.patience, threshold=0, load_best=True, sink=_say_nothing
        )
        stops = validation is not None and bool(self.early_stopping)
        net = GraphNet.around(
            network,
            choose_device(self.device),
            self._weight_decay(len(pd.unique(training.nodes.rows)), n_outputs),
            lr=self.lr,
            max_epochs=self.max_epochs,
            callbacks=[*(self.callbacks or ()), *[("patience", stopper)] * stops],
            verbose=self.verbose,
        )
        if resuming:
            net.resume(self.net_)
        self.net_: GraphNet = net
        self._architecture: dict[str, Any] = architecture
        with own_threads(self.n_jobs):
            held_out = None
            if validation is not None:
                other = validation.nodes.graph
                seen = features if other is graph else self._features(other)
                held_out = self._dataset(validation, seen, training=False)
            net.train_on(self._dataset(training, features, training=True), held_out)
        self.n_iter_ = len(self.history_)
        self.best_epoch_ = stopper.best_epoch_ if stops else None

    def _forward(self, X: Any, n_layers: int | None = None) -> np.ndarray:
        """Return the output of the first ``n_layers`` layers, or of all."""
        check_is_fitted(self)
        nodes = self._read_nodes(X, reset=False)
        features = self._features(nodes.graph)
        with own_threads(self.n_jobs):
            batch = self._batch(nodes, features, n_layers=n_layers)
            return self.net_.forward(FullBatch(batch)).numpy()

    def _batch(self, nodes: Nodes, features: Matrix, **options: Any) -> Batch:
        inputs = partial(scaled, features, **self._scaling)
        return self.net_.module_.batch(
            nodes.graph, nodes.direction, nodes.rows, inputs, **options
        )

    def _dataset(self, targets: Targets, features: Matrix, training: bool) -> FullBatch:
        batch = self._batch(targets.nodes, features, training=training, reused=True)
        return FullBatch.with_targets(
            batch, targets.values, targets.weights, self.net_.device
        )

    def _describe(self, n_inputs: int, n_outputs: int) -> dict[str, Any]:
        """Return the arguments that fix the shape of the network, as plain values."""
        hidden = [int(self.hidden_units)] * (self.n_layers - 1)
        return {
            "widths": [n_inputs, *hidden, n_outputs],
            "conv": self.conv,
            "options": {name: getattr(self, name) for name in CONVS[self.conv][1]},
            "norm": self.norm,
            "self_term": self.self_term,
        }

    def _weight_decay(self, n_labels: int, n_outputs: int) -> list[float]:
        decay: Any = self.weight_decay
        if isinstance(decay, str):
            # A prior that labels outweigh as they grow in number. With few labels or
            # many classes, one that strong would drive all weights to zero.
            decay = min(0.5 / n_labels, 5e-5 * n_labels, 0.03 / n_outputs)
            if self._learns_nodes or self.n_layers == 1:  # these need larger weights
                decay /= 10
        decays = [decay] * self.n_layers if isinstance(decay, Real) else list(decay)
        is_valid = all(isinstance(d, Real) and 0 <= float(d) < np.inf for d in decays)
        if len(decays) != self.n_layers or not is_valid:
            raise ValueError(
                f"weight_decay must be one number of at least 0, or one for each of "
                f"the {self.n_layers} layers; got {self.weight_decay!r}."
            )
        return [float(decay) for decay in decays]

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if (net := state.pop("net_", None)) is not None:
            state["_weights"], state["_history"] = net.weights(), list(net.history)
        if isinstance(self.callbacks, list | tuple):
            state["callbacks"] = [_without_state(entry) for entry in self.callbacks]
        if isinstance(self.device, torch.device):
            state["device"] = str(self.device)
        return store(state)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        state = restore(stored)
        weights, history = state.pop("_weights", None), state.pop("_history", None)
        self.__dict__.update(state)
        if weights is not None:
            try:
                device = choose_device(self.device)
            except ValueError:  # stored on a machine with a GPU
                device = torch.device("cpu")
            self.net_ = GraphNet.around(Network(**self._architecture), device)
            self.net_.load(weights, history)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _without_state(callback: Any) -> Any:
    """Copy a callback without what a fit left in it, such as the optimizer."""
    if isinstance(callback, tuple):
        return callback[0], _without_state(callback[1])
    if not isinstance(callback, Callback):
        return callback
    callback = copy.copy(callback)
    for name in [name for name in vars(callback) if name.endswith("_")]:
        delattr(callback, name)
    return callback


def _say_nothing(message: str) -> None:
    """Take the messages of skorch's early stopping, which would break the bar."""
