"""Offsets in signals and nearly weightless nodes, under the default Laplacians."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from sklearn.metrics.pairwise import rbf_kernel

from skgraph import (
    GraphFilter,
    GraphFourierTransform,
    GraphWaveletTransform,
    SpectralEmbedding,
)
from skgraph.datasets import make_sensor_network
from tests.filter_reference import dense_laplacian, random_adjacency, signals


def with_outliers(n_nodes, faintness):
    """Node 37 barely touches the others, and node 5 barely touches node 37."""
    weights = make_sensor_network(n_nodes, random_state=0).graph.adjacency.toarray()
    weights[37] = weights[:, 37] = faintness * weights[37]
    weights[5] = weights[:, 5] = 0
    weights[5, 37] = weights[37, 5] = faintness**2
    return weights


@pytest.mark.parametrize("n_nodes", [40, 600])
@pytest.mark.parametrize("kernel", ["heat", "tikhonov", "low_pass", "gaussian"])
def test_an_offset_passes_a_smoothing_filter(n_nodes, kernel):
    X = signals(2, n_nodes)
    model = GraphFilter(graph=random_adjacency(n_nodes), kernel=kernel).fit(X)
    assert_allclose(model.transform(X + 273), model.transform(X) + 273, rtol=1e-12)


@pytest.mark.parametrize("n_nodes", [40, 600])
@pytest.mark.parametrize("samples", ["signals", "nodes"])
def test_a_constant_has_no_detail(n_nodes, samples):
    X = np.full((2, n_nodes) if samples == "signals" else (n_nodes, 2), 273.0)
    model = GraphWaveletTransform(graph=random_adjacency(n_nodes), samples=samples)
    bands = model.fit_transform(X).reshape(len(X), 5, -1)
    assert np.ptp(bands[:, 0]) < 1e-9
    assert_allclose(bands[:, 1:], 0, atol=1e-9)
    assert_allclose(model.denoise(X), X)


def test_an_offset_passes_a_truncated_fourier_basis():
    graph, X = make_sensor_network(60, random_state=0).graph, np.full((1, 60), 273.0)
    model = GraphFourierTransform(graph=graph, n_components=3)
    assert_allclose(model.inverse_transform(model.fit_transform(X)), X)


@pytest.mark.parametrize("faintness", [1e-9, 1e-30, 1e-120])
@pytest.mark.parametrize("solver", ["dense", "chebyshev", "shift_invert"])
@pytest.mark.parametrize("n_nodes", [50, 500])
def test_outliers_are_embedded_beside_their_neighbours(n_nodes, solver, faintness):
    weights = with_outliers(n_nodes, faintness)
    model = SpectralEmbedding(graph=weights, n_components=3, solver=solver).fit([0])
    vectors = model.embedding_
    image = dense_laplacian(weights, "random_walk") @ vectors
    assert_allclose(image, vectors * model.eigenvalues_, atol=1e-5)


def test_outliers_under_a_gaussian_kernel_stay_within_the_embedding():
    points = signals(500, 2)
    points[:2] = (12, 0), (-9, -9)
    model = SpectralEmbedding(graph=rbf_kernel(points, gamma=1), n_components=16)
    assert np.abs(model.fit([0]).embedding_).max() < 5


def test_outliers_do_not_shrink_their_component_to_a_point():
    graph = sparse.block_diag(
        [sparse.coo_array(with_outliers(50, f)) for f in (1e-60, 1e-3)] * 2
    )
    shapes = SpectralEmbedding(graph=graph).fit([0]).embedding_.reshape(4, 50, 2)
    sizes = shapes.std(axis=1)
    assert_allclose(sizes[0], sizes[1], rtol=0.05)


@pytest.mark.parametrize("faintness", [1e-5, 1e-9, 1e-60])
def test_outliers_are_filtered(faintness):
    weights, X = with_outliers(50, faintness), signals(2, 50)
    expected = X @ linalg.expm(-dense_laplacian(weights, "random_walk")).T
    assert_allclose(GraphFilter(graph=weights).fit_transform(X), expected, atol=1e-5)
    for step in (GraphWaveletTransform, GraphFourierTransform):
        model = step(graph=weights)
        assert_allclose(model.inverse_transform(model.fit_transform(X)), X, atol=1e-10)


def test_what_round_off_would_spoil_is_refused():
    options = {"graph": with_outliers(50, 1e-60), "laplacian": "random_walk"}
    for model in (
        GraphFourierTransform(**options),
        GraphFilter(method="exact", **options),
    ):
        with pytest.raises(ValueError, match="round-off.*'combinatorial'"):
            model.fit(signals(1, 50))
    options["graph"] = sparse.diags_array(0.8 ** np.arange(599), offsets=1)
    with pytest.raises(ValueError, match="so uneven.*'combinatorial'"):
        GraphWaveletTransform(**options).fit(signals(1, 600))


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_the_unit_of_the_weights_does_not_matter_to_wavelets(unit):
    weights, X = random_adjacency(600), signals(2, 600).astype(np.float32)
    expected = GraphWaveletTransform(graph=weights).fit(X).denoise(X)
    model = GraphWaveletTransform(graph=unit * weights).fit(X)
    assert_allclose(model.denoise(X), expected, atol=1e-3)
