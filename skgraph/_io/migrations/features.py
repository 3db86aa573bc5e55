"""Migrations of `NeighborhoodFeatures` and of the self-tuning estimators."""

from typing import Any

_TYPES_AND_TIME = {"node_type": None, "windows": None, "label_delay": None}


def from_format_2(name: str, state: dict[str, Any]) -> dict[str, Any]:
    if name == "NeighborhoodFeatures":
        return _TYPES_AND_TIME | {"_history": None} | state
    return state
