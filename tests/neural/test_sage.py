"""GraphSAGE: the layer, structural features, and the embedder."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
import torch_geometric.nn as pyg
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from torch.testing import assert_close

from skgraph import Graph, NeighborsGraph, SAGEClassifier, SAGEEmbedder, with_graph
from skgraph._training.loaders.batcher import Batcher
from skgraph._training.objectives import DecorrelationObjective, WalkObjective
from skgraph.datasets import make_block_model
from skgraph.graph._structure import structural_features
from skgraph.neural._nodes.inference import Inference
from skgraph.nn import SAGEConv, SparseMatrix
from skgraph.nn._ops.backend import own_threads
from tests.graphs import AWKWARD, communities, dense, random_adjacency
from tests.logistic import logistic_regression

GRAPH, Y = communities()
IDS, BARE = GRAPH.ids(), Graph(GRAPH.adjacency)
FRAME = pd.DataFrame(GRAPH.features).rename_axis("node")
OBJECTIVES = ["walk", "decorrelation"]


def embedder(graph=GRAPH, **params):
    params = {"n_components": 8, "hidden_units": 32, "random_state": 0} | params
    return SAGEEmbedder(graph=graph, **params)


def pyg_twin(layer):
    """Return a function of x and edges, from PyG's parts and with the same weights."""
    shape, kind = (layer.n_inputs, layer.n_outputs), layer.aggregator
    if kind == "gcn":
        mean = pyg.SimpleConv("mean")
        loops = pyg.conv.gcn_conv.add_remaining_self_loops
        return lambda x, edges: (
            mean(x, loops(edges, num_nodes=len(x))[0]) @ layer.weight + layer.bias
        )
    peer = pyg.SAGEConv(*shape, aggr=kind, project=kind == "max")
    weights = {"lin_l.weight": layer.weight.T, "lin_l.bias": layer.bias}
    weights["lin_r.weight"] = layer.own_weight.T
    if kind == "max":
        weights |= {"lin.weight": layer.pool_weight.T, "lin.bias": layer.pool_bias}
    if kind == "lstm":
        # PyG's LSTM runs on past the end of a short list, so feed it node by node.
        lstm, reader = layer.lstm, torch.nn.LSTM(shape[0], shape[0])
        parts = lstm.input_weight.T, lstm.state_weight.T, lstm.bias, 0 * lstm.bias
        state = dict(zip(reader.state_dict(), parts, strict=True))

        def last(rows):
            if not len(rows):
                return rows.new_zeros(shape[0])
            return torch.func.functional_call(reader, state, rows)[0][-1]

        def apply(x, edges):
            messages = [last(x[edges[0, edges[1] == i]]) for i in range(len(x))]
            return (
                torch.stack(messages) @ layer.weight + x @ layer.own_weight + layer.bias
            )

        return apply
    return lambda *inputs: torch.func.functional_call(peer, weights, inputs)


@pytest.mark.parametrize("aggregator", ["mean", "max", "lstm", "gcn"])
@pytest.mark.parametrize("shape", [(5, 3), (3, 5)])
@pytest.mark.parametrize("path", [None, "torch_path", "tiny_blocks"])
def test_the_layer_equals_pygs(aggregator, shape, path, request, monkeypatch):
    if path:
        request.getfixturevalue(path)
        monkeypatch.setattr("skgraph.nn.conv.lstm._GROUP_EDGES", 16)
    n_nodes = 600 if path == "tiny_blocks" and aggregator != "lstm" else 30
    adjacency = random_adjacency(n_nodes, 0, 2 / n_nodes, directed=True) > 0
    generator = torch.Generator().manual_seed(0)
    layer = SAGEConv(*shape, aggregator=aggregator, n_units=shape[0]).eval()
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.5, generator=generator)
    x = torch.randn(n_nodes, shape[0], generator=generator, requires_grad=True)
    block = layer.block(Graph(adjacency), "in")
    edges = torch.tensor(np.array(adjacency.nonzero()), dtype=torch.long)
    with own_threads(2):
        outputs = layer(x, block), pyg_twin(layer)(x, edges)
        assert_close(*outputs)
        inputs = [x, *layer.parameters()]
        gradients = [torch.autograd.grad(out.sin().sum(), inputs) for out in outputs]
        assert_close(*gradients, atol=1e-4, rtol=1e-4)
    as_sparse = SparseMatrix.from_scipy(sparse.csr_array(x.detach().numpy()))
    assert_close(layer(as_sparse, block), outputs[0])


@pytest.mark.parametrize("aggregator", ["mean", "max", "lstm", "gcn"])
def test_weights_count_and_their_unit_does_not(aggregator):
    layer, x = SAGEConv(3, 2, aggregator=aggregator).eval(), torch.eye(3)
    path = AWKWARD["weighted path"]
    given, scaled, plain = (
        layer(x, layer.block(a)) for a in (path, 7 * path, path > 0)
    )
    assert_close(given, scaled)
    assert not torch.allclose(given[1], plain[1])


