"""``conv=`` with a user's layer or one of PyG's."""

import multiprocessing
import pickle
import random
import sys
from functools import partial

import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import Callback

from skgraph import GNNClassifier, Graph, GraphClassifier, nn, with_graph
from tests.graphs import AWKWARD, communities, random_adjacency

PLAIN, Y = communities()
IDS = PLAIN.ids()
_EDGES = PLAIN.adjacency.tocoo()
GRAPH = Graph(
    PLAIN.adjacency,
    features=PLAIN.features,
    edge_features=((_EDGES.row + 2 * _EDGES.col) % 3)[:, None],
    coords=PLAIN.features[:, :2],
)


class Smooth(nn.Conv):
    """Its output is one that autograd keeps, and it draws from torch's generator."""

    def __init__(self, n_inputs, n_outputs):
        super().__init__(n_inputs, n_outputs)
        self.map = torch.nn.Linear(n_inputs, n_outputs)

    def operator(self, graph, direction):
        return (graph.adjacency / graph.adjacency.sum(axis=1)[:, None].clip(1)).tocsc()

    def forward(self, x, block):
        x = torch.nn.functional.dropout(self.map(x), 0.1, self.training)
        return nn.propagate(block.hops[0], x, plus=block.own(x)).tanh()


def nn_conv(n_in, n_out):
    return pyg.NNConv(n_in, n_out, torch.nn.Linear(1, n_in * n_out), aggr="mean")


def edge_conv(n_in, n_out):
    return pyg.EdgeConv(torch.nn.Linear(2 * n_in, n_out), aggr="mean")


def point_net(n_in, n_out):
    return pyg.PointNetConv(torch.nn.Linear(n_in + 2, n_out), aggr="mean")


CONVS = {
    "own": Smooth,
    "gatv2": pyg.GATv2Conv,
    "gatv2, heads": partial(pyg.GATv2Conv, heads=4, dropout=0.2),
    "transformer": partial(pyg.TransformerConv, heads=3),
    "rgcn": pyg.RGCNConv,
    "nnconv": nn_conv,
    "edgeconv": edge_conv,
    "pointnet": point_net,
}


def fit(conv, graph=GRAPH, **params):
    params = {"hidden_units": 16, "max_epochs": 25, "random_state": 0} | params
    return GNNClassifier(graph=graph, conv=conv, **params).fit(IDS[:60], Y[:60])


@pytest.mark.parametrize("name", CONVS)
def test_layers_learn_repeatably_and_can_be_stored(name):
    states = torch.get_rng_state(), random.getstate()
    model = fit(CONVS[name], lr=0.03)
    expected = model.predict_proba(IDS)
    assert model.score(IDS[60:], Y[60:]) > 0.8
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(IDS), expected)
    assert torch.equal(torch.get_rng_state(), states[0])
    assert random.getstate() == states[1]
    torch.rand(1)
    assert_array_equal(clone(model).fit(IDS[:60], Y[:60]).predict_proba(IDS), expected)


@pytest.mark.parametrize("name", CONVS)
def test_layers_learn_from_samples(name):
    model = fit(CONVS[name], batch_size=20, fanout=4, max_epochs=20, lr=0.03)
    assert model.score(IDS[60:], Y[60:]) > 0.8


@pytest.mark.parametrize("name", ["gatv2", "rgcn", "nnconv", "edgeconv", "pointnet"])
def test_a_full_fanout_equals_the_full_batch(name):
    options = {"max_epochs": 3, "self_term": True}
    whole = fit(CONVS[name], **options).predict_proba(IDS)
    sampled = fit(CONVS[name], batch_size=60, fanout=-1, **options)
    assert_allclose(sampled.predict_proba(IDS), whole, atol=1e-3)


@pytest.mark.parametrize("conv", [pyg.GCNConv, partial(pyg.ChebConv, K=4)])
def test_layers_that_count_degrees_or_take_more_hops_see_the_whole_graph(conv):
    graph = Graph(random_adjacency(150, 0, 0.01), features=PLAIN.features)
    model = fit(
        conv,
        graph,
        max_epochs=2,
        scale_features=False,
        scale_weights=False,
        self_term=False,
    )
    first, last = (layer.conv.module for layer in model.net_.module_.layers)
    entries = graph.adjacency.tocoo()
    edges = (
        torch.tensor(np.array(entries.coords)).long(),
        torch.tensor(entries.data).float(),
    )
    x = torch.tensor(graph.features).float()
    expected = last(first(x, *edges).relu(), *edges).softmax(dim=1).detach()
    assert_allclose(model.predict_proba([7, 3]), expected[[7, 3]], atol=1e-6)


