"""Migrations of the graph-level estimators, and of layers."""

from typing import Any


def from_format_2(name: str, state: dict[str, Any]) -> dict[str, Any]:
    return state
