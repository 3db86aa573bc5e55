"""What neural node estimators share: their inputs, their net, and storing both."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from skorch.callbacks import Callback
from skorch.history import History
from tqdm import tqdm

from skgraph._base.nodes import NodeEstimator, Nodes, have_same_columns
from skgraph._base.sklearn_private import HasMethods, Interval, StrOptions
from skgraph._storage import restore, store
from skgraph.neural._attention import AttentionMixin
from skgraph.neural._batching import AUTO_BATCH_SIZE, read_fanout
from skgraph.neural._features import FeatureReader
from skgraph.neural._scaling import Matrix, scaled
from skgraph.nn._batch import Batcher
from skgraph.nn._catalogue import CONVS, built_in
from skgraph.nn._custom import graph_options
from skgraph.nn._data import Batches, Sampling
from skgraph.nn._device import choose_device, own_threads
from skgraph.nn._layer import NORMS
from skgraph.nn._net import GraphNet
from skgraph.nn._network import Network
from skgraph.nn._sage import AGGREGATORS

COUNT = Interval(Integral, 1, None, closed="left")
RATE = Interval(Real, 0, 1, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
AUTO = StrOptions({"auto"})

_Kind = TypeVar("_Kind", bound=type["NetworkEstimator"])


@dataclass(kw_only=True, repr=False, eq=False)
class NetworkEstimator(
    AttentionMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, FeatureReader
):
    """A node estimator that holds a skorch net. `GNNClassifier` has the docs."""

    graph: Any = None
    conv: Any = "gcn"
    order: int = 2
    aggregator: str = "mean"
    n_heads: int = 8
    attention_dropout: float = 0.0
    alpha: float = 0.1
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
    max_epochs: int | str = "auto"
    batch_size: int | str | None = "auto"
    fanout: int | Sequence[int] | None = (25, 10)
    warm_start: bool = False
    callbacks: Sequence[Any] | None = None
    device: Any = "auto"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    _net_class: ClassVar[type[GraphNet]]
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NodeEstimator._parameter_constraints,
        "conv": [StrOptions(set(CONVS)), callable],
        "order": [Interval(Integral, 0, None, closed="left")],
        "aggregator": [StrOptions(set(AGGREGATORS))],
        "n_heads": [COUNT],
        "attention_dropout": [RATE],
        "alpha": [Interval(Real, 0, 1, closed="both")],
        "n_layers": [COUNT],
        "hidden_units": [COUNT],
        "norm": [StrOptions(set(NORMS)), None],
        "self_term": ["boolean"],
        "self_loops": ["boolean"],
        "preprocessor": [HasMethods(["fit_transform", "transform"]), None],
        "scale_features": ["boolean"],
        "dropout": [RATE],
        "input_dropout": [RATE],
        "lr": [POSITIVE],
        "weight_decay": [NOT_NEGATIVE, AUTO, list, tuple],
        "max_epochs": [COUNT, AUTO],
        "batch_size": [COUNT, AUTO, None],
        "fanout": [Interval(Integral, -1, None, closed="left"), list, tuple, None],
        "warm_start": ["boolean"],
        "callbacks": [list, tuple, None],
        "device": [str, torch.device],
        "n_jobs": [COUNT, Interval(Integral, None, -1, closed="right"), None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    @property
    def history_(self) -> History:
        """One record for each epoch."""
        return self.net_.history

    def _is_resuming(self) -> bool:
        return self.warm_start and hasattr(self, "net_")

    def _start_fit(self, X: Any) -> Nodes:
        """Read ``X``; then draw a seed, or check that the fitted network suits it."""
        read_fanout(self.fanout)
        if not self._is_resuming():
            self._seed = int(check_random_state(self.random_state).randint(2**31))
            self._scaling = {}  # to be learned anew
            return self._read_nodes(X, reset=True)
        before = self.graph_, self.form_, list(getattr(self, "feature_names_in_", []))
        had_features = self.form_ != "ids" or self.graph_.features is not None
        nodes = self._read_nodes(X, reset=True)
        if (
            before[1:] != (self.form_, list(getattr(self, "feature_names_in_", [])))
            or had_features != (nodes.graph.features is not None)
            or (self._learns_nodes and not before[0].nodes.equals(self.graph_.nodes))
            or not have_same_columns(before[0].features, self.graph_.features)
        ):
            raise ValueError(
                "warm_start continues a network for other inputs: the features, or the "
                "nodes of a graph without any, have changed. Pass warm_start=False."
            )
        return nodes

    @contextmanager
    def _training(self) -> Iterator[None]:
        """Set torch up for a fit, whatever the caller has switched off."""
        with torch.inference_mode(False), torch.enable_grad(), own_threads(self.n_jobs):
            yield

    def _build_net(
        self,
        architecture: dict[str, Any],
        auto_decay: float,
        callbacks: Sequence[Any] = (),
        **settings: Any,
    ) -> None:
        """Set ``net_`` to a new net, which under ``warm_start`` continues the old."""
        resuming = self._is_resuming()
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
            step=sum(self.history_[:, "train_batch_count"]) if resuming else 0,
        )
        net = self._net_class.around(
            network,
            choose_device(self.device),
            self._decays(auto_decay, len(network.layers)),
            lr=self.lr,
            callbacks=[*(self.callbacks or ()), *callbacks],
            verbose=self.verbose,
            **settings,
        )
        if resuming:
            net.resume(self.net_)
        self.net_: GraphNet = net
        self._architecture: dict[str, Any] = architecture

    def _describe(self, n_inputs: int, n_outputs: int) -> dict[str, Any]:
        """Return the arguments that fix the shape of the network, plain if built in."""
        (conv, bound), n_maps = built_in(self.conv), 0
        if conv is None:
            conv, options = self.conv, graph_options(self.conv, self.graph_)
        else:
            kind, names = CONVS[conv]
            options = {name: getattr(self, name) for name in names} | bound
            n_maps = kind.n_maps
        hidden = [int(self.hidden_units)] * (self.n_layers + n_maps - 1)
        return {
            "widths": [n_inputs, *hidden, int(n_outputs)],
            "conv": conv,
            "options": options,
            "norm": self.norm,
            "self_term": self.self_term,
        }

    def _decays(self, auto: float, n_layers: int) -> list[float]:
        decay: Any = auto if isinstance(self.weight_decay, str) else self.weight_decay
        decays = [decay] * n_layers if isinstance(decay, Real) else list(decay)
        is_valid = all(isinstance(d, Real) and 0 <= float(d) < np.inf for d in decays)
        if len(decays) != n_layers or not is_valid:
            raise ValueError(
                f"weight_decay must be one number of at least 0, or one for each of "
                f"the {n_layers} layers; got {self.weight_decay!r}."
            )
        return [float(decay) for decay in decays]

    def _batcher(self, nodes: Nodes, features: Matrix, **options: Any) -> Batcher:
        inputs = partial(scaled, features, **self._scaling)
        network = self.net_.module_
        return network.batcher(nodes.graph, nodes.direction, inputs, **options)

    def _choose_sampling(self, suits_one_batch: Callable[[], bool]) -> Sampling | None:
        """Set ``batch_size_``, and return how to sample, if at all."""
        size: Any = self.batch_size
        if size == "auto":
            size = None if suits_one_batch() else AUTO_BATCH_SIZE
        self.batch_size_ = size
        return size and Sampling(int(size), read_fanout(self.fanout), self._seed)

    def _run(self, training: Batches, validation: Batches | None, auto: int) -> None:
        """Train for ``max_epochs``, or for ``auto`` epochs."""
        self.net_.max_epochs = auto if self.max_epochs == "auto" else self.max_epochs
        self.net_.train_on(training, validation)
        self.n_iter_ = len(self.history_)

    def _forward(self, nodes: Nodes, n_layers: int | None = None) -> np.ndarray:
        """Return the exact output of the first ``n_layers`` layers, or of all."""
        batcher = self._batcher(nodes, self._features(nodes.graph), n_layers=n_layers)
        with own_threads(self.n_jobs), ExitStack() as stack:
            if self.verbose:
                bar = tqdm(total=len(batcher.layers), unit="layer", delay=1)
                stack.enter_context(bar)
                for layer in batcher.layers:
                    hook = layer.register_forward_hook(lambda *_: bar.update() and None)
                    stack.callback(hook.remove)
            batch = batcher.exact(nodes.rows)
            batch.is_disposable = True
            return self.net_.evaluation_step((batch, None)).numpy(force=True)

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
            self.__dict__.setdefault("batch_size_", None)
            try:
                device = choose_device(self.device)
            except ValueError:  # stored on a machine with a GPU
                device = torch.device("cpu")
            self.net_ = self._net_class.around(Network(**self._architecture), device)
            self.net_.load(weights, history)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def with_layer(conv: str, **fixed: Any) -> Callable[[_Kind], _Kind]:
    """Take ``conv``, the parameters of other layers and ``fixed`` out of a subclass.

    They stay as class attributes. This goes below ``@dataclass``.
    """
    unused = {name for _, names in CONVS.values() for name in names}
    unused -= set(CONVS[conv][1])

    def decorate(kind: _Kind) -> _Kind:
        values = {name: getattr(kind, name) for name in unused} | fixed | {"conv": conv}
        for name, value in values.items():
            kind.__annotations__[name] = Any
            setattr(kind, name, field(default=value, init=False))
        rules = kind._parameter_constraints.items()
        kind._parameter_constraints = {n: rule for n, rule in rules if n not in values}
        return kind

    return decorate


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
