import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score, roc_auc_score

from skgraph import AutoNodeClassifier, GNNClassifier, Graph, NeighborsGraph, with_graph
from skgraph.datasets import make_block_model
from skgraph.neural._auto.portfolio import portfolio
from tests.graphs import communities

GRAPH, Y = communities()
IDS, X, BARE = GRAPH.ids(), GRAPH.features, Graph(GRAPH.adjacency)
VALIDATION = {"X_val": IDS[40:90], "y_val": Y[40:90]}


def auto(graph=GRAPH, **params):
    params = {"max_trials": 3, "max_epochs": 30, "random_state": 0} | params
    return AutoNodeClassifier(graph=graph, **params)


@pytest.fixture
def fits(monkeypatch):
    """Record the nodes that each network is trained on."""
    seen, plan = [], GNNClassifier._plan

    def record(self, training, *others):
        seen.append(set(training.samples.rows.tolist()))
        return plan(self, training, *others)

    monkeypatch.setattr(GNNClassifier, "_plan", record)
    return seen


@pytest.mark.parametrize(("homophily", "separation"), [(0.9, 0.7), (0.25, 3)])
def test_it_uses_the_graph_only_where_that_helps(homophily, separation):
    data = make_block_model(
        600, homophily=homophily, class_sep=separation, random_state=0
    )
    model = auto(data.graph, max_trials=2).fit(data.graph.ids(), data.target)
    scores = model.leaderboard_["score"]
    assert scores["GCN"] - scores["no graph"] > (0.2 if homophily > 0.5 else -0.02)
    assert model.leaderboard_.index[0] == scores.idxmax()


def test_validation_labels_are_never_trained_on(fits):
    model = auto().fit(IDS[:40], Y[:40], **VALIDATION)
    assert all(rows == set(range(40)) for rows in fits)
    best = model.best_estimator_
    assert best.score(*VALIDATION.values()) == pytest.approx(
        model.leaderboard_.score.iloc[0]
    )


def test_without_them_it_holds_out_and_refits(fits):
    model = auto().fit(IDS[:100], Y[:100])
    n_kept = len(model.estimators_)
    assert {len(rows) for rows in fits[1:-n_kept]} == {80}
    assert {len(rows) for rows in fits[-n_kept:]} == {100}
    assert model.leaderboard_.refitted.equals(model.leaderboard_.weight > 0)


def test_the_result_is_a_mean_of_ordinary_estimators():
    model = auto().fit(IDS[:40], Y[:40], **VALIDATION)
    members = [clone(member).fit(IDS[:40], Y[:40]) for member in model.estimators_]
    mean = sum(
        w * m.predict_proba(IDS) for w, m in zip(model.weights_, members, strict=True)
    )
    assert_allclose(model.predict_proba(IDS), mean, atol=1e-6)
    alone = auto(ensemble=False).fit(IDS[:40], Y[:40], **VALIDATION)
    assert alone.weights_.tolist() == [1]
    assert alone.best_estimator_.explain(7).node == 7


def test_all_candidates_run_and_the_worse_ones_stop_early():
    model = auto(max_trials=20, max_epochs=20).fit(IDS[:30], Y[:30], **VALIDATION)
    board = model.leaderboard_
    repeats = board.index.str.contains(", run ")
    labelled = model._parser.read(model, IDS[:30])
    assert (~repeats).sum() == len(portfolio(model.best_estimator_, 150, labelled))
    assert repeats.sum() == (0 if board.index[0] == "SGC" else 2)  # SGC is convex
    assert board.log_loss.is_monotonic_increasing  # 50 labels are too few to count
    assert board.epochs.min() == 3  # the first round
    assert (board.epochs[~repeats] <= 8).mean() >= 0.5  # the second
    assert board.weight.sum() == pytest.approx(1)


def test_a_budget_in_trials_repeats_whatever_the_clock_says(monkeypatch):
    first = auto().fit(IDS, Y).predict_proba(IDS)
    ticks = itertools.count(step=1000.0)
    monkeypatch.setattr("skgraph.neural._auto.halving.monotonic", lambda: next(ticks))
    assert_array_equal(auto(n_jobs=1).fit(IDS, Y).predict_proba(IDS), first)


@pytest.mark.filterwarnings("ignore:The time ran out")
@pytest.mark.parametrize("budget", [1, 300])
def test_a_time_budget_is_kept_and_always_gives_a_model(budget, monkeypatch):
    ticks = itertools.count()  # each look at the clock takes a second
    for module in "_auto.base", "_auto.search", "_auto.halving":
        monkeypatch.setattr(f"skgraph.neural.{module}.monotonic", lambda: next(ticks))
    model = auto(time_budget=budget, max_trials=None, max_epochs=None).fit(IDS, Y)
    assert next(ticks) < budget + 70
    assert model.predict(IDS).shape == (150,)
    if budget > 1:  # the plain network comes before all others
        assert model.leaderboard_.epochs["GCN"] >= 80


