"""From kernels to filters on one graph: reading ``kernel=``, and picking a method."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from skgraph._linalg.chebyshev import ChebyshevFilters
from skgraph._linalg.low_degree import MAX_SPREAD, degree_spread
from skgraph._linalg.series import MAX_ORDER, Responses, expand, expand_within, on_grid
from skgraph.graph import Graph
from skgraph.graph._cache import per_graph
from skgraph.graph._laplacians import laplacian
from skgraph.graph._operators import loopless_weights, normalized
from skgraph.kernels import Kernel
from skgraph.spectral._filters.estimates import random_signs
from skgraph.spectral._filters.exact import ExactFilters, diagonalize

Filters = ChebyshevFilters | ExactFilters
Design = dict[str, Any]
"""The plain values from which `build` makes filters. Estimators store these."""

# Diagonalising takes a few hundredths of a second, and a few seconds.
_SMALL_NODES = 500
_FEASIBLE_NODES = 3000
_MAX_GROWTH = 100


def design(
    graph: Graph,
    kind: str,
    responses: Responses,
    top: float,
    *,
    method: str,
    order: Any,
    tol: float,
) -> Design:
    """Decide how to apply kernels to a Laplacian whose spectrum ends below ``top``."""
    if method != "exact" and order != "auto":
        return {"top": top, "coefficients": expand(responses, top, order)}
    is_uneven = kind == "random_walk" and degree_spread(graph) > MAX_SPREAD
    suits_exact = graph.n_nodes <= _SMALL_NODES and not is_uneven
    if method == "chebyshev" or (method == "auto" and not suits_exact):
        coefficients = expand_within(responses, top, tol)
        if coefficients is not None:
            return {"top": top, "coefficients": coefficients}
        if method == "chebyshev" or graph.n_nodes > _FEASIBLE_NODES or is_uneven:
            raise ValueError(
                f"No polynomial of order up to {MAX_ORDER} is within tol={tol} "
                f"of the kernel on [0, {top:.4g}]: it has a jump, a corner or a very "
                "narrow peak. Use a smoother one, such as kernels.LowPass for a step, "
                "raise tol, or choose the order yourself, as in order=50."
            )
    eigenvalues, eigenvectors, scale = diagonalize(graph, kind)
    gains = responses(eigenvalues.clip(0, top))
    return {"eigenvectors": eigenvectors, "scale": scale, "gains": gains}


def build(design: Design, graph: Graph, kind: str, direction: str = "both") -> Filters:
    """Return the filters of a design."""
    if "gains" in design:
        return ExactFilters(**design)
    series = design["top"], design["coefficients"]
    # Without isolated nodes the diagonal is all ones, and is cheaper left unstored.
    if kind == "normalized":
        adjacency = _normalized_adjacency(graph, direction)
        if np.diff(adjacency.indptr).all():
            return ChebyshevFilters(adjacency, *series, is_adjacency=True)
    return ChebyshevFilters(laplacian(graph, kind, direction), *series)


def require_bounded(design: Design, graph: Graph, kind: str) -> None:
    """Refuse filters that blow signals up far beyond their gains.

    The random walk is not symmetric, so that can happen, by up to the root of the
    spread of the degrees. It takes weights that keep falling along a long path.
    """
    if kind != "random_walk" or degree_spread(graph) <= _MAX_GROWTH**2:
        return
    is_exact = "gains" in design
    gains = design["gains"] if is_exact else on_grid(design["coefficients"])
    probe = random_signs(graph.n_nodes, 1).astype(np.float64)
    bands = np.empty((len(gains), *probe.shape))
    build(design, graph, kind).analyze(probe, bands)
    if not np.abs(bands).max() <= _MAX_GROWTH * np.abs(gains).max():
        raise ValueError(
            "The weights are so uneven that under the random walk this kernel turns a "
            f"signal of size 1 into one of size {np.abs(bands).max():.0e}. Use "
            "laplacian='combinatorial', or a smoother kernel."
        )


@per_graph
def _normalized_adjacency(graph: Graph, direction: str) -> sparse.csr_array:
    return normalized(loopless_weights(graph, direction), np.float64)


def own_copy(kernel: Any, names: Mapping[str, type]) -> Any:
    """Return the kernel that a name stands for, or a copy of one with parameters."""
    if isinstance(kernel, str):
        return names[kernel]()
    if isinstance(kernel, list | tuple):
        return [own_copy(one, {}) if callable(one) else one for one in kernel]
    if isinstance(kernel, type):
        raise ValueError(f"kernel is a class. Pass an instance: {kernel.__name__}().")
    return clone(kernel) if hasattr(kernel, "get_params") else kernel


def gains_of(kernel: Any, eigenvalues: np.ndarray) -> np.ndarray:
    """Call one kernel, which may be any function of a user's."""
    try:
        with np.errstate(all="ignore"):
            gains = np.broadcast_to(kernel(eigenvalues.copy()), eigenvalues.shape)
    except (TypeError, ValueError) as error:
        if isinstance(kernel, Kernel):
            raise
        raise ValueError(
            "A kernel maps an array of eigenvalues to as many gains, but "
            f"{kernel!r:.60} does not ({error}). Wrap a function of one number in "
            "np.vectorize; a whole bank goes to GraphWaveletTransform(kernel=bank)."
        ) from error
    if (is_bad := ~np.isfinite(gains) | np.iscomplex(gains)).any():
        raise ValueError(
            f"The kernel gives {gains[is_bad][0]} at eigenvalue "
            f"{eigenvalues[is_bad][0]:.4g}, and gains must be real and finite. Every "
            "Laplacian has eigenvalue 0, so write 1 / (x + 0.01) for 1 / x."
        )
    return gains.real.astype(np.float64)
