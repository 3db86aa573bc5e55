"""Migrations of the estimators on pairs of nodes."""

from typing import Any

from skgraph._io.migrations.parts import Part


def from_format_2(name: str, state: dict[str, Any]) -> dict[str, Any]:
    if name == "EdgeEmbedder":
        return {"edge_type": None, "_edge_type": None} | state
    if name != "LinkPredictor":
        return state
    state = {"edge_type": None, "batch_size": None, "fanout": (25, 10)} | state
    if "_unit" in state:
        is_ordered = state["_architecture"]["directed"]
        fields = {"unit": state.pop("_unit"), "is_ordered": is_ordered}
        state |= {"_pair_encoder": Part("PairEncoder", fields), "batch_size_": None}
    return state
