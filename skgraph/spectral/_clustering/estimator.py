"""Finding communities of nodes."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import check_random_state

from skgraph._base.estimator import GraphEstimator, all_or_nothing, check_fitted
from skgraph._base.lookup import NodeLookup
from skgraph._io.storage import public
from skgraph._linalg.eigensolver import SOLVER_CONSTRAINTS, Eigensolver
from skgraph._linalg.layout import part_of
from skgraph._memory import require_memory
from skgraph._typing import ArrayLike, GraphLike, MatrixLike, RandomStateLike
from skgraph._validation.constraints import COUNT, NOT_NEGATIVE
from skgraph.graph import Graph
from skgraph.graph._components import components
from skgraph.graph._weighting import learn_weighting, reweighted
from skgraph.spectral._clustering.partition import SMALLEST_SHARE, partition
from skgraph.spectral._clustering.stability import indicators


@public
@dataclass(repr=False, eq=False)
class SpectralClustering(ClusterMixin, NodeLookup):
    """Divide the nodes into communities, by regularised spectral clustering.

    Partitions from the plain and the regularised Laplacian compete on how long a
    random walk stays within their clusters. Edges count in both directions;
    self-loops and features are ignored. Isolated nodes and very small components
    join the smallest cluster. A new row, or a new node after `with_graph`, takes the
    cluster of most of its neighbours.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph whose nodes the rows of ``X`` are. Types and times are dropped.
    n_clusters : int, default=8
        Number of clusters; at most the number of nodes that have a neighbour.
    node_type : str, optional
        The type whose ids ``X`` holds; needed only if the graph has several.
    regularization : float, default=1
        What is added to each degree, in units of the mean degree. With 0 the result
        is that of k-means on the plain eigenvectors, as in scikit-learn.
    scale_weights : bool, default=True
        Whether to even out edge weights, unless they prove informative.
    n_init : int, default=3
        Number of starts of k-means.
    solver : {"auto", "dense", "chebyshev", "shift_invert"}, default="auto"
    tol : float, default=1e-3
    max_iter : int, default=100
        Settings of the eigensolver, as for `SpectralEmbedding`.
    random_state : int, RandomState instance or None, default=0
        Seeds the eigensolver and k-means.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row of ``X``. Clusters are numbered from the largest down,
        counting the nodes of all types.
    node_labels_ : ndarray of shape (n_nodes,)
        The clusters of all nodes that ``fit`` saw.
    nodes_ : pandas.Index of shape (n_nodes,)
        Their ids; with several node types, the type and id of each.
    n_iter_ : int
        The most rounds that the eigensolver took.

    Examples
    --------
    >>> import networkx as nx
    >>> from skgraph import Graph, SpectralClustering
    >>> graph = Graph.from_networkx(nx.barbell_graph(4, 0))
    >>> SpectralClustering(graph, 2).fit_predict(graph.ids()).tolist()
    [0, 0, 0, 0, 1, 1, 1, 1]
    """

    graph: GraphLike | None = None
    n_clusters: int = 8
    _: KW_ONLY
    node_type: str | None = None
    regularization: float = 1.0
    scale_weights: bool = True
    n_init: int = 3
    solver: str = "auto"
    tol: float = 1e-3
    max_iter: int = 100
    random_state: RandomStateLike = 0

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **GraphEstimator._parameter_constraints,
        "node_type": [str, None],
        **SOLVER_CONSTRAINTS,
        "n_clusters": [COUNT],
        "regularization": [NOT_NEGATIVE],
        "scale_weights": ["boolean"],
        "n_init": [COUNT],
    }

    @all_or_nothing
    def fit(self, X: MatrixLike, y: ArrayLike | None = None) -> Self:
        """Cluster the graph. With ids as ``X``, that is all nodes, listed or not."""
        nodes = self._read_fitted_nodes(X)
        self._require_edges()
        graph, n_clusters = nodes.graph, int(self.n_clusters)
        rows = _major_nodes(graph, n_clusters)
        require_memory(
            200 * graph.n_nodes * n_clusters,
            f"Finding {n_clusters:,} clusters of {graph.n_nodes:,} nodes",
            "Ask for fewer, as in n_clusters=16.",
        )
        if self.scale_weights:
            self._weighting = learn_weighting(graph, use_features=False)
        major = Graph(part_of(graph.adjacency, rows))
        rng = check_random_state(self.random_state)
        solver = Eigensolver(self.solver, self.tol, self.max_iter, rng)
        settings = n_clusters, self.regularization, int(self.n_init), solver, rng
        found = partition(major, reweighted(major, self._weighting), *settings)

        smallest = np.bincount(found).argmin()
        labels = np.full(graph.n_nodes, smallest)
        labels[rows] = found
        _, firsts, sizes = np.unique(labels, return_index=True, return_counts=True)
        volumes = np.bincount(found, major.adjacency.sum(axis=1))
        shares = (volumes / volumes.sum()).round(9)
        numbers = np.lexsort([firsts, -shares, -sizes]).argsort()
        self._stray_cluster = int(numbers[smallest])
        self.node_labels_, self.n_iter_ = numbers[labels], solver.n_iter
        self.labels_ = self.node_labels_[nodes.rows]
        return self

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the cluster of each row of ``X``."""
        check_fitted(self)
        if self.form_ in ("ids", "matrix"):
            return self.node_labels_[self._read_nodes(X, reset=False).rows]
        return self._look_up(X, *self._memberships()).argmax(axis=1)

    def _memberships(self) -> tuple[np.ndarray, np.ndarray]:
        """Return a one-hot row for each node, and that of a node with no neighbour."""
        rows = indicators(np.append(self.node_labels_, self._stray_cluster))
        return rows[:-1], rows[-1]

    def _place_nodes(self) -> None:
        self.node_labels_ = self._carry_over(*self._memberships()).argmax(axis=1)


def _major_nodes(graph: Graph, n_clusters: int) -> np.ndarray:
    """Return the nodes of the components that are large enough to be a cluster."""
    labels = components(graph.adjacency)
    sizes = np.bincount(labels)
    linked = np.sort(sizes[sizes > 1])[::-1]
    if linked.sum() < n_clusters:
        raise ValueError(
            f"n_clusters={n_clusters} is more than the {linked.sum()} nodes that have "
            f"a neighbour. Pass n_clusters={linked.sum()} or fewer."
        )
    least = SMALLEST_SHARE * min(linked[0], linked.sum() / n_clusters)
    needed = linked[linked.cumsum().searchsorted(n_clusters)]
    return np.flatnonzero(sizes[labels] >= np.clip(least, 2, needed))
