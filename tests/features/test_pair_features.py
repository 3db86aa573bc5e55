"""`PairFeatures`, for static and timed pairs."""

import pickle
from dataclasses import replace
from itertools import product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier as Trees
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline

from skgraph import Graph, NeighborhoodFeatures, PairFeatures, with_graph
from tests.event_logs import Log, assert_columns, past, summary

WINDOWS = [3, 10]
ACTIVITY = "log_count|th_last|events_since"
N_TARGETS = {"sends": 12, "pays": 5, "uses": 4}


def make(graph, **params):
    return PairFeatures(graph=graph, **params).set_output(transform="pandas")


def rows(seed, relation="sends", size=25, text=False):
    rng = np.random.default_rng(seed)
    a, b = rng.integers([12, N_TARGETS[relation]], size=(size, 2)).T
    X = pd.DataFrame({"a": a, "b": b})[a != b].drop_duplicates().reset_index(drop=True)
    X = "u" + X.astype(str) if text else X
    return X.assign(at=rng.integers(32, size=len(X))), rng.normal(size=len(X))


def paths_by_networkx(log, source, target, time):
    network = nx.Graph()
    for edges, kind in (log.sends, "u"), (log.pays, "s"), (log.uses, "d"):
        known = (
            edges[edges["at"] < time] if "at" in edges and time is not None else edges
        )
        network.add_edges_from(
            (f"u{a}", f"{kind}{b}") for a, b in known[["a", "b"]].values
        )
    network.add_nodes_from(pair := (source, target))
    network.remove_edges_from([*nx.selfloop_edges(network), pair])
    paths = [p for p in nx.all_simple_paths(network, *pair, 3) if len(p) == 4]
    degree = network.degree
    return {
        "common_neighbors": len(nx.common_neighbors(network, *pair)),
        "adamic_adar": next(nx.adamic_adar_index(network, [pair]))[2],
        "resource_allocation": next(nx.resource_allocation_index(network, [pair]))[2],
        "jaccard": next(nx.jaccard_coefficient(network, [pair]))[2],
        "preferential_attachment": degree[source] * degree[target],
        "paths_of_3": len(paths),
        "resource_allocation_3": sum(1 / degree[a] / degree[b] for _, a, b, _ in paths),
    }


