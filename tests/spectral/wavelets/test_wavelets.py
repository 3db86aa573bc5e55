import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skgraph import Graph, GraphFilter, GraphWaveletTransform, kernels
from skgraph.datasets import make_sensor_network
from skgraph.spectral._wavelets.banks import BANKS
from tests.filter_reference import KINDS, dense_filters, random_adjacency, signals

ADJACENCY, X = random_adjacency(40), signals(3, 40)


def fitted(**options):
    return GraphWaveletTransform(graph=ADJACENCY, **options).fit(X)


@pytest.mark.parametrize("kernel", BANKS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("method", "atol"), [("exact", 1e-9), ("chebyshev", 1e-3)])
def test_equals_dense_filters(kernel, kind, method, atol):
    model = fitted(kernel=kernel, laplacian=kind, method=method, tol=1e-4)
    matrices = dense_filters(
        ADJACENCY, kind, lambda x: model.kernel_(x, 4, model.max_eigenvalue_)
    )
    assert_allclose(model.transform(X), X @ np.vstack(matrices).T, atol=atol)
    assert_allclose(
        model.atoms([5, 0]), matrices[..., [5, 0]].transpose(2, 0, 1), 0, atol
    )


def test_equals_pygsp():
    pygsp = pytest.importorskip("pygsp")
    sensors, X = pygsp.graphs.Sensor(600, seed=0), signals(3, 600)
    graph = pygsp.graphs.Graph(sensors.W, lap_type="normalized")
    graph.estimate_lmax("bounds")
    theirs = pygsp.filters.MexicanHat(graph, Nf=6).filter(X.T, order=30)
    model = GraphWaveletTransform(
        graph=graph.W,
        laplacian="normalized",
        kernel="mexican_hat",
        n_scales=5,
        order=30,
    )
    ours = model.fit_transform(X).reshape(3, 6, 600)
    assert_allclose(ours, theirs.transpose(1, 2, 0), atol=1e-12)


@given(
    kernel=st.sampled_from(list(BANKS)),
    kind=st.sampled_from(KINDS),
    order=st.sampled_from(["auto", 3, 10, 30, 100]),
    n_scales=st.integers(2, 7),
    seed=st.integers(0, 99),
)
def test_round_trip(kernel, kind, order, n_scales, seed):
    model = GraphWaveletTransform(
        graph=random_adjacency(40, seed),
        kernel=kernel,
        laplacian=kind,
        order=order,
        n_scales=n_scales,
    )
    assert_allclose(model.inverse_transform(model.fit_transform(X)), X, 0, 1e-10)


@pytest.mark.parametrize("name", ["minnesota", "github"])
@pytest.mark.parametrize("kind", ["normalized", "combinatorial"])
def test_round_trip_on_real_graphs(data_dir, name, kind):
    with np.load(data_dir / f"{name}.npz") as file:
        graph = Graph.from_edges(file["edges"], nodes=range(file["n_nodes"]))
    X = signals(1, graph.n_nodes)
    model = GraphWaveletTransform(graph=graph, laplacian=kind, order=30)
    assert_allclose(model.inverse_transform(model.fit_transform(X)), X, 0, 1e-10)


@pytest.mark.parametrize("method", ["exact", "chebyshev"])
@pytest.mark.parametrize("kind", ["auto", "normalized"])
def test_the_inverse_is_least_squares(method, kind):
    model, coefficients = fitted(method=method, laplacian=kind), signals(2, 200)
    expected = coefficients @ np.linalg.pinv(model.transform(np.eye(40)))
    assert_allclose(model.inverse_transform(coefficients), expected, atol=1e-10)


@pytest.mark.parametrize("method", ["exact", "chebyshev"])
def test_float32_stays_float32(method):
    model, single = fitted(method=method), X.astype(np.float32)
    restored = model.inverse_transform(model.transform(single))
    assert restored.dtype == model.denoise(single).dtype == np.float32
    assert_allclose(restored, X, atol=1e-4)


@pytest.mark.parametrize("kernel", ["meyer", "itersine", "spectrum_adapted"])
@pytest.mark.parametrize("kind", ["auto", "normalized", "combinatorial"])
def test_parseval(kernel, kind):
    coefficients = fitted(kernel=kernel, laplacian=kind).transform(X)
    assert_allclose((coefficients**2).sum(axis=1), (X**2).sum(axis=1))


@pytest.mark.parametrize(
    ("n_scales", "bounds"), [(4, (0.687, 1.994)), (5, (1.281, 2.123))]
)
@pytest.mark.parametrize("method", ["exact", "chebyshev"])
def test_published_frame_bounds(n_scales, bounds, method):
    model = fitted(n_scales=n_scales, method=method, tol=1e-5)
    assert_allclose(model.frame_bounds_, bounds, atol=5e-4)


