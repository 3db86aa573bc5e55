"""Models on a mapped graph equal those on the same graph in memory."""

import os
import pickle
import tracemalloc

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

from skgraph import (
    ChebNetClassifier,
    GATClassifier,
    GCNClassifier,
    GNNClassifier,
    Graph,
    SAGEClassifier,
    SAGEEmbedder,
    with_graph,
)
from skgraph._io.mapped import is_mapped
from skgraph.graph import _operators, clear_cache
from skgraph.nn.conv.catalogue import CONVS
from tests.graphs import AWKWARD, communities, random_adjacency

GRAPH, Y = communities()
X, IDS = np.array(GRAPH.features), GRAPH.ids()
DIRECTED = random_adjacency(150, 0, density=0.03, directed=True)
BRIEF = {"hidden_units": 8, "max_epochs": 2, "batch_size": 64, "random_state": 0}


@pytest.fixture
def mapped(tmp_path, monkeypatch):
    """Map a graph, and make it take the paths of a large one."""
    monkeypatch.setattr("skgraph.graph._blocks.BLOCK_ENTRIES", 200)
    monkeypatch.setattr("skgraph.graph._blocks.total_memory", lambda: 128 * 200)
    monkeypatch.setattr("skgraph._training.loaders.batcher.PART_BYTES", 12_000)
    monkeypatch.setattr("skgraph._encoding.scaling._HELD_VALUES", 100)

    def load(graph):
        graph.save(tmp_path / "graph.npz")
        return Graph.load(tmp_path / "graph.npz", mmap=True)

    yield load
    clear_cache()


def assert_same_model(model, graph, mapped, method="predict_proba"):
    expected = clone(model).set_params(graph=graph).fit(IDS, Y)
    outputs = getattr(expected, method)(IDS)
    found = clone(model).set_params(graph=mapped(graph)).fit(IDS, Y)
    for rows in IDS, IDS[[7, 3, 7]], IDS[::-3]:
        assert_allclose(getattr(found, method)(rows), outputs[rows[:, 0]], atol=1e-5)
    return found, expected


@pytest.mark.parametrize("direction", ["both", "in", "out"])
@pytest.mark.parametrize("name", ["directed", *AWKWARD])
def test_operators_are_the_same_and_mapped(name, direction, mapped):
    def operators(graph):
        for flag in True, False:
            yield _operators.gcn_operator(graph, direction, flag)
            yield _operators.mean_operator(graph, direction, flag)
            yield _operators.sum_operator(graph, direction, flag)
        yield _operators.relative_weights(graph, direction)
        yield _operators.chebyshev_operator(graph, direction)

    graph = Graph(AWKWARD.get(name, DIRECTED))
    expected = list(operators(graph))
    for ours, theirs in zip(operators(mapped(graph)), expected, strict=True):
        assert_array_equal(ours.toarray(), theirs.toarray(), strict=True)
        assert is_mapped(ours) or name != "directed"


@pytest.mark.parametrize("conv", CONVS)
def test_every_layer_trains_and_predicts_from_disk(conv, mapped):
    model = GNNClassifier(conv=conv, fanout=3, early_stopping=True, **BRIEF)
    found, expected = assert_same_model(model, Graph(DIRECTED, features=X), mapped)
    losses = [one.history_[:, "valid_loss"] for one in (found, expected)]
    assert_allclose(*losses, rtol=1e-4)
    assert_allclose(found.transform(IDS), expected.transform(IDS), atol=1e-5)


@pytest.mark.parametrize(
    "features",
    [
        None,
        X.astype(np.float16),
        (9 * X).astype(np.int8),
        X > 1.5,
        sparse.csr_array(X * (X > 1.5)),
        sparse.csr_array((X > 1.5).astype(np.uint8)),
    ],
    ids=["none", "float16", "int8", "bool", "sparse", "words"],
)
def test_every_kind_of_features(features, mapped):
    model = GCNClassifier(input_dropout=0.2, norm="batch", verbose=1, **BRIEF)
    assert_same_model(model, Graph(GRAPH.adjacency, features=features), mapped)


def test_medians_of_a_long_table(mapped, monkeypatch):
    monkeypatch.setattr("skgraph._encoding.scaling._MEDIAN_ROWS", 20)
    assert_same_model(SAGEClassifier(aggregator="lstm", **BRIEF), GRAPH, mapped)


@pytest.mark.parametrize("objective", ["walk", "decorrelation"])
def test_the_embedder(objective, mapped):
    model = SAGEEmbedder(objective=objective, n_components=8, **BRIEF)
    assert_same_model(model, Graph(DIRECTED, features=X), mapped, "transform")


