"""Random walks: uniform, weighted and second-order."""

from numbers import Integral, Real

import numpy as np
from pandas.api.extensions import take
from scipy import sparse
from sklearn.utils import check_random_state, check_scalar

from skgraph._compiled.draws import alias_table
from skgraph._compiled.graph.walks import COST, first_order, second_order
from skgraph._compiled.jit import frozen
from skgraph._compiled.threads import limit_threads, map_blocks
from skgraph._io.mapped import empty_beside, is_mapped
from skgraph._memory import require_memory
from skgraph._typing import GraphLike, NodeIds, RandomStateLike
from skgraph.graph._blocks import row_blocks
from skgraph.graph._convert.ids import locate_some
from skgraph.graph._graph import as_graph
from skgraph.graph._operators import DIRECTIONS, message_weights, transitions


class Walker:
    """Walks along the rows of a matrix of positive weights, prepared once."""

    def __init__(self, weights: sparse.csr_array, p: float = 1, q: float = 1) -> None:
        self.n_nodes = weights.shape[0]
        # Only their ratios count, and these cannot overflow.
        self._biases = tuple(float(min(p, 1, q) / divisor) for divisor in (p, 1, q))
        self._is_biased = p != 1 or q != 1
        if not weights.has_sorted_indices:
            weights = weights.sorted_indices()
        shares, table = np.empty(0), alias_table(np.empty(0))
        if weights.nnz and weights.data.min() < weights.data.max():
            table = _alias_tables(weights)
            if self._is_biased:
                shares = transitions(weights, np.float64).data
        indices = weights.indices
        if indices.dtype != np.int32:
            indices = empty_beside(weights, indices.shape, np.int32)
            indices[:] = weights.indices
        self._edges = (
            frozen(weights.indptr, np.int64),
            frozen(indices),
            frozen(shares),
            table,
        )

    def walk(self, starts: np.ndarray, length: int, seed: int) -> np.ndarray:
        """Return the positions on a walk from each start: (len(starts), length).

        Row i depends on ``seed``, i and its start alone. The seed is below 2**63.
        """
        walks = np.empty((len(starts), length), dtype=np.int32)
        walks[:, 0] = starts
        if len(starts) and not 0 <= walks[:, 0].min() <= np.max(starts) < self.n_nodes:
            raise IndexError(f"Walks start at positions 0 to {self.n_nodes - 1}.")

        def advance(start: int, stop: int) -> None:
            if self._is_biased:
                second_order(self._edges, self._biases, int(seed), walks, start, stop)
            else:
                first_order(self._edges, int(seed), walks, start, stop)

        map_blocks(advance, len(walks), COST * walks.size)
        return walks


def _alias_tables(weights: sparse.csr_array) -> np.ndarray:
    if not is_mapped(weights):
        return alias_table(weights.data, weights.indptr)
    table = empty_beside(weights, (weights.nnz, 2), np.uint32)
    for rows, start in row_blocks(weights):
        table[weights.indptr[start] :][: rows.nnz] = alias_table(rows.data, rows.indptr)
    return frozen(table)


def random_walks(
    graph: GraphLike,
    starts: NodeIds | None = None,
    *,
    length: int,
    n_walks: int = 1,
    p: float = 1,
    q: float = 1,
    direction: str = "both",
    random_state: RandomStateLike = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Walk the graph at random, taking each edge in proportion to its weight.

    A walk that reaches a node with no way out stays there.

    Parameters
    ----------
    graph : Graph, sparse matrix, array, NetworkX graph or PyG Data
        The graph to walk on.
    starts : array-like of node ids, optional
        Where the walks begin; at every node by default.
    length : int
        Number of nodes on a walk, its start included.
    n_walks : int, default=1
        Number of walks from each start.
    p, q : float, default=1
        The biases of node2vec. The weight of the edge back to the previous node is
        divided by ``p``, and that of an edge to a node which is no neighbour of the
        previous one by ``q``.
    direction : {"both", "out", "in"}, default="both"
        Whether to take edges either way, forwards or backwards.
    random_state : int, RandomState instance or None, default=None
        An integer gives the same walks for any number of threads.
    n_jobs : int, optional
        Number of threads; all cores by default.

    Returns
    -------
    ndarray of shape (n_walks * n_starts, length)
        Node ids: one walk from each start in order, then a second from each, and so on.

    Examples
    --------
    >>> from skgraph import Graph
    >>> from skgraph.graph import random_walks
    >>> graph = Graph.from_edges([("a", "b"), ("b", "c")], directed=True)
    >>> random_walks(graph, ["a"], length=4, direction="out").tolist()
    [['a', 'b', 'c', 'c']]
    """
    check_scalar(length, "length", Integral, min_val=1)
    check_scalar(n_walks, "n_walks", Integral, min_val=1)
    for name, bias in (("p", p), ("q", q)):
        if not 0 < check_scalar(bias, name, Real) < np.inf:
            raise ValueError(
                f"{name}={bias} must be positive and finite; 1 is no bias."
            )
    if direction not in DIRECTIONS:
        raise ValueError(f"direction={direction!r} must be 'both', 'out' or 'in'.")
    graph = as_graph(graph)
    rows = np.arange(graph.n_nodes)
    if starts is not None:
        rows = locate_some(starts, graph.nodes, "starts", "the graph").ravel()
    require_memory(
        12 * len(rows) * int(n_walks) * (int(length) + 1),
        f"A table of {len(rows) * int(n_walks):,} walks of {length:,} nodes",
        "Take them in parts, as in random_walks(graph, starts[:10_000], length=80).",
    )
    seed = check_random_state(random_state).randint(2**31 - 1)
    walker = Walker(message_weights(graph, direction), p, q)
    with limit_threads(n_jobs):
        walks = walker.walk(np.tile(rows, n_walks), length, seed)
    # With allow_fill pandas uses its own loop, which is twice as fast on text.
    ids = take(graph.nodes.to_numpy(), walks.ravel(), allow_fill=True)
    return ids.reshape(walks.shape)
