"""Graphs whose nodes lie in the plane, for signals to live on."""

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree
from sklearn.utils import Bunch, check_random_state

from skgraph._memory import require_memory
from skgraph.datasets._common import check_number, undirected
from skgraph.graph import Graph

# What building a graph takes at its peak, for each edge.
_EDGE_BYTES = 100


def make_sensor_network(
    n_nodes: int = 100,
    *,
    n_neighbors: int = 6,
    random_state: int | np.random.RandomState | None = None,
) -> Bunch:
    """Scatter sensors over the unit square, and link each to its nearest.

    An edge of length d weighs ``exp(-(d / mean length) ** 2)``, and at least 0.001 so
    that no sensor is all but cut off. With few neighbours the graph may fall apart.

    Parameters
    ----------
    n_nodes : int, default=100
        Number of sensors.
    n_neighbors : int, default=6
        How many others each sensor chooses; all if there are fewer. Two are linked
        if either chose the other.
    random_state : int, RandomState instance or None, default=None
        Pass an integer for the same graph at every call.

    Returns
    -------
    data : Bunch
        ``graph``, with ``coords``; ``DESCR``.

    Examples
    --------
    >>> from skgraph.datasets import make_sensor_network
    >>> make_sensor_network(50, random_state=0).graph.coords.shape
    (50, 2)
    """
    check_number("n_nodes", n_nodes, 2, integer=True)
    check_number("n_neighbors", n_neighbors, 1, integer=True)
    n_neighbors = min(n_neighbors, n_nodes - 1)
    _require_room(int(n_nodes) * int(n_neighbors), "Lower n_nodes or n_neighbors.")
    coords = check_random_state(random_state).random_sample((n_nodes, 2))
    # The nearest point of all is the sensor itself.
    lengths, chosen = KDTree(coords).query(coords, range(2, n_neighbors + 2))
    weights = np.maximum(np.exp(-((lengths / lengths.mean()) ** 2)), 1e-3)
    indptr = np.arange(n_nodes + 1) * n_neighbors
    edges = sp.csr_array((weights.ravel(), chosen.ravel(), indptr), (n_nodes, n_nodes))
    return Bunch(
        graph=Graph(edges.maximum(edges.T), coords=coords),
        DESCR=f"{n_nodes:,} random sensors, each linked to its {n_neighbors} nearest.",
    )


def make_grid(
    n_rows: int = 16, n_columns: int | None = None, *, n_neighbors: int = 4
) -> Bunch:
    """Link the pixels of an image, so that ``image.ravel()`` is a signal on the graph.

    Parameters
    ----------
    n_rows : int, default=16
        Height of the grid.
    n_columns : int, default=None
        Width of the grid; by default its height.
    n_neighbors : {4, 8}, default=4
        Neighbours of an inner node: 8 adds the diagonals. All edges have weight 1.

    Returns
    -------
    data : Bunch
        ``graph``, whose ``coords`` put the first row at the top; ``DESCR``.

    Examples
    --------
    >>> from skgraph.datasets import make_grid
    >>> make_grid(28, n_neighbors=8).graph
    Graph(784 nodes, 2,970 edges)
    """
    n_columns = n_rows if n_columns is None else n_columns
    check_number("n_rows", n_rows, 1, integer=True)
    check_number("n_columns", n_columns, 1, integer=True)
    if n_neighbors not in (4, 8):
        raise ValueError(
            f"n_neighbors must be 4, or 8 to add the diagonals; got {n_neighbors!r}."
        )
    n_nodes = int(n_rows) * int(n_columns)
    _require_room(n_nodes * n_neighbors // 2, "Lower n_rows or n_columns.")
    node = np.arange(n_nodes).reshape(n_rows, n_columns)
    pairs = [(node[:, :-1], node[:, 1:]), (node[:-1], node[1:])]
    if n_neighbors == 8:
        pairs += [(node[:-1, :-1], node[1:, 1:]), (node[:-1, 1:], node[1:, :-1])]
    sources, targets = (np.concatenate(e, axis=None) for e in zip(*pairs, strict=True))
    row, column = np.divmod(node.ravel(), n_columns)
    coords = np.column_stack([column, n_rows - 1 - row])
    return Bunch(
        graph=Graph(undirected(sources, targets, n_nodes), coords=coords),
        DESCR=f"A grid of {n_rows:,} x {n_columns:,} with {n_neighbors} neighbours.",
    )


def _require_room(n_edges: int, remedy: str) -> None:
    require_memory(_EDGE_BYTES * n_edges, f"A graph of {n_edges:,} edges", remedy)
