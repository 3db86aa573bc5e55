"""How a default fit starts and ends, and its precision on the way."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from skorch.callbacks import Callback, LRScheduler
from torch.testing import assert_close

from skgraph import ChebNetClassifier, GNNClassifier, Graph
from skgraph._training.convergence import is_level
from skgraph.datasets import make_block_model
from skgraph.nn import SparseMatrix
from skgraph.nn._ops import dense
from skgraph.nn._ops.blockwise import blockwise_linear
from skgraph.nn._ops.matmul import matmul
from skgraph.nn.models.initialization import initialize
from skgraph.nn.models.inputs import Batch
from skgraph.nn.models.node import Network

DATA = make_block_model(300, n_classes=3, n_features=40, random_state=0)
IDS, Y = DATA.graph.ids(), DATA.target


def fit(**params):
    model = ChebNetClassifier(graph=DATA.graph, random_state=0, **params)
    return model.fit(IDS[:60], Y[:60])


@pytest.mark.parametrize("conv", ["gcn", "chebyshev", "sage", "graphconv"])
@pytest.mark.parametrize("self_term", [False, True])
def test_a_new_network_is_linear_in_its_input(conv, self_term):
    options = {"options": {}, "norm": None, "self_term": self_term}
    network = Network(widths=[40, 16, 16, 3], conv=conv, **options).eval()
    initialize(network)
    blocks = [layer.conv.block(DATA.graph) for layer in network.layers]
    a, b = torch.randn(2, 300, 40, generator=torch.Generator().manual_seed(0))
    one, other, both = (
        network(Batch(x, blocks, np.arange(300), None)) for x in (a, b, a - 2 * b)
    )
    assert one.std() > 1e-3
    assert_close(both, one - 2 * other, atol=1e-4, rtol=1e-4)


def test_a_network_that_starts_linear_learns_exclusive_or():
    x = np.random.default_rng(0).normal(size=(600, 2))
    graph, y = Graph(sparse.eye_array(600), features=x), x.prod(axis=1) > 0
    model = GNNClassifier(graph=graph, random_state=0).fit(np.arange(400), y[:400])
    assert model.score(np.arange(400, 600), y[400:]) > 0.95


def test_auto_ends_at_the_mean_of_the_last_ten_weights():
    seen = []

    class Watch(Callback):
        def on_epoch_end(self, net, **kwargs):
            seen.append({name: w.copy() for name, w in net.weights().items()})

    model = fit(callbacks=[Watch()])
    assert 40 <= model.n_iter_ == len(seen) < 200
    assert_array_equal(model.predict_proba(IDS), fit().predict_proba(IDS))
    for name, weights in model.net_.weights().items():
        mean = np.mean([epoch[name] for epoch in seen[-10:]], axis=0)
        assert_allclose(weights, mean, atol=1e-6)


@pytest.mark.parametrize(
    "params",
    [
        {"max_epochs": 200},
        {"consistency": 1.0},
        {"callbacks": [LRScheduler("StepLR", step_size=100)]},
    ],
)
def test_other_fits_run_all_their_epochs(params):
    assert fit(order=1, hidden_units=8, **params).n_iter_ == 200


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        ([2.0] + [0.1] * 30, True),
        ([0.7] * 31, False),  # a saddle point
        (np.linspace(2.0, 0.1, 31), False),
        ([0.7, *np.linspace(0.030, 0.028, 30)], False),  # a rare class
    ],
)
def test_a_loss_is_level_once_it_has_fallen_and_stays(losses, expected):
    assert is_level(list(losses)) == expected


@pytest.mark.parametrize("n_targets", [70, 130])
def test_bfloat16_products_and_gradients_are_near_float32(n_targets, tiny_blocks):
    hop = sparse.random_array((n_targets, 130), density=0.1, rng=0)
    generator = torch.Generator().manual_seed(0)
    shapes = (130, 20), (20, 16), (16,), (20, 16)
    inputs = [torch.randn(s, generator=generator, requires_grad=True) for s in shapes]
    x, weight, bias, own = inputs
    with dense.mixed_precision(torch.device("cpu")):
        found = blockwise_linear(x, weight, bias, SparseMatrix.from_scipy(hop), own)
    matrix = torch.tensor(hop.toarray(), dtype=torch.float32)
    expected = matrix @ x @ weight + x[:n_targets] @ own + bias
    ours, theirs = (
        (out, *torch.autograd.grad(out.square().sum(), inputs))
        for out in (found, expected)
    )
    for one, other in zip(ours, theirs, strict=True):
        assert one.dtype == torch.float32
        assert 0 < (one - other).norm() < 0.01 * other.norm()


@pytest.mark.parametrize("is_scaled", [False, True])
def test_auto_rounds_only_scaled_features(is_scaled, tiny_blocks, monkeypatch):
    monkeypatch.setattr("skgraph.nn._ops.dense.has_bfloat16", bool)
    auto, full = (
        fit(max_epochs=2, scale_features=is_scaled, mixed_precision=setting)
        for setting in ("auto", False)
    )
    losses = [model.history_[:, "train_loss"] for model in (auto, full)]
    assert_allclose(*losses, rtol=0.01)
    assert (losses[0] != losses[1]) == is_scaled


def test_a_rounded_product_of_any_shape_is_near_the_exact_one(tiny_blocks):
    generator = torch.Generator().manual_seed(0)
    shapes = (40, 50), (50, 300)
    a, b = (torch.randn(s, generator=generator, requires_grad=True) for s in shapes)
    with dense.mixed_precision(torch.device("cpu")):
        found = matmul(a, b)
    ours, theirs = (
        (out, *torch.autograd.grad(out.square().sum(), (a, b)))
        for out in (found, a @ b)
    )
    for one, other in zip(ours, theirs, strict=True):
        assert one.dtype == torch.float32
        assert 1e-4 < (one - other).norm() / other.norm() < 0.01
