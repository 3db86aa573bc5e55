"""Features that describe a node's place in any graph, whatever the ids."""

import numpy as np
from scipy import sparse

from skgraph._memory import require_memory
from skgraph.graph._cache import per_graph
from skgraph.graph._graph import Graph
from skgraph.graph._operators import loopless_weights, transitions
from skgraph.graph._triangles import clustering, triangles

STRUCTURAL_NAMES = (
    "degree",
    "listeners",
    "triangles",
    "clustering",
    *(f"neighbor degree, {name}" for name in ("mean", "spread", "least", "greatest")),
    "inflow",
)


@per_graph
def structural_features(graph: Graph, direction: str) -> sparse.csr_array:
    """Return nine columns for each node. Stored models rely on their definition.

    They are the logarithms of its numbers of neighbours, of nodes that it sends to and
    of triangles; its clustering coefficient; the mean, spread, least and greatest of
    its neighbours' first column; and how much of a step from every node would land on
    it.
    """
    require_memory(
        24 * graph.adjacency.nnz + 200 * graph.n_nodes,
        "Describing the nodes of a graph that has no features",
        "Give it some, if only degrees: Graph(adjacency, features=degrees).",
    )
    steps = transitions(loopless_weights(graph, direction), np.float32)
    counts = np.diff(steps.indptr)
    size = np.log1p(counts, dtype=np.float32)
    mean = steps @ size
    neighbors = size[steps.indices]
    extremes = np.zeros((2, len(size)))
    for row, extreme in zip(extremes, (np.minimum, np.maximum), strict=True):
        row[counts > 0] = extreme.reduceat(neighbors, steps.indptr[:-1][counts > 0])
    neighbors -= np.repeat(mean, counts)
    deviations = steps.data * np.abs(neighbors), steps.indices, steps.indptr
    spread = sparse.csr_array(deviations, steps.shape).sum(axis=1, dtype=np.float64)
    n_receivers = np.bincount(steps.indices, minlength=len(size))
    undirected = loopless_weights(graph, "both")
    n_triangles, _ = triangles(undirected)
    columns = (
        size,
        np.log1p(n_receivers),
        np.log1p(n_triangles),
        clustering(undirected, n_triangles),
        mean,
        spread,
        *extremes,
        np.log1p(steps.sum(axis=0)),
    )
    # Rounding keeps a column that is constant but for round-off from being scaled up.
    return sparse.csr_array(np.column_stack(columns).round(3).astype(np.float32))
