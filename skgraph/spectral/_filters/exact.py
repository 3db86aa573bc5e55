"""Filters applied in the Fourier basis, for graphs small enough to diagonalise."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skgraph._linalg.low_degree import require_basis
from skgraph._linalg.series import power
from skgraph._memory import require_memory
from skgraph.graph import Graph
from skgraph.graph._laplacians import degrees, laplacian


@dataclass(frozen=True)
class ExactFilters:
    """A bank ``g_b(L) = S⁻¹ U g_b(Λ) Uᵀ S``, with the methods of the Chebyshev one."""

    eigenvectors: np.ndarray
    scale: np.ndarray
    """The diagonal of S: roots of degrees for the random walk, and otherwise ones."""
    gains: np.ndarray
    """Of shape (n_bands, n_nodes)."""

    def analyze(self, x: np.ndarray, out: np.ndarray, rows: Any = None) -> np.ndarray:
        """Set ``out[b]`` to ``g_b(L) x``, or to the given rows of that."""
        forward, backward, gains = self._factors(x.dtype)
        spectra = forward @ x
        backward = backward if rows is None else backward[rows]
        for band, gain in zip(out, gains, strict=True):
            np.matmul(backward * gain, spectra, out=band)
        return out

    def synthesize(self, given: np.ndarray) -> np.ndarray:
        """Return the sum of ``g_b(L) given[b]``."""
        forward, backward, gains = self._factors(given.dtype)
        pairs = zip(gains[..., None], given, strict=True)
        return backward @ sum(gain * forward @ band for gain, band in pairs)

    def invert(self, given: np.ndarray) -> np.ndarray:
        """Return the signals whose bands are nearest to the given ones."""
        return replace(self, gains=self.gains / power(self.gains)).synthesize(given)

    def around(self, rows: np.ndarray) -> None:
        """Return no part of the graph, since any row may depend on all nodes."""

    def _factors(self, dtype: np.dtype) -> list[np.ndarray]:
        vectors, scale = self.eigenvectors, self.scale
        factors = vectors.T * scale, vectors / scale[:, None], self.gains
        return [factor.astype(dtype, copy=False) for factor in factors]


def require_room(graph: Graph, job: str, remedy: str) -> None:
    """Refuse a job on a graph that is too large to `diagonalize`."""
    n_nodes = graph.n_nodes
    require_memory(5 * 8 * n_nodes**2, f"{job} on {n_nodes:,} nodes", remedy)


def diagonalize(graph: Graph, kind: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return all eigenvalues, and the eigenvectors and scale of `ExactFilters`."""
    require_basis(graph, kind, "Use method='chebyshev' or laplacian='combinatorial'.")
    scale = np.ones(graph.n_nodes)
    if kind == "random_walk":
        kind, scale = "normalized", np.sqrt(degrees(graph))
        scale[scale == 0] = 1
    eigenvalues, eigenvectors = np.linalg.eigh(laplacian(graph, kind, "both").toarray())
    # Round-off would put the zeros on either side of a kernel's edge at 0.
    eigenvalues[eigenvalues < 1e-14 * eigenvalues[-1]] = 0
    return eigenvalues, eigenvectors, scale
