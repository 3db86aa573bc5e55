"""Links on graphs with node types, relations, parallel edges and times."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skgraph import (
    EdgeEmbedder,
    FactorizationEmbedding,
    Graph,
    LinkPredictor,
    NeighborhoodFeatures,
    SAGEEmbedder,
    split_edges,
    with_graph,
)
from skgraph.datasets import make_payments
from skgraph.link._links import Links
from tests.stored.read import load

PAYMENTS = make_payments(n_users=200, n_shops=60, random_state=0)


def random_table(seed, n_rows=150, n_users=20, n_items=30):
    rng = np.random.default_rng(seed)
    sizes = {"user": n_users, "item": n_items, "at": 1000, "amount": 9}
    return pd.DataFrame({c: rng.integers(n, size=n_rows) for c, n in sizes.items()})


def as_set(frame):
    return set(map(tuple, frame.iloc[:, :2].to_numpy().tolist()))


def predictor(graph, **params):
    return LinkPredictor(graph=graph, **{"max_epochs": 20, "random_state": 0} | params)


def auc(model, pairs, y):
    return roc_auc_score(y, model.decision_function(pairs))


@given(st.integers(0, 1000))
def test_a_link_leaves_its_relation_and_the_reverse_and_no_other(seed):
    buys, views = random_table(seed), random_table(seed + 1)
    tables = {
        ("user", "buys", "item"): buys,
        ("item", "bought_by", "user"): buys[["item", "user"]],
        ("user", "views", "item"): views,
    }
    graph = Graph.from_tables({}, tables)
    train, pairs, y = split_edges(graph, edge_type="buys", random_state=seed)
    held_out, others = as_set(pairs[y == 1]), as_set(pairs[y == 0])
    assert list(pairs) == ["user", "item"]
    assert len(held_out) == len(others) == len(y) / 2
    assert held_out <= as_set(buys)
    assert not others & as_set(buys)
    assert as_set(train.edges("buys")) == as_set(buys) - held_out
    assert as_set(train.edges("bought_by").iloc[:, ::-1]) == as_set(buys) - held_out
    pd.testing.assert_frame_equal(train.edges("views"), graph.edges("views"))


@given(st.integers(0, 1000), st.booleans())
def test_a_timed_split_holds_out_the_pairs_that_were_joined_last(seed, bipartite):
    table = random_table(seed)
    graph = Graph.from_edges(table, bipartite=bipartite, time="at")
    train, pairs, y = split_edges(graph, test_size=0.3, random_state=seed)
    ends = table[["user", "item"]].to_numpy()
    ends = ends if bipartite else np.sort(ends)
    firsts = table["at"].groupby(list(ends.T)).min()
    firsts = firsts[[bipartite or a != b for a, b in firsts.index]]
    cut = firsts.nlargest(int(np.ceil(round(0.3 * len(firsts), 6)))).min()
    found = pairs[y == 1].to_numpy()
    found[:, :2] = found[:, :2] if bipartite else np.sort(found[:, :2])
    assert {(a, b): at for a, b, at in found} == firsts[firsts >= cut].to_dict()
    pd.testing.assert_frame_equal(train.edges(), graph.before(cut).edges())
    assert_array_equal(pairs["at"][y == 0], pairs["at"][y == 1])
    assert pairs["at"].is_monotonic_increasing


@pytest.mark.parametrize("test_size", [0.2, 1])
@pytest.mark.parametrize("time", [None, "at"])
def test_a_split_by_user(test_size, time):
    table = random_table(0).drop_duplicates(["user", "item"])
    graph = Graph.from_edges(table, bipartite=True, time=time)
    train, pairs, y = split_edges(graph, test_size=test_size, per_source=True)
    counts = table["user"].value_counts().sort_index()
    wanted = np.ceil(np.round(counts * test_size, 6)) if test_size < 1 else 1
    assert list(pairs) == ["user", "item"]
    assert_array_equal(
        pairs["user"][y == 1].value_counts().reindex(counts.index, fill_value=0),
        np.minimum(wanted, counts - 1),
    )
    if time:
        firsts = table.merge(pairs[y == 1]).groupby("user")["at"].min()
        assert (
            train.edges().groupby("source")["at"].max()[firsts.index] <= firsts
        ).all()


def test_non_edges_of_a_relation_within_the_second_of_two_types():
    table = random_table(0)
    likeness = pd.DataFrame(nx.gnm_random_graph(30, 400, seed=0).edges)
    tables = {("user", "buys", "item"): table, ("item", "like", "item"): likeness}
    graph = Graph.from_tables({}, tables, directed=False)
    _, pairs, y = split_edges(graph, edge_type="like", test_size=35)
    missing = nx.complement(nx.Graph(likeness.to_numpy().tolist())).edges
    assert set(map(frozenset, as_set(pairs[y == 0]))) == set(map(frozenset, missing))


@pytest.mark.parametrize(
    ("graph", "has_sides"),
    [
        (nx.random_labeled_tree(200, seed=0), False),
        (nx.balanced_tree(3, 4), False),
        (nx.star_graph(2000), False),
        (nx.cycle_graph(20), False),
        (nx.karate_club_graph(), False),
        (nx.grid_2d_graph(6, 6), True),
        (nx.davis_southern_women_graph(), True),
    ],
)
def test_only_clear_evidence_makes_a_graph_bipartite(graph, has_sides):
    assert (Links(Graph.from_networkx(graph)).sides is not None) == has_sides


def test_a_random_graph_with_types_times_and_edge_features_stays_at_chance():
    table = random_table(0, 3000, 150, 150)
    tables = {
        ("user", "buys", "item"): table,
        ("item", "bought_by", "user"): table[["item", "user", "amount"]],
    }
    for time in None, "at":
        graph = Graph.from_tables({}, tables, time=time)
        train, pairs, y = split_edges(
            graph, edge_type="buys", test_size=0.4, random_state=0
        )
        model = predictor(train, edge_type="buys")
        scores = cross_val_score(model, pairs, y, scoring="roc_auc", cv=2)
        assert scores.mean() == pytest.approx(0.5, abs=0.05)
        # Nor did training see its own links.
        assert model.fit().history_[-1, "train_loss"] > 0.6


def test_another_relation_between_the_same_pair_is_evidence():
    views = random_table(0, 1200, 100, 100).drop_duplicates(["user", "item"])
    buys = pd.concat([views[:500], random_table(1, 30, 100, 100)])
    tables = {("user", "buys", "item"): buys, ("user", "views", "item"): views}
    tables = {name: table[["user", "item"]] for name, table in tables.items()}
    train, pairs, y = split_edges(
        Graph.from_tables({}, tables), edge_type="buys", random_state=0
    )
    model = predictor(train, edge_type="buys").fit()
    assert auc(model, pairs, y) > 0.9
    with pytest.raises(ValueError, match="edge_type='buys'"):
        predictor(train).fit()


@pytest.mark.parametrize("conv", ["gcn", "sage"])
def test_payments_with_tables_edge_features_and_times(conv):
    train, pairs, y = split_edges(PAYMENTS.graph, random_state=0)
    model = predictor(train, conv=conv).fit(pairs[:50], y[:50])
    assert model._inputs.graph is train
    assert auc(model, pairs[50:], y[50:]) > 0.7
    expected = model.predict_proba(pairs)
    assert_array_equal(model.predict_proba(pairs[["user", "shop"]]), expected)
    assert_array_equal(load(pickle.dumps(model)).predict_proba(pairs), expected)
    small = with_graph(model, None)
    assert len(pickle.dumps(small)) < len(pickle.dumps(model)) / 2
    assert_allclose(with_graph(small, train).predict_proba(pairs), expected, atol=1e-5)
    assert all(shop.startswith("s") for shop in model.recommend("u0")[0])


def test_timed_rows_that_would_see_their_future_are_refused():
    train, pairs, y = split_edges(PAYMENTS.graph, random_state=0)
    nodes = FactorizationEmbedding(n_components=4)
    for model in predictor(PAYMENTS.graph), EdgeEmbedder(nodes, graph=PAYMENTS.graph):
        with pytest.raises(
            ValueError, match=f"{type(model).__name__} reads all events"
        ):
            model.fit(pairs, y)
    model = predictor(train, max_epochs=2).fit(pairs[["user", "shop"]][:50], y[:50])
    assert len(model._inputs.graph.edges()) == len(train.edges()) + y[:50].sum()
    with pytest.raises(ValueError, match="fitted on links without a time"):
        model.predict(pairs[50:])
    with pytest.raises(ValueError, match=r"already joined.*\('u\d+', 's\d+'\)"):
        model.predict(train.edges().iloc[:1, :2].to_numpy())


def test_an_embedder_gives_each_end_the_vector_of_its_own_type():
    train, pairs, _ = split_edges(PAYMENTS.graph, random_state=0)
    settings = {"graph": train, "n_components": 4, "random_state": 0}
    users, shops = (
        FactorizationEmbedding(node_type=name, **settings).fit(pairs[[name]])
        for name in ("user", "shop")
    )
    expected = users.transform(pairs[["user"]]) * shops.transform(pairs[["shop"]])
    for nodes in FactorizationEmbedding(**settings), FrozenEstimator(shops):
        model = EdgeEmbedder(nodes).fit()
        assert_allclose(model.transform(pairs), expected, atol=1e-6)
    moved = with_graph(with_graph(model, None), train)
    assert_allclose(moved.transform(pairs), expected, atol=1e-6)
    network = SAGEEmbedder(max_epochs=1, hidden_units=4, **settings)
    assert EdgeEmbedder(network).fit_transform(pairs).shape == expected.shape
    with pytest.raises(ValueError, match="in one space"):
        EdgeEmbedder(NeighborhoodFeatures(graph=train)).fit()


def test_an_embedder_on_users_and_items_that_share_ids():
    paid = PAYMENTS.payments[["user", "shop"]]
    paid = paid.apply(lambda ids: ids.str[1:].astype(int))
    train, pairs, y = split_edges(
        Graph.from_edges(paid, bipartite=True), random_state=0
    )
    nodes = FactorizationEmbedding(graph=train, n_components=16, random_state=0)
    pipe = make_pipeline(EdgeEmbedder(nodes), StandardScaler(), LogisticRegression())
    assert cross_val_score(pipe, pairs, y, scoring="roc_auc", cv=2).mean() > 0.65
