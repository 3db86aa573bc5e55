"""Graphs: the container, its conversions and the operators derived from it."""

from skgraph.graph._cache import clear_cache
from skgraph.graph._graph import Graph, as_graph
from skgraph.graph._neighbors import NeighborsGraph
from skgraph.graph._walks import random_walks

__all__ = ["Graph", "NeighborsGraph", "as_graph", "clear_cache", "random_walks"]