@pytest.mark.parametrize("is_timed", [True, False])
@pytest.mark.parametrize("relation", N_TARGETS)
def test_columns_equal_pandas_and_networkx(relation, is_timed):
    log, (X, _) = Log.random(0, 80), rows(0, relation, size=14)
    model = make(log.typed(), edge_type=relation, windows=WINDOWS)
    found = model.fit_transform(X if is_timed else X[["a", "b"]])
    found = found.drop(columns=found.filter(regex=ACTIVITY).columns)
    of_users, expected = ["pays", "sends", "rev_sends", "uses"], []
    of_targets = of_users if relation == "sends" else [f"rev_{relation}"]
    for a, b, time in X.to_numpy():
        time, rest, own = time if is_timed else None, log, getattr(log, relation)
        if not is_timed or relation == "uses":
            rest = replace(log, **{relation: own[(own["a"] != a) | (own["b"] != b)]})
        ages, steps = log.users["age"], rest.steps()
        row = {"source.age": ages[a], "target.age": ages[b], "cosine": 1}
        row["difference(age)"] = ages[a] - ages[b]
        row["target.rating"] = log.shops["rating"].get(b)
        kind = {"sends": "u", "pays": "s", "uses": "d"}[relation]
        row |= paths_by_networkx(log, f"u{a}", f"{kind}{b}", time)
        for name in of_users:
            events = past(steps[name], a, time)
            row |= summary(events, name, time, WINDOWS, "source.")
            row |= summary(events[events["b"] == b], name, time, WINDOWS, "pair.")
        for first, second in product(["sends", "rev_sends"], repeat=2):
            ours, theirs = (
                past(steps[name], node, time).groupby("b")["amount"].mean()
                for name, node in ((first, a), (second, b))
            )
            ours, theirs = ours.align(theirs, "inner")
            source, target = f"source.{first}", f"target.{second}"
            row[f"mean({source}.amount, shared with {target})"] = ours.mean()
            row[f"mean({target}.amount, shared with {source})"] = theirs.mean()
            row[f"mean({source}.amount * {target}.amount)"] = (ours * theirs).mean()
        for name in of_targets:
            row |= summary(past(steps[name], b, time), name, time, WINDOWS, "target.")
        expected.append(row)
    empty = {
        name: 0 for name, empty in pd.DataFrame(expected).isna().all().items() if empty
    }
    assert_columns(found, [row | empty for row in expected])
    assert (f"count(pair.{relation})" in found) == (is_timed and relation != "uses")


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("kind", ["weights", "parallel"])
def test_a_pair_looks_as_if_its_own_edge_were_absent(kind, directed):
    log = Log.random(1, 3000 if kind == "parallel" else 50)
    params = {"time": None}
    if kind == "weights":
        sends = log.sends.dropna().rename(columns={"amount": "weight"})
        log = replace(log, sends=sends)
        params |= {"edge_features": None, "duplicates": "sum"}
    model = make(log.plain(directed, **params))
    X = "u" + (ends := log.sends[["a", "b"]].query("a != b")).astype(str)
    found = model.fit_transform(X)
    for i, (a, b) in enumerate(ends[:6].to_numpy()):
        others = f"not (a == {a} and b == {b})"
        others += "" if directed else f" and not (a == {b} and b == {a})"
        graph = replace(log, sends=log.sends.query(others)).plain(directed, **params)
        expected = with_graph(model, graph).transform(X[i : i + 1])
        assert_array_equal(found[i : i + 1], expected)


def test_a_hubs_own_edge_takes_the_place_of_no_shared_neighbour():
    edges = pd.DataFrame({"a": np.repeat([0, 1], 150), "b": np.tile(range(2, 152), 2)})
    edges["weight"] = np.arange(1, 301)
    ring = pd.DataFrame({"a": range(2, 12), "b": range(3, 13), "weight": 1})
    clique = pd.concat([ring.assign(b=b) for b in range(13, 152)])
    edges = pd.concat([edges, clique])
    model, X = make(Graph.from_edges(edges)), [(0, b) for b in range(2, 8)]
    found = model.fit_transform(X)
    for i, (a, b) in enumerate(X):
        graph = Graph.from_edges(edges.query(f"not (a == {a} and b == {b})"))
        assert_array_equal(
            with_graph(model, graph).transform([(a, b)]), found[i : i + 1]
        )


