"""The self-tuning estimators on typed graphs, directed graphs and timed rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

from skgraph import AutoNodeClassifier, AutoNodeRegressor, Graph, with_graph
from skgraph.datasets import make_payments
from skgraph.neural._auto.tabular import Table
from tests.stored.read import load

DATA = make_payments(300, n_shops=20, random_state=0)
PAYS = "user", "pays", "shop"
TIMED, FRAUD = DATA.labels[["user", "at"]], DATA.labels["fraud"]
SPENT = DATA.labels["user"].map(DATA.payments.groupby("user")["amount"].mean())
KINDS = {AutoNodeClassifier: FRAUD, AutoNodeRegressor: np.log(SPENT)}


def graph_of(payments, time="at"):
    nodes = {"shop": DATA.shops, "user": DATA.users}
    return Graph.from_tables(nodes, {PAYS: payments}, time=time)


def auto(graph, kind=AutoNodeClassifier, **params):
    params = {"max_trials": 5, "max_epochs": 10, "random_state": 0} | params
    return kind(graph=graph, node_type="user", **params)


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def test_a_backtest_beats_the_share_of_fraud():
    model = auto(DATA.graph, scoring="average_precision", max_epochs=30)
    cv = TimeSeriesSplit(2)
    scores = cross_val_score(model, TIMED, FRAUD, cv=cv, scoring="average_precision")
    assert scores.mean() > 2 * FRAUD.mean()


@pytest.mark.parametrize("kind", KINDS)
def test_events_at_or_after_a_row_s_time_change_nothing(kind):
    rng, payments = np.random.default_rng(0), DATA.payments
    now = TIMED["at"].iloc[199]
    is_late = payments["at"] >= now
    others = payments.sample(400, random_state=0).assign(
        at=now + pd.to_timedelta(rng.integers(3, size=400), "D"),
        shop=rng.choice(DATA.shops.index, 400),
        amount=1e4 * rng.random(400),
        channel="by post",
    )
    changed = graph_of(pd.concat([payments[~is_late], others]))
    settings = {"windows": ["7D"], "label_delay": "1D"}
    first, second = (
        auto(graph, kind, **settings).fit(TIMED[:150], KINDS[kind][:150])
        for graph in (graph_of(payments), changed)
    )
    assert {"GCN", "trees", "linear", "R-GCN"} <= set(first.leaderboard_.index)
    assert_allclose(first.leaderboard_["score"], second.leaderboard_["score"], 1e-4)
    expected = outputs(first, TIMED[:200])
    for model in second, with_graph(first, changed):
        assert_allclose(outputs(model, TIMED[:200]), expected, atol=1e-5)
        assert not np.allclose(outputs(model, TIMED[250:]), outputs(first, TIMED[250:]))


def test_the_latest_rows_validate_and_an_id_may_recur(monkeypatch):
    seen, of = [], Table.of

    def record(features, X, n_rows, targets, task):
        seen.append(np.sort(targets.places))
        return of(features, X, n_rows, targets, task)

    monkeypatch.setattr(Table, "of", record)
    auto(DATA.graph, max_trials=3).fit(TIMED[::-1], FRAUD[::-1])
    assert seen[0].tolist() == list(range(60, 300))

    later = TIMED.assign(at=TIMED["at"] + pd.Timedelta("90D"))
    auto(DATA.graph, max_trials=3).fit(TIMED, FRAUD, X_val=later, y_val=FRAUD)
    assert seen[-1].tolist() == list(range(300))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("X", [TIMED, TIMED["user"]], ids=["timed", "static"])
def test_a_model_without_its_graph_serves_an_extended_one(kind, X):
    payments, old = DATA.payments, DATA.users.index.isin(TIMED["user"][:250])
    is_old = payments["user"].isin(DATA.users.index[old])
    nodes = {"user": DATA.users[old], "shop": DATA.shops}
    graph = Graph.from_tables(nodes, {PAYS: payments[is_old]}, time="at")
    model = auto(graph, kind).fit(X[:200], KINDS[kind][:200])
    bare = load(pickle.dumps(with_graph(model, None)))
    with pytest.raises(ValueError, match="with_graph"):
        bare.predict(X[:5])
    assert_allclose(outputs(with_graph(bare, graph), X[:250]), outputs(model, X[:250]))

    later = graph.extend({PAYS: payments[~is_old]}, features={"user": DATA.users[~old]})
    moved = with_graph(bare, later)
    assert np.isfinite(outputs(moved, X)).all()
    assert_allclose(outputs(moved, X), outputs(with_graph(model, later), X))


def test_it_finds_a_target_that_only_the_direction_tells():
    rng = np.random.default_rng(0)
    x, sources = rng.normal(size=(180, 1)), np.arange(180)
    targets = rng.permutation(180)
    graph = Graph.from_edges(np.c_[sources, targets], features=x, directed=True)
    y = x[targets, 0] > x[targets.argsort(), 0]
    model = AutoNodeClassifier(graph=graph, max_trials=3, random_state=0)
    model.fit(sources[:130], y[:130])
    assert model.best_estimator_.direction == "separate"
    assert model.score(sources[130:], y[130:]) > 0.85
