"""Migrations of the node estimators that train no network."""

from typing import Any

_SCALING_WEIGHTS = (
    "FactorizationEmbedding",
    "LabelSpreading",
    "Node2Vec",
    "WaveletDomainAdapter",
)
_LOOKUPS = "FactorizationEmbedding", "LabelSpreading", "Node2Vec", "SpectralEmbedding"
_TAKING_TYPES = (
    *_LOOKUPS,
    "GraphFilter",
    "GraphWaveletTransform",
    "SpectralClustering",
    "WaveletDomainAdapter",
)


def from_format_1(name: str, state: dict[str, Any]) -> dict[str, Any]:
    is_fitted = "graph_" in state
    if name in ("LabelSpreading", "WaveletDomainAdapter") and is_fitted:
        state = {"_is_multilabel": False} | state
    if name == "WaveletDomainAdapter" and is_fitted:
        state = {"_sharpening": None} | state
    if name in _SCALING_WEIGHTS:
        state = {"scale_weights": False} | state
    if name in _LOOKUPS and is_fitted:
        state = {"_weighting": None} | state
    if name == "LabelSpreading" and is_fitted:
        state = {"alpha_": float(state["alpha"]), "shrinkage_": 0.0} | state
    return state


def from_format_2(name: str, state: dict[str, Any]) -> dict[str, Any]:
    """What `with_graph` needs of the old graph is added by `NodeLookup` on loading."""
    return {"node_type": None} | state if name in _TAKING_TYPES else state