def test_hubs_share_at_most_their_newest_thousand_neighbours():
    edges = pd.DataFrame({"a": np.tile([0, 1], 1500), "b": np.arange(3000) // 2 + 2})
    graph = Graph.from_edges(edges.assign(at=edges["b"] - 2), time="at")
    X = pd.DataFrame({"a": 0, "b": 1, "at": [0, 700, 1400]})
    assert make(graph).fit_transform(X)["common_neighbors"].tolist() == [0, 700, 1000]


def test_activity_equals_pandas():
    log, (X, _) = Log.random(0, 400, n_times=10**6), rows(0, "pays")
    X["at"] *= 33_000
    found, steps = make(log.typed(), edge_type="pays").fit_transform(X), log.steps()
    expected = []
    for a, b, time in X.to_numpy():
        own = past(steps["pays"], a, time).sort_values("at", ascending=False)
        counts = [len(past(steps["rev_pays"], shop, time)) for shop in own["b"][:20]]
        last = own["at"][own["b"] == b].max()
        row = {
            "mean(log_count(source.pays.shop.rev_pays))": pd.Series(
                np.log1p(counts)
            ).mean(),
            "events_since_last(pair.pays)": (own["at"] >= last).sum() or np.nan,
        }
        for rank in 5, 20:
            age = time - own["at"][rank - 1 : rank].max()
            row[f"time_since_{rank}th_last(source.pays)"] = age
        expected.append(row)
    assert_columns(found[[*expected[0]]], expected)


def test_the_second_hop_of_each_end_is_that_of_its_node():
    graph, (X, _) = Log.random(0).typed(), rows(0, "pays")
    found = make(graph, edge_type="pays", n_hops=2).fit_transform(X)
    for end, column, node_type in ("source", "a", "user"), ("target", "b", "shop"):
        model = NeighborhoodFeatures(graph=graph, node_type=node_type)
        expected = model.set_output(transform="pandas").fit_transform(X[[column, "at"]])
        ours = found.filter(like=f"({end}.")
        ours = ours.drop(columns=ours.filter(regex=ACTIVITY).columns)
        assert [n.replace(f"{end}.", "") for n in ours] == [*expected][1:]
        assert_array_equal(ours, expected.iloc[:, 1:])


def test_a_later_graph_may_differ_in_being_directed():
    one_way = np.array([[0, 1, 1], [1, 0, 1], [0, 1, 0]])
    both_ways = one_way | one_way.T
    found = with_graph(make(one_way).fit([(0, 1)]), both_ways).transform([(0, 1)])
    assert_array_equal(found.filter(like="count("), [[1, 1, 1, 1, 0]])
    found = with_graph(make(both_ways).fit([(0, 1)]), one_way).transform([(2, 1)])
    assert_array_equal(found.filter(like="count("), [[1, 1]])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["sends", "pays", "directed", "undirected"])
def test_events_at_or_after_a_rows_time_change_nothing(kind, seed):
    def graph_of(log):
        return log.typed() if is_typed else log.plain(kind == "directed")

    is_typed, log = kind in N_TARGETS, Log.random(seed, 2000, n_users=60, n_times=12)
    X, y = rows(seed, kind if is_typed else "sends", 200, text=not is_typed)
    params = {"n_hops": 2, "windows": WINDOWS, "label_delay": seed}
    params["edge_type"] = kind if is_typed else None
    model, time = make(graph_of(log), **params), 6 + 2 * seed
    X["at"] //= 2
    early = (X["at"] <= time).to_numpy()
    expected = model.fit_transform(X, y)[early]
    other = graph_of(log.with_other_future(time, seed + 9))
    for found in (
        with_graph(model, other).transform(X),
        with_graph(model, model.graph.before(time)).transform(X),
        make(other, **params).fit_transform(X, np.where(X["at"] >= time, 1e30, y)),
    ):
        pd.testing.assert_frame_equal(found[early], expected, check_exact=True)
        assert not found.equals(model.transform(X))


@pytest.mark.parametrize("delay", [None, 0, 4])
def test_labels_of_adjacent_pairs_equal_pandas(delay):
    X, y = rows(0, size=50, text=True)
    table, X = X.assign(y=y), X[["a", "b"]] if delay is None else X
    found = make(Log.random(0).plain(), label_delay=delay).fit_transform(X, y)
    expected = []
    for i, (a, b, time, _) in table.iterrows():
        known = table.drop(index=i)
        if delay is not None:
            known = known[(known["at"] + delay <= time) & (known["at"] < time)]
        ends = {"source": a, "target": b}
        groups = {f"{end}.out": known["a"] == node for end, node in ends.items()}
        groups |= {f"{end}.in": known["b"] == node for end, node in ends.items()}
        groups["pair.in"] = groups["source.in"] & groups["target.out"]
        row = {f"count({name}.label)": mask.sum() for name, mask in groups.items()}
        for name, mask in groups.items():
            for function in "mean", "sum", "max", "min":
                row[f"{function}({name}.y)"] = known["y"][mask].agg(function)
        row["balance(source.y)"] = row["sum(source.in.y)"] - row["sum(source.out.y)"]
        expected.append(row)
    assert_allclose(found[[*expected[0]]], pd.DataFrame(expected), atol=1e-5)


@pytest.mark.parametrize("directed", [True, False])
def test_a_rows_own_label_never_reaches_its_columns(directed):
    rng, graph = np.random.default_rng(0), Log.random(0, n_users=80).plain(directed)
    X = "u" + pd.DataFrame(rng.integers([3, 80], size=(400, 2))).astype(str)
    y = rng.normal(size=len(X))
    expected = make(graph).fit_transform(X, y)
    for i in range(8):
        is_same = (X.iloc[i] == X).all(axis=1)
        model = make(graph).fit(X, np.where(is_same, 1e9, y))
        assert_array_equal((found := model.transform(X))[is_same], expected[is_same])
        assert not found.equals(expected)


def test_trees_learn_nothing_from_random_labels():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(4, size=1500), np.arange(4, 1504)])
    y = rng.random(len(X)) < 0.5
    model = make_pipeline(PairFeatures(graph=Graph.from_edges(X)), Trees(max_iter=20))
    assert model.fit(X, y).score(X, y) < 0.62  # leaving out one label alone gives 1


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("highest", [1, 10])
def test_trees_cannot_work_a_label_out_from_the_other_edges(highest, directed):
    rng = np.random.default_rng(0)
    ends = rng.integers(150, size=(1500, 2))
    X = pd.DataFrame(ends if directed else np.sort(ends)).drop_duplicates()
    rating = rng.integers(1 - highest, highest + 1, size=len(X))
    edges = X.assign(rating=rating, size=rng.random(len(X)))
    graph = Graph.from_edges(edges, edge_features=["rating", "size"], directed=directed)
    model, y = make_pipeline(PairFeatures(graph=graph), Trees(max_iter=40)), rating > 0
    assert cross_val_score(model, X, y, cv=3, scoring="roc_auc").mean() < 0.55
    names, way = (
        model[0].fit(X, y).get_feature_names_out(),
        "out" if directed else "neighbors",
    )
    assert f"sum(source.{way}.size)" in names
    assert f"sum(source.{way}.rating)" not in names


