"""What neural node estimators share: reading nodes, and making batches of them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import joblib
import numpy as np
import torch
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from skgraph._base.nodes import NodeEstimator, Nodes, have_same_columns
from skgraph._compat.sklearn import HasMethods, Interval
from skgraph._encoding.features import FeatureReader
from skgraph._encoding.scaling import Matrix, scaled
from skgraph._gpu.devices import has_bfloat16, memory_of
from skgraph._gpu.transfer import can_stay
from skgraph._io.mapped import is_mapped
from skgraph._progress import ProgressBar
from skgraph._training.loaders.batcher import Batcher
from skgraph._training.loaders.batches import Sampling
from skgraph._training.loaders.sizes import (
    auto_batch_size,
    read_fanout,
    require_room_for_one_batch,
)
from skgraph._validation.constraints import COUNT
from skgraph.graph import Graph, NeighborsGraph
from skgraph.graph._cache import kept_for
from skgraph.neural._base import AUTO
from skgraph.neural._message_passing import OTHER_INPUTS, LayerStack
from skgraph.neural._nodes.attention import AttentionMixin
from skgraph.nn._ops import device as _device

# A request for under this share of the nodes is likely to be one of many.
_SMALL_REQUEST = 0.02


@dataclass(kw_only=True, repr=False, eq=False)
class NetworkEstimator(
    AttentionMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    LayerStack,
    FeatureReader,
):
    """A node estimator that holds a skorch net. `GNNClassifier` has the docs."""

    graph: Any = None
    direction: str = "both"
    preprocessor: Any = None
    scale_features: bool = True
    scale_weights: bool = True
    batch_size: int | str | None = "auto"
    fanout: int | Sequence[int] | None = (25, 10)
    mixed_precision: bool = False

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NodeEstimator._parameter_constraints,
        **LayerStack._parameter_constraints,
        "preprocessor": [HasMethods(["fit_transform", "transform"]), None],
        "scale_features": ["boolean"],
        "scale_weights": ["boolean"],
        "mixed_precision": ["boolean"],
        "batch_size": [COUNT, AUTO, None],
        "fanout": [Interval(Integral, -1, None, closed="left"), list, tuple, None],
    }

    def _start_fit(self, X: Any) -> Nodes:
        """Read ``X``; then draw a seed, or check that the fitted network suits it."""
        read_fanout(self.fanout)
        if self.batch_size is None and isinstance(self.graph, Graph):
            require_room_for_one_batch(self.graph)
        if not self._is_resuming():
            self._draw_seed()
            self._scaling = {}  # to be learned anew
            return self._read_nodes(X, reset=True)
        if self.form_ == "table" and self._is_linked(X):
            return self._held_nodes()
        before = self.graph_, self.form_, list(getattr(self, "feature_names_in_", []))
        had_features = self.form_ != "ids" or self.graph_.features is not None
        nodes = self._read_nodes(X, reset=True)
        if (
            before[1:] != (self.form_, list(getattr(self, "feature_names_in_", [])))
            or had_features != (nodes.graph.features is not None)
            or (self._learns_nodes and not before[0].nodes.equals(self.graph_.nodes))
            or not have_same_columns(before[0].features, self.graph_.features)
        ):
            raise ValueError(OTHER_INPUTS)
        return nodes

    def _build_net(self, *arguments: Any, **settings: Any) -> None:
        super()._build_net(*arguments, **settings)
        is_offered = has_bfloat16(torch.device(self.net_.device))
        self.net_.module_.mixes_precision = self.mixed_precision and is_offered

    def _is_linked(self, X: Any) -> bool:
        """Tell whether ``graph_`` is what a warm start would build for this table."""
        return (
            isinstance(self.graph, NeighborsGraph)
            and self.graph.get_params() == self._neighbors.get_params()  # type: ignore[union-attr]
            and self.direction == self._direction
            and joblib.hash(self._check_table(X, reset=False).copy())
            == joblib.hash(self._training_rows.copy())
        )

    def _read_request(self, X: Any, n_more_hops: int | None = 0) -> Nodes:
        """Read ``X``. After the layers, outputs spread so many hops, or any number."""
        layers = self.net_.module_.layers
        # These may look at the whole graph, or at all rows together.
        is_global = any(layer.is_custom for layer in layers) or (
            self.form_ == "frame" and self.preprocessor_ is not None
        )
        if is_global or n_more_hops is None:
            return self._read_nodes(X, reset=False)
        # One hop further lie the neighbours that make up the last ring's degrees.
        n_hops = sum(layer.conv.n_hops for layer in layers) + n_more_hops + 1
        return self._read_nodes(X, reset=False, n_hops=n_hops)

    def _batcher(self, nodes: Nodes, features: Matrix, **options: Any) -> Batcher:
        inputs = partial(scaled, features, **self._scaling)
        network, graph = self.net_.module_, self._weighted(nodes.graph)
        batcher = network.batcher(graph, nodes.direction, inputs, **options)
        batcher.keeps_table = not is_mapped(features)
        tables = features, nodes.graph.adjacency
        batcher.mapped = next(filter(is_mapped, tables), None)
        if not _device.uses_numba(batcher.device):
            self._plan_residence(batcher, features)
        return batcher

    def _plan_residence(self, batcher: Batcher, features: Matrix) -> None:
        """Decide whether a GPU holds the features for a step, a fit or all fits."""
        n_bytes = (32 if sparse.issparse(features) else 4) * features.size
        batcher.keeps_table &= n_bytes <= memory_of(batcher.device) / 2
        is_plain = self.preprocessor_ is None and batcher.mapped is None
        is_plain &= not batcher.layers[0].is_custom
        if is_plain and can_stay(n_bytes, batcher.device):
            graph = kept_for(batcher.origin[0]).setdefault("identity", object())
            way = self._direction, self._learns_nodes, joblib.hash(self._scaling)
            batcher.resident_as = (graph, way), n_bytes

    def _predictor(self, nodes: Nodes, n_layers: int | None) -> Batcher:
        """Return the batcher for a request; small ones share its preparation."""
        kept, graph = kept_for(self.net_), nodes.graph
        batcher = kept.get(n_layers)
        if batcher is None or batcher.origin != (
            self._weighted(graph),
            nodes.direction,
        ):
            batcher = self._batcher(nodes, self._features(graph), n_layers=n_layers)
            if self._is_one_of_many(nodes):
                kept[n_layers] = batcher
        return batcher

    def _is_one_of_many(self, nodes: Nodes) -> bool:
        """Tell whether more requests are likely, which could share this one's work."""
        is_small = len(nodes.rows) <= _SMALL_REQUEST * nodes.graph.n_nodes
        return is_small and nodes.graph is self.graph_

    def _choose_sampling(self, suits_one_batch: Callable[[], bool]) -> Sampling | None:
        """Set ``batch_size_``, and return how to sample, if at all."""
        size: Any = self.batch_size
        fanout = read_fanout(self.fanout)
        if size == "auto" and suits_one_batch():
            size = None
        elif size == "auto":
            size = auto_batch_size(self.graph_, self.net_.module_, fanout)
        self.batch_size_ = size
        return size and Sampling(int(size), fanout, self._seed)

    def _forward(self, nodes: Nodes, n_layers: int | None = None) -> np.ndarray:
        """Return the exact output of the first ``n_layers`` layers, or of all."""
        batcher = self._predictor(nodes, n_layers)
        with self._predicting(), ExitStack() as stack:
            batch = batcher.exact(nodes.rows)
            batch.is_disposable = True
            if self.verbose:
                bar = ProgressBar(total=len(batcher.layers), unit="layer", delay=1)
                stack.enter_context(bar)
                batch.advance = bar.update
            return self.net_.evaluation_step((batch, None)).numpy(force=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
