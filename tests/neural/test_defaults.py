"""The networks' defaults on data that is no citation graph."""

import pickle
import tracemalloc

import networkx as nx
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import RidgeCV
from sklearn.metrics import roc_auc_score
from torch_geometric.nn.models import GCN

import skgraph
from benchmarks.baselines import baseline_data
from benchmarks.baselines.baseline_data import TASKS
from benchmarks.baselines.node_baselines import predictions, score, vote
from skgraph import (
    GCNClassifier,
    GNNClassifier,
    GNNRegressor,
    Graph,
    LinkPredictor,
    SAGEClassifier,
    split_edges,
    with_graph,
)
from skgraph.datasets import make_block_model
from skgraph.graph import _triangles
from skgraph.neural._nodes import probes as _probe
from skgraph.neural._nodes import ridge as _ridge
from tests.registry import each, ring

BLOCKS = make_block_model(1200, n_features=4, class_sep=0, random_state=0)
IDS, Y = BLOCKS.graph.ids(), BLOCKS.target
NETWORKS = each(lambda entry: entry.has("scale_features"))


def points(task, kind=GNNClassifier, **params):
    train, test = task.split(0)
    model = kind(random_state=0, **params)
    return score(task, test, predictions(model, task, train, test))


def with_weights(graph, change):
    adjacency = sparse.csr_array(change(graph.adjacency))
    return Graph(adjacency, features=graph.features, nodes=graph.nodes)


@pytest.fixture(scope="module")
def fraud():
    task = baseline_data.fraud(4000)
    return task, points(task, conv="linear")


@pytest.mark.parametrize(
    "conv", ["gcn", "gat", "sage", "chebyshev", "appnp", "gin", "gcnii"]
)
def test_edges_that_say_nothing_cost_little(conv, fraud):
    task, without_graph = fraud
    assert points(task, conv=conv) > without_graph - 2


def test_the_papers_layer_is_a_parameter_away(fraud):
    task, without_graph = fraud
    assert points(task, self_term=False) < without_graph / 2


@pytest.mark.parametrize("name", ["actor", "cora, random edges, 140 labels"])
def test_heterophily_costs_little(name, data_dir):
    task = TASKS[name]()
    assert points(task) > points(task, conv="linear") - 2


def test_a_citation_graph_gets_the_plain_network(data_dir):
    task = TASKS["cora, 140 labels"]()
    predictions(model := GCNClassifier(), task, *task.split(0))
    assert (model.self_term_, model.correct_and_smooth_) == (False, False)


def test_weak_dense_features_are_learned_as_quickly_as_by_pyg():
    data = make_block_model(6000, n_classes=20, n_features=128, random_state=0)
    graph, y, train = data.graph, data.target, np.arange(6000) < 3000
    edges = torch.tensor(np.array(graph.adjacency.tocoo().coords)).long()
    x, labels = torch.tensor(graph.features), torch.tensor(y)
    ours = GCNClassifier(graph=graph, max_epochs=5, warm_start=True, random_state=0)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        peer = GCN(128, 64, 2, 20, dropout=0.5)
        optimizer = torch.optim.Adam(peer.parameters(), 0.01, weight_decay=5e-4)
        for _ in range(3):
            for _ in range(5):
                optimizer.zero_grad()
                logits = peer.train()(x, edges)[train]
                torch.nn.functional.cross_entropy(logits, labels[train]).backward()
                optimizer.step()
            theirs = (peer.eval()(x, edges).argmax(dim=1) == labels)[~train]
            ours.fit(graph.ids(train), y[train])
            assert (
                ours.score(graph.ids(~train), y[~train]) > theirs.float().mean() - 0.02
            )


@NETWORKS
@pytest.mark.parametrize("unit", [1e-6, 1000])
def test_extreme_units_of_the_weights_do_not_matter(entry, unit):
    graph = ring()
    other = with_weights(graph, lambda adjacency: unit * adjacency)
    assert_allclose(entry.result(other), entry.result(graph), atol=1e-3)


@pytest.mark.parametrize(
    ("awkward", "plain"),
    [
        ("cora, noisy weights", "cora"),
        ("cora, heavy loops, no features", "cora, no features"),
    ],
)
def test_weights_that_say_nothing_cost_little(awkward, plain, data_dir):
    task = TASKS[awkward]()
    found = points(task)
    assert found > points(TASKS[plain]()) - 2
    assert found > points(task, scale_weights=False, self_term=False) + 3


def test_weights_that_say_nothing_cost_links_little(data_dir):
    def area(task):
        graph = Graph(task.adjacency, features=task.features)
        known, pairs, y = split_edges(graph, random_state=0)
        model = LinkPredictor(graph=known, random_state=0).fit()
        return roc_auc_score(y, model.decision_function(pairs))

    assert area(TASKS["cora, noisy weights"]()) > area(TASKS["cora"]()) - 0.02


def test_weights_that_say_something_help():
    data = make_block_model(1200, homophily=0.25, mean_degree=12, random_state=0)
    edges, y = data.graph.adjacency.tocoo(), data.target
    weights = np.where(y[edges.row] == y[edges.col], 20.0, 1.0)
    weighted = sparse.csr_array((weights, edges.coords), edges.shape)
    found, unweighted = (
        points(baseline_data.Task(adjacency, data.graph.features, y))
        for adjacency in (weighted, data.graph.adjacency)
    )
    assert found > unweighted + 15


def test_several_labels_without_features(data_dir):
    assert points(TASKS["blogcatalog"]()) >= 20


@pytest.mark.parametrize("features", [None, BLOCKS.graph.features])
def test_useless_features_do_not_lose_to_the_vote(features):
    task = baseline_data.Task(BLOCKS.graph.adjacency, features, Y)
    train, test = task.split(0)
    assert points(task, SAGEClassifier) > score(task, test, vote(task, train, test)) - 2


