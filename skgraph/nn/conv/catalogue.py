"""The built-in layers by name, and what else ``conv=`` may be."""

from functools import partial
from typing import Any

from skgraph.nn.conv.agnn import AGNNConv
from skgraph.nn.conv.appnp import APPNPConv
from skgraph.nn.conv.arma import ARMAConv
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.cheb import ChebConv
from skgraph.nn.conv.gat import GATConv
from skgraph.nn.conv.gcn import GCNConv
from skgraph.nn.conv.gcnii import GCNIIConv
from skgraph.nn.conv.gin import GINConv
from skgraph.nn.conv.graphconv import GraphConv
from skgraph.nn.conv.linear import LinearConv
from skgraph.nn.conv.sage import SAGEConv
from skgraph.nn.conv.sgc import SGCConv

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
    "linear": (LinearConv, ()),
}
NAMES = {kind: name for name, (kind, _) in CONVS.items()}


def n_hops_of(architecture: dict[str, Any]) -> int:
    """Return how far a network reaches; a layer that is not built in counts 1."""
    conv, n_layers = architecture["conv"], len(architecture["widths"]) - 1
    if not isinstance(conv, str):
        return n_layers
    n_layers = 1 if conv == "appnp" else n_layers - CONVS[conv][0].n_maps
    return n_layers * architecture["options"].get("order", CONVS[conv][0].n_hops)


def has_self_term(name: Any, options: dict[str, Any]) -> bool:
    """Tell whether a layer weighs a node apart from its neighbours by itself."""
    if name == "sage":
        return options["aggregator"] != "gcn"
    return (
        name in ("chebyshev", "graphconv", "arma", "linear")
        or options.get("order") == 0
    )


def built_in(conv: Any) -> tuple[str | None, dict[str, Any]]:
    """Return the name of a built-in layer, or None, and any arguments bound to it."""
    if isinstance(conv, str):
        return conv, {}
    if isinstance(conv, partial) and not conv.args:
        return built_in(conv.func)[0], conv.keywords
    return NAMES.get(conv) if isinstance(conv, type) else None, {}