@pytest.mark.parametrize("direction", ["both", "in", "out"])
@pytest.mark.parametrize("batch_size", [None, 10])
def test_each_edge_comes_with_its_own_data(direction, batch_size):
    adjacency = random_adjacency(150, 0, directed=True)
    edges, weights, calls = adjacency.tocoo(), adjacency.toarray(), []
    table = np.column_stack([edges.row % 2, edges.row, edges.col])
    graph = Graph(adjacency, features=IDS % 7, edge_features=table, coords=IDS)

    class Recorder(torch.nn.Linear):
        def forward(self, x, pos, edge_index, edge_type, edge_weight, edge_attr=None):
            ends = pos[edge_index, 0].long().numpy()
            calls.append((*ends, edge_type, edge_weight, edge_attr))
            return super().forward(x)

    fit(
        Recorder,
        graph,
        direction=direction,
        batch_size=batch_size,
        max_epochs=1,
        scale_weights=False,
    )
    directed = {"in": weights.T, "out": weights, "both": np.maximum(weights, weights.T)}
    for sources, targets, edge_type, edge_weight, edge_attr in calls:
        assert len(sources) == np.count_nonzero(directed[direction]) or batch_size
        assert_allclose(edge_weight, directed[direction][targets, sources], rtol=1e-6)
        is_forward = (weights[sources, targets] > 0) & (direction != "out")
        ends = np.where(is_forward, (sources, targets), (targets, sources))
        assert_allclose(edge_attr.T, ends / 149, atol=1e-6)
        assert_array_equal(edge_type, ends[0] % 2)
    assert calls


def test_sizes_come_from_the_graph_unless_given():
    def module(conv, graph):
        return fit(conv, graph, max_epochs=1).net_.module_.layers[0].conv.module

    weighted = Graph(2 * PLAIN.adjacency, features=PLAIN.features)
    assert module(pyg.GATv2Conv, PLAIN).edge_dim is None
    assert module(pyg.GATv2Conv, weighted).edge_dim == 1
    assert module(partial(pyg.GATv2Conv, edge_dim=None), GRAPH).edge_dim is None
    assert module(pyg.RGCNConv, GRAPH).num_relations == 3
    assert module(CONVS["gatv2, heads"], PLAIN).out_channels == 4


def test_threads_and_overwritten_outputs_change_nothing(request):
    expected = fit(Smooth, max_epochs=4).predict_proba(IDS)
    request.getfixturevalue("tiny_blocks")
    assert_allclose(fit(Smooth, max_epochs=4).predict_proba(IDS), expected, atol=1e-5)


THREADS = set()


def note_threads(stage):
    THREADS.add((stage, torch.get_num_threads()))


def watched(out):
    note_threads("forward" if torch.is_grad_enabled() else "predict")
    if out.requires_grad:
        out.register_hook(lambda _: note_threads("backward"))
    return out


class WatchedOwn(Smooth):
    def forward(self, x, block):
        return watched(super().forward(x, block))


class WatchedPyG(pyg.SAGEConv):
    def forward(self, x, edge_index):
        return watched(super().forward(x, edge_index))


def threads_seen(conv, graph_level=False):
    THREADS.clear()
    if graph_level:
        model = GraphClassifier(conv=conv, max_epochs=1, n_jobs=3)
        model.fit([PLAIN] * 4, [0, 1] * 2).predict([PLAIN])
    else:
        fit(conv, max_epochs=2, n_jobs=3).predict(IDS)
    return THREADS


@pytest.mark.parametrize("graph_level", [False, True])
@pytest.mark.parametrize("conv", [WatchedOwn, WatchedPyG])
def test_layers_get_the_fits_threads(conv, graph_level):
    before, seen = torch.get_num_threads(), threads_seen(conv, graph_level)
    assert seen == {("forward", 3), ("backward", 3), ("predict", 3)}
    assert torch.get_num_threads() == before


def test_a_layer_that_fails_leaves_torchs_threads_as_they_were():
    class TooNarrow(Smooth):
        def forward(self, x, block):
            return super().forward(x, block)[:, :1]

    before = torch.get_num_threads()
    with pytest.raises(ValueError, match="must return 16 numbers"):
        fit(TooNarrow, n_jobs=before + 1)
    assert torch.get_num_threads() == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_layers_stay_on_one_thread_after_a_fork():
    threads_seen(WatchedPyG)  # starts torch's pool
    with multiprocessing.get_context("fork").Pool(1) as pool:
        seen = pool.apply_async(threads_seen, [WatchedPyG]).get(timeout=60)
    assert {count for _, count in seen} == {1}


def test_built_in_layers_keep_torch_serial_even_if_a_callback_predicts():
    other, before = fit(Smooth, max_epochs=1, n_jobs=3), torch.get_num_threads()

    class Predicts(Callback):
        def on_grad_computed(self, net, **kwargs):
            other.predict(IDS)
            note_threads("step")

    THREADS.clear()
    torch.set_num_threads(2)
    try:
        fit("gcn", max_epochs=2, n_jobs=3, callbacks=[Predicts()])
        assert ({("step", 1)}, 2) == (THREADS, torch.get_num_threads())
    finally:
        torch.set_num_threads(before)


def test_a_subclass_of_a_built_in_layer_runs_its_own_forward():
    class Silent(nn.GCNConv):
        def forward(self, x, block):
            return 0 * super().forward(x, block)

    model = fit(Silent, n_layers=1, max_epochs=2)
    assert_allclose(model.history_[:, "train_loss"], np.log(3), rtol=1e-5)


