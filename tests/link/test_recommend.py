import pickle
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import ndcg_score, roc_auc_score
from sklearn.model_selection import cross_validate

from benchmarks.link import ratings
from skgraph import Graph, LinkPredictor, split_edges, with_graph
from skgraph._compiled.nn.ranking import RANKS, _select
from skgraph.link import ranking_scores
from skgraph.link._links import Links
from skgraph.link._low_pass import low_pass_columns, low_pass_factors
from skgraph.link._negatives import log_density, sample_negatives
from skgraph.link._pair_features import ScaledPairFeatures
from tests.graphs import random_adjacency
from tests.stored.read import load

RATINGS = ratings.generated(n_users=200, n_items=400)
GRAPH, TEST = ratings.graph_of(RATINGS.known), ratings.table(RATINGS.test)
USERS = np.arange(200)


@cache
def fitted(**params):
    return LinkPredictor(
        graph=GRAPH, **{"max_epochs": 30} | params, random_state=0
    ).fit()


def recall(model, users=USERS):
    return ratings.recall(model.recommend(users, 20)[0], RATINGS.test[users])


def test_lists_beat_popularity_and_match_ease():
    known, test = RATINGS.known, RATINGS.test
    assert recall(fitted()) > 1.2 * ratings.recall(ratings.popularity(known), test)
    assert recall(fitted()) > 0.97 * ratings.recall(ratings.ease(known, 300), test)


def test_mini_batches_learn_as_well():
    model = fitted(batch_size=2048, max_epochs=5)
    assert model.batch_size_ == 2048
    assert model.history_[-1, "train_batch_count"] > 1
    assert recall(model) > 0.95 * recall(fitted())


@pytest.mark.parametrize("features", [None, np.eye(80)])
def test_a_graph_too_large_for_one_batch_is_sampled(monkeypatch, features):
    monkeypatch.setattr("skgraph.link._steps.total_memory", lambda: 1000)
    whole = Graph.from_networkx(nx.caveman_graph(10, 8), features=features)
    graph, pairs, y = split_edges(whole, random_state=0)
    model = LinkPredictor(graph=graph, n_layers=2, max_epochs=20, random_state=0)
    assert model.fit(X_val=pairs, y_val=y).batch_size_
    assert roc_auc_score(y, model.decision_function(pairs)) > 0.95


def test_candidates():
    stock = np.arange(399, 100, -3)
    ids, scores = fitted().recommend(7, 5, candidates=[*stock, *stock])
    left = np.setdiff1d(stock, RATINGS.known[[7]].indices)
    expected = fitted().predict_proba([(7, item) for item in left])[:, 1]
    assert_array_equal(ids, left[np.argsort(-expected)[:5]])
    assert_allclose(scores, np.sort(expected)[::-1][:5], atol=1e-5)
    assert fitted().recommend(7, candidates=left[:3])[0].shape == (3,)
    with pytest.raises(ValueError, match=r"which is 3 for \[7\]"):
        fitted().recommend(7, 4, candidates=left[:3])
    with pytest.raises(ValueError, match="not in the 'item' nodes"):
        fitted().recommend(7, candidates=[400])


def test_retrieval_finds_nearly_what_scoring_all_does(monkeypatch):
    expected = fitted().recommend(USERS, 5)[0]
    monkeypatch.setattr("skgraph.link._recommend._EXHAUSTIVE", 1)
    found = fitted().recommend(USERS, 5)[0]
    assert (found == expected).mean() > 0.95
    assert not RATINGS.known[np.repeat(USERS, 5), found.ravel()].any()
    assert (np.diff(np.sort(found)) > 0).all()


def test_retrieval_finds_a_node_that_is_similar_and_far_away(monkeypatch):
    monkeypatch.setattr("skgraph.link._recommend._EXHAUSTIVE", 1)
    twins = sparse.vstack([sparse.eye_array(400)] * 2)
    graph = Graph.from_edges(np.c_[:350, 400:750], features=twins)
    model = LinkPredictor(graph=graph, max_epochs=5, random_state=0).fit()
    assert_array_equal(model.recommend(range(350, 400), 1)[0].ravel(), range(750, 800))


@pytest.mark.parametrize("floor", [0.0, -np.inf])
@given(st.integers(0, 1000), st.integers(0, 300), st.integers(0, 20))
def test_selection_equals_sorting(floor, seed, n_values, size):
    values = np.random.default_rng(seed).integers(-30, 30, n_values).astype("f4")
    found = np.empty(size, np.int64)
    found = found[: _select(values, floor, found)]
    assert len(set(found)) == len(found)
    assert sorted(-values[found]) == sorted(-values[values > floor])[:size]


def test_low_pass_scores_equal_those_of_a_dense_svd():
    rng = np.random.default_rng(0)
    R = rng.random((60, 16)) ** 4 @ rng.random((16, 40)) ** 4
    weights = sparse.csr_array(np.block([[0 * R @ R.T, R], [R.T, 0 * R.T @ R]]))
    factors = low_pass_factors(weights, (np.arange(60), np.arange(60, 100)))
    roots = np.sqrt(np.outer(R.sum(axis=1), R.sum(axis=0)))
    U, s, Vt = np.linalg.svd(R / roots, full_matrices=False)
    found = low_pass_columns(factors, np.argwhere(roots) + np.array([0, 60]))
    for column, rank in zip(found.T, np.minimum(RANKS, 16), strict=True):
        expected = roots * (U[:, :rank] * s[:rank] @ Vt[:rank])
        assert_allclose(np.sinh(column) / 30, expected.ravel(), atol=1e-3)


