"""Graphs: the container, its conversions and the operators derived from it."""

from typing import TYPE_CHECKING, Any

from skgraph.graph._cache import clear_cache
from skgraph.graph._graph import Graph, as_graph
from skgraph.graph._neighbors import NeighborsGraph

if TYPE_CHECKING:
    from skgraph.graph._walks import random_walks

__all__ = ["Graph", "NeighborsGraph", "as_graph", "clear_cache", "random_walks"]


def __getattr__(name: str) -> Any:
    if name != "random_walks":
        raise AttributeError(f"module 'skgraph.graph' has no attribute {name!r}")
    from skgraph.graph._walks import random_walks  # numba is slow to import

    return random_walks
