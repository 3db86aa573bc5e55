"""The parameters that choose and shape a stack of graph layers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, ClassVar, TypeVar

from skgraph._compat.sklearn import Interval, StrOptions
from skgraph._memory import require_memory
from skgraph._validation.constraints import COUNT
from skgraph.graph import Graph
from skgraph.neural._base import RATE, NetHolder
from skgraph.nn.conv.catalogue import CONVS, built_in
from skgraph.nn.conv.custom import graph_options
from skgraph.nn.conv.sage import AGGREGATORS
from skgraph.nn.models.layer import NORMS

OTHER_INPUTS = (
    "warm_start continues a network for other inputs: the features, or the nodes of a "
    "graph without any, have changed. Pass warm_start=False."
)
_Kind = TypeVar("_Kind", bound=type["LayerStack"])


@dataclass(kw_only=True, repr=False, eq=False)
class LayerStack(NetHolder):
    """An estimator whose network has graph layers. `GNNClassifier` has the docs."""

    conv: Any = "gcn"
    order: int = 2
    aggregator: str = "mean"
    n_heads: int = 8
    attention_dropout: float = 0.0
    alpha: float = 0.1
    n_layers: int = 2
    hidden_units: int = 64
    norm: str | None = None
    self_term: bool | str = False
    self_loops: bool = True

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NetHolder._parameter_constraints,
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
    }

    def _training_features(self, graph: Graph) -> Any:
        """Show a job what `FeatureReader`, a later base class, has fitted."""
        features = super()._training_features(graph)  # type: ignore[misc]
        if self._job and vars(self)["preprocessor"] is not None:
            self._job.note_preprocessed(features)
        return features

    def _describe(self, n_inputs: int, n_outputs: int, graph: Graph) -> dict[str, Any]:
        """Return the arguments that fix the shape of the network, plain if built in."""
        (conv, bound), n_maps = built_in(self.conv), 0
        if conv is None:
            conv, options = self.conv, graph_options(self.conv, graph)
        else:
            kind, names = CONVS[conv]
            options = {name: getattr(self, name) for name in names} | bound
            n_maps = kind.n_maps
        n_hidden = int(self.n_layers) + n_maps - 1
        _require_room(n_inputs, self.hidden_units, n_hidden, n_outputs, conv, options)
        hidden = [int(self.hidden_units)] * n_hidden
        return {
            "widths": [n_inputs, *hidden, int(n_outputs)],
            "conv": conv,
            "options": options,
            "norm": self.norm,
            "self_term": self.self_term,
        }


def _require_room(
    n_inputs: int, width: int, n_hidden: int, n_outputs: int, conv: Any, options: Any
) -> None:
    """Refuse a network of which even the least that it holds would not fit."""
    n_inputs, width, n_outputs = int(n_inputs), int(width), int(n_outputs)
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
