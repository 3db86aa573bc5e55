"""Migrations of the node estimators that train no network."""

from typing import Any


def from_format_1(name: str, state: dict[str, Any]) -> dict[str, Any]:
    is_fitted = "graph_" in state
    if name in ("LabelSpreading", "WaveletDomainAdapter") and is_fitted:
        state = {"_is_multilabel": False} | state
    if name == "WaveletDomainAdapter" and is_fitted:
        state = {"_sharpening": None} | state
    return state
