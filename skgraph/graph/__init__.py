"""Graphs: the container, its conversions and the operators derived from it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from skgraph.graph._cache import clear_cache
from skgraph.graph._graph import Graph, as_graph
from skgraph.graph._neighbors import NeighborsGraph

if TYPE_CHECKING:
    from skgraph.graph._coarsening import coarsen
    from skgraph.graph._samplers.walks import random_walks

__all__ = [
    "Graph",
    "NeighborsGraph",
    "as_graph",
    "clear_cache",
    "coarsen",
    "random_walks",
]

# These load on first use, since numba is slow to import.
_LAZY_NAMES = {"coarsen": "_coarsening", "random_walks": "_samplers.walks"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_NAMES:
        raise AttributeError(f"module 'skgraph.graph' has no attribute {name!r}")
    return getattr(import_module(f"skgraph.graph.{_LAZY_NAMES[name]}"), name)
