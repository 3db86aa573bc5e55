"""Two ways to hold a kernel on a graph as a vector, on which its atoms are linear.

A *function* is such a vector: the gains at all eigenvalues, or a Chebyshev series.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebmul
from scipy import sparse

from skgraph._compiled.dictionary import local
from skgraph._compiled.jit import frozen
from skgraph._compiled.linalg.product import COST
from skgraph._compiled.threads import map_blocks
from skgraph._linalg.chebyshev import ChebyshevFilters
from skgraph._linalg.layout import by_rings, pattern
from skgraph._linalg.series import Responses, expand, expand_within, on_grid
from skgraph.graph import Graph
from skgraph.graph._laplacians import laplacian
from skgraph.graph._samplers.k_hop import k_hop
from skgraph.spectral._filters.estimates import random_signs, top_of_spectrum
from skgraph.spectral._filters.exact import ExactFilters, diagonalize, require_room
from skgraph.spectral._wavelets.thresholding import noise_gains

# The error in a gain, relative to the largest, where a series stands in for a kernel.
_TOL = 1e-3
# Beyond this many multiply-adds the lengths of atoms are estimated.
_MAX_LISTING_WORK = 5e9
_N_PROBES = 8
# Up to these sizes eigenvectors are the faster way to apply the kernels.
_EXACT_NODES = {"polynomial": 500, "gaussian": 1500, "fixed": 1500}

Patch = tuple[np.ndarray | slice, Any, np.ndarray]


@dataclass
class Eigenbasis:
    """Kernels as their gains at the eigenvalues of a symmetric Laplacian."""

    eigenvalues: np.ndarray
    eigenvectors: np.ndarray
    top: float

    @property
    def n_nodes(self) -> int:
        return len(self.eigenvalues)

    def functions(self, responses: Responses, order: int | None = None) -> np.ndarray:
        """Return a function for each response; ``order`` is their degree, if known."""
        return responses(self.eigenvalues.clip(0, self.top))

    def filters(self, functions: np.ndarray) -> ExactFilters:
        return ExactFilters(self.eigenvectors, np.ones(self.n_nodes), functions)

    def gains(self, functions: np.ndarray) -> np.ndarray:
        """Return the gains of each function at points that cover the spectrum."""
        return functions

    def squared_lengths(self, functions: np.ndarray) -> np.ndarray:
        """Return those of each function's atoms, of shape (n_functions, n_nodes)."""
        return functions**2 @ (self.eigenvectors**2).T

    def overlaps(self, functions: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Return the Gram matrix of the atoms on a node, summed by ``shares``."""
        return functions * (shares @ self.eigenvectors**2) @ functions.T

    def around(self, centres: np.ndarray, order: int) -> Patch:
        """Return the nodes that atoms reach, their space, and the centres' places."""
        return slice(None), self, centres


@dataclass
class Series:
    """Kernels as Chebyshev series in a symmetric Laplacian. Methods are as above."""

    matrix: sparse.csr_array
    top: float
    _diagonals: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    _reaches: dict[int, float] = field(default_factory=dict)

    @property
    def n_nodes(self) -> int:
        return self.matrix.shape[0]

    @property
    def operator(self) -> tuple[Any, ...]:
        """The Laplacian as the loops of `local` take it."""
        return *pattern(self.matrix), frozen(self.matrix.data), 2 / self.top

    def functions(self, responses: Responses, order: int | None = None) -> np.ndarray:
        if order is not None:
            return expand(responses, self.top, order)
        series = expand_within(responses, self.top, _TOL)
        if series is None:
            raise ValueError(
                "No polynomial comes close to these kernels: one has a jump or a very "
                "narrow peak. Use smoother ones, or method='exact'."
            )
        return series

    def filters(self, functions: np.ndarray) -> ChebyshevFilters:
        return ChebyshevFilters(self.matrix, self.top, functions)

    def gains(self, functions: np.ndarray) -> np.ndarray:
        return on_grid(functions)

    def squared_lengths(self, functions: np.ndarray) -> np.ndarray:
        order, n_nodes = functions.shape[1] - 1, self.n_nodes
        if self._diagonals.shape[1] <= 2 * order:
            if not self.can_list_atoms(order):
                filters = self.filters(functions)
                return noise_gains(filters, len(functions), n_nodes) ** 2
            self._diagonals = np.empty((n_nodes, 2 * order + 1))
            fill = partial(local.diagonals, self.operator, self._diagonals)
            self._for_all_centres(fill, order)
        squares: list[Any] = [chebmul(series, series) for series in functions]
        return np.array([self._diagonals[:, : len(s)] @ s for s in squares])

    def overlaps(self, functions: np.ndarray, shares: np.ndarray) -> np.ndarray:
        probes = random_signs(self.n_nodes, _N_PROBES) * np.sqrt(shares)[:, None]
        passed = np.empty((len(functions), *probes.shape))
        self.filters(functions).analyze(probes, passed)
        passed = passed.reshape(len(functions), -1)
        return passed @ passed.T / _N_PROBES

    def around(self, centres: np.ndarray, order: int) -> Patch:
        if not 0 < len(centres) * self.reach(order) < 1:
            return slice(None), self, centres
        near = k_hop(self.matrix, centres, order)
        space = Series(self.matrix[near.nodes][:, near.nodes], self.top)
        return near.nodes, space, near.places(centres)

    def reach(self, n_hops: int) -> float:
        """Return the share of the nodes within some hops of a typical one."""
        if n_hops not in self._reaches:
            probes = np.linspace(0, self.n_nodes - 1, _N_PROBES).astype(int)
            sizes = [len(k_hop(self.matrix, [i], n_hops).nodes) for i in probes]
            self._reaches[n_hops] = float(np.mean(sizes)) / self.n_nodes
        return self._reaches[n_hops]

    def can_list_atoms(self, order: int) -> bool:
        """Tell whether there is time to go through all atoms of some degree."""
        return self._work(order) <= _MAX_LISTING_WORK

    def weighted_squares(
        self, functions: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return `squared_lengths` under each row of ``weights``, on a first axis."""
        out = np.empty((self.n_nodes, len(functions), len(weights)))
        arrays = frozen(functions), frozen(weights.T, out.dtype), out
        fill = partial(local.weighted_squares, self.operator, *arrays)
        self._for_all_centres(fill, functions.shape[1] - 1)
        return out.T

    def _for_all_centres(self, fill: Callable[[np.ndarray], None], order: int) -> None:
        """Take neighbours in turn, whose atoms read much the same memory."""
        centres = by_rings(self.matrix)
        centres = np.arange(self.n_nodes) if centres is None else centres
        work = COST * self._work(order)
        map_blocks(lambda start, stop: fill(centres[start:stop]), self.n_nodes, work)

    def _work(self, order: int) -> int:
        entries = self.matrix.nnz + self.n_nodes
        return int(order * self.reach(order) * entries * self.n_nodes)


Space = Eigenbasis | Series


def choose_space(graph: Graph, kind: str, family: str, method: str) -> Space:
    """Return the space that ``method`` asks for, or the faster one for a family."""
    is_table = family == "nonparametric"
    if is_table and method == "chebyshev":
        raise ValueError(
            "Non-parametric kernels have a gain for each eigenvalue, so they need "
            "the eigenvectors. Use method='auto', or kernel='polynomial'."
        )
    limit = _EXACT_NODES.get(family, 0) if method == "auto" else 0
    if not (is_table or method == "exact" or graph.n_nodes <= limit):
        return Series(laplacian(graph, kind, "both"), top_of_spectrum(graph, kind))
    remedy = "Use kernel='polynomial' and method='auto', which need no eigenvectors."
    require_room(graph, "A dictionary in the eigenbasis", remedy)
    return Eigenbasis(*diagonalize(graph, kind)[:2], top_of_spectrum(graph, kind))
