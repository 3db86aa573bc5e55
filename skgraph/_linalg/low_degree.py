"""Nodes whose edges are nearly weightless, as outliers' are under a Gaussian kernel.

The random walk's eigenvectors are the normalised Laplacian's over the roots of the
degrees. At a low-degree node that division turns the solver's error into huge values.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from skgraph.graph import Graph
from skgraph.graph._laplacians import degrees

# With degrees this many times apart, a full basis has lost half of its digits.
MAX_SPREAD = 1e14

_LOW_ROOT = 1e-3  # relative to the median root of a degree
_DAMPING = 1e-8


def degree_spread(graph: Graph) -> float:
    """Return the largest degree over the smallest that is not 0."""
    values = degrees(graph)
    return float(values.max()) / float(values[values > 0].min()) if values.any() else 1


def require_basis(graph: Graph, kind: str, remedy: str) -> None:
    """Refuse to expand signals in eigenvectors that round-off has spoilt."""
    if kind == "random_walk" and (spread := degree_spread(graph)) > MAX_SPREAD:
        raise ValueError(
            f"The largest degree is {spread:.0e} times the smallest, so round-off "
            f"would swamp the random walk's eigenvectors at the weakest nodes. {remedy}"
        )


def fix_entries(
    matrix: sparse.csr_array,
    roots: np.ndarray,
    values: np.ndarray,
    vectors: np.ndarray,
    tol: float,
) -> None:
    """Work out the small entries at low-degree nodes from those of their neighbours.

    ``matrix`` is the normalised Laplacian of some components, and the other arrays
    have a first axis for these. ``vectors``, solved to ``tol``, changes in place.
    """
    is_low_degree = roots < _LOW_ROOT * np.median(roots, axis=1, keepdims=True)
    if not is_low_degree.any():
        return
    scale, small = roots.ravel(), np.clip(10 * tol, 1e-6, 1e-2)
    walk = sparse.diags_array(1 / scale) @ matrix @ sparse.diags_array(scale)
    for value, vector in zip(values.T, np.moveaxis(vectors, 2, 0), strict=True):
        is_lost = is_low_degree & (np.abs(vector) < small)
        if not is_lost.any():
            continue
        lost = np.flatnonzero(is_lost)
        rows, known = walk[lost], np.where(is_lost, 0, vector / roots).ravel()
        # The imaginary part keeps the system regular if the lost nodes have this
        # eigenvalue too, and changes the real part of the solution in second order.
        shift = value[lost // roots.shape[1]] + 1j * _DAMPING
        system = (rows[:, lost] - sparse.diags_array(shift)).tocsc()
        found = spsolve(system, -(rows @ known)).real * scale[lost]
        is_sound = np.abs(found) < 2 * small
        vector[is_lost] = np.where(is_sound, found, vector[is_lost])
