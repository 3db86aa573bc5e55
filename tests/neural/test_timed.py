"""Node networks on timed rows, which see only their past."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

from skgraph import GNNClassifier, GNNRegressor, Graph, SAGEEmbedder, with_graph
from skgraph._encoding.edges import summed_sets
from skgraph._encoding.timeline import Timeline, cut_pasts
from skgraph._training.loaders import timed
from skgraph._validation.samples import Nodes
from skgraph._validation.targets import Targets
from skgraph.datasets import make_payments

USERS = pd.DataFrame({"age": np.arange(40.0)}, index=[f"n{i}" for i in range(40)])


def events(seed, size, start=0, n_others=40):
    """Many events share an instant. Later ones may bring new ids and categories."""
    rng = np.random.default_rng(seed)
    table = {
        "source": rng.choice(USERS.index, size),
        "target": [f"n{i}" for i in rng.integers(n_others, size=size)],
        "at": rng.integers(start, 30, size),
        "amount": rng.lognormal(start / 10, size=size),
        "kind": rng.choice(["b", "c", "a"][: 2 + (start > 0)], size),
    }
    return pd.DataFrame(table)


def typed(log):
    friends = events(9, 50)[["source", "target"]]
    edges = {("user", "pays", "shop"): log, ("user", "knows", "user"): friends}
    return Graph.from_tables({"user": USERS}, edges, time="at")


def undirected(log):
    return Graph.from_edges(log, time="at", weight="amount", duplicates="sum")


def with_late_nodes(log):
    """Ends that the table lacks get rows of NaN, which must not move the scaling."""
    return Graph.from_edges(log, time="at", features=USERS, unknown="keep")


def directed(log):
    options = {"edge_type": "kind", "edge_features": ["amount"], "directed": True}
    return Graph.from_edges(log, time="at", **options)


def rows(seed, size, start, stop):
    rng = np.random.default_rng(seed)
    X = {"id": rng.choice(USERS.index, size), "at": rng.integers(start, stop, size)}
    return pd.DataFrame(X), rng.integers(2, size=size)


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


MODELS = [
    (typed, GNNClassifier(node_type="user", correct_and_smooth=True)),
    (typed, GNNRegressor(node_type="user", conv="sage", early_stopping=True)),
    (undirected, GNNClassifier(conv="gat", n_layers=3, fanout=3, norm="batch")),
    (with_late_nodes, GNNRegressor(conv="chebyshev", batch_size=32)),
    (directed, GNNClassifier(conv="gin", direction="separate", consistency=1.0)),
    (typed, GNNClassifier(node_type="user", conv="gine")),
    (directed, GNNClassifier(conv="sage", aggregator="max", direction="in")),
]


@pytest.mark.parametrize(("build", "model"), MODELS)
def test_events_at_or_after_a_rows_time_change_nothing(build, model):
    log, (X, y) = events(0, 600), rows(1, 100, 0, 21)
    model = clone(model).set_params(graph=build(log), max_epochs=3, random_state=0)
    model.fit(X, y)
    for seed, time in enumerate([8, 20, 25]):
        asked, _ = rows(seed, 30, 0, time + 1)
        asked.loc[::2, "at"] = time
        kept = log[(log["at"] < time) | (np.arange(len(log)) % 3 == 0)]
        other = build(pd.concat([events(seed + 2, 200, time, n_others=60), kept]))
        expected = outputs(model, asked)
        assert_allclose(outputs(with_graph(model, other), asked), expected, atol=1e-5)
        if time >= X["at"].max():
            refit = clone(model).set_params(graph=other).fit(X, y)
            assert_allclose(outputs(refit, asked), expected, atol=1e-5)
        later = asked.assign(at=time + 1)
        assert not np.allclose(
            outputs(with_graph(model, other), later), outputs(model, later)
        )


@pytest.mark.parametrize("build", [typed, undirected, directed])
def test_a_rows_subgraph_holds_just_the_earlier_edges(build):
    graph = build(events(0, 300))
    timelines = [
        Timeline.of(edges, graph._node_sets[edges.neighbor_type].ids)
        for edges in summed_sets(graph, "both")
    ]
    pasts = cut_pasts(
        graph, timelines, np.array([3, 3]), np.array([9.0, 20]), [(-1, -1)] * 20
    )
    assert_array_equal(pasts.origins[pasts.roots], [3, 3])
    for time in 9, 20:
        own = np.flatnonzero(pasts.times == time)
        nodes = pasts.origins[own]
        assert len(nodes) > 30
        assert_allclose(
            pasts.graph.adjacency[own][:, own].toarray(),
            graph.before(time).adjacency[nodes][:, nodes].toarray(),
        )


@pytest.mark.parametrize(("shift", "low", "high"), [(-1, 0.9, 1), (0, 0.35, 0.65)])
def test_learns_from_the_past_and_not_from_the_future(shift, low, high):
    """The class is the rating of the one shop that a user pays near the row's time."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"user": np.arange(900), "at": np.arange(900) // 3 + 1})
    log = X.assign(shop=rng.integers(20, size=900), at=X["at"] + shift)
    shops, y = pd.DataFrame({"rating": np.arange(20) % 2}), log["shop"] % 2
    edges = {("user", "pays", "shop"): log[["user", "shop", "at"]]}
    graph = Graph.from_tables({"shop": shops}, edges, time="at")
    model = GNNClassifier(graph=graph, node_type="user", max_epochs=60, random_state=0)
    assert low <= cross_val_score(model, X, y, cv=TimeSeriesSplit(2)).mean() <= high


