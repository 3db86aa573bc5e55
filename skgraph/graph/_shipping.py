"""Sending a graph to the workers of a cluster."""

from typing import Any


def by_reference(graph: Any) -> Any:
    return None
