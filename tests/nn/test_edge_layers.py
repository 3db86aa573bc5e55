"""The layers that tell edges apart, against PyG and against dense formulas."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
import torch_geometric.nn as pyg
from scipy import sparse
from scipy.interpolate import BSpline
from torch.testing import assert_close

from skgraph import Graph, nn
from skgraph.graph._samplers.neighbors import EdgeSampler
from skgraph.graph._types.edge_list import edge_list, ways_of
from tests.nn.test_layer_family import assert_same_function, randomised

N_NODES = 25
SHAPES = [(5, 3), (3, 5), (80, 2)]  # the last takes its products first


def multigraph(n_features=0, n_relations=1, n_edges=160):
    """Return a graph with loops and parallel edges, and PyG's tensors for it."""
    rng = np.random.default_rng(0)
    ends = rng.integers(N_NODES - 1, size=(n_edges, 2))  # the last node has no edge
    edges = pd.DataFrame(ends, columns=["source", "target"])
    edges["kind"] = np.arange(n_edges) % n_relations
    edges.loc[edges["kind"] == 1, "source"] = 3  # one relation has a single source
    names = [f"e{i}" for i in range(n_features)]
    for name in names:
        edges[name] = rng.uniform(-0.2, 1.2, n_edges).clip(0, 1)
    edges = edges.drop_duplicates()
    graph = Graph.from_edges(
        edges,
        nodes=range(N_NODES),
        directed=True,
        edge_type="kind",
        edge_features=names or None,
    )
    index, types = (
        torch.tensor(edges[c].to_numpy().T.copy())
        for c in (["source", "target"], "kind")
    )
    return graph, index, types, torch.tensor(edges[names].to_numpy(np.float32))


def twin(module, weights, *inputs):
    """Run PyG's module on our weights, so that gradients flow to them."""
    return torch.func.functional_call(module, weights, inputs)


def assert_equal(layer, x, block, expected):
    assert_same_function(layer(x, block), expected, [x, *layer.parameters()])
    as_sparse = nn.SparseMatrix.from_scipy(sparse.csr_array(x.detach().numpy()))
    assert_close(layer(as_sparse, block), expected, atol=2e-5, rtol=1e-4)


@pytest.fixture(params=[None, "torch_path"])
def path(request):
    return request.param and request.getfixturevalue(request.param)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_bases", [None, 2])
@pytest.mark.parametrize("direction", ["in", "separate"])
@pytest.mark.parametrize("n_relations", [4, 9])  # 18 operators are batched
def test_rgcn_equals_pygs(shape, n_bases, direction, n_relations, path):
    graph, index, types, _ = multigraph(n_relations=n_relations)
    if direction == "separate":
        index, types = (
            torch.cat([index.flip(0), index], 1),
            torch.cat([2 * types, 2 * types + 1]),
        )
    size = int(types.max()) + 1
    make = partial(nn.RGCNConv, *shape, n_relations=size, n_bases=n_bases)
    layer, x = randomised(make, N_NODES)
    weights = {"weight": layer.weights, "root": layer.own_weight, "bias": layer.bias}
    weights |= {"comp": layer.mixture} if n_bases else {}
    expected = twin(pyg.RGCNConv(*shape, size, n_bases), weights, x, index, types)
    assert_equal(layer, x, layer.block(graph, direction), expected)


def test_rgcn_with_a_shared_factor_equals_pygs_on_the_products():
    graph, index, types, _ = multigraph(n_relations=3)
    layer, x = randomised(partial(nn.RGCNConv, 9, 3, n_relations=3, n_units=4), N_NODES)
    weights = {
        "weight": layer.projection @ layer.weights,
        "root": layer.projection @ layer.own_weight,
        "bias": layer.bias,
    }
    expected = twin(pyg.RGCNConv(9, 3, 3), weights, x, index, types)
    assert_equal(layer, x, layer.block(graph, "in"), expected)


def test_separate_directions_equal_dir_gnns_formula():
    adjacency = multigraph()[0].adjacency.toarray() * np.arange(1, N_NODES + 1)
    make = partial(nn.RGCNConv, 5, 3, n_relations=2, normalization="symmetric")
    layer, x = randomised(make, N_NODES)
    degrees = np.outer(adjacency.sum(axis=1), adjacency.sum(axis=0)).clip(1)
    outgoing = torch.tensor(adjacency / np.sqrt(degrees)).float()
    expected = x @ layer.own_weight + layer.bias
    expected = (
        expected + outgoing @ x @ layer.weights[0] + outgoing.T @ x @ layer.weights[1]
    )
    assert_equal(layer, x, layer.block(Graph(adjacency), "separate"), expected)


