"""The base of the estimators whose network passes messages between node features."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from skgraph._encoding.features import FeatureEncoder, NodeInputs
from skgraph._memory import require_memory
from skgraph._training.run import Run
from skgraph.graph import Graph
from skgraph.neural._base import Auto, NeuralEstimator
from skgraph.neural._declaration import with_parameters
from skgraph.neural._edge_layers import EdgeLayers
from skgraph.nn._ops.dense import should_mix
from skgraph.nn.conv.catalogue import (
    CONVS,
    built_in,
    n_added_layers,
    reads_edge_features,
)

Conv = str | Callable[..., torch.nn.Module]


@with_parameters
class MessagePassingEstimator(NeuralEstimator):
    """Has the parameters that choose and shape a stack of graph layers."""

    conv: Conv = "gcn"
    order: int = 2
    n_layers: int = 2
    hidden_units: int = 64
    aggregator: str = "mean"
    n_heads: int = 8
    attention_dropout: float = 0.0
    alpha: float = 0.1
    norm: Literal["batch", "layer"] | None = None
    self_term: bool | Auto = False
    self_loops: bool = True
    direction: Literal["both", "in", "out", "separate"] = "both"
    preprocessor: TransformerMixin | None = None
    scale_features: bool = True
    scale_weights: bool = True

    def _feature_encoder(self, run: Run) -> FeatureEncoder:
        # Only a graph with edge features makes it worth building a user's layer.
        graph = getattr(self, "graph", None)
        may_have_them = not isinstance(graph, Graph) or graph._has_edge_features
        aggregates = may_have_them and not reads_edge_features(self.conv)
        return FeatureEncoder(
            self.preprocessor,
            self.scale_features,
            self.scale_weights,
            scale_by_column=run.version > 1,
            learns_nodes=built_in(self.conv)[0] != "sage",
            aggregates_edges=aggregates and run.version > 2,
        )

    @property
    def _is_transductive(self) -> bool:
        return self._features.learns_nodes

    def _why_bound_to_graph(self) -> str | None:
        return self._features.why_bound_to_graph() or self._parser.why_bound_to_graph()

    def _move_to(self, graph: Graph) -> None:
        # A timed model cuts only the relations that it knows from each row's past.
        if (encoder := self.net_.module_.edge_encoder) and not self._features.timing:
            encoder.check(graph)
        super()._move_to(graph)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _mixes_precision(self: Any, net: Any) -> bool:
        device = torch.device(net.device)
        return should_mix(self.mixed_precision, device, self.scale_features)

    def _layers(
        self,
        inputs: NodeInputs,
        n_outputs: int,
        graph: Graph,
        run: Run,
        **resolved: Any,
    ) -> dict[str, Any]:
        """Return the architecture of the stack, in plain values if it is built in.

        ``resolved`` has the values of parameters that are ``"auto"``.
        """
        if self.preprocessor is not None:
            run.note_preprocessed(inputs.features)
        (conv, bound), n_added = built_in(self.conv), 0
        fitted = getattr(self, "_architecture", None) if self.warm_start else None
        choice = EdgeLayers(graph, self.direction, self.scale_features, fitted)
        if conv is None:
            layers = choice.custom(self.conv)
        else:
            _, names = CONVS[conv := resolved.get("conv", conv)]
            options = {n: resolved.get(n, getattr(self, n)) for n in names} | bound
            layers, n_added = choice.built_in(conv, options), n_added_layers(conv)
        n_inputs, width = int(inputs.features.shape[1]), int(self.hidden_units)
        n_hidden = int(resolved.get("n_layers", self.n_layers)) + n_added - 1
        _require_room(
            n_inputs, width, n_hidden, int(n_outputs), conv, layers["options"]
        )
        return layers | {
            "widths": [n_inputs, *[width] * n_hidden, int(n_outputs)],
            "norm": self.norm,
            "self_term": self.self_term,
        }


def _require_room(
    n_inputs: int, width: int, n_hidden: int, n_outputs: int, conv: Any, options: Any
) -> None:
    """Refuse a network of which even the least that it holds would not fit."""
    n_weights, order = n_inputs * n_outputs, int(options.get("order", 0))
    if n_hidden:
        n_weights = width * (n_inputs + (n_hidden - 1) * width + n_outputs)
    n_weights *= order + 1 if conv == "chebyshev" else 1
    # A weight has a gradient and Adam's two moments; a hop, its place in autograd.
    require_memory(
        16 * n_weights + 1000 * (n_hidden + 1) * (order + 1),
        f"A network of {n_weights:,} weights in {n_hidden + 1:,} layers",
        "Lower hidden_units, n_components, n_layers or order; or narrow the features, "
        "as with preprocessor=TruncatedSVD(128).",
    )
