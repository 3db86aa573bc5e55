"""Every built-in layer inside an estimator."""

import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from torch_geometric.nn import GCN2Conv

from skgraph import GATClassifier, GNNClassifier, Graph, SGCClassifier
from skgraph.nn.conv.catalogue import CONVS
from skgraph.nn.models.node import Network
from tests.graphs import AWKWARD, communities, random_adjacency
from tests.layer_inputs import edges

GRAPH, Y = communities()
IDS = GRAPH.ids()


def fit(graph=GRAPH, kind=GNNClassifier, **params):
    return kind(graph=graph, random_state=0, **params).fit(IDS[:60], Y[:60])


@pytest.mark.parametrize("conv", CONVS)
def test_plain_defaults_learn_and_can_be_stored(conv):
    model = fit(conv=conv, max_epochs=60)
    assert model.score(IDS[60:], Y[60:]) > (0.6 if conv == "linear" else 0.85)
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict_proba(IDS), model.predict_proba(IDS))
    assert model.transform(IDS).shape == (150, len(model.get_feature_names_out()))


@pytest.mark.parametrize("conv", CONVS)
def test_samples_are_enough_to_learn(conv):
    model = fit(conv=conv, batch_size=20, fanout=3, max_epochs=15)
    assert model.score(IDS[60:], Y[60:]) > (0.6 if conv == "linear" else 0.85)


@pytest.mark.parametrize("conv", CONVS)
@pytest.mark.parametrize("density", [0.05, 1.0])
def test_a_full_fanout_equals_the_full_batch(conv, density):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(150, 30)) * (rng.random((150, 30)) < density)
    graph = Graph(random_adjacency(150, 0, 0.01), features=features)
    options = {"conv": conv, "max_epochs": 3, "attention_dropout": 0.3}
    whole = fit(graph, **options).predict_proba(IDS)
    sampled = fit(graph, batch_size=60, fanout=-1, **options).predict_proba(IDS)
    assert_allclose(sampled, whole, atol=1e-4)


@pytest.mark.parametrize("conv", CONVS)
def test_awkward_graphs(conv):
    for adjacency in AWKWARD.values():
        model = GNNClassifier(graph=adjacency, conv=conv, max_epochs=2)
        assert np.isfinite(model.fit([0, 1], [0, 1]).predict_proba([0, 1])).all()


@pytest.mark.parametrize("conv", CONVS)
def test_only_the_linear_layer_ignores_weights(conv):
    adjacency = random_adjacency(150, 0)
    weighted, plain = (
        fit(Graph(a, features=GRAPH.features), conv=conv, max_epochs=2).predict_proba(
            IDS
        )
        for a in (adjacency, adjacency != 0)
    )
    assert np.allclose(weighted, plain) == (conv == "linear")


@pytest.mark.parametrize("conv", ["graphconv", "gat", "agnn", "arma"])
def test_the_unit_of_the_weights_does_not_matter(conv):
    heavy = Graph(1000 * GRAPH.adjacency, features=GRAPH.features)
    found, expected = (fit(g, conv=conv, max_epochs=5) for g in (heavy, GRAPH))
    assert_allclose(found.predict_proba(IDS), expected.predict_proba(IDS), atol=1e-4)


@pytest.mark.parametrize(
    ("conv", "hops"),
    [("appnp", [0, 0, 5]), ("gcnii", [0, 1, 1, 1, 0]), ("agnn", [0, 1, 1, 1, 0])],
)
def test_networks_with_maps_take_a_decay_for_each(conv, hops):
    options = {"conv": conv, "n_layers": 3, "order": 5, "max_epochs": 1}
    model = fit(**options, weight_decay=[0.1] * len(hops))
    assert [layer.conv.n_hops for layer in model.net_.module_.layers] == hops
    with pytest.raises(ValueError, match=f"each of the {len(hops)} layers"):
        fit(**options, weight_decay=[0.1, 0.1])


