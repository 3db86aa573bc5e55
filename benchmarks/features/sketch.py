"""Neighbourhood features as one would write them with pandas and SciPy."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import KFold
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd


def sketch(adjacency, table, y, train, n_components=0):
    """Return columns for all nodes. Those of labels are out of fold for ``train``."""
    x = pd.get_dummies(pd.DataFrame(table)).astype(float)
    adjacency = sparse.csr_array(adjacency - sparse.diags_array(adjacency.diagonal()))
    nodes, neighbors = adjacency.nonzero()
    near = x.iloc[neighbors].groupby(nodes).agg(["mean", "max", "min"]).reindex(x.index)
    means = near.xs("mean", axis=1, level=1)
    further = means.iloc[neighbors].groupby(nodes).mean().reindex(x.index)

    steps, degrees = normalize(adjacency, "l1"), adjacency.sum(axis=1)
    ranks = np.ones(len(x))
    for _ in range(50):
        ranks = 0.15 + 0.85 * steps.T @ ranks

    labels = _label_means(steps, y, train)
    for others, fold in KFold(10, shuffle=True, random_state=0).split(train):
        labels[train[fold]] = _label_means(steps, y, train[others])[train[fold]]
    columns = [x, near, further, degrees, ranks, steps @ degrees, labels]
    if n_components:
        roots = sparse.diags_array(degrees.clip(1) ** -0.5)
        vectors, *_ = randomized_svd(
            roots @ adjacency @ roots, n_components, random_state=0
        )
        columns.append(normalize(vectors))
    return np.column_stack(columns)


def _label_means(steps, y, known):
    sums, means = np.zeros((len(y), 2)), []
    sums[known, 0], sums[known, 1] = y[known], 1
    for _ in range(3):
        sums = steps @ sums
        means.append(sums[:, 0] / np.where(sums[:, 1], sums[:, 1], np.nan))
    return np.column_stack(means)