def test_a_built_in_class_takes_further_arguments():
    model = fit(partial(nn.GCNIIConv, theta=1.5), alpha=0.3, max_epochs=1)
    conv = model.net_.module_.layers[2].conv
    assert (conv.alpha, conv.beta) == (0.3, pytest.approx(np.log(1 + 1.5 / 2)))


def test_a_module_in_the_factory_is_not_trained():
    inner = torch.nn.Linear(1, 24)
    before = inner.weight.detach().clone()
    fit(partial(pyg.NNConv, nn=inner), n_layers=1, max_epochs=2)
    assert torch.equal(inner.weight, before)


def test_searches_sparse_features_warm_starts_and_other_graphs():
    words = sparse.csr_array(np.eye(30)[Y])
    graph = Graph(PLAIN.adjacency, features=words)
    model = GNNClassifier(graph=graph, max_epochs=10, input_dropout=0.1)
    search = GridSearchCV(model, {"conv": [pyg.SAGEConv, Smooth]}, cv=2).fit(IDS, Y)
    assert search.cv_results_["mean_test_score"].min() > 0.9
    assert with_graph(search, graph.subgraph(range(99))).score(IDS[:99], Y[:99]) > 0.9
    model = pickle.loads(pickle.dumps(fit(CONVS["gatv2, heads"], max_epochs=2)))
    assert model.set_params(warm_start=True).fit(IDS[:60], Y[:60]).n_iter_ == 4


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_graphs(name):
    model = GNNClassifier(graph=AWKWARD[name], conv=pyg.GraphConv, max_epochs=1)
    assert np.isfinite(model.fit([0, 1], [0, 1]).predict_proba([0, 1])).all()


@pytest.mark.parametrize(
    ("conv", "graph", "message"),
    [
        (pyg.SAGEConv(8, 3), PLAIN, "finished layer"),
        (pyg.EdgeConv, PLAIN, r"starts with \['nn', 'aggr'\]"),
        (pyg.ChebConv, PLAIN, "cannot be called.*'K'"),
        (lambda a, b: None, PLAIN, "not a layer"),
        (lambda a, b: pyg.SAGEConv(-1, b), PLAIN, "not yet known"),
        (lambda a, b: pyg.SAGEConv(a, 5), PLAIN, r"returned \(150, 5\)"),
        (lambda a, b: pyg.GCN2Conv(a, 0.1), PLAIN, r"needs \['x_0'\]"),
        (lambda a, b: (Smooth if a == 8 else nn.GCNConv)(a, b), PLAIN, "one operator"),
        (point_net, PLAIN, "no coordinates"),
        (pyg.RGCNConv, PLAIN, "takes edge_type"),
        (partial(pyg.RGCNConv, num_relations=2), GRAPH, "takes edge_type"),
        (partial(pyg.GATv2Conv, edge_dim=4), GRAPH, "edge_dim=4"),
    ],
)
def test_what_cannot_work_is_refused(conv, graph, message):
    with pytest.raises(ValueError, match=message):
        fit(conv, graph, max_epochs=1)


@pytest.mark.parametrize("conv", [pyg.GENConv, pyg.GeneralConv, pyg.ResGatedGraphConv])
@pytest.mark.parametrize("graph", [PLAIN, GRAPH], ids=["plain", "edge features"])
def test_edge_features_reach_only_layers_built_for_them(conv, graph):
    assert np.isfinite(fit(conv, graph, max_epochs=1).predict_proba(IDS)).all()


def test_jobs_too_large_for_memory_are_refused(monkeypatch):
    monkeypatch.setattr("skgraph._memory.total_memory", lambda: 100_000)
    with pytest.raises(ValueError, match="A message for each of"):
        fit(pyg.SAGEConv, batch_size=None)
    with pytest.raises(ValueError, match="Making the features dense"):
        fit(Smooth, Graph(PLAIN.adjacency), batch_size=None)


def test_the_unit_of_edge_data_does_not_matter_and_is_stored():
    weights = random_adjacency(150, 0)
    small, large = (
        fit(pyg.TransformerConv, Graph(unit * weights, features=PLAIN.features))
        for unit in (1, 1024)
    )
    loaded = pickle.loads(pickle.dumps(large))
    assert_allclose(loaded.predict_proba(IDS), small.predict_proba(IDS), atol=1e-6)


def test_optional_edge_types_may_be_absent():
    assert fit(pyg.FiLMConv, PLAIN, max_epochs=1).predict(IDS).shape == (150,)


@pytest.mark.parametrize("n_layers", [1, 2])
def test_a_layer_may_change_its_input_in_place(n_layers):
    def probabilities(inplace):
        class Halving(torch.nn.Linear):
            def forward(self, x):
                return super().forward(x.mul_(0.5) if inplace else x * 0.5)

        return fit(Halving, PLAIN, n_layers=n_layers, self_term=True).predict_proba(IDS)

    assert_array_equal(probabilities(True), probabilities(False))
