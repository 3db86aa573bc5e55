"""Imputation from a code and from the neighbours, in shares that are validated.

A few atoms cannot describe every signal, least of all if learned from few.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from skgraph.dictionary._codes.omp import few_rows
from skgraph.graph import Graph
from skgraph.graph._laplacians import laplacian

_N_FOLDS = 8
_ENOUGH_READINGS = 2000


def alternatives(signals: np.ndarray, offsets: np.ndarray, graph: Graph) -> np.ndarray:
    """Return three plain estimates of each value, none of which reads that value.

    They are the offset, the neighbours' mean, and the offset plus the neighbours'
    mean deviation from theirs. A signal's mean stands in for missing neighbours.
    """
    matrix = laplacian(graph, "random_walk")
    weights = (sparse.diags_array(matrix.diagonal()) - matrix).T
    is_read = ~np.isnan(signals)
    totals = is_read @ weights
    deviations = np.where(is_read, signals - offsets, 0)
    shifts = deviations.sum(axis=1, keepdims=True) / is_read.sum(axis=1)[:, None].clip(
        1
    )

    def mean(values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        out = np.broadcast_to(otherwise, signals.shape).copy()
        return np.divide(values @ weights, totals, out=out, where=totals > 0)

    nearby = mean(np.where(is_read, signals, 0), offsets + shifts)
    levels = np.broadcast_to(offsets, signals.shape)
    return np.array([levels, nearby, offsets + mean(deviations, shifts)])


def learn_shares(
    signals: np.ndarray,
    levels: Callable[[np.ndarray], np.ndarray],
    graph: Graph,
    estimate: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Return the share of each of the `alternatives`; the code has the rest."""
    from scipy.optimize import nnls  # slow to import

    rows = few_rows(signals)
    sample, shown = signals[rows], signals.copy()
    is_read = ~np.isnan(sample)
    folds = np.full(sample.shape, -1)
    folds[is_read] = np.random.default_rng(1).integers(_N_FOLDS, size=is_read.sum())
    n_needed = -(-_ENOUGH_READINGS * _N_FOLDS // max(is_read.sum(), 1))
    errors = []
    for fold in range(min(n_needed, _N_FOLDS)):
        is_hidden = folds == fold
        shown[rows] = np.where(is_hidden, np.nan, sample)
        if np.isnan(shown).all():
            return np.zeros(3)
        # Offsets that had seen the hidden readings would look better than they are.
        offsets = levels(shown)
        guesses = [estimate(shown[rows], offsets)]
        guesses += list(alternatives(shown[rows], offsets, graph))
        errors.append([(guess - sample)[is_hidden] for guess in guesses])
    table = np.hstack(errors).T
    if not table.any():
        return np.zeros(3)
    # The least error over shares that sum to 1, as in least-distance programming.
    table = np.vstack([table / np.linalg.norm(table), np.ones(4)])
    shares = nnls(table, np.r_[np.zeros(len(table) - 1), 1])[0]
    return shares[1:] / shares.sum()
