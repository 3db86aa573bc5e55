"""Finding the two sides of a bipartite graph whose nodes have no types."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

# A graph counts as bipartite if chance would make it look so once in 2**this times.
_EVIDENCE_BITS = 5


def find_sides(links: np.ndarray, ids: pd.Index) -> np.ndarray | None:
    """Mark the nodes of the second side; None unless the graph is clearly bipartite.

    The evidence is a bit for each independent cycle, which could have been odd, and
    an order of the nodes or of their ids in which one side precedes the other. A tree
    has no cycle. That order also tells which sides of two components are the same.
    Without one, each component's first node is on the first side, as in a table of
    edges that is read row by row.
    """
    n_nodes = len(ids)
    # Most graphs show an odd cycle among few of their links.
    for step in dict.fromkeys([max(len(links) // max(n_nodes, 1), 1), 1]):
        own, other = _components_of_cover(links[::step], n_nodes)
        if not len(links) or (own == other).any():
            return None
    _, firsts, parts = np.unique(
        np.minimum(own, other), return_index=True, return_inverse=True
    )
    sides = own != own[firsts[parts]]
    n_bits = float(len(links) - n_nodes + len(firsts))
    for order in _orders(ids):
        if found := _sides_by_order(order, links):
            sides, n_bits = found[0], n_bits + found[1]
            break
    return sides if n_bits >= _EVIDENCE_BITS else None


def _components_of_cover(links: np.ndarray, n_nodes: int) -> np.ndarray:
    """With two copies of each node, and edges across, an odd cycle joins the copies."""
    across = np.concatenate([links + shift for shift in ([0, n_nodes], [n_nodes, 0])])
    cover = sparse.csr_array((np.ones(len(across)), across.T), (2 * n_nodes,) * 2)
    return connected_components(cover, directed=False)[1].reshape(2, -1)


def _orders(ids: pd.Index) -> Iterator[np.ndarray]:
    yield np.arange(len(ids))
    with suppress(TypeError):  # not all ids can be compared
        yield ids.argsort()


def _sides_by_order(
    order: np.ndarray, links: np.ndarray
) -> tuple[np.ndarray, float] | None:
    """Cut an order in two so that every link crosses. Return the evidence too."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    ends = places[links]
    last, first = ends.min(axis=1).max(), ends.max(axis=1).min()
    if last >= first:
        return None
    is_after = places >= first
    linked = np.flatnonzero(np.bincount(links.ravel()))
    size, n_after = len(linked), int(is_after[linked].sum())
    n_choices = math.lgamma(size + 1) - math.lgamma(n_after + 1)
    n_choices -= math.lgamma(size - n_after + 1)
    is_star = min(n_after, size - n_after) < 2  # whose hub usually comes first
    return is_after != is_after[0], 0 if is_star else n_choices / math.log(2)
