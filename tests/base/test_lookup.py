"""Estimators with a row for each node, on typed graphs and on later graphs."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

import skgraph
from skgraph import Graph, LabelSpreading, SpectralEmbedding, with_graph
from tests.stored.read import load
from tests.stored.write import FOLDER, frame_of

FEW = {"n_components": 4, "random_state": 0}
MAKERS = {
    "node2vec": partial(skgraph.Node2Vec, n_walks=4, walk_length=20, **FEW),
    "factorization": partial(skgraph.FactorizationEmbedding, **FEW),
    "spectral": partial(SpectralEmbedding, **FEW),
    "clustering": partial(skgraph.SpectralClustering, n_clusters=2),
    "spreading": LabelSpreading,
}
each = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
embedders = pytest.mark.parametrize("make", [*MAKERS.values()][:3], ids=[*MAKERS][:3])


def purchases(n_users=80, n_shops=20, seed=0):
    """Users mostly buy at shops of their own parity. Both types count from 0."""
    rng = np.random.default_rng(seed)
    users = np.repeat(np.arange(n_users), 5)
    parity = (users + (rng.random(len(users)) < 0.05)) % 2
    shops = 2 * rng.integers(n_shops // 2, size=len(users)) + parity
    return pd.DataFrame({"shop": shops, "user": users}).drop_duplicates()


def typed(table):
    return Graph.from_tables({}, {("shop", "serves", "user"): table})


TABLE = purchases()
TYPED = typed(TABLE)
USERS, Y = np.arange(80), np.arange(80) % 2
PLAIN = Graph.from_edges(np.c_[TABLE["shop"] + 100, TABLE["user"]])


def output(model, X):
    names = (n for n in ("transform", "predict_proba", "predict") if hasattr(model, n))
    return getattr(model, next(names))(X)


@each
def test_types_are_dropped(make):
    model = make(graph=TYPED, node_type="user").fit(USERS[:60], Y[:60])
    rows = TYPED.positions(USERS, node_type="user")
    plain = make(graph=TYPED.adjacency).fit(rows[:60], Y[:60])
    assert rows[0] == 20
    assert_array_equal(output(model, USERS), output(plain, rows))
    assert model.nodes_[rows].tolist() == [("user", i) for i in USERS]
    with pytest.raises(ValueError, match="node_type="):
        make(graph=TYPED).fit(USERS, Y)


@each
def test_one_type_and_one_relation_are_a_plain_graph(make):
    edges = {("person", "knows", "person"): PLAIN.edges()}
    named = Graph.from_tables({}, edges, directed=False)
    expected = output(make(graph=PLAIN).fit(USERS, Y), USERS)
    assert_array_equal(output(make(graph=named).fit(USERS, Y), USERS), expected)


@embedders
@pytest.mark.parametrize("node_type", ["user", "shop"])
def test_similar_nodes_are_of_the_same_type(make, node_type):
    ids = TYPED.ids(node_type=node_type)
    model = make(graph=TYPED, node_type=node_type).fit(ids)
    units = model.transform(ids)
    units = units / np.linalg.norm(units, axis=1, keepdims=True)
    found, scores = model.most_similar(3, k=len(ids) - 1)
    assert sorted([3, *found]) == ids.ravel().tolist()
    assert_allclose(scores, units[found] @ units[3], atol=1e-5)


def test_clusters_of_a_bipartite_graph_hold_both_types():
    model = MAKERS["clustering"](graph=TYPED, node_type="user").fit(USERS)
    assert adjusted_rand_score(model.labels_, Y) > 0.9
    parity = model.nodes_.get_level_values(1) % 2
    assert adjusted_rand_score(model.node_labels_, parity) > 0.9


def test_votes_pass_through_the_other_type(monkeypatch):
    where = "skgraph.spectral._classifiers.spreading.choose_alpha"
    monkeypatch.setattr(where, lambda *_: (0.0, 0.0))
    model = LabelSpreading(graph=TYPED, node_type="user").fit(USERS[:40], Y[:40])
    bought = pd.crosstab(TABLE["user"], TABLE["shop"]).to_numpy()
    votes = bought[40:] @ (bought / bought.sum(axis=0))[:40].T @ np.eye(2)[Y[:40]]
    expected = votes / votes.sum(axis=1, keepdims=True)
    assert_allclose(model.predict_proba(USERS[40:]), expected, atol=1e-8)


@each
@pytest.mark.parametrize("is_parted", [False, True])
def test_old_nodes_keep_their_rows_and_new_ones_follow_their_neighbors(make, is_parted):
    old = typed(TABLE[TABLE["user"] < 70])
    model = make(graph=old, node_type="user").fit(USERS[:70], Y[:70])
    expected = output(model, USERS[:70])
    if is_parted:
        model = pickle.loads(pickle.dumps(with_graph(model, None)))
        with pytest.raises(ValueError, match="with_graph"):
            output(model, USERS[:1])
    rng = np.random.default_rng(0)
    later = TYPED.subgraph({"user": rng.permutation(80), "shop": rng.permutation(20)})
    moved = with_graph(model, later)
    assert moved.nodes_.equals(later.nodes)
    assert_array_equal(output(moved, USERS[:70]), expected)
    judge = LogisticRegression(C=1e4).fit(expected.reshape(70, -1), Y[:70])
    assert judge.score(output(moved, USERS[70:]).reshape(10, -1), Y[70:]) == 1


@each
def test_a_chain_of_new_nodes_follows_its_anchor(make):
    model = make(graph=PLAIN).fit(USERS, Y)
    later = PLAIN.extend([(201, 200), (202, 201), (200, 3), (300, 301)])
    found = output(with_graph(model, later), [3, 200, 201, 202, 300])
    assert_allclose(found[1:4], found[[0, 0, 0]], atol=1e-6)
    if hasattr(model, "transform"):
        assert not found[4].any()


@each
def test_nodes_without_edges_are_placed_once_they_have_some(make):
    graph = PLAIN.extend(nodes=[200, 201])
    model = make(graph=graph).fit(USERS, Y)
    assert_array_equal(
        output(with_graph(model, graph), graph.ids()), output(model, graph.ids())
    )
    found = output(with_graph(model, graph.extend([(200, 2), (201, 3)])), graph.ids())
    assert_allclose(found[-2:], found[2:4], atol=1e-6)


@pytest.mark.parametrize("params", [{"similarity": "adjacency"}, {"order": 1}], ids=str)
def test_one_hop_similarities_place_a_node_on_its_own_side(params):
    model = MAKERS["factorization"](graph=PLAIN, normalize=False, **params).fit(USERS)
    later = PLAIN.extend([(200, 103), (201, 200), (202, 201)])
    found = with_graph(model, later).transform([200, 201, 202])
    customer = model.transform(TABLE["user"][TABLE["shop"] == 3]).mean(axis=0)
    assert_allclose(found, [customer, model.transform([103])[0], customer], atol=1e-6)


def test_an_isolated_node_keeps_its_label():
    graph = PLAIN.extend(nodes=[200])
    model = LabelSpreading(graph=graph).fit([0, 1, 200], [0, 1, 1])
    assert with_graph(model, graph.extend([(200, 0)])).predict([200]) == [1]


@each
def test_moving_twice_is_moving_once(make):
    model = make(graph=PLAIN).fit(USERS, Y)
    first = PLAIN.extend([(200, 0)])
    second = first.extend([(200, 1), (200, 3), (201, 200)])
    twice = with_graph(with_graph(model, first), second)
    assert_array_equal(
        output(twice, second.ids()), output(with_graph(model, second), second.ids())
    )


def test_a_new_node_takes_the_weighted_mean():
    weights = PLAIN.edges().assign(weight=1.0)
    graph = Graph.from_edges(weights)
    new = pd.DataFrame({"source": 200, "target": [0, 1], "weight": [3.0, 1.0]})
    pipe = make_pipeline(SpectralEmbedding(graph=graph), LogisticRegression())
    moved = with_graph(pipe.fit(USERS, Y), graph.extend(new))
    assert_allclose(moved[0].transform([200])[0], [0.75, 0.25] @ pipe[0].embedding_[:2])
    assert moved[0].most_similar(200, k=100)[0].shape == (100,)
    assert moved.predict([200]).shape == (1,)


@each
def test_frames_reach_the_nodes_of_a_later_graph(make):
    frame = pd.DataFrame(0.0, PLAIN.nodes, ["a", "b"])
    model = make(graph=PLAIN).fit(frame, PLAIN.nodes % 2)
    moved = with_graph(with_graph(model, None), PLAIN.extend([(200, 3)]))
    found = output(moved, frame.reindex([3, 200], fill_value=0.0))
    assert_allclose(found[1], found[0])


@each
def test_an_unrelated_graph_is_refused(make):
    model = make(graph=TYPED, node_type="user").fit(USERS, Y)
    for other in typed(purchases(seed=1)), typed(TABLE + 1000), PLAIN:
        with pytest.raises(ValueError, match="lacks those nodes or most of their"):
            with_graph(model, other)
    with pytest.raises(ValueError, match="lacks those nodes"):
        with_graph(make(graph=PLAIN).fit(USERS, Y), TYPED)


NAMES = "node2vec", "factorization", "embedding", "clustering", "spreading"
STORED = sorted(p for name in NAMES for p in FOLDER.glob(f"format-*/{name}*.pkl"))


@pytest.mark.parametrize("path", STORED, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_stored_models_move(path):
    model, [(_, rows, _), *_] = load(path.read_bytes())
    graph, X = model.graph_, frame_of(rows) if "frame" in path.stem else rows
    moved = with_graph(with_graph(model, None), graph.subgraph(graph.nodes[::-1]))
    assert_allclose(output(moved, X), output(model, X), atol=1e-6)
