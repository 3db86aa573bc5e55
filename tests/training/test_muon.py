"""Muon against the SVD and torch's, and where it is the default."""

import networkx as nx
import pytest
import torch
from numpy.testing import assert_allclose

from skgraph import Graph, GraphClassifier, SAGEEmbedder
from skgraph._training.muon import Muon, orthogonalized
from skgraph._training.optimizer import Adam


def drawn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def trained(make, shapes):
    """Return how far five steps on random gradients move each parameter."""
    weights = [torch.zeros(shape, requires_grad=True) for shape in shapes]
    optimizer = make([{"params": weights}])
    for step in range(5):
        for number, weight in enumerate(weights):
            weight.grad = drawn(*weight.shape, seed=10 * step + number)
        optimizer.step()
    return [weight.detach() for weight in weights]


@pytest.mark.parametrize("shape", [(16, 16), (20, 16), (16, 20), (200, 16), (16, 200)])
@pytest.mark.parametrize("rank", [2, 16])
def test_it_applies_the_polynomial_to_the_singular_values(shape, rank):
    x = drawn(3, shape[0], rank) @ drawn(3, rank, shape[1], seed=1)
    u, s, vt = torch.linalg.svd(x.double(), full_matrices=False)
    s = s / s.norm(dim=1, keepdim=True)
    for _ in range(5):
        s = 3.4445 * s - 4.775 * s**3 + 2.0315 * s**5
    assert_allclose(orthogonalized(x), u * s[:, None] @ vt, atol=2e-3)


def test_no_gradient_makes_no_step():
    assert not orthogonalized(torch.zeros(2, 64, 16)).any()


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs torch 2.9")
def test_matrices_move_as_under_torchs_muon():
    shapes = (32, 16), (16, 64), (32, 16)
    options = {"momentum": 0.9, "weight_decay": 0, "adjust_lr_fn": "match_rms_adamw"}
    ours = trained(lambda groups: Muon(groups, 0.01), shapes)
    # That one's steps are a fifth of the rate, and in bfloat16.
    theirs = trained(lambda groups: torch.optim.Muon(groups, 0.025, **options), shapes)
    for one, other in zip(ours, theirs, strict=True):
        assert (one - other).norm() < 0.05 * other.norm()


def test_the_other_parameters_move_as_under_adam():
    shapes = (64,), (64, 2), (5000, 16)
    ours = trained(lambda groups: Muon(groups, 0.01), shapes)
    theirs = trained(lambda groups: torch.optim.Adam(groups, 0.01), shapes)
    for one, other in zip(ours, theirs, strict=True):
        assert_allclose(one, other, atol=1e-6)


@pytest.mark.parametrize(("n_graphs", "kind"), [(1998, Adam), (2000, Muon)])
def test_many_graphs_train_with_it(n_graphs, kind):
    pair = [Graph.from_networkx(make(5)) for make in (nx.path_graph, nx.star_graph)]
    model = GraphClassifier(max_epochs=1, random_state=0)
    model.fit(pair * (n_graphs // 2), [0, 1] * (n_graphs // 2))
    assert type(model.net_.optimizer_) is kind
    assert model.predict(pair).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("n_features", "params", "kind", "lr"),
    [
        (16, {}, Muon, 0.02),
        (8, {}, Adam, 0.002),
        (8, {"optimizer": "muon"}, Muon, 0.02),
        (16, {"lr": 0.01}, Adam, 0.01),
        (16, {"optimizer": "adam"}, Adam, 0.002),
        (16, {"n_components": 512}, Adam, 0.002),
    ],
)
def test_an_embedder_has_a_rate_that_suits_its_optimizer(n_features, params, kind, lr):
    edges = nx.to_scipy_sparse_array(nx.path_graph(30))
    graph = Graph(edges, features=drawn(30, n_features).numpy())
    net = SAGEEmbedder(graph=graph, max_epochs=1, **params).fit(graph.ids()).net_
    assert (type(net.optimizer_), net.lr) == (kind, lr)


@pytest.mark.parametrize("kind", [Adam, Muon])
def test_a_transposed_parameter_is_trained(kind):
    weight = torch.nn.Parameter(torch.zeros(20, 16).T)
    optimizer = kind([{"params": [weight]}], 0.1)
    (weight * drawn(16, 20)).sum().backward()
    optimizer.step()
    assert (weight * drawn(16, 20)).sum() < -1
