import networkx as nx
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from scipy import sparse
from torch.testing import assert_close

from skgraph import GNNClassifier, Graph
from skgraph._training.loaders import batcher as _batch
from skgraph.nn import ChebConv, GCNConv, SparseMatrix
from skgraph.nn._ops.backend import own_threads
from skgraph.nn.conv.catalogue import CONVS
from skgraph.nn.models.node import Network
from tests.graphs import dense, random_adjacency
from tests.layer_inputs import GRAPHS, edges


def twin(layer):
    """Return PyG's layer with the same weights, and each one's weights in order."""
    shape = layer.n_inputs, layer.n_outputs
    if isinstance(layer, GCNConv):
        peer = pyg.GCNConv(*shape, add_self_loops=layer.self_loops)
        ours, theirs = [layer.weight], [peer.lin.weight]
    else:
        peer = pyg.ChebConv(*shape, K=layer.n_hops + 1)
        ours, theirs = list(layer.weights), [lin.weight for lin in peer.lins]
    with torch.no_grad():
        peer.bias.copy_(layer.bias)
        for source, target in zip(ours, theirs, strict=True):
            target.copy_(source.T)
    return peer, ours, theirs


def assert_equals_pyg(layer, adjacency, direction="both"):
    generator = torch.Generator().manual_seed(0)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.3, generator=generator)
    peer, ours, theirs = twin(layer)
    x = torch.randn(len(adjacency), layer.n_inputs, generator=generator)
    x.requires_grad_()
    block = layer.block(Graph(adjacency), direction)
    found, expected = layer(x, block), peer(x, *edges(adjacency))
    assert_close(found, expected)
    gradients = torch.autograd.grad(found.sin().sum(), [x, layer.bias, *ours])
    references = torch.autograd.grad(expected.sin().sum(), [x, peer.bias, *theirs])
    references = [*references[:2], *(g.T for g in references[2:])]
    assert_close(gradients, references, atol=1e-4, rtol=1e-4)
    assert_close(layer.combine(layer.aggregate(x, block)), expected)
    as_sparse = SparseMatrix.from_scipy(sparse.csr_array(x.detach().numpy()))
    assert_close(layer(as_sparse, block), expected)


@pytest.mark.parametrize("shape", [(5, 3), (3, 5)])
@pytest.mark.parametrize("name", GRAPHS)
def test_layers_equal_pygs_weight_for_weight(name, shape):
    for loops in True, False:
        assert_equals_pyg(GCNConv(*shape, self_loops=loops), GRAPHS[name])
    for order in range(5):
        assert_equals_pyg(ChebConv(*shape, order=order), GRAPHS[name])


@pytest.mark.parametrize("path", ["torch_path", "tiny_blocks"])
@pytest.mark.parametrize("kind", [GCNConv, ChebConv])
@pytest.mark.parametrize("shape", [(5, 3), (3, 5)])
def test_other_paths_equal_pyg_too(path, kind, shape, request):
    request.getfixturevalue(path)
    with own_threads(2):
        assert_equals_pyg(kind(*shape), random_adjacency(600, 0, 0.005).toarray())


def test_directed_gcn_equals_pygs():
    adjacency = random_adjacency(30, 0, directed=True).toarray()
    assert_equals_pyg(GCNConv(4, 3), adjacency, "in")


def test_an_impulse_reaches_exactly_order_hops():
    layer = ChebConv(1, 1, order=2)
    out = layer(torch.eye(6)[:, :1], layer.block(Graph(dense(nx.path_graph(6)))))
    assert (out[:, 0] != 0).tolist() == [True] * 3 + [False] * 3


def fit_on_a_sparse_graph(density=1.0, **params):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(600, 30)) * (rng.random((600, 30)) < density)
    graph = Graph(random_adjacency(600, 0, 0.002), features=features)
    model = GNNClassifier(
        graph=graph, hidden_units=8, n_layers=3, max_epochs=5, random_state=0, **params
    )
    model.fit([5, 300, 17, 5, 44], [0, 1, 2, 0, 1])
    return model, model.predict_proba(graph.ids())


