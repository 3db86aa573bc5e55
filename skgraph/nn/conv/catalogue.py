"""The built-in layers by name, and what else ``conv=`` may be.

A new one takes a file and an entry in `CONVS`. `Layer` lists what else it may offer.
"""

from functools import partial
from typing import Any

import torch

from skgraph.nn._custom.stack import sample_layer
from skgraph.nn.conv.agnn import AGNNConv
from skgraph.nn.conv.appnp import APPNPConv
from skgraph.nn.conv.arma import ARMAConv
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.cheb import ChebConv
from skgraph.nn.conv.gat import GATConv
from skgraph.nn.conv.gcn import GCNConv
from skgraph.nn.conv.gcnii import GCNIIConv
from skgraph.nn.conv.gin import GINConv
from skgraph.nn.conv.gine import GINEConv
from skgraph.nn.conv.graphconv import GraphConv
from skgraph.nn.conv.linear import LinearConv, SquareConv
from skgraph.nn.conv.nnconv import NNConv
from skgraph.nn.conv.rgcn import RGCNConv
from skgraph.nn.conv.sage import SAGEConv
from skgraph.nn.conv.sgc import SGCConv
from skgraph.nn.conv.spline import SplineConv

# Each convolution, with the parameters of the estimator that it takes.
CONVS: dict[str, tuple[type[Conv], tuple[str, ...]]] = {
    "gcn": (GCNConv, ("self_loops",)),
    "chebyshev": (ChebConv, ("order",)),
    "sage": (SAGEConv, ("aggregator",)),
    "gat": (GATConv, ("n_heads", "attention_dropout", "self_loops")),
    "sgc": (SGCConv, ("order", "self_loops")),
    "appnp": (APPNPConv, ("order", "alpha", "self_loops")),
    "gcnii": (GCNIIConv, ("alpha", "self_loops")),
    "gin": (GINConv, ()),
    "graphconv": (GraphConv, ()),
    "arma": (ARMAConv, ("order",)),
    "agnn": (AGNNConv, ("self_loops",)),
    "rgcn": (RGCNConv, ()),
    "gine": (GINEConv, ()),
    "nnconv": (NNConv, ()),
    "spline": (SplineConv, ()),
    "linear": (LinearConv, ()),
}
NAMES = {kind: name for name, (kind, _) in CONVS.items()}


def n_added_layers(name: str) -> int:
    """Return how many linear layers a network has besides its ``n_layers``."""
    return 2 if issubclass(CONVS[name][0], SquareConv) else 0


def reads_edge_features(conv: Any) -> bool:
    """Tell whether the layers that ``conv`` stands for put edge features to use."""
    name, _ = built_in(conv)
    return (CONVS[name][0] if name else sample_layer(conv)).reads_edge_features


def n_hops_of(architecture: dict[str, Any]) -> int:
    """Return how far a network reaches; a layer that is not built in counts 1."""
    conv, n_layers = architecture["conv"], len(architecture["widths"]) - 1
    if not isinstance(conv, str):
        return n_layers
    return sum(one.n_hops for one in _tiny(conv, architecture["options"], n_layers))


def has_self_term(conv: Any, options: dict[str, Any]) -> bool:
    """Tell whether a layer weighs a node apart from its neighbours by itself."""
    if not isinstance(conv, str):
        return False
    convs = _tiny(conv, options, 1 + n_added_layers(conv))
    return all(one.own_parameters() or not one.n_hops for one in convs)


def _tiny(name: str, options: dict[str, Any], n_layers: int) -> list[Conv]:
    """Return a network's layers with one feature each, to ask them about themselves."""
    widths = [1] * (n_layers + 1)
    return CONVS[name][0].stack(widths, **options, generator=torch.Generator())


def built_in(conv: Any) -> tuple[str | None, dict[str, Any]]:
    """Return the name of a built-in layer, or None, and any arguments bound to it."""
    if isinstance(conv, str):
        return conv, {}
    if isinstance(conv, partial) and not conv.args:
        return built_in(conv.func)[0], conv.keywords
    return NAMES.get(conv) if isinstance(conv, type) else None, {}
