"""Each default node estimator beside its trivial baselines."""

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import average_precision_score, r2_score


def encoded(task):
    """Return the targets as a matrix."""
    if task.is_regression or task.y.ndim == 2:
        return task.y.reshape(len(task.y), -1).astype(float)
    return (task.y[:, None] == np.arange(task.y.max() + 1)).astype(float)


def metric_of(task):
    if task.is_regression:
        return "R²"
    shares = encoded(task).mean(axis=0)
    is_rare = len(shares) == 2 and shares.min() < 0.25
    return "AP" if is_rare or task.y.ndim == 2 else "accuracy"


def score(task, test, predicted):
    """Return points out of 100, given a column for each class, label or target."""
    truth, metric = encoded(task)[test], metric_of(task)
    if metric == "R²":
        return 100 * r2_score(truth, predicted)
    if metric == "accuracy":
        return 100 * np.mean(predicted.argmax(axis=1) == task.y[test])
    first = 0 if task.y.ndim == 2 else 1
    return 100 * average_precision_score(truth[:, first:], predicted[:, first:])


def constant(task, train, test):
    return np.tile(encoded(task)[train].mean(axis=0), (len(test), 1))


def vote(task, train, test):
    """The mean of the labelled neighbours, or of all labels where there is none."""
    near = sp.csr_array(task.adjacency[test][:, train] > 0).astype(float)
    totals = near @ encoded(task)[train] + 1e-3 * constant(task, train, test)
    return totals / (near.sum(axis=1)[:, None] + 1e-3)


def predictions(model, task, train, test):
    from skgraph import Graph

    graph = Graph(task.adjacency, features=task.features)
    model.set_params(graph=graph).fit(train[:, None], task.y[train])
    if task.is_regression:
        return model.predict(test[:, None])[:, None]
    probabilities = np.zeros((len(test), encoded(task).shape[1]))
    probabilities[:, model.classes_] = model.predict_proba(test[:, None])
    return probabilities
