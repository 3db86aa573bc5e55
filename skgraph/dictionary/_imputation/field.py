"""A Gaussian field on a graph, whose precision is sparse but for a part of low rank."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from skgraph._compiled.linalg.product import COST
from skgraph._compiled.threads import map_blocks
from skgraph._linalg.conjugate_gradients import conjugate_gradients
from skgraph._linalg.layout import reordered
from skgraph._linalg.product import multiply
from skgraph.graph import Graph
from skgraph.graph._cache import per_graph
from skgraph.graph._laplacians import laplacian

_BLOCK_ENTRIES, _NARROWEST_BLOCK = 400_000, 16


@dataclass(kw_only=True)
class Field:
    """Signals are columns here. L is the normalised Laplacian.

    The precision over the nodes is ``leak + L + stiffness L^2``, less each pattern's
    share of it along that pattern. Over the signals it is ``1 + inertia L_time``.
    """

    patterns: np.ndarray
    shares: np.ndarray
    stiffness: float = 0.0
    leak: float = 0.01
    inertia: float = 0.0

    def smoothness(
        self, matrix: sparse.csr_array, dtype: Any
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Return the product with the sparse part of the precision, given L."""
        # An isolated node has a row of zeros, and would be all but free.
        leaks = (self.leak + (matrix.diagonal() == 0)).astype(dtype)
        matrix, product = matrix.astype(dtype), partial(multiply, parallel=False)
        if not self.stiffness:
            return partial(product, matrix + sparse.diags_array(leaks, format="csr"))
        return lambda x: product(
            matrix, product(matrix, x, self.stiffness, x), 1.0, leaks[:, None] * x
        )

    def solve(
        self, graph: Graph, x: np.ndarray, missing: np.ndarray, **options: Any
    ) -> bool:
        """Impute ``x`` in place by its expected values; tell if that converged."""
        order, matrix = _permutation(graph).indices, _local_laplacian(graph)
        precision = self._precision(matrix, self.patterns[order], x.dtype)
        n_signals, jointly = x.shape[1], bool(self.inertia)
        width = _NARROWEST_BLOCK * max(_BLOCK_ENTRIES // len(x) // _NARROWEST_BLOCK, 1)
        width = n_signals if jointly else width

        def solve_block(block: int) -> bool:
            part = np.s_[order, block * width : (block + 1) * width]
            values, steps = x[part], missing[part].astype(x.dtype)
            converged, _ = conjugate_gradients(
                precision, values, steps, jointly=jointly, **options
            )
            x[part] = values
            return converged

        def task(start: int, stop: int) -> list[bool]:
            return [solve_block(block) for block in range(start, stop)]

        work = COST * matrix.nnz * n_signals * options["max_steps"]
        return all(map(all, map_blocks(task, -(-n_signals // width), work)))

    def _precision(
        self, matrix: sparse.csr_array, patterns: np.ndarray, dtype: Any
    ) -> Callable[[np.ndarray], np.ndarray]:
        smoothness, pulls = self.smoothness(matrix, dtype), patterns
        if self.shares.size:
            pulls = self.smoothness(matrix, np.float64)(patterns.astype(np.float64))
            whitener = np.linalg.inv(np.linalg.cholesky(patterns.T @ pulls)).T
            pulls = (pulls @ (whitener * np.sqrt(self.shares))).astype(dtype)

        def precision(x: np.ndarray) -> np.ndarray:
            image = smoothness(x)
            if self.shares.size:
                image -= pulls @ (pulls.T @ x)
            if self.inertia:
                changes = self.inertia * np.diff(image, axis=1)
                image[:, 1:] += changes
                image[:, :-1] -= changes
            return image

        return precision


@per_graph
def _permutation(graph: Graph) -> sparse.csr_array:
    """Put neighbours near each other in memory, so that products hit the cache."""
    order = reverse_cuthill_mckee(laplacian(graph, "normalized").copy(), True)
    return sparse.eye_array(len(order), format="csr")[order]


@per_graph
def _local_laplacian(graph: Graph) -> sparse.csr_array:
    return reordered(laplacian(graph, "normalized"), _permutation(graph).indices)
