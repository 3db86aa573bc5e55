"""A request that cannot fit in memory is refused at once, with the alternative."""

import numpy as np
import pytest
from scipy import sparse

import skgraph
from skgraph import Graph, NeighborsGraph
from skgraph.datasets import make_block_model
from tests.registry import each, ring, with_features

RING = ring()
ABSURD = 10**14  # no allocation of this size succeeds, should a refusal be missing
LONG = Graph(sparse.eye_array(20_000, k=1))


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr("skgraph._memory.total_memory", lambda: 10**8)


def assert_refuses(entry, name, **params):
    with pytest.raises(ValueError, match=f"GB of memory|{name}.* (must|exceeds)"):
        entry.fit(RING, **params, **{name: ABSURD})


@each(lambda e: not e.has("callbacks") and e.name != "FactorizationEmbedding")
def test_estimators_without_a_network(entry):
    names = "n_components", "order", "n_scales", "n_kernels", "walk_length", "window"
    for name in filter(entry.has, names):
        assert_refuses(entry, name)


@pytest.mark.usefixtures("small_machine")
@pytest.mark.parametrize(
    ("name", "params", "remedy"),
    [
        ("GraphFourierTransform", {}, "n_components"),
        ("GraphFilter", {"method": "exact"}, "chebyshev"),
        ("GraphWaveletTransform", {"method": "exact"}, "chebyshev"),
        ("GraphDictionaryLearner", {"method": "exact"}, "polynomial"),
        ("GraphImputer", {"method": "dense"}, "sparse"),
        ("SpectralEmbedding", {"solver": "dense"}, "solver"),
    ],
)
def test_square_arrays(name, params, remedy):
    X = LONG.ids() if name == "SpectralEmbedding" else np.eye(3, LONG.n_nodes)
    with pytest.raises(ValueError, match=f"GB of memory.*{remedy}"):
        getattr(skgraph, name)(graph=LONG, **params).fit(X)


@pytest.mark.usefixtures("small_machine")
def test_all_pairs():
    with pytest.raises(ValueError, match="GB of memory.*n_neighbors"):
        NeighborsGraph(2000).build(np.ones((2000, 1)))
    model = skgraph.FactorizationEmbedding(graph=LONG, n_components=2).fit([0])
    with pytest.raises(ValueError, match="GB of memory.*Lower k"):
        model.most_similar(LONG.nodes, k=LONG.n_nodes - 1)


def test_a_generated_graph():
    with pytest.raises(ValueError, match="GB of memory.*n_nodes"):
        make_block_model(ABSURD)


@each(lambda entry: entry.name == "FactorizationEmbedding")
def test_a_factorization(entry):
    assert_refuses(entry, "n_components")
    assert_refuses(entry, "order")


@each(lambda entry: entry.has("callbacks"))
def test_networks(entry):
    deep = {"n_layers": 2} if entry.name == "LinkPredictor" else {}
    for name in filter(entry.has, ["hidden_units", "n_components", "n_filters"]):
        assert_refuses(entry, name, **deep)
    for name in filter(entry.has, ["n_layers", "smoothing"]):
        assert_refuses(entry, name)
    if entry.has("order"):
        assert_refuses(
            entry, "order", **{"conv": "chebyshev"} if entry.has("conv") else {}
        )


@pytest.mark.usefixtures("small_machine")
@each(lambda entry: entry.samples == "nodes" and entry.has("hidden_units"))
def test_few_weights_with_too_many_activations(entry):
    with pytest.raises(ValueError, match="GB of memory.*hidden_units"):
        entry.fit(with_features(LONG.adjacency), hidden_units=2000, batch_size=None)


@each(lambda entry: entry.name == "GATClassifier")
def test_more_heads_than_units_cost_nothing(entry):
    assert (entry.result(RING, n_heads=ABSURD) == entry.result(RING, n_heads=8)).all()