def test_heads_share_the_hidden_units():
    layers = fit(conv="gat", hidden_units=30, max_epochs=1).net_.module_.layers
    assert [layer.conv.n_heads for layer in layers] == [6, 1]


@pytest.mark.parametrize("kind", [GATClassifier, SGCClassifier])
def test_named_classifiers_hide_what_does_not_apply(kind):
    model = fit(kind=kind, max_epochs=40)
    assert model.score(IDS[60:], Y[60:]) > 0.85
    names = clone(model).get_params().keys()
    assert not {"conv", "alpha", "aggregator"} & names
    assert ("n_heads" in names) == ("order" not in names) == hasattr(model, "attention")


@pytest.mark.parametrize("path", [None, "torch_path"])
@pytest.mark.parametrize("asked", [["n7", "n3", "n7"], [f"n{i}" for i in range(149)]])
def test_attention_by_id_rebuilds_the_layer(asked, path, request):
    if path:
        request.getfixturevalue(path)
    nodes = [f"n{i}" for i in range(150)][::-1]
    graph = Graph(random_adjacency(150, 0), features=GRAPH.features, nodes=nodes)
    model = GATClassifier(
        graph=graph,
        hidden_units=4,
        n_heads=2,
        scale_features=False,
        self_term=False,
        max_epochs=5,
    ).fit(nodes, Y)
    table, conv = model.attention(asked), model.net_.module_.layers[0].conv
    assert table.index.unique("node").tolist() == list(dict.fromkeys(asked))

    z = graph.features @ conv.weight.numpy(force=True)
    messages = z[graph.positions(table.index.get_level_values("neighbor"))]
    sums = (table[[0, 0, 1, 1]] * messages).groupby("node").sum().loc[asked]
    expected = np.maximum(sums + conv.bias.numpy(force=True), 0)
    assert_allclose(model.transform(asked), expected, atol=1e-5)


def test_attention_counts_only_the_layers_that_have_it():
    model = fit(conv="agnn", max_epochs=2)
    assert_allclose(model.attention([4, 9], layer=-1).groupby("node").sum(), 1, 1e-5)
    with pytest.raises(ValueError, match="2 attention layers"):
        model.attention([4], layer=2)


@pytest.mark.parametrize("conv", ["gcnii", "agnn", "gat"])
def test_a_warm_start_goes_on_as_one_fit_would(conv):
    options = {"conv": conv, "attention_dropout": 0.3, "norm": "batch"}
    model = fit(**options, max_epochs=3, warm_start=True).fit(IDS[:60], Y[:60])
    expected = fit(**options, max_epochs=6).predict_proba(IDS)
    assert_allclose(model.predict_proba(IDS), expected, atol=1e-6)


def test_a_deep_gcnii_trains_as_pygs_does():
    options = {"dropout": 0.0, "scale_features": False, "weight_decay": 0.0}
    model = fit(conv="gcnii", n_layers=4, hidden_units=8, max_epochs=4, **options)
    network = Network(**model._architecture, seed=model._seed)
    first, *middle, last = (layer.conv for layer in network.layers)
    peers = [GCN2Conv(8, 0.1, theta=0.5, layer=depth) for depth in range(1, 5)]
    for peer, conv in zip(peers, middle, strict=True):
        peer.weight1 = conv.weight
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)

    def forward():
        x = torch.tensor(GRAPH.features, dtype=torch.float32)
        x = initial = (x @ first.weight + first.bias).relu()
        for peer in peers:
            x = peer(x, initial, *edges(GRAPH.adjacency)).relu()
        return x @ last.weight + last.bias

    for _ in range(4):
        optimizer.zero_grad()
        labels = torch.tensor(Y[:60], dtype=torch.long)
        torch.nn.functional.cross_entropy(forward()[:60], labels).backward()
        optimizer.step()
    expected = forward().softmax(dim=1).detach()
    assert_allclose(model.predict_proba(IDS), expected, atol=1e-5)
