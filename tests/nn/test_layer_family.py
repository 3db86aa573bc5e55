"""The layers beyond GCN and Chebyshev, against PyG and against dense formulas."""

from functools import partial

import numpy as np
import pytest
import torch
from scipy import sparse
from torch.testing import assert_close

from skgraph import Graph, nn
from skgraph.nn._ops.backend import own_threads
from skgraph.nn._ops.norm import BatchNorm
from tests.graphs import random_adjacency
from tests.layer_inputs import GRAPHS, edges
from tests.pyg_twins import by_pyg, by_skgraph

LAYERS = {
    "linear": partial(nn.LinearConv, 5, 3),
    **{f"sgc {k}": partial(nn.SGCConv, 5, 3, order=k) for k in (0, 1, 3)},
    "sgc, widening, no loops": partial(nn.SGCConv, 3, 5, self_loops=False),
    "appnp": partial(nn.APPNPConv, 5, 3, order=4, alpha=0.2),
    "gcnii": partial(nn.GCNIIConv, 5, 5, alpha=0.2, depth=3),
    "gcnii, wide": partial(nn.GCNIIConv, 70, 70, depth=3, self_loops=False),
    "graphconv": partial(nn.GraphConv, 5, 3),
    "graphconv, widening": partial(nn.GraphConv, 3, 5),
    "arma": partial(nn.ARMAConv, 5, 3, order=3),
    "arma, one step": partial(nn.ARMAConv, 3, 5, order=1, n_stacks=1),
    "arma, last": partial(nn.ARMAConv, 5, 3, activates=False),
}
# PyG's versions of these take no weights.
UNWEIGHTED = {
    "gin": partial(nn.GINConv, 5, 3, n_units=4),
    "gat": partial(nn.GATConv, 5, 3),
    "gat, 8 heads": partial(nn.GATConv, 5, 64, n_heads=8),
    "gat, wide heads": partial(nn.GATConv, 5, 166, n_heads=2),
    "gat, odd heads": partial(nn.GATConv, 5, 15, n_heads=3, self_loops=False),
    "agnn": partial(nn.AGNNConv, 5, 5),
    "agnn, wide": partial(nn.AGNNConv, 83, 83, self_loops=False),
}


def randomised(make, n_nodes):
    generator, layer = torch.Generator().manual_seed(0), make()
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.3, generator=generator)
    x = torch.randn(n_nodes, layer.n_inputs, generator=generator)
    return layer, x.requires_grad_()


def assert_same_function(found, expected, inputs):
    assert_close(found, expected, atol=2e-5, rtol=1e-4)
    gradients = (
        torch.autograd.grad(out.sin().sum(), inputs) for out in (found, expected)
    )
    assert_close(*gradients, atol=2e-4, rtol=1e-3)


def assert_equals_pyg(name, adjacency, direction="both"):
    layer, x = randomised((LAYERS | UNWEIGHTED)[name], len(adjacency))
    if name in UNWEIGHTED:
        adjacency = adjacency != 0
    expected = by_pyg(layer, x, *edges(adjacency)[: 1 + (name in LAYERS)])
    block = layer.block(Graph(adjacency), direction)
    found = by_skgraph(layer, x, block)
    assert_same_function(found, expected, [x, *layer.parameters()])
    with torch.no_grad():
        assert_close(by_skgraph(layer, x, block), found)
        if layer.sums_neighbors and hasattr(layer, "aggregate"):
            assert_close(layer.combine(layer.aggregate(x, block)), found)
        if not isinstance(layer, nn.GCNIIConv | nn.AGNNConv):
            as_sparse = nn.SparseMatrix.from_scipy(sparse.csr_array(x.numpy()))
            assert_close(layer(as_sparse, block), found)


@pytest.mark.parametrize("name", LAYERS | UNWEIGHTED)
def test_layers_equal_pygs_weight_for_weight(name):
    for adjacency in GRAPHS.values():
        assert_equals_pyg(name, adjacency)
    assert_equals_pyg(name, random_adjacency(30, 0, directed=True).toarray(), "in")


