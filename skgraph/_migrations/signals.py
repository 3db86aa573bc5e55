"""Migrations of the estimators whose samples are signals."""

from typing import Any


def from_format_1(name: str, state: dict[str, Any]) -> dict[str, Any]:
    if name in ("GraphFilter", "GraphWaveletTransform"):
        state = {"device": "cpu"} | state
    return state