def test_non_edges_are_drawn_as_often_as_their_density_says():
    graph = Graph(random_adjacency(25, 0, 0.1))
    links, rng = Links(graph), np.random.default_rng(0)
    weights = graph.adjacency - sparse.diags_array(graph.adjacency.diagonal())
    draws = [sample_negatives(links, weights, 200, True, rng) for _ in range(400)]
    drawn = np.sort(np.concatenate([pairs for pairs, _ in draws]))
    pairs, counts = np.unique(drawn, axis=0, return_counts=True)
    features = ScaledPairFeatures(graph, None, False, 1.0).of(pairs)
    density = np.exp(log_density(features, np.mean([n for _, n in draws], axis=0)))
    expected = density * len(drawn) / links.n_non_edges
    assert len(pairs) == links.n_non_edges
    assert abs((counts - expected) / np.sqrt(expected)).max() < 4.5


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("names", ["u{} i{}", "{}u {}i"])
def test_without_types_users_get_only_items(names, directed):
    rng = np.random.default_rng(0)
    tails = zip(*(rng.zipf(1.3, (2, 1500)) % 200), strict=True)
    edges = [names.format(*pair).split() for pair in tails]
    whole = Graph.from_edges(edges, directed=directed)
    graph, pairs, _ = split_edges(whole, per_source=True, random_state=0)
    assert all("u" in user and "i" in item for user, item in pairs)
    if names[0] != "u":  # ids say nothing, so a node without edges has no side
        graph = whole
    model = LinkPredictor(graph=graph, max_epochs=20, random_state=0).fit()
    users = [node for node in graph.nodes if "u" in node]
    assert all("i" in item for item in model.recommend(users)[0].ravel())
    assert all("u" in user for user in model.recommend(pairs[0, 1])[0])
    assert model.predict([(users[0], other) for other in users[1:]]).mean() < 0.1


def test_a_tree_may_get_any_link():
    model = LinkPredictor(graph=nx.balanced_tree(2, 4), max_epochs=2).fit()
    assert sorted(model.recommend(0, 28)[0]) == list(range(3, 31))


def test_ranking_scores_equal_a_reference():
    logits = np.full((200, 400), -1e9)
    is_new = RATINGS.known.toarray() == 0
    logits[is_new] = fitted().decision_function(np.argwhere(is_new))
    truth = RATINGS.test.toarray()
    logits, truth = (x[truth.any(axis=1)] for x in (logits, truth))
    hits = np.take_along_axis(truth, np.argsort(-logits)[:, :10], axis=1)
    expected = {
        "recall": np.mean(hits.sum(axis=1) / truth.sum(axis=1)),
        "ndcg": ndcg_score(truth, logits, k=10),
        "mrr": np.mean(hits.any(axis=1) / (1 + hits.argmax(axis=1))),
    }
    assert ranking_scores(fitted(), TEST, k=10) == pytest.approx(expected, abs=1e-4)
    assert ranking_scores(fitted(), TEST, k=10**9)["recall"] == 1


def test_ranking_scores_serve_as_a_scorer():
    graph, pairs, y = split_edges(nx.caveman_graph(10, 8), random_state=0)
    model = LinkPredictor(graph=graph, max_epochs=30, random_state=0)
    scores = cross_validate(model, pairs, y, scoring=ranking_scores, cv=2)
    assert scores["test_recall"].min() > 0.9


def test_users_and_items_that_are_added_after_the_fit():
    table = ratings.table(RATINGS.known)
    is_late = (table["user"] >= 180) | (table["item"] >= 390)
    early = Graph.from_edges(table[~is_late], bipartite=True)
    model = LinkPredictor(graph=early, max_epochs=30, random_state=0).fit()
    moved = with_graph(model, early.extend(table[is_late]))
    assert recall(moved, USERS[180:]) > 0.9 * recall(fitted(), USERS[180:])
    loaded = load(pickle.dumps(moved))
    assert_array_equal(*(m.recommend(199)[1] for m in (moved, loaded)))


def test_a_user_without_edges_gets_popular_items(monkeypatch):
    monkeypatch.setattr("skgraph.link._recommend._EXHAUSTIVE", 1)
    edges = ratings.table(RATINGS.known)
    nodes = {"user": np.arange(201), "item": np.arange(400)}
    moved = with_graph(fitted(), Graph.from_edges(edges, bipartite=True, nodes=nodes))
    ranks = pd.Series(RATINGS.known.sum(axis=0)).rank(pct=True)
    assert ranks[moved.recommend(200)[0]].mean() > 0.8


def test_a_user_with_features_and_no_edges_gets_items_of_their_kind(monkeypatch):
    monkeypatch.setattr("skgraph.link._recommend._EXHAUSTIVE", 1)
    rng = np.random.default_rng(0)
    users = rng.integers(100, size=1500)
    edges = np.column_stack([users, 4 * rng.integers(150, size=1500) + users % 4])
    kinds = np.eye(4)[np.arange(600) % 4]
    graph = Graph.from_tables(
        {"user": kinds[:120], "item": kinds}, {("user", "buys", "item"): edges}
    )
    model, cold = LinkPredictor(graph=graph, random_state=0).fit(), np.arange(100, 120)
    assert np.mean(model.recommend(cold, 5)[0] % 4 == cold[:, None] % 4) > 0.8


def test_a_few_rows_with_ordered_ids_are_enough_to_tell_users_from_items():
    edges = [("u1", "i1"), ("u1", "i2"), ("u2", "i1"), ("u2", "i3"), ("u3", "i3")]
    graph = Graph.from_edges([*edges, ("u4", "i4")])
    model = LinkPredictor(graph=graph, max_epochs=2).fit()
    assert sorted(model.recommend("u2")[0]) == ["i2", "i4"]
