"""The self-tuning estimators' trees and linear model, and the regressor."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

from skgraph import (
    AutoNodeClassifier,
    AutoNodeRegressor,
    Graph,
    NeighborhoodFeatures,
    NeighborsGraph,
    with_graph,
)
from skgraph._validation.classes import ClassEncoder
from skgraph._validation.numbers import NumberEncoder
from skgraph._validation.samples import Samples
from skgraph.datasets import make_block_model
from skgraph.neural._auto.linear import LinearModel
from skgraph.neural._auto.problems import problems_of
from skgraph.neural._auto.scorer import Scorer
from skgraph.neural._auto.trees import BoostedTrees

RNG = np.random.default_rng(0)
DATA = make_block_model(900, n_features=3, random_state=0)
ADJACENCY, X, IDS = (
    DATA.graph.adjacency,
    np.array(DATA.graph.features),
    DATA.graph.ids(),
)
INCOMPLETE = np.where(RNG.random(X.shape) < 0.1, np.nan, X)
TABLE = pd.DataFrame(INCOMPLETE, columns=list("abc")).assign(
    plan=RNG.choice(["x", "y"], 900)
)
GRAPH = Graph(ADJACENCY, features=TABLE)
# Trees find this at once, and a briefly trained network does not.
STRIPES = np.floor(2 * np.nan_to_num(INCOMPLETE[:, 0])) % 2 == 1
PARAMS = {"learning_rate": 0.2, "max_iter": 7, "random_state": 0}
BRIEF = {"max_trials": 4, "max_epochs": 40, "random_state": 0}


def encoded(encoder, y, weights=None):
    return encoder.fit(Samples(None, np.arange(len(y)), "both"), y, weights)


def fitted(kind, params, encoder, y, x=INCOMPLETE, weights=None):
    targets, n = encoded(encoder, y, weights), len(encoder.output_names)
    problems = problems_of(encoder.task, n, (x[targets.places], targets))
    return encoder.activate(kind.fit(problems, n, params, math.inf)(x))


@pytest.mark.parametrize("y", [STRIPES, DATA.target])
def test_stored_trees_equal_scikit_learns_classifier(y):
    expected = (
        HistGradientBoostingClassifier(**PARAMS)
        .fit(INCOMPLETE, y)
        .predict_proba(INCOMPLETE)
    )
    assert_allclose(
        fitted(BoostedTrees, PARAMS, ClassEncoder(), y), expected, atol=1e-9
    )


def test_stored_trees_equal_scikit_learns_regressor():
    encoder, y = NumberEncoder(), np.c_[X[:, 0] ** 2, INCOMPLETE[:, 1]]
    found = encoder.decode(fitted(BoostedTrees, PARAMS, encoder, y))
    for column, values in zip(found.T, y.T, strict=True):
        known = ~np.isnan(values)
        reference = HistGradientBoostingRegressor(**PARAMS).fit(
            INCOMPLETE[known], values[known]
        )
        assert_allclose(column, reference.predict(INCOMPLETE), atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "params"), [(BoostedTrees, PARAMS), (LinearModel, {"penalties": [[1.0]]})]
)
def test_constant_labels_and_classes_without_weight(kind, params):
    labels = np.c_[X[:, 0] > 0, np.ones(900), np.zeros(900)]
    found = fitted(kind, params, ClassEncoder(takes_multilabel=True), labels, X)
    assert np.mean((found > 0.5) == labels) > 0.99
    weights = (DATA.target != 1) * (1 + IDS[:, 0] % 3)
    found = fitted(kind, params, ClassEncoder(), DATA.target, weights=weights)
    assert found[:, 1].max() < 1e-4 < found[:, [0, 2, 3]].min()


def test_the_linear_model_is_close_to_logistic_regression():
    found = fitted(LinearModel, {"penalties": [[1.0]]}, ClassEncoder(), DATA.target, X)
    expected = LogisticRegression().fit(X, DATA.target).predict_proba(X)
    assert abs(found - expected).mean() < 0.02


def test_trees_win_where_they_should_and_are_stored_as_arrays():
    model = AutoNodeClassifier(graph=GRAPH, **BRIEF | {"max_epochs": 120})
    model.fit(IDS[:600], STRIPES[:600])
    assert model.leaderboard_.index[0] == "trees"
    assert model.leaderboard_.refitted["trees"]
    assert model.score(IDS[600:], STRIPES[600:]) > 0.85
    stored = pickle.dumps(model)
    assert b"sklearn." not in stored
    expected = model.predict_proba(IDS)
    assert_array_equal(pickle.loads(stored).predict_proba(IDS), expected)
    members = [member.predict_proba(IDS) for member in model.estimators_]
    assert_allclose(np.tensordot(model.weights_, members, 1), expected, atol=1e-6)
    assert model.explain(700).node == 700


@pytest.mark.parametrize("kind", [AutoNodeClassifier, AutoNodeRegressor])
def test_new_nodes_are_predicted_without_a_refit(kind):
    y = STRIPES * 1.0
    model = kind(graph=GRAPH.subgraph(range(700)), **BRIEF).fit(IDS[:700], y[:700])
    predicted = with_graph(model, GRAPH).predict(IDS[700:])
    assert np.mean((predicted > 0.5) == y[700:]) > 0.85


def test_validation_labels_only_choose_and_random_ones_give_chance():
    y = RNG.integers(2, size=900)
    model = AutoNodeClassifier(graph=GRAPH, **BRIEF)
    model.fit(IDS[:500], y[:500], X_val=IDS[500:], y_val=y[500:])
    assert model.leaderboard_.score.max() < 0.6
    assert model.fit(IDS, y).leaderboard_.score.max() < 0.63


def test_a_preprocessor_keeps_columns_from_the_trees_too():
    kept = make_column_transformer(("passthrough", ["b", "c"]))
    model = AutoNodeClassifier(graph=GRAPH, preprocessor=kept, **BRIEF)
    assert model.fit(IDS[:600], STRIPES[:600]).score(IDS[600:], STRIPES[600:]) < 0.65


@pytest.mark.parametrize(
    ("graph", "rows"),
    [
        (ADJACENCY, INCOMPLETE),
        (ADJACENCY, TABLE.rename_axis("node")),
        (NeighborsGraph(5), TABLE),
    ],
    ids=["matrix", "frame", "table"],
)
def test_trees_take_every_form_and_several_labels(graph, rows):
    labels = np.c_[STRIPES, np.nan_to_num(INCOMPLETE[:, 1]) > 0]
    y = np.where(IDS < 600, labels, np.nan)
    model = AutoNodeClassifier(graph=graph, **BRIEF).fit(rows, y)
    assert (model.predict(rows) == labels)[600:].mean() > 0.85


@pytest.mark.parametrize("scoring", [None, "average_precision", "f1"])
def test_a_poorly_calibrated_member_does_not_spoil_the_mean(scoring):
    truth = RNG.beta(1, 4, 3000)
    y, encoder = RNG.random(3000) < truth, ClassEncoder()
    noisy = (truth + RNG.normal(0, 0.08, 3000)).clip(0.01, 0.99)
    outputs = [np.c_[1 - p, p] for p in (noisy, 0.5 + truth / 2)]
    weights = Scorer(encoded(encoder, y), encoder, scoring).blend(outputs, {0})
    assert (
        log_loss(y, np.tensordot(weights, outputs, 1)) <= log_loss(y, outputs[0]) + 1e-9
    )


@pytest.mark.parametrize("is_smooth", [True, False])
def test_the_regressor_spreads_residuals_only_where_that_validates(is_smooth):
    hidden = DATA.target * 1.0 if is_smooth else RNG.normal(0, 0.3, 900)
    graph = Graph(ADJACENCY, features=RNG.normal(size=(900, 2)))
    y = 500 + 100 * (graph.features[:, 0] + hidden)
    model = AutoNodeRegressor(graph=graph, max_trials=1, random_state=0)
    model.fit(IDS[:500], y[:500], X_val=IDS[500:], y_val=y[500:])
    assert model.best_estimator_.correct_and_smooth_ == is_smooth
    assert model.score(IDS[500:], y[500:]) == pytest.approx(
        model.leaderboard_.score.iloc[0]
    )
    assert model.score(IDS[500:], y[500:]) > 0.6


def test_nodes_in_both_sets_only_validate():
    y = np.random.default_rng(1).integers(2, size=900)
    model = AutoNodeClassifier(graph=GRAPH, **BRIEF)
    model.fit(IDS, y, X_val=IDS[:300], y_val=y[:300])
    assert model.leaderboard_.score.max() < 0.62
    with pytest.raises(ValueError, match="also in X_val"):
        model.fit(IDS[:300], y[:300], X_val=IDS, y_val=y)


def test_an_unrelated_graph_is_left_to_the_networks():
    model = AutoNodeClassifier(graph=DATA.graph, **BRIEF).fit(IDS, DATA.target)
    order = np.random.default_rng(1).permutation(900)
    moved = with_graph(model, Graph(ADJACENCY[order][:, order], features=X[order]))
    alone = model.best_estimator_.score(IDS, DATA.target)
    assert moved.score(IDS, DATA.target[order]) > alone - 0.02
    back = with_graph(moved, DATA.graph)
    assert_array_equal(back.predict_proba(IDS), model.predict_proba(IDS))


def test_columns_without_any_value_do_not_stop_the_trees():
    shops = np.random.default_rng(1).integers(300, 400, 900)
    graph = Graph.from_edges(np.c_[np.arange(900) // 3, shops], nodes=range(400))
    ids, y = graph.ids()[:300], shops[::3] < 350
    for rows, labels in (ids, y), (graph.ids(), np.r_[y, np.full(100, np.nan)]):
        model = AutoNodeClassifier(graph=graph, **BRIEF).fit(rows, labels)
        assert model.leaderboard_.score["trees"] > 0.6
    trees = HistGradientBoostingClassifier(max_iter=20)
    pipeline = make_pipeline(NeighborhoodFeatures(graph=graph), trees)
    assert pipeline.fit(ids, y).score(ids, y) > 0.7


def test_a_column_beyond_float32_is_named_and_spoils_no_other():
    table = pd.DataFrame({"mass": 1e40 * X[:, 0].astype(float), "age": X[:, 1]})
    graph, y = Graph(ADJACENCY, features=table), X[:, 1].astype(float)
    with pytest.warns(UserWarning, match="'mass'.* beyond 3.4e38"):
        x = NeighborhoodFeatures(graph=graph).fit_transform(IDS, y)
    targets = NumberEncoder().fit(Samples(graph, np.arange(len(y)), "both"), y, None)
    problems = problems_of("numbers", 1, (x, targets))
    model = LinearModel.fit(problems, 1, {"penalties": [[1.0]]}, math.inf)
    assert np.corrcoef(model(x)[:, 0], y)[0, 1] > 0.95