def test_predicts_a_running_sum_in_parts_and_after_storing(monkeypatch):
    monkeypatch.setattr(timed, "BATCH_SIZE", 64)
    log, (X, _) = events(0, 600), rows(1, 300, 0, 31)
    y = np.array(
        [
            log["amount"][(log["source"] == i) & (log["at"] < t)].sum()
            for i, t in X.to_numpy()
        ]
    )
    model = GNNRegressor(graph=typed(log), node_type="user", max_epochs=2, scoring="r2")
    model.fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:])
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(X), y, atol=1e-3)
    totals = log.groupby("source")["amount"].sum()
    assert_allclose(model.predict(totals.index), totals, atol=1e-3)
    assert model.transform(X).shape == (300, 64)


def test_dates_and_a_warm_start():
    data = make_payments(n_users=100, n_shops=10, random_state=0)
    X, y = data.labels[["user", "at"]], data.labels["fraud"]
    model = GNNClassifier(
        graph=data.graph, node_type="user", max_epochs=2, warm_start=True
    )
    assert model.fit(X, y).fit(X, y).n_iter_ == 4


def test_the_latest_rows_are_held_out():
    times = np.array([5, 1, 9, 3, 9, 2, 4, 6, 7, 8])
    nodes = Nodes(typed(events(0, 9)), np.arange(10), "both", times=times)
    targets = Targets.known(nodes, np.arange(10) % 2, np.ones(10))
    assert_array_equal(targets.hold_out(0.1, 0), times == 9)
    assert_array_equal(targets.hold_out(0.4, 0), times >= 7)


def test_what_has_seen_all_events_refuses_timed_rows():
    graph, (X, y) = undirected(events(0, 300)), rows(0, 50, 0, 30)
    model = GNNClassifier(graph=graph, max_epochs=1)
    with pytest.raises(ValueError, match="fitted on rows without times"):
        model.fit(X[["id"]], y).predict(X)
    with pytest.raises(ValueError, match="fitted on rows without times"):
        model.fit(X[["id"]], y, X_val=X, y_val=y)
    with pytest.raises(ValueError, match="cannot honour"):
        SAGEEmbedder(graph=graph).fit(X)
