"""The linear system of wavelet domain adaptation, solved without forming it."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from skgraph._linalg.chebyshev import ChebyshevFilters
from skgraph._linalg.conjugate_gradients import conjugate_gradients
from skgraph._linalg.layout import by_rings, inverted, reordered
from skgraph._linalg.product import multiply

# Below this variance, differences between scores may be the solver's error.
_FLAT = 1e-6


def adapt(
    filters: ChebyshevFilters,
    laplacian: sparse.csr_array,
    degrees: np.ndarray,
    pairs: np.ndarray,
    votes: np.ndarray,
    *,
    coupling: float,
    smoothness: float,
    tol: float,
    max_iter: int,
) -> tuple[np.ndarray, int]:
    """Return each node's score for each class, and the number of iterations.

    Source and target are parts of one graph. ``pairs`` holds their matched nodes, and
    ``votes[i, c]`` the weight with which node i is labelled c.

    The wavelets are the random walk's, which give a constant no detail whatever the
    degrees. In the unknowns ``sqrt(degrees) * scores`` they are those of the
    normalised ``laplacian``, as in ``filters``, and the system is symmetric.
    """
    places: Any = slice(None)
    if (order := by_rings(laplacian)) is not None:
        places, degrees, votes = inverted(order), degrees[order], votes[order]
        laplacian, pairs = reordered(laplacian, order), places[pairs]
        filters = replace(filters, matrix=reordered(filters.matrix, order))
    roots = np.sqrt(degrees)
    n_pairs, n_bands = len(pairs), len(filters.coefficients)
    differences = sparse.csr_array(
        (([1, -1] / roots[pairs]).ravel(), pairs.ravel(), 2 * np.arange(n_pairs + 1)),
        shape=(n_pairs, len(votes)),
    )
    mismatch = coupling * (differences.T @ differences).tocsr()
    trust = votes.sum(axis=1) / degrees
    local = sparse.diags_array(trust, format="csr") + smoothness * laplacian
    matched = np.unique(pairs)
    among_matched = mismatch[matched][:, matched]
    found = np.empty((n_bands, len(matched), votes.shape[1]))
    bands = np.zeros((n_bands, *votes.shape))

    def system(scores: np.ndarray) -> np.ndarray:
        if not coupling:
            return multiply(local, scores)
        for band, rows in zip(
            bands, filters.analyze(scores, found, matched), strict=True
        ):
            band[matched] = multiply(among_matched, rows)
        image = filters.synthesize(bands)
        return multiply(local, scores, 1, image, image)

    # A bank's squared gains sum to about 1, so that is roughly an atom's energy.
    diagonal = (trust + smoothness + mismatch.diagonal())[:, None]
    solution = np.zeros_like(votes)
    is_done, n_iter = conjugate_gradients(
        system,
        solution,
        1 / diagonal,
        max_steps=max_iter,
        tol=tol,
        target=votes / roots[:, None],
        jointly=False,
    )
    if not is_done:
        warnings.warn(
            f"The scores did not reach tol={tol} in max_iter={max_iter} iterations. "
            "Raise max_iter, or bring coupling and smoothness closer to each other.",
            ConvergenceWarning,
            stacklevel=4,
        )
    return (solution / roots[:, None])[places], n_iter


def sharpening(scores: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the scores' mean, and the factor that gives them the labels' variance.

    Far from a few labels, smooth scores are nearly constant. Their level then says
    which class had the best connected labels, and only their departures from it tell
    nodes apart. Scores that no label reaches are left out.
    """
    reached = scores.any(axis=1, keepdims=True)
    if not reached.any():
        return np.zeros(len(shares)), 1.0
    mean = scores.mean(axis=0, where=reached)
    variance = ((scores - mean) ** 2).mean(axis=0, where=reached).sum()
    wanted = max(shares @ (1 - shares), 0)
    return mean, float(np.sqrt(wanted / max(variance, _FLAT)))
