import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import semi_supervised
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score
from sklearn.model_selection import cross_val_score, train_test_split

from benchmarks.data import load, load_edges
from skgraph import Graph, LabelSpreading, NeighborsGraph
from skgraph.datasets import load_karate_club, make_grid, make_sensor_network


@given(
    st.integers(0, 999),
    st.floats(0.5, 0.99),
    st.sampled_from(["both", "in", "out"]),
)
def test_it_equals_the_closed_form(seed, alpha, direction):
    rng = np.random.default_rng(seed)
    edges = rng.random((20, 20)) * (rng.random((20, 20)) < 0.2)
    edges += np.roll(np.eye(20), 1, axis=1)
    ids, y, weights = rng.integers(20, size=6), np.arange(6) % 3, rng.random(6) + 0.1
    model = LabelSpreading(graph=edges, alpha=alpha, tol=1e-12, direction=direction)
    model.set_params(scale_weights=False).fit(ids, y, sample_weight=weights)

    taken = {"both": np.maximum(edges, edges.T), "in": edges.T, "out": edges}[direction]
    taken = taken * (1 - np.eye(20))
    step = taken / np.sqrt(np.outer(taken.sum(axis=1), taken.sum(axis=1)))
    seeds = np.eye(20)[ids].T @ (np.eye(3)[y] * weights[:, None])
    scores = np.linalg.solve(np.eye(20) - alpha * step, seeds)
    expected = scores / scores.sum(axis=1, keepdims=True)
    assert_allclose(model.predict_proba(np.arange(20)), expected, atol=1e-8)


def test_the_matrix_form_equals_scikit_learn():
    graph = make_sensor_network(80, random_state=0).graph
    y = np.where(np.arange(80) < 12, np.arange(80) % 3, -1)
    theirs = semi_supervised.LabelSpreading(
        lambda *_: graph.adjacency.toarray(), alpha=0.9, max_iter=999, tol=1e-12
    ).fit(graph.coords, y)
    ours = LabelSpreading(graph=graph, scale_weights=False).fit(graph.coords, y)
    assert_allclose(ours.label_distributions_, theirs.label_distributions_, atol=1e-5)
    assert_array_equal(ours.predict(graph.coords), theirs.transduction_)
    assert_array_equal(ours.transduction_, theirs.transduction_)


def test_nodes_with_no_way_to_a_label_get_the_shares_of_the_classes():
    path = make_grid(1, 4).graph.adjacency
    model = LabelSpreading(graph=sparse.block_diag([path, path, [[0]]]))
    probabilities = model.fit([0, 1, 3], ["a", "a", "b"]).predict_proba(np.arange(9))
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(probabilities[4:], [[2 / 3, 1 / 3]] * 5)


@pytest.mark.parametrize("alpha", [1e-3, 0.9])
def test_labels_reach_any_distance(alpha):
    model = LabelSpreading(graph=make_grid(1, 2000).graph, alpha=alpha)
    assert_array_equal(
        model.fit([0, 1999], [0, 1]).transduction_, np.arange(2000) > 999
    )


@pytest.mark.parametrize("n_classes", [2, 8, 19])
@pytest.mark.parametrize("shape", [(1, 60), (20, 30)])
def test_far_nodes_are_as_exact_as_near_ones(n_classes, shape):
    graph, ids = make_grid(*shape).graph, np.arange(n_classes)
    model = LabelSpreading(graph=graph).fit(ids, ids)
    roots = np.sqrt(graph.adjacency.sum(axis=1))
    step, identity = (
        graph.adjacency.toarray() / np.outer(roots, roots),
        np.eye(len(roots)),
    )
    scores = np.linalg.solve(identity - 0.9 * step, identity[:, ids])
    expected = scores / scores.sum(axis=1, keepdims=True)
    assert_allclose(model.label_distributions_, expected, atol=1e-5)


@pytest.mark.parametrize(("alpha", "most"), [(0.9, 50), (0.9999, 2000)])
def test_a_symmetric_graph_needs_few_steps(alpha, most):
    model = LabelSpreading(graph=load_karate_club().graph, alpha=alpha)
    assert model.fit([0, 33], [0, 1]).n_iter_ < most


def test_a_graph_without_edges_keeps_its_labels():
    model = LabelSpreading(graph=np.zeros((3, 3))).fit([0, 1], [5, 7])
    assert_allclose(model.label_distributions_, [[1, 0], [0, 1], [0.5, 0.5]])


def test_a_table_with_two_labels_classifies_new_rows():
    X, y = make_moons(400, noise=0.05, random_state=0)
    partial = np.full(300, np.nan)
    firsts = [y.argmin(), y.argmax()]
    partial[firsts] = y[firsts]
    model = LabelSpreading(graph=NeighborsGraph()).fit(X[:300], partial)
    assert model.score(X[300:], y[300:]) == 1