def test_structural_features_equal_networkxs():
    graph = nx.gnp_random_graph(40, 0.15, seed=0)
    graph.add_node(40)
    found = structural_features(Graph(dense(graph)), "both").toarray()
    size = np.log1p([degree for _, degree in graph.degree])
    messages = [size[list(graph[node])] if graph[node] else [0.0] for node in graph]
    expected = (
        size,
        size,
        np.log1p(list(nx.triangles(graph).values())),
        list(nx.clustering(graph).values()),
        [np.mean(h) for h in messages],
        [np.mean(abs(h - np.mean(h))) for h in messages],
        [min(h) for h in messages],
        [max(h) for h in messages],
        [np.log1p(sum(1 / graph.degree[j] for j in graph[node])) for node in graph],
    )
    assert_allclose(found.T, expected, atol=1e-3)


def test_without_features_roles_carry_over_to_another_graph():
    def roles(seed):
        graph = nx.powerlaw_cluster_graph(300, 2, 0.5, seed=seed)
        return Graph(dense(graph)), np.array(list(nx.clustering(graph).values())) > 0.4

    (first, y), (second, expected) = roles(0), roles(1)
    model = SAGEClassifier(graph=first, max_epochs=50, random_state=0)
    moved = with_graph(model.fit(first.ids(), y), second)
    assert moved.score(second.ids(), expected) > 0.95
    with pytest.raises(ValueError, match="no features, and the new one has 9"):
        with_graph(model, Graph(second.adjacency, features=np.eye(300, 9)))


@pytest.mark.parametrize("aggregator", ["max", "lstm"])
def test_layers_that_take_no_sum_get_sampled_weights_as_they_are(aggregator):
    graph = Graph(random_adjacency(150, 0), features=GRAPH.features)
    model = SAGEClassifier(graph=graph, aggregator=aggregator, max_epochs=1).fit(IDS, Y)
    batcher = Batcher.of(
        model.net_.module_, graph, "both", lambda rows: graph.features[rows]
    )
    batch = batcher.sampled(np.arange(150), [3], seed=0, edge_dropout=0.2)
    drawn, weights = (
        batch.blocks[1].hops[0].csr.matrix.tocoo(),
        graph.adjacency.toarray(),
    )
    assert_allclose(drawn.data, (weights.T / weights.max(axis=1)).T[drawn.coords], 1e-6)


def test_smoothing_averages_over_neighbours():
    raw = embedder(smoothing=0).fit(IDS)
    raw = raw.net_.module_.eval()(
        Inference(raw).batcher(raw._parser.held(raw)).exact(IDS[:, 0])
    )
    step = GRAPH.adjacency.toarray() + np.eye(150)
    step /= step.sum(axis=1, keepdims=True)
    expected = normalize(step @ step @ raw.detach().numpy())
    found = embedder(smoothing=2).fit(IDS).transform([7, 3, 7])
    assert_allclose(found, expected[[7, 3, 7]], atol=1e-5)


def test_the_losses_equal_their_formulas():
    z = torch.randn(23, 4, generator=torch.Generator().manual_seed(0)).double()
    walk = WalkObjective(GRAPH.adjacency, 5, n_negatives=3, temperature=0.5)
    u, v, w = np.split((z / z.norm(dim=1, keepdim=True)).numpy(), [10, 20])
    sigmoid = lambda cosine: 1 / (1 + 3 * np.exp(-cosine / 0.5))  # noqa: E731
    losses = -np.log(sigmoid((u * v).sum(1))) - np.log(1 - sigmoid(u @ w.T)).sum(1)
    assert_allclose(walk.loss([walk.prepare(z)]), losses.mean())

    both = DecorrelationObjective(strength=2, edge_dropout=0)
    views = z[:10], z[10:20]
    table = np.corrcoef(np.hstack(views).T)
    excess = [np.square(table[s, s] - np.eye(4)) for s in (slice(4), slice(4, 8))]
    expected = 1 - np.diag(table, 4).mean() + 2 * sum(map(np.mean, excess))
    assert_allclose(both.loss([both.prepare(view) for view in views]), expected)


def test_partners_and_negatives_have_their_exact_frequencies():
    weights = random_adjacency(8, 0, 0.4)
    objective = WalkObjective(weights, 3, n_negatives=20_000, temperature=1)
    rows = objective.rows(np.zeros(20_000, int), np.random.default_rng(0))
    _, partners, negatives = (np.bincount(r) / len(r) for r in np.split(rows, 3))
    degrees = weights.sum(axis=1)
    step = weights.toarray() / degrees[:, None]
    reached = sum(np.linalg.matrix_power(step, k)[0] for k in (1, 2, 3)) / 3
    assert_allclose(partners, reached, atol=0.01)
    assert_allclose(negatives, degrees**0.75 / sum(degrees**0.75), atol=0.01)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("batch_size", [None, 100])
