"""The few rows of a large graph's weights that a first small request depends on."""

import numpy as np
from scipy import sparse

from skgraph._validation.surroundings import kept_weights, surroundings
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for

MIN_EDGES = 2**20
# After so many requests, more are likely, and the whole operator pays.
_FIRST_REQUESTS = 4


def weights_near(
    graph: Graph, direction: str, rows: np.ndarray, n_hops: int
) -> Graph | None:
    """Return a graph whose operators under ``"out"`` serve these rows for some hops.

    Nodes keep their numbers. Those of the last ring keep only their degree and their
    loop, and those further out nothing. None says that it would save no time.
    """
    kept = kept_for(graph)
    kept[weights_near] = count = kept.get(weights_near, 0) + 1
    has_operators = "_fingerprint" in vars(graph)
    if has_operators or count > _FIRST_REQUESTS or graph.n_edges < MIN_EDGES:
        return None
    if (
        not n_hops
        or (inner := surroundings(graph, direction, rows, n_hops - 1)) is None
    ):
        return None
    weights, size = kept_weights(graph, direction), graph.n_nodes
    full, is_last = weights[inner], np.zeros(size, bool)
    is_last[full.indices] = True
    is_last[inner] = False
    last = np.flatnonzero(is_last).astype(weights.indices.dtype)
    is_weighted = graph._facts["weighted"]
    degrees = weights @ np.ones(size) if is_weighted else np.diff(weights.indptr)
    loops = weights.diagonal()[last]
    # The rest of a degree goes to any other node, since nobody reads those rows.
    stubs = np.column_stack([loops, degrees[last] - loops]).ravel()
    ends = np.column_stack([last, (last + 1) % size]).ravel()
    adjacency = _on_rows(inner, np.diff(full.indptr), full.data, full.indices, size)
    adjacency += _on_rows(last, 2, stubs, ends, size)
    adjacency.sort_indices()
    parts = {"adjacency": adjacency, "edge_features": None, "relations": None}
    return Graph._of(graph._parts | parts, graph._facts | {"directed": True})


def _on_rows(
    rows: np.ndarray, counts: object, values: np.ndarray, columns: np.ndarray, size: int
) -> sparse.csr_array:
    indptr = np.zeros(size + 1, columns.dtype)
    indptr[rows + 1] = counts
    indptr = indptr.cumsum(dtype=columns.dtype)
    return sparse.csr_array((values, columns, indptr), (size, size))