def test_frame_bounds_hold_for_the_polynomials():
    model = fitted(order=5)
    energies = np.linalg.svdvals(model.transform(np.eye(40))) ** 2
    low, high = model.frame_bounds_
    assert low - 1e-7 <= energies.min() <= energies.max() <= high + 1e-7


def test_an_adapted_bank_shares_out_the_eigenvalues():
    adjacency = random_adjacency(400, mean_degree=20)

    def spread(kernel):
        model = GraphWaveletTransform(
            graph=adjacency, kernel=kernel, laplacian="normalized"
        )
        bands = model.fit_transform(np.eye(400)).reshape(400, 5, 400)
        return np.abs((bands**2).sum(axis=(0, 2)) / 50 - [1, 2, 2, 2, 1]).max()

    assert spread("spectrum_adapted") < 0.2 < 1 < spread("itersine")


def test_a_list_of_kernels():
    bands = [kernels.LowPass(), kernels.HighPass(), np.cos]
    expected = [GraphFilter(graph=ADJACENCY, kernel=k).fit_transform(X) for k in bands]
    model = fitted(kernel=bands, laplacian="random_walk")
    assert_allclose(model.transform(X), np.hstack(expected), atol=1e-12)


def test_feature_names_and_atoms_follow_the_ids():
    graph = Graph.from_edges([("a", "b"), ("b", "c")])
    frame = pd.DataFrame([[1.0, 0, 0]], columns=["c", "a", "b"])
    model = GraphWaveletTransform(graph=graph, n_scales=1).set_output(
        transform="pandas"
    )
    result = model.fit_transform(frame)
    names = [f"{node}_band{band}" for band in (0, 1) for node in "abc"]
    assert list(result.columns[:4]) == ["c_band0", "a_band0", "b_band0", "c_band1"]
    assert_allclose(result[names].to_numpy().reshape(1, 2, 3), model.atoms("c"))
    assert_allclose(model.inverse_transform(result), frame, atol=1e-12)
    assert_allclose(model.denoise(frame, noise=0), frame, atol=1e-12)
    with pytest.raises(ValueError, match="not in the graph: 'z'"):
        model.atoms(["z"])


@pytest.mark.parametrize("n_nodes", [400, 1500])
@pytest.mark.parametrize("mode", ["garrote", "hard", "soft"])
def test_denoising_finds_each_noise_level(n_nodes, mode):
    graph = make_sensor_network(n_nodes, random_state=0).graph
    clean, levels = 280 + 3 * (graph.coords[:, 0] > 0.5), np.array([0.5, 1.0])
    noisy = clean + levels[:, None] * signals(2, n_nodes)
    model = GraphWaveletTransform(graph=graph, laplacian="combinatorial").fit(noisy)
    assert_allclose(model.estimate_noise(noisy), levels, rtol=0.15)
    errors = np.sqrt(((model.denoise(noisy, mode=mode) - clean) ** 2).mean(axis=1))
    assert (errors < 0.6 * levels).all()


@pytest.mark.parametrize("method", ["exact", "chebyshev"])
def test_denoising_follows_units_and_offsets(method):
    model = fitted(method=method)
    assert_allclose(model.denoise(9 * X + 273), 9 * model.denoise(X) + 273)
    assert_allclose(model.denoise(X, threshold=0), X, atol=1e-10)
    assert_allclose(model.denoise(np.ones((1, 40))), 1)


@pytest.mark.parametrize("n_nodes", [1, 3, 600])
@pytest.mark.parametrize("kernel", ["spline", "itersine", "spectrum_adapted"])
def test_a_graph_without_edges_has_no_noise_to_find(n_nodes, kernel):
    X = signals(2, n_nodes)
    model = GraphWaveletTransform(graph=np.zeros((n_nodes, n_nodes)), kernel=kernel)
    assert_allclose(model.fit(X).denoise(X), X, atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fitted(kernel=[]), "empty list"),
        (lambda: fitted(kernel=kernels.Heat()), "'kernel' parameter"),
        (lambda: fitted(kernel=["heat"]), "maps an array of eigenvalues"),
        (lambda: fitted().inverse_transform(X), "transform gives 200"),
        (lambda: fitted(kernel=[np.sin]).inverse_transform(X), "is lost"),
        (lambda: fitted(kernel=[np.sin], order=20).inverse_transform(X), "is lost"),
        (lambda: fitted().denoise(X, mode="firm"), "mode must be one of"),
        (lambda: fitted().denoise(X, threshold=-1), "standard deviations"),
        (lambda: fitted().denoise(X, noise=[1, 2]), "each of the 3 signals"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
