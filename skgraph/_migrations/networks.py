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
_NETWORKS = _ON_NODES | _ON_GRAPHS | {"LinkPredictor", "ChebNetSignalClassifier"}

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


def from_format_1(name: str, state: dict[str, Any]) -> dict[str, Any]:
    is_fitted = "_weights" in state
    for names, values in _PARAMETERS_OF_1 + is_fitted * _FITTED_OF_1:
        if name in names:
            state = values | state
    return state
