"""Giving values to nodes that have none, from the nearest nodes that do."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from skgraph._compiled.graph.rings import average_inner_ring
from skgraph._compiled.jit import frozen
from skgraph.graph._graph import Graph
from skgraph.graph._operators import message_weights
from skgraph.graph._samplers.k_hop import k_hop


def carry_over(
    values: np.ndarray,
    nodes: pd.Index,
    graph: Graph,
    direction: str,
    default: ArrayLike = 0.0,
    is_known: np.ndarray | None = None,
    *,
    two_hops: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Return a row for each node of a later graph, and a mask of its new nodes.

    ``values`` has a row for each of ``nodes``, the ids of an earlier graph. Those that
    ``is_known`` leaves out count as new. New nodes are placed by `from_neighbors`;
    with ``two_hops``, from the nodes with which they share a neighbour.
    """
    places = nodes.get_indexer(graph.nodes)
    if is_known is not None:
        places[~is_known[places]] = -1
    carried, is_new = values[places], places < 0
    if is_new.any():
        weights, new = message_weights(graph, direction), np.flatnonzero(is_new)
        wanted = new
        if two_hops:  # a second copy of each node takes its neighbours' mean
            wanted = np.r_[new, len(places) + np.unique(weights[new].indices)]
            places = np.r_[places, np.full_like(places, -1)]
            weights = sparse.block_array([[None, weights], [weights.T, None]]).tocsr()
        found = from_neighbors(values, places, weights, wanted, default)
        carried[new] = found[: len(new)]
    return carried, is_new


def from_neighbors(
    values: np.ndarray,
    places: np.ndarray,
    weights: sparse.csr_array,
    new: np.ndarray,
    default: ArrayLike,
) -> np.ndarray:
    """Return the rows that `extend` gives to ``new``, reading only their own edges.

    ``places`` has each node's row of ``values``, and -1 for the new ones. A node with
    no path to a known one gets ``default``, which is finite.
    """
    near = k_hop(weights, new, 1)
    places = places[near.nodes]
    found = values[places]
    found[places < 0] = default
    extend(near.cut(weights), found, np.flatnonzero(places >= 0))
    return found[near.places(new)]


def extend(weights: sparse.csr_array, values: np.ndarray, known: np.ndarray) -> None:
    """Fill the other rows of ``values`` in place, outwards from the rows ``known``.

    A node takes the weighted mean of its neighbours that are one hop closer to a
    known one. A node with no path to one stays as it is.
    """
    is_known = np.zeros(len(values), bool)
    is_known[known] = True
    if not (weights @ is_known)[~is_known].any():
        return
    near = k_hop(weights.T.tocsr(), known)
    edges = frozen(weights.indptr), frozen(weights.indices), frozen(weights.data)
    average_inner_ring(*edges, near.nodes[len(known) :], near.hops(), values)