def test_training_beats_an_untrained_network(objective, batch_size):
    data = make_block_model(400, n_features=64, class_sep=1.5, random_state=0)
    graph, y, scores = data.graph, data.target, []
    for lr in 1e-9, 0.005:
        model = embedder(
            graph, objective=objective, batch_size=batch_size, lr=lr, smoothing=0
        )
        pipeline = make_pipeline(model, logistic_regression(C=10))
        pipeline.fit(graph.ids()[:100], y[:100])
        scores.append(pipeline.score(graph.ids()[100:], y[100:]))
    assert scores[1] > max(scores[0] + 0.1, 0.85)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("batch_size", [None, 40])
def test_labels_count_only_when_asked(objective, batch_size):
    sign = np.where(GRAPH.features[:, 0] > 0, "up", "down").astype(object)
    y = np.where(IDS[:, 0] < 100, sign, None)
    model = embedder(
        objective=objective, batch_size=batch_size, aggregator="mean", smoothing=0
    )
    plain = model.set_params(
        lr=0.01, n_components=2, n_layers=2, max_epochs=60
    ).fit_transform(IDS)
    assert_array_equal(model.fit_transform(IDS, y), plain)
    guided = model.set_params(supervised_weight=5).fit_transform(IDS, y)
    with pytest.raises(ValueError, match="requires y"):
        model.fit(IDS)
    before, after = (
        LogisticRegression().fit(z[:100], sign[:100]).score(z[100:], sign[100:])
        for z in (plain, guided)
    )
    assert after > max(before, 0.8)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_new_nodes_arrive_by_with_graph_or_in_a_frame(objective):
    old = GRAPH.subgraph(range(100))
    by_ids = make_pipeline(embedder(old, objective=objective), LogisticRegression())
    by_ids.fit(IDS[:100], Y[:100])
    moved = with_graph(by_ids, GRAPH)
    assert moved.score(IDS[100:], Y[100:]) > 0.8

    model = embedder(BARE, objective=objective).fit(FRAME[:100])
    assert_allclose(
        model.transform(FRAME[100:]), moved[0].transform(IDS[100:]), 0, 1e-5
    )
    steps = StandardScaler(), model, LogisticRegression()
    pipeline = make_pipeline(*steps).set_output(transform="pandas")
    assert pipeline.fit(FRAME[:100], Y[:100]).score(FRAME[100:], Y[100:]) > 0.8


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize(
    ("graph", "X"),
    [(GRAPH, IDS), (BARE, FRAME), (BARE, FRAME.values), (NeighborsGraph(), FRAME)],
    ids=["ids", "frame", "matrix", "table"],
)
def test_similar_nodes_share_a_class_in_every_form(graph, X, objective):
    model = embedder(graph, objective=objective).fit(X)
    ids, scores = model.most_similar(IDS, k=3)
    # A table has only its features to go by, in which neighbours agree less often.
    least = 0.65 if isinstance(graph, NeighborsGraph) else 0.75
    assert (Y[ids] == Y[:, None]).mean() > least
    assert_array_equal(pickle.loads(pickle.dumps(model)).most_similar(IDS, 3)[0], ids)
    assert b"_vectors" not in pickle.dumps(model)
    if not isinstance(graph, NeighborsGraph):
        vectors = model.transform(X)
        assert_allclose(scores, (vectors[ids] * vectors[:, None]).sum(2), atol=1e-5)
        assert abs(vectors.mean(axis=0)).max() < 0.5


def test_similar_nodes_follow_the_graph():
    model = embedder(GRAPH.subgraph(range(50))).fit(IDS[:50])
    assert model.most_similar(0, k=49)[0].max() == 49
    assert with_graph(model, GRAPH).most_similar(0, k=149)[0].max() == 149
    with pytest.raises(ValueError, match="NearestNeighbors"):
        with_graph(embedder(BARE).fit(FRAME.values), BARE).most_similar(0)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("aggregator", ["auto", "max", "lstm"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_graphs_get_finite_vectors(name, aggregator, objective):
    ids = np.arange(len(AWKWARD[name]))
    params = {"objective": objective, "aggregator": aggregator, "max_epochs": 2}
    vectors = embedder(AWKWARD[name], **params).fit_transform(ids)
    assert vectors.shape == (len(ids), 8)
    assert np.isfinite(vectors).all()


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("batch_size", [None, 40])
def test_threads_and_a_warm_start_change_nothing(objective, batch_size):
    params = {"objective": objective, "batch_size": batch_size, "supervised_weight": 1}
    whole = embedder(max_epochs=4, n_jobs=1, **params).fit_transform(IDS, Y)
    model = embedder(max_epochs=2, n_jobs=2, warm_start=True, **params).fit(IDS, Y)
    assert_allclose(model.fit_transform(IDS, Y), whole, atol=1e-4)
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded.fit(IDS, Y).n_iter_ == 6