@pytest.mark.parametrize("path", ["torch_path", "tiny_blocks"])
@pytest.mark.parametrize("name", LAYERS | UNWEIGHTED)
def test_other_paths_equal_pyg_too(path, name, request):
    request.getfixturevalue(path)
    with own_threads(2):
        assert_equals_pyg(name, random_adjacency(600, 0, 0.002).toarray())


@pytest.mark.parametrize("path", [None, "torch_path"])
@pytest.mark.parametrize("name", UNWEIGHTED)
def test_a_whole_weight_counts_as_that_many_edges(name, path, request):
    if path:
        request.getfixturevalue(path)
    adjacency = np.ceil(random_adjacency(30, 0).toarray())
    layer, x = randomised(UNWEIGHTED[name], 30)
    layer.self_loops = False  # PyG would merge the repeats of a loop
    index, weights = edges(adjacency)
    expected = by_pyg(layer, x, index.repeat_interleave(weights.long(), dim=1))
    found = layer(x, layer.block(Graph(adjacency)))
    assert_same_function(found, expected, [x, *layer.parameters()])


def test_large_scores_do_not_overflow():
    layer, x = randomised(UNWEIGHTED["gat, 8 heads"], 31)
    layer, x = layer.double(), 1e4 * x.double()
    found = layer(x, layer.block(Graph(GRAPHS["star"])))
    assert_close(found, by_pyg(layer, x, edges(GRAPHS["star"])[0]))


@pytest.mark.parametrize("path", [None, "torch_path"])
def test_attention_dropout_is_unbiased_and_has_its_gradient(path, request):
    if path:
        request.getfixturevalue(path)
    make = partial(nn.GATConv, 3, 4, n_heads=2, attention_dropout=0.4)
    layer, x = randomised(make, 12)
    layer, x = layer.double(), x.detach().double().requires_grad_()
    block = layer.block(Graph(random_adjacency(12, 0, 0.3)))

    def run(x, seed=0):
        block.seed = seed
        return layer(x, block)

    assert torch.autograd.gradcheck(run, x)
    draws = torch.stack([run(x, seed) for seed in range(600)])
    assert draws.std(dim=0).min() > 0.01
    assert_close(draws.mean(dim=0), layer.eval()(x, block), atol=0.08, rtol=0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (partial(nn.GATConv, 4, 6, n_heads=4), "multiple of n_heads"),
        (partial(nn.GCNIIConv, 4, 6), r"LinearConv\(4, 6\)"),
        (partial(nn.ARMAConv, 4, 6, order=0), "order=1 or more"),
    ],
)
def test_impossible_layers_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("path", [None, "tiny_blocks"])
def test_batch_normalisation_equals_torchs(path, request):
    if path:
        request.getfixturevalue(path)
    ours, theirs = BatchNorm(5), torch.nn.BatchNorm1d(5).double()
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(300, 5, generator=generator) * torch.tensor([1, 9, 0, 1, 0.01])
    x = (x + torch.tensor([0, 0, 3, 100, 0])).requires_grad_()
    results = []
    for norm in ours, theirs:
        norm.weight.data[:], norm.bias.data[:] = torch.arange(5) - 1, torch.arange(5)
        out = norm(x.to(norm.weight.dtype))
        grads = torch.autograd.grad(out.sin().sum(), [x, *norm.parameters()])
        later = norm.eval()(x.to(norm.weight.dtype))
        results.append([out, *grads, *norm.buffers(), later])
    assert_close(*results, check_dtype=False, atol=2e-3, rtol=1e-4)


def test_gcnii_refuses_rows_of_another_width():
    layer = nn.GCNIIConv(4, 4)
    with pytest.raises(ValueError, match="must have 4 columns"):
        layer(
            torch.ones(2, 9), layer.block(Graph(GRAPHS["one edge"])), torch.ones(2, 4)
        )
