"""Ways to impute. Each takes a task and returns its relative squared error."""

import warnings
from functools import partial

import numpy as np
from scipy.sparse.csgraph import laplacian

TIKHONOV_STRENGTHS = 0.001, 0.01, 0.1, 1, 10
SHRINKAGES = 0.01, 0.03, 0.1, 0.2, 0.4


def ours(task, *, device=None, **parameters):
    from skgraph import GraphImputer

    imputer = GraphImputer(graph=task.adjacency, **parameters)
    return task.error(imputer.fit_transform(task.X))


def knn(task, *, device=None):
    from sklearn.impute import KNNImputer

    return task.error(_on_seen_nodes(KNNImputer().fit_transform, task))


def iterative(task, *, device=None):
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    imputer = IterativeImputer(max_iter=5, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return task.error(_on_seen_nodes(imputer.fit_transform, task))


def tikhonov(task):
    """Smooth the deviations from each node's mean; the hidden values pick how much."""
    matrix, deviations = laplacian(task.adjacency.toarray()), task.X - task.means

    def smoothed(strength, row):
        system = strength * matrix + np.diag(~np.isnan(row) + 1e-6)
        return np.linalg.solve(system, np.nan_to_num(row))

    return min(
        task.error(task.means + list(map(partial(smoothed, strength), deviations)))
        for strength in TIKHONOV_STRENGTHS
    )


def gaussian_em(task, shrinkage=0.03):
    """Run 20 rounds of EM, shrinking the covariance to a multiple of the identity."""
    from skgraph.dictionary._imputation.em import conditioned

    missing, means = np.isnan(task.X), task.means
    variances = np.ma.masked_invalid(task.X).var(axis=0)
    target = variances[variances > 0].mean() * np.eye(len(means))
    covariance = np.cov(np.where(missing, means, task.X).T, bias=True)
    for _ in range(20):
        precision = np.linalg.inv((1 - shrinkage) * covariance + shrinkage * target)
        centred, doubt = conditioned(task.X - means, missing, precision)
        filled = centred + means
        means = filled.mean(axis=0)
        covariance = np.cov(filled.T, bias=True) + doubt / len(filled)
    return task.error(filled)


def best_gaussian_em(task):
    """Let the hidden values pick the shrinkage, as no user could."""
    return min(gaussian_em(task, shrinkage) for shrinkage in SHRINKAGES)


def linear_in_time(task):
    import pandas as pd

    filled = pd.DataFrame(task.X).interpolate(limit_direction="both").to_numpy()
    return task.error(np.where(np.isnan(filled), task.means, filled))


def _on_seen_nodes(fill, task):
    """scikit-learn drops columns with no reading, so they get the overall mean."""
    seen = ~np.isnan(task.X).all(axis=0)
    filled = np.tile(task.means, (len(task.X), 1))
    filled[:, seen] = fill(task.X[:, seen])
    return filled


def ours_sparse(task, **options):
    return ours(task, method="sparse", **options)