def test_scoring_is_auc_for_two_classes_unless_given():
    y = np.where(Y == 0, "b", "a")
    held_out = {"X_val": IDS[40:], "y_val": y[40:]}
    model = auto(max_epochs=3).fit(IDS[:40], y[:40], **held_out)
    auc = roc_auc_score(y[40:], model.best_estimator_.predict_proba(IDS[40:])[:, 1])
    assert model.leaderboard_.score.iloc[0] == pytest.approx(auc)
    model.set_params(scoring="f1_macro").fit(IDS[:40], y[:40], **held_out)
    f1 = f1_score(y[40:], model.best_estimator_.predict(IDS[40:]), average="macro")
    assert model.leaderboard_.score.iloc[0] == pytest.approx(f1)


@pytest.mark.parametrize(
    ("graph", "rows"),
    [(BARE, IDS), (BARE, X), (BARE, pd.DataFrame(X).rename_axis("node"))],
    ids=["no features", "matrix", "frame"],
)
def test_other_forms_with_missing_labels(graph, rows):
    y = np.where(IDS[:, 0] < 90, Y, np.nan)
    assert (auto(graph).fit(rows, y).predict(rows) == Y)[90:].mean() > 0.85


def test_several_labels():
    labels = np.column_stack([Y == 0, Y != 1])
    assert auto().fit(IDS[:100], labels[:100]).score(IDS[100:], labels[100:]) > 0.85


def test_it_is_stored_whole_and_moves_to_another_graph(capsys):
    model = auto(GRAPH.subgraph(range(100)), verbose=1).fit(IDS[:100], Y[:100])
    assert "100%" in capsys.readouterr().err
    loaded = pickle.loads(pickle.dumps(model))
    pd.testing.assert_frame_equal(loaded.leaderboard_, model.leaderboard_)
    assert with_graph(loaded, GRAPH).score(IDS[100:], Y[100:]) > 0.85
    assert loaded.best_estimator_.graph_.n_nodes == 100


def test_too_few_labels_name_the_remedy():
    with pytest.raises(ValueError, match="X_val"):
        auto().fit([0, 1], ["a", "b"])


def test_too_little_time_is_said():
    with pytest.warns(ConvergenceWarning, match="time_budget"):
        auto(time_budget=1e-9).fit(IDS, Y)


def test_a_scorer_skips_missing_values_and_names_what_it_lacks():
    labels = np.where(np.arange(3) == IDS % 10, np.nan, np.eye(3)[Y])
    model = auto(scoring="f1_macro", max_trials=1, max_epochs=100).fit(IDS, labels)
    assert model.leaderboard_.score.max() > 0.8
    with pytest.raises(ValueError, match="lacks a class"):
        auto(scoring="neg_log_loss").fit(IDS, np.where(IDS[:, 0], Y, 9))


def test_a_table_is_linked_once_for_each_network(monkeypatch):
    builds, build = [], NeighborsGraph._link
    monkeypatch.setattr(
        NeighborsGraph, "_link", lambda *a: builds.append(1) or build(*a)
    )
    model = auto(NeighborsGraph(), max_trials=2)
    model.fit(X[:100], Y[:100], X_val=X[100:], y_val=Y[100:])
    assert len(builds) == 3


def test_the_explanation_is_of_the_mean_probability():
    model = auto().fit(IDS[:60], Y[:60])
    found = model.explain(99)
    assert found.target == model.predict([99])[0]
    assert found.probability == pytest.approx(model.predict_proba([99]).max(), rel=1e-4)


@pytest.mark.parametrize(("scoring", "stops"), [(None, True), ("f1_macro", False)])
def test_a_candidate_far_behind_stops_if_errors_tell_the_score(scoring, stops):
    # Classes follow the edges alone, which "no graph" cannot see.
    data = make_block_model(1000, class_sep=0.1, homophily=0.95, random_state=0)
    ids, y = data.graph.ids(), data.target
    validation = {"X_val": ids[150:], "y_val": y[150:]}
    searches, choose = [], AutoNodeClassifier._choose

    class Watched(AutoNodeClassifier):
        def _choose(self, search):
            searches.append(search)
            choose(self, search)

    model = Watched(graph=data.graph, max_trials=2, scoring=scoring, random_state=0)
    board = model.fit(ids[:150], y[:150], **validation).leaderboard_
    assert searches[0].is_far_behind("no graph") == stops
    assert not searches[0].is_far_behind("GCN")
    assert (board.epochs["no graph"] < 0.4 * board.epochs["GCN"]) == stops
