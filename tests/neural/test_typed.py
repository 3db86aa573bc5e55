"""Node networks on graphs with several types, or with features on the edges."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import StandardScaler

from skgraph import GNNClassifier, GNNRegressor, Graph, SAGEEmbedder, with_graph
from skgraph._encoding import vectors

PAYS = "user", "pays", "shop"
TRAIN, TEST = np.arange(300), np.arange(300, 400)


def tables(n_users=400, n_shops=30):
    """Users keep to good or to bad shops. Shops come first, so users start past 0."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n_users)
    user = np.repeat(np.arange(n_users), 4)
    shop = 2 * rng.integers(n_shops // 2, size=len(user)) + y[user]
    paid = pd.DataFrame({"user": user, "shop": shop})
    paid["amount"] = rng.lognormal(size=len(user))
    paid["by"] = rng.choice(["card", "cash"], len(user))
    users = pd.DataFrame({"age": rng.normal(40, 9, n_users), "plan": ["a", "b"] * 200})
    shops = pd.DataFrame({"rating": np.arange(n_shops) % 2 + rng.random(n_shops)})
    return {"shop": shops, "user": users}, paid, y


def fitted(graph, y, kind=GNNClassifier, **params):
    params = {"max_epochs": 40, "random_state": 0, "node_type": "user"} | params
    return kind(graph=graph, **params).fit(TRAIN, y[TRAIN])


@pytest.mark.parametrize("kept", [("shop", "user"), ("user",), ()])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"conv": "sage", "batch_size": 100, "max_epochs": 15},
        {"conv": "gat", "direction": "separate", "correct_and_smooth": True},
    ],
)
def test_learns_from_other_types_with_or_without_features(kept, params):
    nodes, paid, y = tables()
    graph = Graph.from_tables({name: nodes[name] for name in kept}, {PAYS: paid})
    model = fitted(graph, y, **params)
    assert model.score(TEST, y[TEST]) > 0.9
    loaded = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(loaded.predict_proba(TEST), model.predict_proba(TEST))


@pytest.mark.parametrize("is_typed", [False, True])
def test_edge_features_reach_a_layer_with_no_place_for_them(is_typed):
    nodes, paid, _ = tables()
    graph = Graph.from_tables(nodes, {PAYS: paid})
    if not is_typed:
        ends = paid.assign(shop=paid["shop"] + 400)
        graph = Graph.from_edges(ends, edge_features=["amount", "by"], bipartite=False)
    own = {"node_type": "user" if is_typed else None}
    total = paid.groupby("user")["amount"].sum().to_numpy()
    assert fitted(graph, total, GNNRegressor, **own).score(TEST, total[TEST]) > 0.99
    cash = (paid["by"] == "cash").groupby(paid["user"]).sum().to_numpy() > 2
    assert fitted(graph, cash, conv="sage", **own).score(TEST, cash[TEST]) > 0.9


def test_one_type_and_one_relation_give_the_plain_results():
    nodes, paid, y = tables()
    edges = paid[["user", "shop"]].drop_duplicates().set_axis(["from", "to"], axis=1)
    named = Graph.from_tables({"user": nodes["user"]}, {("user", "r", "user"): edges})
    plain = Graph.from_edges(edges, features=nodes["user"], directed=True)
    np.testing.assert_array_equal(
        fitted(named, y).predict_proba(TEST),
        fitted(plain, y, node_type=None).predict_proba(TEST),
    )


def test_the_preprocessor_is_for_the_samples_type_and_names_are_the_users():
    nodes, paid, y = tables()
    graph = Graph.from_tables(nodes, {PAYS: paid})
    step = make_column_transformer((StandardScaler(), ["age"]))
    model = fitted(graph, y, preprocessor=step, max_epochs=1)
    assert model.preprocessor_.get_feature_names_out() == ["standardscaler__age"]
    ones = np.ones(model._architecture["widths"][0])
    assert set(model._features.by_column(graph, ones).index) == {
        "user.standardscaler__age",
        "shop.rating",
        "pays.amount",
        "pays.by",
        "graph structure",
    }


def test_only_small_types_get_learned_vectors(monkeypatch):
    _, paid, y = tables()
    monkeypatch.setattr(vectors, "MAX_VECTORS", 100)
    model = fitted(Graph.from_tables({}, {PAYS: paid}), y)
    assert [nodes.name for nodes in model._features.vectors.node_sets] == ["shop"]
    assert model.score(TEST, y[TEST]) > 0.9


def test_a_neighbour_of_a_rare_type_is_not_drowned_by_many_of_another():
    *_, y = tables()
    rng, users = np.random.default_rng(0), np.arange(400)
    words = np.column_stack([users.repeat(20), rng.integers(2000, size=8000)])
    edges = {("user", "in", "town"): np.column_stack([users, y])}
    graph = Graph.from_tables({}, edges | {("user", "says", "word"): words})
    inputs = fitted(graph, y, max_epochs=1)._features
    shares = inputs.vectors.propagated(graph, "both")[:400].toarray()
    _, towns, words = np.split(shares, [400, 402], axis=1)
    np.testing.assert_allclose(*((x**2).sum(axis=1) for x in (towns, words)), rtol=1e-4)


def test_types_relations_and_columns_are_matched_by_name():
    nodes, paid, y = tables()
    edges = {PAYS: paid, ("user", "knows", "user"): paid[["user", "shop"]]}
    model = fitted(Graph.from_tables(nodes, edges), y, max_epochs=5)
    edges[PAYS] = paid[["user", "shop", "by", "amount"]]
    other = Graph.from_tables(*(dict(reversed(d.items())) for d in (nodes, edges)))
    np.testing.assert_allclose(
        with_graph(model, other).predict_proba(TEST),
        model.predict_proba(TEST),
        atol=1e-5,
    )
    edges[PAYS] = paid[["user", "shop"]]
    with pytest.raises(ValueError, match=r"edge_features=\['amount', 'by'\]"):
        with_graph(model, Graph.from_tables(nodes, edges)).predict(TEST)
    with pytest.raises(ValueError, match="the same name"):
        with_graph(model, Graph.from_tables(nodes, {("user", "buys", "shop"): paid}))


def test_the_embedder_takes_a_type():
    nodes, paid, y = tables()
    graph = Graph.from_tables({"shop": nodes["shop"]}, {PAYS: paid[["user", "shop"]]})
    model = fitted(graph, y, SAGEEmbedder, n_components=16, max_epochs=10)
    assert model.transform(TEST).shape == (100, 16)
    assert (y[model.most_similar([0], 10)[0].ravel()] == y[0]).all()