def test_chebyshev_terms_are_sent_along_each_relation():
    graph, index, types, _ = multigraph(n_relations=2)
    make = partial(nn.RGCNConv, 5, 3, n_relations=4, normalization="laplacian", order=3)
    layer, x = randomised(make, N_NODES)
    parts = torch.zeros(4, N_NODES, N_NODES)
    parts[2 * types, *index] = parts[2 * types + 1, *index.flip(0)] = 1
    roots = parts.sum(dim=(0, 2)).clamp(min=1).sqrt()
    parts = parts / roots / roots[:, None]
    whole = parts.sum(dim=0)
    sent = torch.cat([x, whole @ x, x - 2 * whole @ whole @ x], dim=1)
    expected = (parts @ sent @ layer.weights).sum(0) + x @ layer.own_weight + layer.bias
    assert_equal(layer, x, layer.block(graph, "separate"), expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_nnconv_equals_pygs(shape, path):
    graph, index, _, features = multigraph(2)
    layer, x = randomised(partial(nn.NNConv, *shape, n_edge_features=2), N_NODES)
    weights = {
        "nn.bias": layer.weights[0].flatten(),
        "nn.weight": layer.weights[1:].flatten(1).T,
        "lin.weight": layer.own_weight.T,
        "bias": layer.bias,
    }
    module = pyg.NNConv(*shape, torch.nn.Linear(2, shape[0] * shape[1]), aggr="mean")
    assert_equal(
        layer, x, layer.block(graph, "in"), twin(module, weights, x, index, features)
    )


@pytest.mark.parametrize("n_relations", [1, 3])
def test_gine_equals_pygs(n_relations, path):
    graph, index, types, features = multigraph(2, n_relations)
    sizes = {"n_edge_features": 2, "n_relations": n_relations, "n_units": 4}
    layer, x = randomised(partial(nn.GINEConv, 5, 3, **sizes), N_NODES)
    weights = {
        "lin.weight": layer.edge_weight.T,
        "lin.bias": torch.zeros(5),
        "nn.lins.0.weight": layer.weight.T,
        "nn.lins.0.bias": layer.hidden_bias,
        "nn.lins.1.weight": layer.output_weight.T,
        "nn.lins.1.bias": layer.bias,
    }
    module = pyg.GINEConv(pyg.MLP([5, 4, 3], norm=None), edge_dim=2 + n_relations)
    features = torch.cat([torch.eye(n_relations)[types], features], dim=1)
    assert_equal(
        layer, x, layer.block(graph, "in"), twin(module, weights, x, index, features)
    )


@pytest.mark.parametrize("n_features", [1, 2, 3, 4])
def test_splines_equal_a_kernel_for_each_edge(n_features, path):
    graph, (sources, targets), _, features = multigraph(n_features)
    make = partial(nn.SplineConv, 5, 3, n_edge_features=n_features, kernel_size=4)
    layer, x = randomised(make, N_NODES)
    knots = np.r_[0, np.linspace(0, 1, 4), 1]
    splines = [
        BSpline.design_matrix(c, knots, 1).toarray()
        for c in features.double().T.numpy()
    ]
    basis = np.ones((len(sources), 1))
    for own in splines:
        if n_features > 3:
            basis = np.hstack([basis, own[:, 1:]])
        else:  # the first feature runs fastest, as in PyG
            basis = (own[:, :, None] * basis[:, None]).reshape(len(own), -1)
    messages = torch.einsum(
        "ep,ei,pio->eo", torch.tensor(basis).float(), x[sources], layer.weights
    )
    means = pyg.MeanAggregation()(messages, targets, dim_size=N_NODES)
    expected = means + x @ layer.own_weight + layer.bias
    assert_equal(layer, x, layer.block(graph, "in"), expected)


def test_a_graph_of_other_sizes_is_refused():
    with pytest.raises(ValueError, match="n_relations=8"):
        nn.RGCNConv(2, 2, n_relations=4).block(multigraph(0, 4)[0], "separate")


def test_each_relation_is_sampled_apart_and_without_bias():
    graph = multigraph(1, n_relations=3, n_edges=600)[0]
    edges = edge_list(graph, ways_of(graph, "separate"), "mean")
    sampler, totals = EdgeSampler(edges), np.zeros(edges.matrix.nnz)
    targets, groups = np.arange(N_NODES), edges.targets * 6 + edges.ways
    for seed in range(300):
        _, (hop,) = sampler.sample(targets, [2], seed)
        assert (hop.indices == edges.matrix.indices[sampler.entries]).all()
        assert (
            np.bincount(groups[sampler.entries]) == np.bincount(groups).clip(0, 2)
        ).all()
        np.add.at(totals, sampler.entries, hop.data / 300)
    np.testing.assert_allclose(totals, edges.matrix.data, atol=0.06)
