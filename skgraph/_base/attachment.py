"""Joining new rows of a table to the graph of the training rows."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from scipy import sparse

from skgraph.graph import Graph, NeighborsGraph
from skgraph.graph._neighbors import arcs_to_nearest
from skgraph.graph._operators import heard_weights

# Each fit makes a NeighborsGraph of its own. Its index is no part of a stored model.
_searches: WeakKeyDictionary[NeighborsGraph, tuple[Any, bool]] = WeakKeyDictionary()


def attach(
    graph: Graph,
    direction: str,
    neighbors: NeighborsGraph,
    known_points: Callable[[], Any],
    points: Any,
) -> Graph:
    """Return who hears whom, once the new ``points`` hear their nearest known ones."""
    if neighbors not in _searches:
        known = known_points()
        _searches[neighbors] = neighbors._search(known), sparse.issparse(known)
    search, takes_sparse = _searches[neighbors]
    if sparse.issparse(points) and not takes_sparse:
        points = points.toarray()
    arcs = arcs_to_nearest(search, points, neighbors.n_neighbors)
    heard = sparse.vstack([heard_weights(graph, direction), arcs])
    heard.resize(heard.shape[0], heard.shape[0])
    return Graph(heard)
