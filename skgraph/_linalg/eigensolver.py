"""Choosing and running a method for the lowest eigenpairs of a connected Laplacian."""

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from skgraph._compat.sklearn import Interval, StrOptions
from skgraph._compiled.linalg.panels import PANEL
from skgraph._compiled.threads import limit_blas
from skgraph._linalg.filtered_subspace import Estimate, block_width, iterate
from skgraph._linalg.layout import inverted, reordered
from skgraph._linalg.polynomial_filters import Inverse, Polynomial, diagonal_bound
from skgraph._memory import fits_in_memory, require_memory
from skgraph._validation.constraints import COUNT
from skgraph.graph._samplers.k_hop import k_hop

SOLVER_CONSTRAINTS = {
    "solver": [StrOptions({"auto", "dense", "chebyshev", "shift_invert"})],
    "tol": [Interval(Real, 0, 1, closed="left")],
    "max_iter": [COUNT],
    "random_state": ["random_state"],
}

# Up to this many nodes, a dense solver takes no longer than the others.
_DENSE_NODES = 400


@dataclass
class Eigensolver:
    """An estimator's settings for eigenvectors, and the most rounds they have taken."""

    method: str = "auto"
    tol: float = 1e-4
    max_iter: int = 100
    random_state: Any = 0
    n_iter: int = 1

    def solve(
        self, matrix: sparse.csr_array, null: np.ndarray, n_wanted: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the lowest eigenvalues and their vectors, leaving out ``null``."""
        n_nodes, width = len(null), block_width(n_wanted)
        is_small = n_nodes <= max(_DENSE_NODES, 8 * width)
        is_dense = is_small if self.method == "auto" else self.method == "dense"
        if is_dense or n_nodes <= 2 * width:
            return _solve_dense(matrix, null, n_wanted)
        require_memory(
            8 * n_nodes * (width + 2 * n_wanted),
            f"Finding {n_wanted:,} eigenvectors for {n_nodes:,} nodes",
            "Ask for fewer, as in n_components=16.",
        )
        order, ring_sizes = _rings(matrix)
        matrix, null = reordered(matrix, order), null[order]
        top = diagonal_bound(matrix)
        matrix.data /= top  # extreme weights would overflow when squared
        # The threads are ours here, and those of BLAS would spin beside them.
        with limit_blas(1):
            found = self._iterate(matrix, null, n_wanted, ring_sizes)
        self.n_iter = max(self.n_iter, found.n_iter)
        if found.excess > 1:
            warnings.warn(
                f"The eigenvectors did not converge in max_iter={self.max_iter} "
                f"rounds: a residual is {found.excess:.2g} times what "
                f"tol={self.tol:g} allows. Raise max_iter or tol, or try "
                "another solver: 'shift_invert' suits the smallest eigenvalues.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return top * found.values, found.vectors.take(inverted(order), axis=0)

    def _iterate(
        self,
        matrix: sparse.csr_array,
        null: np.ndarray,
        n_wanted: int,
        ring_sizes: np.ndarray,
    ) -> Estimate:
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        settings = n_wanted, self.tol, self.max_iter, np.random.default_rng(seed)
        n_bytes, n_steps = _factorisation_cost(matrix, ring_sizes, n_wanted)
        is_auto = self.method == "auto"
        if self.method == "chebyshev" or (is_auto and not fits_in_memory(n_bytes)):
            return iterate(Polynomial(matrix, null), *settings)
        # A polynomial needs a few steps for each hop across the graph. Uneven
        # weights need more, so it gets no longer than a factorisation would take.
        if is_auto and n_steps > 3 * len(ring_sizes):
            found = iterate(Polynomial(matrix, null), *settings, max_steps=n_steps)
            if found.excess <= 1:
                return found
        Inverse.require_room(n_bytes)
        return iterate(Inverse(matrix, null), *settings)


def lift_null(matrices: np.ndarray, nulls: np.ndarray, top: Any) -> np.ndarray:
    """Move eigenvalue 0 above all others, where it cannot mix with tiny ones."""
    matrices += (1.5 * top * nulls)[..., :, None] * nulls[..., None, :]
    return matrices


def _solve_dense(
    matrix: sparse.csr_array, null: np.ndarray, n_wanted: int
) -> tuple[np.ndarray, np.ndarray]:
    require_memory(
        32 * len(null) ** 2,
        f"A dense eigendecomposition for {len(null):,} nodes",
        "Ask for few eigenvectors, as in n_components=16 with solver='auto'.",
    )
    lifted = lift_null(matrix.toarray(), null, diagonal_bound(matrix))
    options: dict[str, Any] = {"driver": "evd"}
    if 8 * n_wanted < len(null):
        options = {"driver": "evx", "subset_by_index": (0, n_wanted - 1)}
    values, vectors = linalg.eigh(lifted.T, overwrite_a=True, **options)
    return np.maximum(values[:n_wanted], 0), vectors[:, :n_wanted]


def _rings(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Sort the nodes by their hops from an outlying one, and count them at each.

    In that order neighbours lie close in memory, which speeds up all that follows.
    """
    near = k_hop(matrix, k_hop(matrix, [0]).nodes[-1:])
    return near.nodes, np.diff(near.bounds[:-1])


def _factorisation_cost(
    matrix: sparse.csr_array, ring_sizes: np.ndarray, n_wanted: int
) -> tuple[float, float]:
    """Estimate its bytes, and how many steps of a polynomial take as long.

    Each ring separates the graph, and eliminating a separator fills a dense matrix
    of its size. A near-tree has wide rings, but little beyond its cycles fills in.
    """
    n_nodes = matrix.shape[0]
    n_cycles = (matrix.nnz - n_nodes) // 2 - n_nodes + 1
    separator = min(np.average(ring_sizes, weights=ring_sizes), n_cycles)
    n_panels = block_width(n_wanted) / PANEL
    # In nanoseconds, as measured on meshes and roads; only their ratios matter.
    factorising = 5 * separator**3 + 300 * matrix.nnz
    solving, step = 750 * separator**2 * n_panels, 3 * matrix.nnz * n_panels
    return 32 * (separator**2 + 4 * matrix.nnz), (factorising + solving) / step
