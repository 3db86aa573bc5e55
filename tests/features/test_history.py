"""`NeighborhoodFeatures` for timed rows."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler

from skgraph import Graph, GraphFilter, NeighborhoodFeatures, with_graph
from skgraph.features._history.plan import MOST_COLUMNS
from tests.event_logs import END_TYPES, PAYS, Log, assert_columns, past, summary

WINDOWS = [3, 10]


def make(graph, **params):
    params = {"node_type": "user" if len(graph.node_types) > 1 else None} | params
    return NeighborhoodFeatures(graph=graph, **params).set_output(transform="pandas")


def rows(seed, size=40, text=False):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"a": rng.integers(12, size=size), "at": rng.integers(32, size=size)}
    )
    return X.assign(a="u" + X["a"].astype(str)) if text else X, rng.integers(
        2, size=size
    )


@pytest.mark.parametrize("n_events", [60, 30_000])
def test_one_hop_equals_pandas(n_events):
    log, (X, _) = Log.random(0, n_events), rows(0)
    found = make(log.typed(), n_hops=1, windows=WINDOWS).fit_transform(X)
    steps, expected = log.steps(), []
    for node, time in X.to_numpy():
        expected.append({"age": log.users["age"][node]})
        for name in "pays", "sends", "rev_sends", "uses":
            expected[-1] |= summary(past(steps[name], node, time), name, time, WINDOWS)
    assert_columns(found, expected)
    assert {"count(pays, 3)", "mean(pays.shop.rating)", "count(uses)"} < {*found}


def test_the_second_hop_is_a_mean_over_the_latest_events():
    log, (X, _) = Log.random(1, 400, n_times=10**6), rows(1, size=8)
    X["at"] *= 33_000
    found, steps = make(log.typed()).fit_transform(X), log.steps()
    for first, second in ("pays", "rev_pays"), ("uses", "rev_uses"), ("sends", "pays"):
        prefix, expected = f"{first}.{END_TYPES.get(first, 'user')}.", []
        for node, time in X.to_numpy():
            near = past(steps[first], node, time)
            near = near.sort_values("at")[-20:] if "at" in near else near
            far = [
                summary(past(steps[second], b, time), second, time, (), prefix)
                for b in near["b"]
            ]
            means = pd.DataFrame(far).mean()
            expected.append({**means, **means.rename("mean({})".format)})
        own = [name for name in found if f"({prefix}{second}" in name]
        assert len(own) >= 3
        assert_columns(found[own], expected)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["typed", "directed", "undirected", "both"])
def test_events_at_or_after_a_rows_time_change_nothing(kind, seed):
    def graph_of(log):
        return log.typed() if kind == "typed" else log.plain(kind != "undirected")

    log, (X, y) = Log.random(seed, 900, n_times=12), rows(seed, text=kind != "typed")
    params = {"windows": WINDOWS, "label_delay": seed}
    params["direction"] = "both" if kind == "both" else "separate"
    model, time = make(graph_of(log), **params), 4 + 2 * seed
    X["at"] //= 2
    early = (X["at"] <= time).to_numpy()
    expected = model.fit_transform(X, y)[early]
    other = graph_of(log.with_other_future(time, seed + 9))
    other_y = np.where(X["at"] >= time, 1 - y, y)
    for found in (
        with_graph(model, other).transform(X),
        with_graph(model, model.graph.before(time)).transform(X),
        make(other, **params).fit_transform(X, other_y),
    ):
        pd.testing.assert_frame_equal(found[early], expected, check_exact=True)
        assert not found.equals(model.transform(X))


def test_rows_without_a_time_see_all_events():
    log, (X, y) = Log.random(2), rows(2)
    model = make(log.typed(), label_delay=0).fit(X, y)
    found = with_graph(model, model.graph.before(20)).transform(X[["a"]])
    expected = model.transform(X.assign(at=20))
    ages = found.filter(like="time_since").columns
    assert_array_equal(found.drop(columns=ages), expected.drop(columns=ages))
    assert_allclose(found[ages], expected[ages] - 1, atol=1e-5)


@pytest.mark.parametrize("delay", [0, 1, 7])
def test_labels_count_from_their_delay_on_and_never_for_their_own_node(delay):
    log, (X, y) = Log.random(3, 50), rows(3)
    found = make(log.typed(), n_hops=1, label_delay=delay).fit_transform(X, y)
    steps, expected = log.steps(), []
    for node, time in X.to_numpy():
        known = (X["at"] + delay <= time) & (X["at"] < time) & (X["a"] != node)
        means = pd.Series(y)[known].groupby(X["a"]).mean()
        shops = past(steps["pays"], node, time)["b"].unique()
        reached = {
            "sends.user": past(steps["sends"], node, time)["b"].unique(),
            "pays.shop.rev_pays.user": [
                b for s in shops for b in past(steps["rev_pays"], s, time)["b"].unique()
            ],
        }
        expected.append({})
        for path, nodes in reached.items():
            expected[-1][f"count({path}.label)"] = means.reindex(nodes).count()
            expected[-1][f"mean({path}.y=1)"] = means.reindex(nodes).mean()
    assert_columns(found[[*expected[0]]], expected)


def test_each_column_knows_where_it_comes_from():
    model = make(Log.random(0).typed(), windows=3, label_delay=1).fit(*rows(0))
    found = dict(
        zip(model.get_feature_names_out(), model._history.origins, strict=True)
    )
    assert found["age"] == ("own", (), "node", "user", "age")
    assert found["last(pays.amount)"] == ("last", ("pays",), "edge", "pays", "amount")
    assert found["max(pays.shop.rating, 3)"][2:] == ("node", "shop", "rating")
    assert found["count(uses)"][:3] == ("count", ("uses",), "structure")
    assert found["mean(sends.user.y=1)"][:3] == ("mean", ("sends",), "label")


def test_without_a_delay_no_label_is_used():
    graph, (X, y) = Log.random(0).typed(), rows(0)
    assert make(graph).fit_transform(X, y).equals(make(graph).fit_transform(X))


def test_dates_weights_and_categories():
    at = pd.Timestamp("2024-01-01", tz="CET") + pd.to_timedelta(
        [0, 1, 8, 9, 12, 12], "D"
    )
    kinds = ["card", "card", "cash", "cash", "late", "late"]
    edges = pd.DataFrame({"a": 0, "b": [1, 2] * 3, "at": at, "kind": kinds})
    edges["weight"] = [1, 2, 3, 4, 5, 6]
    graph = Graph.from_edges(edges, time="at", edge_features=["kind"])
    model = make(graph, n_hops=1, windows=["2D", pd.Timedelta(days=9)])
    row = model.fit_transform(pd.DataFrame({"a": [0], "at": at[3:4]})).iloc[0]
    assert row["count(neighbors, 2D)"] == 1
    assert row["count(neighbors, 9D)"] == 3  # a window includes its start
    assert row["time_since_last(neighbors)"] == 86400
    assert row["sum(neighbors.weight)"] == 6
    assert row["sum(neighbors.kind=card)"] == 2
    assert not row.filter(like="late").size


def test_a_huge_value_leaves_no_trace_in_later_windows():
    edges = pd.DataFrame({"a": 0, "b": 1, "at": range(5000), "amount": 0.25})
    edges.loc[0, "amount"] = 1e30
    graph = Graph.from_edges(edges, time="at", edge_features=["amount"])
    X = pd.DataFrame({"a": [0], "at": [4001]})
    found = make(graph, windows=4000).fit_transform(X)
    assert found["sum(neighbors.amount, 4000)"].item() == 1000


def test_the_number_of_columns_is_bounded():
    log, rng = Log.random(0), np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(12, 120))).add_prefix("x")
    pays = log.pays.assign(code=rng.integers(50, size=len(log.pays)).astype(str))
    pays = pd.concat([pays.assign(code="c" + pays["code"], amount=i) for i in range(9)])
    graph = replace(log, users=wide, pays=pays).typed()
    names = make(graph, windows=[1, 2, 3, 4]).fit(rows(0)[0]).get_feature_names_out()
    assert len(names) == MOST_COLUMNS + 120
    assert sum(name.startswith("last(pays.code") for name in names) <= 32
    assert {"mean(sends.user.x119)", "mean(count(pays.shop.rev_pays))"} < {*names}


def test_threads_the_order_of_rows_and_pickling_change_nothing():
    graph, (X, y) = Log.random(0, 2000).typed(), rows(0, size=1500)
    model = make(graph, label_delay=2, n_jobs=2)
    expected = model.fit_transform(X, y)
    loaded = pickle.loads(pickle.dumps(model)).set_params(n_jobs=1)
    assert loaded.transform(X[::-1])[::-1].equals(expected)
    assert loaded.transform(X[7:8]).equals(expected[7:8])


def test_a_preprocessor_works_on_the_rows_own_table():
    graph, (X, _) = Log.random(0).plain(), rows(0, text=True)
    found = make(graph, preprocessor=StandardScaler()).fit_transform(X)
    ages = graph.features["age"]
    assert_allclose(
        found.iloc[:, 0], ((ages - ages.mean()) / ages.std(ddof=0))[X["a"]], 1e-5
    )
    with pytest.raises(ValueError, match="steps that read all events"):
        make(graph, preprocessor=GraphFilter(samples="nodes")).fit(X)


def test_a_later_graph_may_lack_a_relation_but_not_its_times_or_columns():
    log, (X, _) = Log.random(0), rows(0)
    model, nodes = make(log.typed()).fit(X), {"user": log.users, "shop": log.shops}
    uses = {("user", "uses", "device"): log.uses}

    def moved(pays, time="at", **more):
        edges = {PAYS: pays} | uses | {("user", k, "user"): v for k, v in more.items()}
        return with_graph(model, Graph.from_tables(nodes, edges, time=time))

    found = moved(log.pays[["a", "b", "amount", "at"]]).transform(X)
    assert found["sum(pays.amount)"].equals(model.transform(X)["sum(pays.amount)"])
    assert not found["count(sends)"].any()
    with pytest.raises(ValueError, match="no times"):
        moved(log.pays, time=None)
    with pytest.raises(ValueError, match="another kind of time"):
        moved(log.pays.assign(at=pd.to_datetime(log.pays["at"], unit="D")))
    with pytest.raises(ValueError, match="'pays' had times at fit"):
        moved(log.pays.drop(columns="at"), sends=log.sends)
    with pytest.raises(ValueError, match=r"'pays' edges with .*amount.*no features"):
        moved(log.pays.drop(columns="amount"))
    with pytest.raises(ValueError, match="price"):
        moved(log.pays.rename(columns={"amount": "price"}))


@pytest.mark.parametrize("params", [{"windows": ["7D"]}, {"label_delay": -1}])
def test_a_length_of_time_must_suit_the_graph(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must be a length"):
        make(Log.random(0).typed(), **params).fit(*rows(0))
