"""Coordinates for nodes from the smoothest eigenvectors of the Laplacian."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from skgraph._base.embedding import NodeEmbedding, unless_repeated
from skgraph._base.estimator import GraphEstimator, all_or_nothing
from skgraph._compat.sklearn import StrOptions
from skgraph._io.storage import public
from skgraph._linalg.eigenpairs import Spectrum, fix_signs
from skgraph._linalg.eigensolver import SOLVER_CONSTRAINTS, Eigensolver
from skgraph._memory import require_memory
from skgraph._typing import ArrayLike, GraphLike, MatrixLike, RandomStateLike
from skgraph._validation.constraints import COUNT
from skgraph.graph import Graph
from skgraph.graph._laplacians import LAPLACIANS

# A component under this share of the largest is a stray, and no cluster.
MAJOR_SHARE = 0.02


@public
@dataclass(kw_only=True, repr=False, eq=False)
class SpectralEmbedding(NodeEmbedding):
    """Place linked nodes close together, by the lowest eigenvectors of the Laplacian.

    On a connected graph the default equals `sklearn.manifold.SpectralEmbedding` up
    to sign. Edges count both ways; self-loops and features are ignored. A new row,
    or a new node after `with_graph`, is placed at the weighted mean of its neighbours.

    On a disconnected graph, the first columns tell the major components apart: those
    with an edge and at least 2% of the nodes of the largest. The other columns are
    the lowest eigenvectors above eigenvalue 0. If no column is left for those, each
    component is drawn small around its place, by its own eigenvectors.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph whose nodes the rows of ``X`` are. Types and times are dropped.
    node_type : str, optional
        The type whose ids ``X`` holds; needed only if the graph has several.
    n_components : int, default=2
        Number of coordinates; fewer than there are nodes.
    laplacian : {"random_walk", "normalized", "combinatorial"}, default="random_walk"
        Whose eigenvectors to take. Those of the last two have unit length. Those of
        the first are the normalised ones over the square root of the degree.
    solver : {"auto", "dense", "chebyshev", "shift_invert"}, default="auto"
        ``"chebyshev"`` suits social and citation graphs, ``"shift_invert"`` meshes
        and roads. ``"auto"`` chooses from the shape of each component.
    tol : float, default=1e-4
        Largest residual of an eigenvector, relative to its eigenvalue. The relative
        error of the eigenvalue is at most this, and usually near its square.
    max_iter : int, default=100
        Rounds of the solver after which it warns that it has not converged.
    random_state : int, RandomState instance or None, default=0
        Seeds the solver's start. It changes the result only within ``tol``, or among
        the eigenvectors of a repeated eigenvalue.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_nodes, n_components)
        The coordinates of all nodes that ``fit`` saw.
    nodes_ : pandas.Index of shape (n_nodes,)
        Their ids; with several node types, the type and id of each.
    eigenvalues_ : ndarray of shape (n_components,)
        The eigenvalue of each column, in rising order.
    n_iter_ : int
        Rounds that the solver took.

    Examples
    --------
    >>> from skgraph import SpectralEmbedding
    >>> from skgraph.datasets import make_grid
    >>> path = make_grid(1, 4).graph
    >>> SpectralEmbedding(graph=path, n_components=1).fit_transform(path.ids()).round(2)
    array([[ 0.58],
           [ 0.29],
           [-0.29],
           [-0.58]])
    """

    graph: GraphLike | None = None
    node_type: str | None = None
    n_components: int = 2
    laplacian: str = "random_walk"
    solver: str = "auto"
    tol: float = 1e-4
    max_iter: int = 100
    random_state: RandomStateLike = 0

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **GraphEstimator._parameter_constraints,
        "node_type": [str, None],
        **SOLVER_CONSTRAINTS,
        "n_components": [COUNT],
        "laplacian": [StrOptions(set(LAPLACIANS))],
    }

    @all_or_nothing
    def fit(self, X: MatrixLike, y: ArrayLike | None = None) -> Self:
        """Embed the graph. With ids as ``X``, that is all its nodes, listed or not."""
        graph = self._read_fitted_nodes(X).graph
        if self.n_components >= graph.n_nodes:
            raise ValueError(
                f"n_components={self.n_components} must be below the number of nodes, "
                f"here n_samples={graph.n_nodes}. Lower it, or pass more nodes."
            )
        self._require_edges()
        require_memory(
            24 * graph.n_nodes * int(self.n_components),
            f"An embedding of {graph.n_nodes:,} x {self.n_components:,}",
            "Ask for fewer coordinates, as in n_components=16.",
        )
        solve = partial(self._solve, graph)
        # A fit that ran out of rounds is not kept, so that each one warns.
        found = unless_repeated(self, solve, lambda found: found[2] < self.max_iter)
        self.eigenvalues_, self.embedding_, self.n_iter_ = found
        return self

    def _solve(self, graph: Graph) -> tuple[np.ndarray, np.ndarray, int]:
        spectrum = Spectrum(graph, self.laplacian, fix_low_degree=True)
        solver = Eigensolver(self.solver, self.tol, self.max_iter, self.random_state)
        values, vectors = _embed(spectrum, self.n_components, solver)
        vectors /= spectrum.scale[:, None]
        return values, fix_signs(vectors), solver.n_iter


def _embed(
    spectrum: Spectrum, n_columns: int, solver: Eigensolver
) -> tuple[np.ndarray, np.ndarray]:
    sizes = spectrum.sizes
    if len(sizes) == 1:
        return spectrum.lowest(n_columns, solver)
    n_major = np.count_nonzero(sizes >= max(MAJOR_SHARE * sizes[0], 2))
    # Strays count too once the eigenvectors above 0 run out.
    n_apart = max(n_major, n_columns - (sizes - 1).sum() + 1)
    n_contrasts = min(int(n_apart) - 1, n_columns)
    centres = np.zeros((len(sizes), n_contrasts))
    centres[:n_apart] = _contrasts(spectrum.norms[:n_apart], n_contrasts)
    contrasts = centres[spectrum.labels] * spectrum.null[:, None]
    if n_contrasts < n_columns:
        values, vectors = spectrum.lowest(n_columns - n_contrasts, solver)
        return np.r_[np.zeros(n_contrasts), values], np.hstack([contrasts, vectors])

    # Each component would be a single point. At this size, no two come to overlap.
    places = (centres / spectrum.norms[:, None])[:n_apart]
    radius = np.linalg.norm(np.diff(places, axis=0), axis=1).min() / 5
    roots = spectrum.null * spectrum.norms[spectrum.labels]
    for nodes, _, vectors in spectrum.batches(n_columns, solver):
        reach = (np.linalg.norm(vectors, axis=2) / roots[nodes]).max(axis=1)
        shapes = fix_signs(vectors) * (radius / reach)[:, None, None]
        contrasts[nodes, : shapes.shape[2]] += shapes
    return np.zeros(n_columns), contrasts


def _contrasts(norms: np.ndarray, n_contrasts: int) -> np.ndarray:
    """Mix the components' null vectors into orthonormal ones that are not constant.

    The mixes are cosines, so that the first alone gives each component its own level.
    """
    angles = np.pi * (np.arange(len(norms)) + 0.5) / len(norms)
    waves = np.cos(np.outer(angles, np.arange(n_contrasts + 1)))
    return np.linalg.qr(norms[:, None] * waves)[0][:, 1:]
