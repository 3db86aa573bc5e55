"""Migrations of the estimators that train networks."""

from typing import Any

_NODE_CLASSIFIERS = {
    "ChebNetClassifier",
    "GATClassifier",
    "GCNClassifier",
    "GNNClassifier",
    "SAGEClassifier",
    "SGCClassifier",
}
_SUPERVISED = _NODE_CLASSIFIERS | {"GNNRegressor"}
_ON_NODES = _SUPERVISED | {"SAGEEmbedder"}
_ON_GRAPHS = {"GraphClassifier", "GraphRegressor"}
_ON_GRAPH_LAYERS = _ON_NODES | _ON_GRAPHS | {"LinkPredictor"}
_NETWORKS = _ON_GRAPH_LAYERS | {"ChebNetSignalClassifier"}

# Format 1 lasted three releases, so its earlier files lack some of these.
_PARAMETERS_OF_1: list[tuple[set[str], dict[str, Any]]] = [
    (_NETWORKS, {"checkpoint": None}),
    (_ON_NODES, {"mixed_precision": False, "distributed": False}),
    (_SUPERVISED, {"batch_size": "auto", "fanout": (25, 10)}),
    (_SUPERVISED, {"consistency": 0.0, "correct_and_smooth": False}),
    ({"GNNClassifier"}, {"aggregator": "mean", "alpha": 0.1}),
    ({"GNNClassifier"}, {"n_heads": 8, "attention_dropout": 0.0}),
]
_FITTED_OF_1: list[tuple[set[str], dict[str, Any]]] = [
    (_ON_NODES, {"batch_size_": None}),
    (_NODE_CLASSIFIERS, {"_is_multilabel": False}),
    (_SUPERVISED, {"_smoothing": 0.0, "_known_nodes": None}),
    (_SUPERVISED, {"_known_outputs": None, "_known_weights": None}),
]
_NEW_IN_2: list[tuple[set[str], dict[str, Any]]] = [
    (_ON_GRAPH_LAYERS | {"AutoNodeClassifier"}, {"scale_weights": False}),
    (_NETWORKS, {"optimizer": "adam"}),
    (_NETWORKS - {"SAGEEmbedder"}, {"scoring": None}),
]
# A parameter, its default today, and its value in checkpoints up to some format.
_FORMER_DEFAULTS = [
    ("self_term", "auto", False, 1),
    ("correct_and_smooth", "auto", False, 1),
    ("input_dropout", "auto", 0.0, 1),
    ("scale_weights", True, False, 1),
    ("mixed_precision", "auto", False, 3),
    ("optimizer", "auto", "adam", 3),
    ("lr", "auto", 0.002, 3),
]


def defaults_of_checkpoint(kind: type, version: int) -> dict[str, Any]:
    """Return the values in that version of an estimator's defaults that changed."""
    defaults = {
        name: former
        for name, today, former, last_version in _FORMER_DEFAULTS
        if version <= last_version and getattr(kind, name, None) == today
    }
    if version <= 2 and _ON_GRAPHS & {base.__name__ for base in kind.__mro__}:
        defaults["self_term"] = False
    return defaults


def from_format_1(name: str, state: dict[str, Any]) -> dict[str, Any]:
    is_fitted = "_weights" in state
    fitted = _FITTED_OF_1 if is_fitted else []
    for names, values in _PARAMETERS_OF_1 + _NEW_IN_2 + fitted:
        if name in names:
            state = values | state
    return state


FORMER_LAYER_MODULES = [
    f"skgraph.nn._{name}"
    for names in (
        "agnn appnp arma cheb conv dense",
        "gat gcn gcnii gin graphconv sage sgc",
    )
    for name in names.split()
]
"""Where format 1 says that the classes of `skgraph.nn` are."""


def from_format_2(name: str, state: dict[str, Any]) -> dict[str, Any]:
    return {"node_type": None} | state if name in _ON_NODES else state


def from_format_3(name: str, state: dict[str, Any]) -> dict[str, Any]:
    is_signal = name == "ChebNetSignalClassifier"
    return {"mixed_precision": False} | state if is_signal else state
