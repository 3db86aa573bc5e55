"""Migrations of `NeighborhoodFeatures` and of the self-tuning estimators."""

from typing import Any


def from_format_2(name: str, state: dict[str, Any]) -> dict[str, Any]:
    return state
