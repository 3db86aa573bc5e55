"""NeighborhoodFeatures along paths of relations, against pandas and dense walks."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skgraph import Graph, NeighborhoodFeatures, with_graph
from skgraph.features import _returns, _typed
from tests.stored.read import load

PAYS, LIES, KNOWS = (
    ("user", "pays", "shop"),
    ("shop", "lies", "town"),
    ("user", "knows", "user"),
)


def tables(n_users=40, n_shops=12, n_payments=110, seed=0):
    """Parallel edges, missing values, idle users, and ids that the types share."""
    rng = np.random.default_rng(seed)

    def numbers(size):
        return np.where(rng.random(size) < 0.2, np.nan, rng.normal(size=size))

    nodes = {
        "shop": pd.DataFrame({"rating": numbers(n_shops)}),
        "user": pd.DataFrame({"age": numbers(n_users)}),
    }
    payments = {
        "user": rng.integers(n_users - 2, size=n_payments),
        "shop": rng.integers(n_shops, size=n_payments),
        "amount": numbers(n_payments),
        "channel": rng.choice(["app", "card", "web"], n_payments),
    }
    friends = pd.DataFrame(rng.integers(n_users, size=(60, 2)), columns=["a", "b"])
    edges = {
        PAYS: pd.DataFrame(payments).drop_duplicates(),
        LIES: pd.DataFrame({"shop": range(n_shops), "town": np.arange(n_shops) % 3}),
        KNOWS: friends.drop_duplicates(),
    }
    return nodes, edges


def fitted(graph, X, y=None, **params):
    params = {"node_type": "user", "n_components": 2} | params
    model = NeighborhoodFeatures(graph=graph, **params)
    return model.set_output(transform="pandas").fit(X, y)


def walk(edges, shape):
    counts = np.zeros(shape)
    np.add.at(counts, (edges.iloc[:, 0], edges.iloc[:, 1]), 1)
    return counts / counts.sum(axis=1, keepdims=True).clip(1)


def test_aggregates_equal_a_groupby():
    nodes, edges = tables()
    users, payments = np.arange(40), edges[PAYS]
    assert payments.duplicated(["user", "shop"]).any()
    found = fitted(Graph.from_tables(nodes, edges), users).transform(users)
    shops = payments.groupby("shop")
    joined = payments.assign(
        rating=payments.shop.map(nodes["shop"].rating),
        is_web=payments.channel == "web",
        in_town=payments.shop % 3 == 1,
        usual=payments.shop.map(shops.amount.mean()),
        custom=payments.shop.map(shops.size()),
        age=payments.shop.map(
            payments.user.map(nodes["user"].age).groupby(payments.shop).mean()
        ),
    ).groupby("user")
    friends = edges[KNOWS].query("a != b")
    expected = {
        "age": nodes["user"].age,
        "count(pays)": joined.size().reindex(users, fill_value=0),
        "sum(pays.amount)": joined.amount.sum().reindex(users, fill_value=0),
        "mean(pays.channel=web)": joined.is_web.mean(),
        "mean(pays.shop.lies.town.id=1)": joined.in_town.mean(),
        "mean(pays.shop.rev_pays.amount)": joined.usual.mean(),
        "mean(pays.shop.rev_pays.count)": joined.custom.mean(),
        "mean(pays.shop.rev_pays.user.age)": joined.age.mean(),
        "max(rev_knows.user.age)": friends.a.map(nodes["user"].age)
        .groupby(friends.b)
        .max(),
    }
    for function in "mean", "max", "min":
        expected[f"{function}(pays.amount)"] = joined.amount.agg(function)
        expected[f"{function}(pays.shop.rating)"] = joined.rating.agg(function)
    for name, column in expected.items():
        assert_allclose(found[name], column.reindex(users), atol=1e-5, err_msg=name)


@pytest.mark.parametrize("directed", [False, True])
def test_a_plain_graph_gains_the_features_of_its_edges(directed):
    nodes, edges = tables()
    calls = edges[PAYS].query("user > shop")
    options = {"features": nodes["user"], "directed": directed}
    graph = Graph.from_edges(calls, edge_features=["amount", "channel"], **options)
    found = fitted(graph, graph.ids(), node_type=None).transform(graph.ids())
    back = calls.rename(columns={"user": "shop", "shop": "user"})
    seen = {"out": calls, "in": back}
    for name, rows in (seen if directed else {"neighbors": pd.concat(seen)}).items():
        groups = rows.assign(age=rows.shop.map(nodes["user"].age)).groupby("user")
        for column in "amount", "age":
            expected = groups[column].mean().reindex(graph.nodes)
            assert_allclose(found[f"mean({name}.{column})"], expected, atol=1e-5)


def test_one_type_and_one_relation_give_the_plain_graph_s_columns():
    nodes, edges = tables()
    users, y = np.arange(40), np.arange(40) % 3
    typed = Graph.from_tables({"user": nodes["user"]}, {KNOWS: edges[KNOWS]})
    plain = Graph.from_edges(edges[KNOWS], features=nodes["user"], directed=True)
    expected = fitted(plain, users, y, node_type=None).transform(users)
    pd.testing.assert_frame_equal(fitted(typed, users, y).transform(users), expected)


def test_label_means_equal_dense_walks_without_the_diagonal(monkeypatch):
    monkeypatch.setattr(_returns, "_WALKS_AT_ONCE", 20)
    nodes, edges = tables()
    users, y = np.arange(40), np.zeros(40)
    y[:9] = np.random.default_rng(0).normal(size=9)  # too few to get any noise
    found = fitted(Graph.from_tables(nodes, edges), users[:9], y[:9]).transform(users)
    pays, lies = walk(edges[PAYS], (40, 12)), walk(edges[LIES], (12, 3))
    paid, holds = (
        walk(edges[key].iloc[:, [1, 0]], shape)
        for key, shape in ((PAYS, (12, 40)), (LIES, (3, 12)))
    )
    knows = walk(edges[KNOWS].query("a != b"), (40, 40))
    for name, walks in {
        "knows": knows,
        "pays.shop.rev_pays.user.pays.shop.rev_pays": pays @ paid @ pays @ paid,
        "pays.shop.rev_pays": pays @ paid,
        "knows.user.pays.shop.rev_pays": knows @ pays @ paid,
        "pays.shop.lies.town.rev_lies.shop.rev_pays": pays @ lies @ holds @ paid,
    }.items():
        np.fill_diagonal(walks, 0)
        with np.errstate(invalid="ignore"):
            expected = walks @ y / walks[:, :9].sum(axis=1)
        assert_allclose(found[f"mean({name}.user.y)"], expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["multiclass", "continuous"])
def test_a_node_s_own_label_does_not_reach_its_columns(kind):
    graph, users = Graph.from_tables(*tables()), np.arange(40)
    y = users % 3
    before = fitted(graph, users, y, target_type=kind).transform(users)
    for user in range(0, 40, 7):
        other = np.where(users == user, (y + 1) % 3, y)
        after = fitted(graph, users, other, target_type=kind).transform(users)
        assert_allclose(after.iloc[user], before.iloc[user], atol=1e-6)
        assert not after.equals(before)


def test_random_labels_give_chance():
    graph = Graph.from_tables(*tables(1200, 40, 1500))
    features = NeighborhoodFeatures(graph=graph, node_type="user", n_components=0)
    model = make_pipeline(features, HistGradientBoostingClassifier(max_iter=20))
    y = np.random.default_rng(0).integers(2, size=1200)
    X = graph.ids(node_type="user")
    assert (
        abs(cross_val_score(model, X, y, cv=3, scoring="roc_auc").mean() - 0.5) < 0.05
    )


def test_many_relations_and_wide_tables_give_few_columns():
    rng = np.random.default_rng(0)
    edges = pd.DataFrame(rng.integers(300, size=(4000, 2)))
    edges["kind"] = np.where(rng.random(4000) < 0.5, 44, rng.integers(45, size=4000))
    words = sparse.random_array((300, 900), density=0.02, rng=rng, format="csr")
    graph = Graph.from_edges(edges, edge_type="kind", features=words, directed=True)
    model = fitted(graph, graph.ids(), np.arange(300) % 20, node_type=None)
    names = set(model.get_feature_names_out())
    assert len(names) < 1200
    assert {"svd63", "mean(44.rev_44.svd0)", "mean(44.y=3)"} <= names


def test_a_path_whose_returns_cost_too_much_carries_no_labels(monkeypatch):
    monkeypatch.setattr(_typed, "_CHEAP_WALKS", 0)
    monkeypatch.setattr(_typed, "_WALKS_PER_EDGE", 0)
    users = np.arange(40)
    model = fitted(Graph.from_tables(*tables()), users, users % 2)
    names = [name for name in model.get_feature_names_out() if "y=" in name]
    assert max(name.count(".") for name in names) == 4


@pytest.mark.parametrize("kind", ["multiclass", "continuous"])
def test_a_stored_model_follows_ids_and_names_onto_a_later_graph(kind):
    nodes, edges = tables()
    users, y = np.arange(40), np.arange(30) % 3
    early = {key: rows[rows.iloc[:, 0] < 35] for key, rows in edges.items()}
    early[KNOWS] = early[KNOWS].query("b < 35")
    old = Graph.from_tables(nodes | {"user": nodes["user"][:35]}, early)
    model = load(pickle.dumps(fitted(old, users[:30], y, target_type=kind)))
    later = Graph.from_tables(
        {name: table[::-1] for name, table in reversed(nodes.items())},
        dict(reversed(edges.items())) | {PAYS: edges[PAYS].iloc[:, [0, 1, 3, 2]]},
    )
    found = with_graph(model, later).transform(users)
    anew = fitted(later, users[:30], y, target_type=kind).transform(users)
    same = [c for c in found if not c.startswith(("emb", "lin", "res", "cor"))]
    same = [c for c in same if ".y" not in c or c.startswith("mean(knows.user.y")]
    assert_allclose(found[same], anew[same], atol=1e-4)
    assert found.filter(like="embedding").notna().all(axis=None)

    lonely = Graph.from_tables(nodes, {k: v for k, v in edges.items() if k != KNOWS})
    assert not with_graph(model, lonely).transform(users)["count(knows)"].any()
    fewer = edges | {PAYS: edges[PAYS].drop(columns="amount")}
    with pytest.raises(ValueError, match="'pays' edges with the features.*amount"):
        with_graph(model, Graph.from_tables(nodes, fewer))


def test_a_preprocessor_works_on_the_described_type():
    nodes, edges = tables()
    steps = make_column_transformer((StandardScaler(), ["age"]))
    steps, users = steps.set_output(transform="pandas"), np.arange(40)
    found = fitted(Graph.from_tables(nodes, edges), users, preprocessor=steps)
    nodes["user"] = steps.fit_transform(nodes["user"])
    expected = fitted(Graph.from_tables(nodes, edges), users).transform(users)
    pd.testing.assert_frame_equal(found.transform(users), expected)


@pytest.mark.parametrize("n_users", [3000, 10_001])
def test_fit_finds_the_empty_columns_that_fit_transform_does(n_users):
    nodes, edges = tables(n_users, 12, 5)
    nodes["shop"]["unknown"] = np.nan
    model = NeighborhoodFeatures(
        graph=Graph.from_tables(nodes, edges), node_type="user"
    )
    users = np.arange(n_users)
    assert_array_equal(model.fit_transform(users), model.fit(users).transform(users))
    found = pd.DataFrame(model.transform(users), columns=model.get_feature_names_out())
    assert found["mean(pays.channel=web)"].isna().any() == (n_users == 3000)


def test_each_column_tells_its_origin():
    users = np.arange(40)
    model = fitted(Graph.from_tables(*tables()), users, users % 2)
    origins = dict(zip(model.get_feature_names_out(), model._origins(), strict=True))
    assert origins["max(pays.channel=web)"] == (
        "max",
        ("pays",),
        "edge",
        "pays",
        "channel",
    )
    assert origins["mean(pays.shop.rev_pays.amount)"][1:3] == (
        ("pays", "rev_pays"),
        "edge",
    )
    assert origins["min(pays.shop.rating)"][2:] == ("node", "shop", "rating")