def edges_and_other_pairs(directed):
    """Return a random graph, and its edges among as many other pairs."""
    rng = np.random.default_rng(0)
    ends = rng.integers(100, size=(2000, 2))
    X = pd.DataFrame(ends if directed else np.sort(ends)).drop_duplicates()
    X, ages = X[X[0] != X[1]], pd.DataFrame({"age": rng.random(100)})
    y = rng.random(len(X)) < 0.5
    return Graph.from_edges(X[y], features=ages, directed=directed), X, y


@pytest.mark.parametrize("directed", [True, False])
def test_trees_cannot_tell_a_test_edge_that_was_left_in_the_graph(directed):
    graph, X, y = edges_and_other_pairs(directed)
    model = make_pipeline(PairFeatures(graph=graph), Trees(max_iter=40))
    assert cross_val_score(model, X, y, cv=3, scoring="roc_auc").mean() < 0.54


@pytest.mark.parametrize("directed", [True, False])
def test_degrees_go_only_if_y_tells_edges_and_some_are_left_to_test(directed):
    graph, X, y = edges_and_other_pairs(directed)
    every = make(graph).fit_transform(X)
    for part, labels in (X, y), (X[:900], y[-900:]):
        assert set(every) < set(make(graph).fit_transform(part, labels))
    model = pickle.loads(pickle.dumps(make(graph).fit(X[:900], y[:900])))
    found = model.transform(X)
    shared = every.columns.intersection(found.columns)
    assert_array_equal(found[shared], every[shared])
    own = r"source\.out|target\.in" if directed else "neighbors\\W"
    gone = every.filter(regex=f"^(jaccard|preferential)|{own}")
    assert set(every) - set(shared) == set(gone)