def test_cross_validation_on_ids_and_on_a_frame():
    data = load_karate_club()
    model = LabelSpreading(graph=data.graph)
    for X in (data.graph.ids(), pd.DataFrame(np.eye(34), index=data.graph.nodes)):
        assert cross_val_score(model, X, data.target).mean() > 0.85


def test_too_few_hops_are_reported():
    model = LabelSpreading(graph=make_grid(2).graph, max_iter=3)
    with pytest.warns(ConvergenceWarning, match="need 132 hops") as caught:
        model.fit([0, 3], [0, 1])
    assert caught[0].filename == __file__


def test_refusals():
    with pytest.raises(ValueError, match="zero for every labelled row"):
        LabelSpreading(graph=np.eye(3)).fit([0, 1, 2], [0, 1, None], [0, 0, 1])
    ids = np.arange(300_000)
    with pytest.raises(ValueError, match="GB of memory.*classes and not ids"):
        LabelSpreading(graph=sparse.eye_array(len(ids))).fit(ids, ids)


def test_cora_reaches_the_published_accuracy(data_dir):
    data = load("cora")
    graph = Graph(data.adjacency)
    model = LabelSpreading(graph=graph).fit(graph.ids(data.train), data.y[data.train])
    assert model.score(graph.ids(data.test), data.y[data.test]) >= 0.71


@pytest.mark.parametrize(
    ("name", "is_one_class"),
    [
        ("amazon_photo", True),
        ("amazon_photo", False),
        ("cora", True),
        ("actor", True),
        ("chameleon_filtered", False),
        ("minesweeper", False),
        ("tolokers", False),
        ("twitch_es", False),
    ],
)
def test_it_is_no_worse_than_a_vote_of_the_neighbours(name, is_one_class, data_dir):
    data = load_edges(name)
    y = (data.y == np.bincount(data.y).argmin()) * 1 if is_one_class else data.y
    train, test = train_test_split(np.arange(len(y)), test_size=0.5, random_state=0)
    labels = np.eye(y.max() + 1)[y[train]]
    votes = data.adjacency[test][:, train] @ labels
    voted = np.where(votes.any(axis=1), votes.argmax(1), labels.sum(axis=0).argmax())
    found = LabelSpreading(graph=data.adjacency).fit(train, y[train]).predict(test)

    def rare_f1(truth, predicted):
        rarest = np.bincount(y).argmin()
        return f1_score(truth == rarest, predicted == rarest)

    for measure in accuracy_score, balanced_accuracy_score, rare_f1:
        slack = 0 if name == "amazon_photo" else 0.02
        assert measure(y[test], found) >= measure(y[test], voted) - slack


@pytest.mark.parametrize("is_inductive", [False, True])
def test_on_random_edges_it_falls_back_on_the_most_frequent_class(is_inductive):
    rng = np.random.default_rng(1)
    y = rng.choice(4, 3000, p=[0.4, 0.2, 0.2, 0.2])
    features = pd.DataFrame(rng.random((3000, 2)), [f"n{i}" for i in range(3000)])
    edges = features.index.to_numpy()[rng.integers(3000, size=(6000, 2))]
    graph = Graph.from_edges(edges, nodes=features.index)
    X = features if is_inductive else features.index
    model = LabelSpreading(graph=graph).fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > np.mean(y[1500:] == 0) - 0.005
    assert model.score(X[:1500], y[:1500]) > 0.95
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.set_params(alpha=0.5).fit(X[:1500], y[:1500]).shrinkage_ == 0


def test_the_vote_gives_the_shares_among_the_labelled_neighbours(monkeypatch):
    monkeypatch.setattr(
        "skgraph.spectral._classifiers.spreading.choose_alpha", lambda *_: (0.0, 0.0)
    )
    graph = Graph.from_edges([(0, 3), (1, 3), (2, 3), (0, 4), (1, 4), (0, 5), (5, 6)])
    model = LabelSpreading(graph=graph).fit([0, 1, 2], ["a", "b", "b"])
    expected = [1, 0, 0, 1 / 3, 1 / 2, 1, 1 / 3]
    assert_allclose(model.predict_proba(np.arange(7))[:, 0], expected, atol=1e-8)
    assert model.predict([4]) == "b"


def test_a_given_alpha_and_few_labels_skip_the_choice():
    data = load_karate_club()
    ids, y = data.graph.ids(), data.target
    assert LabelSpreading(graph=data.graph, alpha=0.3).fit(ids, y).alpha_ == 0.3
    assert LabelSpreading(graph=data.graph).fit(ids[::2], y[::2]).alpha_ == 0.9


def test_the_heavier_of_two_edges_decides():
    for weights, expected in ((1e-9, 1e-3), "b"), ((50, 40), "a"):
        model = LabelSpreading(graph=np.diag(weights, 1)).fit([0, 2], ["a", "b"])
        assert model.predict([1]) == expected
