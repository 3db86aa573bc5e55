"""The effects on stored trees and linear models are Shapley values, by enumeration."""

from dataclasses import replace
from itertools import combinations
from math import comb, inf

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skgraph.neural._auto.linear import LinearModel
from skgraph.neural._auto.problems import Problem
from skgraph.neural._auto.trees import BoostedTrees
from skgraph.neural._explanation.shapley import LinearShapley, TreeShapley

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 5)).astype(np.float32)
Y = np.digitize(X[:, 0] * X[:, 1] + X[:, 2] + RNG.normal(size=400), [-0.5, 0.5])
X[RNG.random(X.shape) < 0.15] = np.nan
PROBLEMS = [Problem(np.arange(3), True, (X, Y, np.ones(400)), ())]
WEIGHTS = RNG.normal(size=(6, 3))


def by_enumeration(worth, n_features=5):
    values = np.zeros(n_features)
    for size in range(n_features):
        for given in combinations(range(n_features), size):
            for j in set(range(n_features)) - set(given):
                gain = worth([*given, j]) - worth(list(given))
                values[j] += gain / (n_features * comb(n_features - 1, size))
    return values


def expected_leaf(trees, node, x, given, rows):
    """At an unknown feature, go both ways, by the training rows that get there."""
    feature, left, right, missing = trees.links[node]
    if feature < 0:
        return trees.values[node]

    def child(values):
        side = np.where(values > trees.values[node], right, left)
        return np.where(np.isnan(values), missing, side)

    parts = {side: rows[child(rows[:, feature]) == side] for side in (left, right)}
    shares = {side: len(part) / len(rows) for side, part in parts.items()}
    if feature in given:
        shares = {int(child(x[feature])): 1}
    return sum(
        s * expected_leaf(trees, n, x, given, parts[n]) for n, s in shares.items()
    )


@pytest.fixture(scope="module")
def trees():
    params = {"max_iter": 2, "learning_rate": 0.3, "min_samples_leaf": 8}
    return BoostedTrees.fit(PROBLEMS, 3, params, inf)


def test_trees(trees):
    shapley = TreeShapley.of(trees)
    assert shapley.depth > 5  # so features repeat on a path
    assert_allclose(shapley.base, trees(X).mean(axis=0))
    for x, weights, found in zip(X, WEIGHTS, shapley(X[:3], WEIGHTS), strict=False):

        def worth(given, x=x, weights=weights):
            leaves = [
                expected_leaf(trees, root, x, given, X) for root in trees.roots[:, 0]
            ]
            return weights[trees.roots[:, 1]] @ leaves

        assert_allclose(found, by_enumeration(worth), atol=1e-10)


def test_trees_that_were_stored_without_counts_add_up_too(trees):
    shapley = TreeShapley.of(replace(trees, counts=None))
    change = ((trees(X[:6]) - shapley.base) * WEIGHTS).sum(axis=1)
    assert_allclose(shapley(X[:6], WEIGHTS).sum(axis=1), change)


def test_the_linear_model():
    model = LinearModel.fit(PROBLEMS, 3, {"penalties": [[1.0]]}, inf)
    for x, weights, found in zip(
        X, WEIGHTS, LinearShapley(model)(X[:6], WEIGHTS), strict=False
    ):

        def worth(given, x=x, weights=weights):
            row = np.where(np.isin(range(5), given), x, model.medians)
            return model(row[None])[0] @ weights

        assert_allclose(found, by_enumeration(worth), atol=1e-6)
