"""Facts about a spectrum, estimated from random signals without eigenvectors.

The signals have a fixed seed, so each estimate is a function of the graph alone.
"""

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal
from scipy.special import expit

from skgraph._compiled.linalg.lanczos import tridiagonalize
from skgraph._linalg.chebyshev import ChebyshevFilters
from skgraph._linalg.layout import pattern
from skgraph._linalg.series import expand
from skgraph.graph import Graph
from skgraph.graph._laplacians import eigenvalue_bound, laplacian

_LANCZOS_STEPS = 64
_MARGIN = 1.02


def top_of_spectrum(graph: Graph, kind: str) -> float:
    """Return a number that is above all eigenvalues, and 2 for a normalised kind.

    For the combinatorial Laplacian the bound from degrees can be twice too high,
    which would leave a bank's upper bands empty. Lanczos's estimate is too low, but
    by the margin only with probability 1e-7 * sqrt(n_nodes), whatever the graph
    (Kuczyński and Woźniakowski, 1992).
    """
    bound = eigenvalue_bound(graph, kind)
    if kind != "combinatorial" or not (matrix := laplacian(graph, kind, "both")).nnz:
        return bound
    vector = np.random.default_rng(0).standard_normal(graph.n_nodes)
    vectors = vector / np.linalg.norm(vector), np.zeros_like(vector)
    diagonal, norms = np.empty((2, _LANCZOS_STEPS))
    size = tridiagonalize(
        *pattern(matrix), matrix.data / bound, *vectors, diagonal, norms
    )
    estimate = eigvalsh_tridiagonal(diagonal[:size], norms[: size - 1])[-1]
    return bound * min(_MARGIN * float(estimate), 1)


def eigenvalue_distribution(graph: Graph, kind: str, top: float) -> np.ndarray:
    """Return the smoothed share of eigenvalues below 17 even points of [0, top].

    Each share is the trace of a low-pass filter, which is ``z' g(L) z`` on average.
    """
    edges = np.linspace(0, 1, 17)
    steps = expand(lambda x: expit(48 * (edges[1:-1, None] - x / top)), top, order=64)
    matrix = laplacian(graph, "normalized" if kind == "random_walk" else kind, "both")
    probes = random_signs(graph.n_nodes, min(1 + 50_000 // graph.n_nodes, 256))
    passed = np.empty((len(steps), *probes.shape), probes.dtype)
    ChebyshevFilters(matrix, top, steps).analyze(probes, passed)
    shares = (passed * probes).mean(axis=(1, 2), dtype=np.float64).clip(0, 1)
    return np.maximum.accumulate(np.r_[0, shares, 1])


def random_signs(n_nodes: int, n_signals: int) -> np.ndarray:
    """Return white noise of ±1, with a column for each signal."""
    bits = np.random.default_rng(0).integers(2, size=(n_nodes, n_signals), dtype="i1")
    return (2 * bits - 1).astype(np.float32)
