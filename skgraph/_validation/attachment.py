"""Joining new rows of a table to the graph of the training rows."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from skgraph._validation.surroundings import kept_weights, surroundings
from skgraph.graph import Graph, NeighborsGraph
from skgraph.graph._neighbors import edges_to_nearest

# Each fit makes a NeighborsGraph of its own. Its index is no part of a stored model.
_searches: WeakKeyDictionary[NeighborsGraph, tuple[Any, bool]] = WeakKeyDictionary()


def attach(
    graph: Graph,
    direction: str,
    neighbors: NeighborsGraph,
    known_points: Callable[[], Any],
    points: Any,
    n_hops: int | None = None,
) -> tuple[Graph, np.ndarray | None]:
    """Return a graph where new ``points`` aggregate from their nearest known ones.

    If few known rows lie within ``n_hops``, only those stay. Return their numbers too.
    """
    if neighbors not in _searches:
        known = known_points()
        _searches[neighbors] = neighbors._search(known), sparse.issparse(known)
    search, takes_sparse = _searches[neighbors]
    if sparse.issparse(points) and not takes_sparse:
        points = points.toarray()
    edges = edges_to_nearest(search, points, neighbors.n_neighbors)
    weights, near = kept_weights(graph, direction), None
    if n_hops is not None:
        near = surroundings(graph, direction, edges.indices, n_hops - 1)
    if near is not None:
        weights, edges = weights[near][:, near], edges[:, near]
    weights = sparse.vstack([weights, edges])
    weights.resize(weights.shape[0], weights.shape[0])
    return Graph(weights), near