def test_known_labels_follow_their_graph_and_no_other():
    graph = BLOCKS.graph
    model = SAGEClassifier(graph=graph, random_state=0).fit(IDS[:600], Y[:600])
    expected = model.predict_proba(IDS[600:])
    assert model.correct_and_smooth_

    small = pickle.loads(pickle.dumps(with_graph(model, graph.subgraph([0]))))
    assert_array_equal(with_graph(small, graph).predict_proba(IDS[600:]), expected)
    later = with_graph(model, graph.subgraph(range(100, 1200)))
    assert later.score(IDS[600:], Y[600:]) > 0.85

    other = make_block_model(1200, n_features=4, random_state=1).graph
    plain = SAGEClassifier(graph=graph, correct_and_smooth=False, random_state=0)
    plain.fit(IDS[:600], Y[:600])
    moved = [with_graph(each, other).predict_proba(IDS) for each in (model, plain)]
    assert_array_equal(*moved)


@pytest.mark.parametrize("conv", ["gcn", "sage"])
def test_the_degree_of_a_graph_without_features(conv):
    adjacency = BLOCKS.graph.adjacency
    task = baseline_data.Task(adjacency, None, adjacency.sum(axis=1))
    assert points(task, GNNRegressor, conv=conv) > 95


@pytest.mark.parametrize("of_neighbors", [False, True])
def test_a_target_in_proportion_to_a_heavy_tailed_column(of_neighbors):
    x = np.random.default_rng(0).lognormal(0, 1.5, (1200, 3))
    graph = Graph(BLOCKS.graph.adjacency, features=x)
    y = 3 * (graph.adjacency @ x if of_neighbors else x)[:, 0]
    model = GNNRegressor(graph=graph, random_state=0).fit(IDS[:600], y[:600])
    assert_allclose(model.predict(IDS[600:]), y[600:], rtol=1e-3, atol=1e-3)
    explanation = model.explain(700)
    change = x[:, 0] - np.sort(x[:, 0])[599]
    expected = 3 * (graph.adjacency @ change if of_neighbors else change)[700]
    assert_allclose(explanation.features[0], expected, rtol=1e-3)
    assert_allclose(explanation.own + explanation.neighbors.sum(), expected, rtol=1e-3)


def test_a_target_that_grows_as_the_logarithm_gets_no_linear_part():
    x = np.random.default_rng(0).lognormal(0, 1.5, (1200, 3))
    x[-1] = 1e9
    y = np.log1p(x[:, 0])
    model = GNNRegressor(
        graph=Graph(BLOCKS.graph.adjacency, features=x), random_state=0
    )
    model.fit(IDS[:600], y[:600])
    assert model.score(IDS[600:-1], y[600:-1]) > 0.9
    assert model.predict(IDS[-1:]) < 100


@pytest.mark.parametrize("n_columns", [30, 300])
def test_probes_give_the_leave_one_out_errors_of_ridge_regression(n_columns):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, n_columns))
    y = x[:, :2] + rng.normal(size=(200, 2))
    probes = _probe.Probes(None, x.__getitem__, np.arange(200), y, 0)
    x, y = (values[probes.rows] - values.mean(axis=0) for values in (x, y))
    x, y = (values / np.sqrt((values**2).sum(axis=1).mean()) for values in (x, y))
    ridge = RidgeCV(_ridge._PENALTIES, store_cv_results=True).fit(x, y)
    expected = min(ridge.cv_results_.sum(axis=1).T, key=np.mean)
    assert_allclose(probes.own, expected, rtol=0.01, atol=1e-3)


def test_triangles_are_counted_in_short_calls(monkeypatch):
    graph, calls, count = (
        nx.gnp_random_graph(80, 0.5, 0),
        [],
        _triangles.add_triangles,
    )
    monkeypatch.setattr(_triangles, "_VISITS_PER_CALL", 1000)
    monkeypatch.setattr(_triangles, "add_triangles", lambda *a: calls.append(count(*a)))
    found, _ = _triangles.triangles(skgraph.graph.as_graph(graph).adjacency)
    assert found.tolist() == list(nx.triangles(graph).values())
    assert len(calls) > 10


def test_explaining_the_hub_of_a_star_takes_linear_memory():
    n_leaves = 20_000
    graph = Graph.from_edges(np.c_[np.zeros(n_leaves, int), 1 + np.arange(n_leaves)])
    model = GCNClassifier(graph=graph, hidden_units=4, max_epochs=2, random_state=0)
    model.fit([1, 2], ["a", "b"]).explain(1)
    tracemalloc.start()
    explanation = model.explain(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(explanation.neighbors) > n_leaves / 2
    assert peak < 2000 * n_leaves


@pytest.mark.parametrize(("homophily", "strength"), [(True, 0.5), (False, None)])
def test_few_labels_are_smoothed_a_little_under_homophily(homophily, strength):
    rng, y = np.random.default_rng(0), np.arange(1000) % 2
    ends = 2 * rng.integers(500, size=(1000, 5)) + (y == homophily)[:, None]
    edges = sparse.coo_array((np.ones(5000), (np.arange(5000) // 5, ends.ravel())))
    chances = 0.02 + 0.012 * (np.arange(400) % 2 == y[:, None])
    words = sparse.csr_array(rng.random(chances.shape) < chances)
    graph = Graph((edges + edges.T).sign(), features=words)
    model = SAGEClassifier(graph=graph, random_state=0).fit(range(60), y[:60])
    assert model.net_.module_.input_dropout == 0.7
    assert getattr(model._smoother, "strength", None) == strength
