"""Holding out edges, to see whether a model finds them again."""

import math
from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_random_state

from skgraph._compat.sklearn import Interval, validate_parameter_constraints
from skgraph._memory import require_memory
from skgraph._typing import GraphLike, RandomStateLike
from skgraph.graph import Graph
from skgraph.link._links import Links
from skgraph.link._pairs import given_graph

_CONSTRAINTS = {
    "test_size": [
        Interval(Real, 0, 1, closed="neither"),
        Interval(Integral, 1, None, closed="left"),
    ],
    "negative_ratio": [Interval(Real, 0, None, closed="left")],
    "random_state": ["random_state"],
}


def split_edges(
    graph: GraphLike,
    *,
    test_size: float = 0.15,
    negative_ratio: float = 1.0,
    random_state: RandomStateLike = None,
) -> tuple[Graph, np.ndarray, np.ndarray]:
    """Take random edges out of a graph, and mix them with pairs that have no edge.

    Parameters
    ----------
    graph : Graph, sparse matrix, array, NetworkX graph or PyG Data
        Opposite edges between the same nodes count as one, and leave together.
    test_size : float or int, default=0.15
        The share of the edges to hold out, rounded up, or their number. Loops stay.
    negative_ratio : float, default=1.0
        How many non-edges to draw for each held-out edge. They are uniform over the
        pairs of distinct nodes that have no edge either way.
    random_state : int, RandomState or None, default=None
        What decides the split.

    Returns
    -------
    train_graph : Graph
        All nodes with their features, and the other edges with theirs.
    pairs : ndarray of shape (n_pairs, 2)
        Node ids, in random order. No pair occurs twice, in either order of its ends.
        A held-out directed edge runs from the first column to the second.
    y : ndarray of shape (n_pairs,)
        1 for a held-out edge and 0 for a non-edge.

    Examples
    --------
    >>> import networkx as nx
    >>> from skgraph import split_edges
    >>> train_graph, pairs, y = split_edges(nx.cycle_graph(20), test_size=0.25)
    >>> train_graph, pairs.shape, int(y.sum())
    (Graph(20 nodes, 15 edges), (10, 2), 5)
    """
    validate_parameter_constraints(_CONSTRAINTS, locals(), "split_edges")
    graph = given_graph(graph)
    links = Links(graph)
    # Rounding first keeps 0.07 * 100 from becoming 8.
    share = max(math.ceil(round(test_size * len(links), 6)), 1)
    n_edges = int(test_size) if isinstance(test_size, Integral) else share
    if n_edges >= len(links):
        raise ValueError(
            f"test_size={test_size} holds out {n_edges:,} of the graph's "
            f"{len(links):,} edges between distinct nodes, and leaves none to learn "
            "from. Lower test_size, or pass a graph with more edges."
        )
    n_others = math.ceil(round(negative_ratio * n_edges, 6))
    if n_others > links.n_non_edges:
        raise ValueError(
            f"The split needs {n_others:,} pairs without an edge, and the graph has "
            f"{links.n_non_edges:,}. Lower negative_ratio or test_size."
        )
    require_memory(100 * n_others, f"{n_others:,} non-edges", "Lower negative_ratio.")

    rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
    is_held_out = np.zeros(len(links), dtype=bool)
    is_held_out[rng.choice(len(links), n_edges, replace=False)] = True
    # Either direction may stand for an edge, so the order of its ends tells nothing.
    edges = rng.permutation(np.flatnonzero(is_held_out[links.link_of_edge]))
    edges = edges[np.unique(links.link_of_edge[edges], return_index=True)[1]]
    pairs = np.concatenate([links.edges[edges], links.sample_non_edges(n_others, rng)])
    order = rng.permutation(len(pairs))
    ids = graph.nodes.to_numpy()[pairs[order]]
    return links.without(is_held_out), ids, (order < n_edges).astype(np.int64)