def test_attention_and_explanations(mapped):
    found, expected = assert_same_model(GATClassifier(**BRIEF), GRAPH, mapped)
    assert_allclose(found.attention(IDS), expected.attention(IDS), atol=1e-5)
    assert found.explain(3).own == pytest.approx(expected.explain(3).own, abs=1e-4)


def peak_of(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def ring(n_nodes, width, **parts):
    adjacency = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(n_nodes,) * 2)
    features = np.random.default_rng(0).random((n_nodes, width), dtype=np.float32)
    return Graph(adjacency, features=features, **parts)


def test_defaults_never_hold_the_features(mapped, monkeypatch):
    graph = mapped(ring(40_000, 200))
    monkeypatch.setattr("skgraph.graph._blocks.BLOCK_ENTRIES", 2**14)
    monkeypatch.setattr("skgraph._training.loaders.batcher.PART_BYTES", 2**21)
    monkeypatch.setattr("skgraph._encoding.scaling._HELD_VALUES", 2**19)
    monkeypatch.setattr("skgraph._training.loaders.sizes._MAPPED_BATCH_BYTES", 2**21)
    model = GCNClassifier(graph=graph, max_epochs=1, early_stopping=True)
    clone(model).set_params(graph=GRAPH).fit(IDS, Y).predict(IDS)  # loads the loops
    ids = graph.ids()
    peak = peak_of(lambda: model.fit(ids[::20], np.arange(2000) % 2).predict(ids))
    assert model.batch_size_ == 128
    assert peak < graph.features.nbytes / 2


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"batch_size": None}, "batch_size='auto'"),
        ({"preprocessor": StandardScaler()}, "preprocessor=None"),
    ],
)
def test_what_would_load_it_all_is_refused(settings, remedy, mapped, monkeypatch):
    model = GCNClassifier(graph=mapped(GRAPH), max_epochs=1, **settings).fit(IDS, Y)
    monkeypatch.setattr("skgraph._memory.total_memory", lambda: 10_000)
    with pytest.raises(ValueError, match=remedy):
        model.fit(IDS, Y)


def test_missing_values_in_mapped_features_are_imputed(mapped):
    graph = Graph(DIRECTED, features=np.where(X.max() == X, np.nan, X))
    found, expected = (
        GCNClassifier(graph=one, max_epochs=3, random_state=0)
        .fit(IDS, Y)
        .predict_proba(IDS)
        for one in (mapped(graph), graph)
    )
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.skipif(os.name == "nt", reason="Windows lets nobody cut a mapped file")
def test_a_pickle_holds_the_data_and_a_small_one_can_be_rebound(mapped, tmp_path):
    graph = mapped(GRAPH)
    model = SAGEClassifier(graph=graph, **BRIEF).fit(IDS, Y)
    expected, whole = model.predict_proba(IDS), pickle.dumps(model, protocol=5)
    joblib.dump(model, tmp_path / "model.joblib")
    small = pickle.dumps(with_graph(model, graph.subgraph(graph.nodes[:1])))
    assert len(small) < len(whole) - X.nbytes
    rebound = with_graph(pickle.loads(small), graph)
    assert_array_equal(rebound.predict_proba(IDS), expected)
    (tmp_path / "graph.npz").write_bytes(b"")
    (tmp_path / "graph.npz").unlink()
    for loaded in pickle.loads(whole), joblib.load(tmp_path / "model.joblib"):
        assert not is_mapped(loaded.graph_.features)
        assert_allclose(loaded.predict_proba(IDS), expected, atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        GCNClassifier(preprocessor=StandardScaler(), **BRIEF),
        ChebNetClassifier(**BRIEF),
        SAGEEmbedder(**BRIEF | {"max_epochs": 1, "batch_size": 8000}, n_components=4),
    ],
    ids=["preprocessor", "chebnet", "embedder"],
)
def test_one_node_costs_its_neighbourhood(model, monkeypatch):
    monkeypatch.setattr("skgraph.graph._cache.MAX_BYTES", 0)
    graph = ring(40_000, 2, nodes=np.arange(40_000).astype(str))
    model = clone(model).set_params(graph=graph).fit(graph.ids()[:50], Y[:50])
    expected = model.transform(graph.ids())[[9]]
    model.transform(["5"])
    _operators.gcn_operator(GRAPH, "both", True)  # evicts the model's operator
    assert peak_of(lambda: model.transform(["9"])) < graph.n_nodes
    assert_allclose(model.transform(["9"]), expected, atol=1e-5)
    other = Graph(graph.adjacency, features=graph.features[::-1], nodes=graph.nodes)
    assert not np.allclose(with_graph(model, other).transform(["9"]), expected)
