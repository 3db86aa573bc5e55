"""A learned dictionary: how it is stored, and the views of it that users get."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from skgraph._base.estimator import check_fitted
from skgraph._compiled.threads import limit_blas, limit_threads, n_threads
from skgraph._typing import NodeIds
from skgraph._validation.signals import allocate
from skgraph.dictionary._codes.atoms import Atoms
from skgraph.dictionary._codes.spaces import Eigenbasis, Series, Space
from skgraph.dictionary._kernels.family import Kernels, responses
from skgraph.dictionary._readings import ReadingsTransformer
from skgraph.graph import Graph
from skgraph.graph._convert.ids import locate_some
from skgraph.graph._laplacians import degrees, laplacian
from skgraph.graph._weighting import reweighted

_SMALL_NODES = 256


class FittedDictionary(ReadingsTransformer):
    """Kernels on a graph, their atoms, and a level for each node."""

    n_jobs: int | None
    max_eigenvalue_: float
    _kind: str
    _weighting: dict[str, float] | None
    _eigenpairs: tuple[np.ndarray, np.ndarray] | None
    _kernel_rows: np.ndarray
    """Gains at the eigenvalues, or Chebyshev series if there are no eigenpairs."""
    _inverse_lengths: np.ndarray
    """Of the unscaled atoms, as (n_kernels, n_nodes)."""
    _offsets: np.ndarray
    """In the order of the nodes."""

    @property
    def components_(self) -> np.ndarray:
        """The atoms as rows, whose columns are those of ``X``."""
        check_fitted(self)
        with self._threads():
            return self._parser.in_column_order(self._atoms().matrix / self._roots())

    @property
    def offset_(self) -> np.ndarray:
        """The level of each column of ``X``."""
        check_fitted(self)
        return self._parser.in_column_order(self._offsets)

    def atoms(self, nodes: NodeIds) -> np.ndarray:
        """Return the atoms that are centred on some nodes.

        Parameters
        ----------
        nodes : node id or list of node ids

        Returns
        -------
        ndarray of shape (n_centres, n_kernels, n_nodes)
            The last axis follows ``graph.nodes``.
        """
        check_fitted(self)
        centres = locate_some(nodes, self.graph_.nodes, "nodes", "the graph").ravel()
        n_kernels, n_nodes = self._inverse_lengths.shape
        out = allocate((len(centres), n_kernels, n_nodes), np.dtype(np.float64))
        with self._threads():
            atoms = self._atoms()
            for kernel in range(n_kernels):
                out[:, kernel] = atoms.pick(kernel * n_nodes + centres) / self._roots()
        return out

    def response(self, eigenvalues: ArrayLike) -> np.ndarray:
        """Return the kernels' gains, of shape (n_kernels, n_eigenvalues)."""
        check_fitted(self)
        return responses(self.kernels_, np.asarray(eigenvalues, np.float64).ravel())

    def _keep(self, kernels: Kernels, atoms: Atoms) -> None:
        """Store a dictionary as the plain arrays that `_atoms` takes."""
        self.kernels_, space = kernels, atoms.space
        self._kernel_rows, self._inverse_lengths = atoms.functions, atoms.scales
        self._eigenpairs = None
        if isinstance(space, Eigenbasis):
            self._eigenpairs = space.eigenvalues, space.eigenvectors

    def _atoms(self) -> Atoms:
        space: Space
        if self._eigenpairs is None:
            matrix = laplacian(self._weighted_graph, self._symmetric_kind, "both")
            space = Series(matrix, self.max_eigenvalue_)
        else:
            space = Eigenbasis(*self._eigenpairs, self.max_eigenvalue_)
        return Atoms(space, self._kernel_rows, self._inverse_lengths)

    @property
    def _weighted_graph(self) -> Graph:
        return reweighted(self.graph_, self._weighting)

    @property
    def _symmetric_kind(self) -> str:
        return "normalized" if self._kind == "random_walk" else self._kind

    def _roots(self) -> np.ndarray | float:
        """Return the factors that turn the random walk into the normalised kind."""
        if self._kind != "random_walk":
            return 1.0
        if not (degree := degrees(self._weighted_graph)).any():
            return 1.0
        return np.sqrt(np.where(degree > 0, degree / degree[degree > 0].mean(), 1))

    @contextmanager
    def _threads(self) -> Iterator[None]:
        # On a small graph BLAS gains nothing from threads, and idle ones spin.
        is_small = self.graph_.n_nodes <= _SMALL_NODES
        with limit_threads(self.n_jobs), limit_blas(1 if is_small else n_threads()):
            yield