def test_labels_stay_behind_when_another_graph_reuses_the_ids():
    ring, X = nx.cycle_graph(9), [(0, 1), (1, 2), (2, 3)]
    model = make(ring).fit(X, ["bad", "good", "bad"])
    expected, stored = model.transform(X), pickle.dumps(with_graph(model, None))
    assert expected["mean(target.neighbors.y=good)"].tolist()[:2] == [1, 0]
    other = with_graph(pickle.loads(stored), nx.complement(ring))
    assert not other.transform(X).filter(like="label").to_numpy().any()
    assert with_graph(other, ring).transform(X).equals(expected)


def test_a_backtest_finds_the_next_message():
    rng = np.random.default_rng(0)
    friends = rng.integers(100, size=(100, 2))
    a = rng.integers(100, size=1500)
    sent = pd.DataFrame({"a": a, "b": friends[a, rng.integers(2, size=len(a))]})
    sent["at"] = pd.date_range("2024-01-01", periods=len(a), freq="h").astype(str)
    X = pd.concat([sent, sent.assign(b=rng.permutation(sent["b"]))], ignore_index=True)
    X = X.sort_values("at")
    graph = Graph.from_edges(sent, time="at", directed=True)
    model = make_pipeline(PairFeatures(graph=graph, windows="7D"), Trees(max_iter=10))
    y, folds = X.index < len(sent), TimeSeriesSplit(2)
    assert cross_val_score(model, X, y, cv=folds, scoring="roc_auc").min() > 0.95


def test_bad_input_is_refused_with_the_remedy():
    graph, (X, y) = Log.random(0).typed(), rows(0)
    with pytest.raises(ValueError, match="edge_type="):
        make(graph).fit(X)
    model = make(graph, edge_type="sends").fit(X[["a", "b"]], y)
    with pytest.raises(ValueError, match=r"X.drop\(columns='at'\)"):
        model.transform(X)
    with pytest.raises(ValueError, match="Put 'a' first"):
        model.transform(X[["b", "a"]])
    with pytest.raises(ValueError, match=f"3 labels for {len(X)} pairs"):
        model.fit(X[["a", "b"]], y[:3])
    with pytest.raises(ValueError, match="no rows"):
        model.fit(X[:0])
    assert model.transform(X[["a", "b"]][:0]).shape[0] == 0


@pytest.mark.parametrize("is_typed", [True, False])
def test_a_graph_may_have_no_events_yet(is_typed):
    log, (X, y) = Log.random(0), rows(0, text=not is_typed)
    empty = (log.typed() if is_typed else log.plain()).before(0)
    timed = {"graph": empty, "n_hops": 2, "windows": 3, "label_delay": 1}
    pairs = PairFeatures(**timed, edge_type="sends" if is_typed else None)
    nodes = NeighborhoodFeatures(**timed, node_type="user" if is_typed else None)
    for model, ids in (pairs, ["a", "b"]), (nodes, ["a"]):
        model.set_output(transform="pandas").fit(X[[*ids, "at"]], y)
        counts = model.transform(X[ids]).filter(
            regex=r"^count\((source\.)?(sends|out)\)"
        )
        assert_array_equal(counts, np.zeros((len(X), 1)))


def test_a_relation_that_occurs_only_after_all_rows_adds_no_column():
    sends, (X, _) = Log.random(0, n_times=40).sends, rows(0)
    kinds = np.where(sends["b"] % 2, "call", "mail")
    graphs = [
        Graph.from_edges(sends.assign(kind=kind), time="at", edge_type="kind")
        for kind in (kinds, np.where(sends["at"] < X["at"].max(), kinds, "chat"))
    ]
    pairs = (PairFeatures(graph=g, edge_type="mail").fit_transform(X) for g in graphs)
    assert_array_equal(*pairs)
    nodes = (
        NeighborhoodFeatures(graph=g).fit_transform(X[["a", "at"]]) for g in graphs
    )
    assert_array_equal(*nodes)
