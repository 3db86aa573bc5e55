"""The treatment of edge weights, and the estimators without a network that use it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from benchmarks.data import load_edges
from skgraph import (
    FactorizationEmbedding,
    Graph,
    LabelSpreading,
    Node2Vec,
    WaveletDomainAdapter,
)
from skgraph._io.mapped import is_mapped
from skgraph.datasets import make_block_model
from skgraph.graph._weighting import learn_weighting, reweighted

DATA = make_block_model(600, n_classes=3, homophily=0.6, class_sep=3, random_state=0)
EDGES, Y, ROWS = DATA.graph.adjacency, DATA.target, np.arange(0, 600, 2)


def weighted(kind, adjacency=EDGES, y=Y):
    upper, rng = sparse.triu(adjacency, 1).tocoo(), np.random.default_rng(1)
    if kind == "loops":
        return adjacency + sparse.diags_array(9 * adjacency.sum(axis=1))
    upper.data = {
        "noise": rng.lognormal(0, 2, upper.nnz),
        "informative": np.where(y[upper.row] == y[upper.col], 20.0, 1),
        "one huge": np.r_[1e12, np.ones(upper.nnz - 1)],
        "many tiny": np.where(rng.random(upper.nnz) < 0.3, 1e-9, 1),
    }[kind]
    return (upper + upper.T).tocsr()


def scaled(graph, *labels):
    return reweighted(graph, learn_weighting(graph, *labels))


def test_an_unweighted_graph_is_left_alone():
    assert scaled(DATA.graph, ROWS, Y[ROWS]) is DATA.graph
    graph = Graph(weighted("noise"))
    assert reweighted(graph, None) is graph


@pytest.mark.parametrize("unit", [1e-200, 1e-6, 1000, 1e200])
def test_the_unit_does_not_matter(unit):
    assert (scaled(Graph(unit * EDGES)).adjacency.data == 1).all()
    for kind in "noise", "informative":
        one, other = (
            scaled(Graph(u * weighted(kind)), ROWS, Y[ROWS]) for u in (1, unit)
        )
        assert_allclose(one.adjacency.data, other.adjacency.data, rtol=1e-12)


def test_only_the_weights_change():
    adjacency = weighted("noise") + 500 * sparse.eye_array(600)
    numbers = np.arange(adjacency.nnz)[:, None]
    graph = Graph(adjacency, features=DATA.graph.features, edge_features=numbers)
    found = scaled(graph)
    assert found is scaled(graph)
    assert not found.directed
    assert_array_equal(found.adjacency.indices, graph.adjacency.indices)
    assert_array_equal(found.edge_features, graph.edge_features)
    assert_array_equal(found.features, graph.features)
    assert_array_equal(found.adjacency.diagonal(), 1)
    assert_allclose(found.adjacency.data.mean(), 1)


def test_a_subgraph_is_treated_as_the_whole():
    graph = Graph(weighted("noise"))
    weighting = learn_weighting(graph)
    assert {type(value) for value in weighting.values()} == {float}
    part = reweighted(graph.subgraph(ROWS), weighting)
    whole = reweighted(graph, weighting).subgraph(ROWS)
    assert_array_equal(part.adjacency.data, whole.adjacency.data)


@pytest.mark.parametrize("kind", ["noise", "one huge", "many tiny", "loops"])
def test_weights_that_say_nothing_become_even(kind):
    graph = Graph(weighted(kind), features=DATA.graph.features)
    weights = scaled(graph, ROWS, Y[ROWS]).adjacency.data
    assert weights.mean() ** 2 / np.mean(weights**2) > 0.8


def untidy_frame():
    frame = pd.DataFrame(np.array(DATA.graph.features))
    frame.iloc[::7, 0], frame.iloc[3, 1] = np.nan, np.inf
    count = pd.array([1, None] * 300, dtype="Int64")
    return frame.assign(text="a", count=count, at=pd.Timestamp(0), empty=np.nan)


@pytest.mark.parametrize(
    ("features", "labels"),
    [
        (None, (ROWS, Y[ROWS])),
        (None, (np.arange(600), np.where(np.eye(600, 3), np.nan, np.eye(3)[Y]))),
        (DATA.graph.features, ()),
        (sparse.csr_array(np.eye(3, dtype=bool)[Y]), ()),
        (untidy_frame(), ()),
    ],
)
def test_informative_weights_stay_as_they_are(features, labels):
    graph = Graph(weighted("informative"), features=features)
    weights = scaled(graph, *labels).adjacency.data
    assert_allclose(weights.max() / weights.min(), 20)


def test_shared_neighbours_are_evidence_enough():
    y, rng = np.arange(90) % 3, np.random.default_rng(0)
    weights = np.triu(np.where(y[:, None] == y, 20, 1) * rng.uniform(1, 2, (90, 90)), 1)
    assert learn_weighting(Graph(weights + weights.T))["power"] == 1


@pytest.mark.parametrize(
    "features",
    [np.full((600, 2), "a"), np.zeros((600, 2)), sparse.csr_array((600, 2))],
)
def test_useless_features_and_labels_are_passed_over(features):
    expected = learn_weighting(Graph(weighted("noise")))
    graph = Graph(weighted("noise"), features=features)
    for rows in ROWS[:0], ROWS[:1], ROWS:
        assert learn_weighting(graph, rows, np.full((len(rows), 1), np.nan)) == expected


def test_the_order_of_the_nodes_does_not_matter():
    graph = Graph(weighted("noise") * weighted("informative"))
    other = graph.subgraph(np.random.default_rng(0).permutation(600))
    expected = learn_weighting(graph, ROWS, Y[ROWS])
    assert learn_weighting(other, other.positions(ROWS), Y[ROWS]) == expected


def test_a_mapped_graph_stays_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("skgraph.graph._weighting.BLOCK_ENTRIES", 500)
    monkeypatch.setattr("skgraph.graph._edge_similarity._MOST_ENTRIES", 3000)
    graph = Graph(weighted("noise"), features=DATA.graph.features)
    graph.save(tmp_path / "graph")
    found = scaled(Graph.load(tmp_path / "graph", mmap=True), ROWS, Y[ROWS])
    assert is_mapped(found.adjacency)
    expected = scaled(graph, ROWS, Y[ROWS])
    assert_array_equal(found.adjacency.data, expected.adjacency.data)


def accuracy(name, adjacency, y):
    order = np.random.default_rng(1).permutation(len(y))
    train, test = np.array_split(order, 2)
    if name == "spreading":
        model = LabelSpreading(graph=adjacency).fit(train, y[train])
        return model.score(test, y[test])
    if name == "adapter":
        pairs = np.c_[train[100:300], train[100:300]]
        model = WaveletDomainAdapter(
            graph=adjacency, source_graph=adjacency, source_labels=y, pairs=pairs
        )
        return model.fit(train[:100], y[train[:100]]).score(test, y[test])
    kind = Node2Vec if name == "node2vec" else FactorizationEmbedding
    vectors = kind(graph=adjacency, random_state=0).fit_transform(np.arange(len(y)))
    model = LogisticRegression(max_iter=500).fit(vectors[train], y[train])
    return model.score(vectors[test], y[test])


@pytest.mark.parametrize("name", ["spreading", "adapter", "factorization", "node2vec"])
def test_on_cora_only_informative_weights_count(name, data_dir):
    data = load_edges("cora")
    adjacency, y = data.adjacency.astype(float), data.y
    plain = accuracy(name, adjacency, y)
    harmless = ["loops", "noise"] + ["one huge", "many tiny"] * (name != "node2vec")
    for kind in harmless:
        assert accuracy(name, weighted(kind, adjacency, y), y) > plain - 0.02, kind
    assert accuracy(name, weighted("informative", adjacency, y), y) > plain + 0.02