def test_a_whole_training_run_equals_pygs():
    options = {"dropout": 0.0, "scale_features": False, "weight_decay": 0.01}
    options["scale_weights"] = False
    model, found = fit_on_a_sparse_graph(**options)
    start = Network(**model._architecture, seed=model._seed)
    layers = torch.nn.ModuleList(twin(layer.conv)[0] for layer in start.layers)
    groups = [
        {"params": [layer.lin.weight for layer in layers], "weight_decay": 0.01},
        {"params": [layer.bias for layer in layers]},
    ]
    optimizer = torch.optim.Adam(groups, lr=0.01)

    def forward():
        x = torch.tensor(model.graph.features, dtype=torch.float32)
        for layer in layers[:-1]:
            x = layer(x, *edges(model.graph.adjacency)).relu()
        return layers[-1](x, *edges(model.graph.adjacency))

    for _ in range(5):
        optimizer.zero_grad()
        scores = forward()[[5, 300, 17, 5, 44]]
        torch.nn.functional.cross_entropy(
            scores, torch.tensor([0, 1, 2, 0, 1])
        ).backward()
        optimizer.step()
    assert_close(torch.tensor(found), forward().softmax(dim=1))


@pytest.mark.parametrize("conv", CONVS)
@pytest.mark.parametrize("density", [0.03, 0.15, 1.0])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"input_dropout": 0.3, "attention_dropout": 0.3},
        {"self_term": True, "norm": "layer"},
    ],
)
def test_shortcuts_change_no_result(conv, density, params, monkeypatch, request):
    params = params | {"mixed_precision": False}
    _, quick = fit_on_a_sparse_graph(density, conv=conv, **params)

    def whole_graph(self, rows, exact=_batch.Batcher.exact, **options):
        return exact(self, rows, prune=False, reused=False)

    with monkeypatch.context() as patch:
        patch.setattr(_batch.Batcher, "exact", whole_graph)
        assert_close(fit_on_a_sparse_graph(density, conv=conv, **params)[1], quick)
        request.getfixturevalue("tiny_blocks")
        assert_close(fit_on_a_sparse_graph(density, conv=conv, **params)[1], quick)
    assert_close(fit_on_a_sparse_graph(density, conv=conv, **params)[1], quick)


@pytest.mark.parametrize(("norm", "is_whole"), [("batch", True), ("layer", False)])
def test_batch_normalisation_sees_every_node(norm, is_whole, monkeypatch):
    sizes, forward = [], Network.forward

    def record(self, batch, *view):
        sizes.extend([len(batch.nodes)] * self.training)
        return forward(self, batch, *view)

    monkeypatch.setattr(Network, "forward", record)
    fit_on_a_sparse_graph(norm=norm)
    assert [size == 600 for size in sizes] == [is_whole] * 5


@pytest.mark.parametrize("conv", CONVS)
@pytest.mark.parametrize("density", [0.03, 1.0])
def test_the_torch_path_trains_the_same_model(conv, density, request):
    _, compiled = fit_on_a_sparse_graph(density, conv=conv, dropout=0.0)
    request.getfixturevalue("torch_path")
    assert_close(fit_on_a_sparse_graph(density, conv=conv, dropout=0.0)[1], compiled)
    _, noisy = fit_on_a_sparse_graph(density, conv=conv, input_dropout=0.5)
    assert_close(fit_on_a_sparse_graph(density, conv=conv, input_dropout=0.5)[1], noisy)


@pytest.mark.parametrize("conv", CONVS)
def test_the_number_of_threads_changes_no_bit(conv, tiny_blocks):
    one, three = (
        fit_on_a_sparse_graph(conv=conv, norm="batch", n_jobs=n)[1] for n in (1, 3)
    )
    assert np.array_equal(one, three)
