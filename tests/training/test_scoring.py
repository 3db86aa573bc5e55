"""Early stopping by a scorer, which sees what the user would."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import average_precision_score, f1_score, get_scorer, make_scorer

import skgraph
from skgraph.datasets import make_block_model

DATA = make_block_model(300, random_state=0)
GRAPH, IDS = DATA.graph, DATA.graph.ids()
IS_RARE = DATA.target == 0
RNG = np.random.default_rng(0)
ON_NODES = {"graph": GRAPH, "correct_and_smooth": False}


def assert_stops_at_the_best_score(model, X, y, X_val, y_val):
    model.set_params(max_epochs=12, patience=3, random_state=0)
    scores = model.fit(X, y, X_val=X_val, y_val=y_val).history_[:, "valid_score"]
    assert model.best_epoch_ == 1 + np.argmax(scores)
    assert_allclose(max(scores), get_scorer(model.scoring)(model, X_val, y_val), 1e-4)


@pytest.mark.parametrize(
    ("scoring", "y"),
    [
        ("average_precision", IS_RARE),
        (make_scorer(f1_score, pos_label="bad"), np.where(IS_RARE, "bad", "good")),
        ("neg_log_loss", DATA.target + 10),
        ("average_precision", np.eye(DATA.target.max() + 1, dtype=int)[DATA.target]),
    ],
)
def test_node_classifiers(scoring, y):
    model = skgraph.GCNClassifier(scoring=scoring, class_weight="balanced", **ON_NODES)
    assert_stops_at_the_best_score(model, IDS[:200], y[:200], IDS[200:], y[200:])


def test_two_labels_are_not_two_classes():
    y = 1 * np.column_stack([IS_RARE, DATA.target == 1])
    model = skgraph.GCNClassifier(scoring="average_precision", max_epochs=3, **ON_NODES)
    model.fit(IDS, y, X_val=IDS, y_val=y)
    expected = average_precision_score(y, model.predict_proba(IDS))
    assert_allclose(max(model.history_[:, "valid_score"]), expected)


def test_a_regressor_with_a_linear_part():
    x = RNG.lognormal(size=(300, 2), sigma=2)
    graph, y = skgraph.Graph(GRAPH.adjacency, features=x), 30 * x[:, 0] + 9 * IS_RARE
    model = skgraph.GNNRegressor(scoring="neg_mean_absolute_error", **ON_NODES)
    model.set_params(graph=graph)
    assert_stops_at_the_best_score(model, IDS[:200], y[:200], IDS[200:], y[200:])
    assert model._trend is not None


def test_graphs_and_signals():
    graphs = [GRAPH.subgraph(range(i, i + 10)) for i in range(0, 300, 10)]
    signals, y = RNG.normal(size=(30, 300)), np.arange(30) % 2
    for model, X in [
        (skgraph.GraphClassifier(scoring="neg_log_loss"), graphs),
        (skgraph.GraphRegressor(scoring="r2"), graphs),
        (skgraph.ChebNetSignalClassifier(graph=GRAPH, scoring="roc_auc"), signals),
    ]:
        assert_stops_at_the_best_score(model, X[:20], y[:20], X[20:], y[20:])


def test_links():
    pairs = np.column_stack([np.arange(60), np.arange(60) + 100])
    pairs = pairs[GRAPH.adjacency[pairs[:, 0], pairs[:, 1]] == 0]
    model = skgraph.LinkPredictor(graph=GRAPH, scoring="neg_log_loss")
    assert_stops_at_the_best_score(model, None, None, pairs, np.arange(len(pairs)) % 2)


def test_checkpoints_and_warm_starts_keep_the_scores(tmp_path):
    options = {"scoring": "roc_auc", "early_stopping": True, "random_state": 0}
    model = skgraph.GCNClassifier(max_epochs=8, **options, **ON_NODES)
    expected = model.fit(IDS, IS_RARE).history_[:, "valid_score"]
    resumed = clone(model).set_params(checkpoint=tmp_path)
    resumed.fit(IDS, IS_RARE).fit(IDS, IS_RARE)
    assert_array_equal(resumed.history_[:, "valid_score"], expected)
    assert resumed.best_epoch_ == model.best_epoch_
    model.set_params(warm_start=True).fit(IDS, IS_RARE)
    assert len(model.history_[:, "valid_score"]) == 16


def test_a_scorer_that_does_not_suit_is_refused():
    model = skgraph.GCNClassifier(scoring="f1", early_stopping=True, **ON_NODES)
    with pytest.raises(ValueError, match="scoring='f1' cannot score"):
        model.fit(IDS, np.arange(300) % 3)
