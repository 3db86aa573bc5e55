import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import fft, sparse

from skgraph import Graph, GraphFourierTransform, with_graph
from skgraph.datasets import make_grid, make_sensor_network
from skgraph.graph._laplacians import LAPLACIANS, degrees, laplacian


def signals(n_nodes):
    return np.random.default_rng(0).standard_normal((3, n_nodes))


@given(
    st.integers(0, 999),
    st.integers(1, 90),
    st.floats(0, 4),
    st.sampled_from(sorted(LAPLACIANS)),
)
def test_parseval_and_the_round_trip_on_any_graph(seed, n_nodes, degree, kind):
    density, X = min(degree / n_nodes, 1), signals(n_nodes)
    graph = Graph(sparse.random_array((n_nodes, n_nodes), density=density, rng=seed))
    model = GraphFourierTransform(graph=graph, laplacian=kind)
    coefficients = model.fit_transform(X)
    counts = np.where(degrees(graph), degrees(graph), 1) if kind == "random_walk" else 1
    assert_allclose((coefficients**2).sum(axis=1), (counts * X**2).sum(axis=1))
    assert_allclose(model.inverse_transform(coefficients), X, atol=1e-9)
    filtered = model.inverse_transform(coefficients * model.frequencies_)
    assert_allclose(filtered, X @ laplacian(graph, kind).T, atol=1e-9)
    assert (np.diff(model.frequencies_) >= 0).all()


def test_on_a_path_it_is_the_cosine_transform():
    X = signals(20)
    model = GraphFourierTransform(
        graph=make_grid(1, 20).graph, laplacian="combinatorial"
    )
    assert_allclose(abs(model.fit_transform(X)), abs(fft.dct(X, norm="ortho")))


@pytest.mark.parametrize("kind", ["normalized", "combinatorial"])
def test_it_equals_pygsp(kind):
    graphs = pytest.importorskip("pygsp.graphs")
    graph, X = make_sensor_network(120, random_state=0).graph, signals(120)
    theirs = graphs.Graph(graph.adjacency.toarray(), lap_type=kind)
    theirs.compute_fourier_basis()
    ours = GraphFourierTransform(graph=graph, laplacian=kind).fit(X)
    assert_allclose(ours.frequencies_, theirs.e, atol=1e-12)
    assert_allclose(abs(ours.transform(X)), abs(theirs.gft(X.T).T), atol=1e-8)


@pytest.mark.parametrize("kind", sorted(LAPLACIANS))
@pytest.mark.parametrize("n_components", [1, 2, 10])
def test_a_truncated_basis_is_the_start_of_the_full_one(kind, n_components):
    parts = (make_sensor_network(n, random_state=0).graph for n in (450, 80))
    graph, X = sparse.block_diag([part.adjacency for part in parts]), signals(530)
    full = GraphFourierTransform(graph=graph, laplacian=kind)
    expected = full.fit_transform(X)
    expected[:, n_components:] = 0
    short = GraphFourierTransform(
        graph=graph, laplacian=kind, n_components=n_components
    )
    coefficients = short.fit_transform(X)
    assert_allclose(short.frequencies_, full.frequencies_[:n_components], rtol=1e-6)
    assert_allclose(coefficients, expected[:, :n_components], atol=1e-3)
    smooth = short.inverse_transform(coefficients)
    assert_allclose(smooth, full.inverse_transform(expected), atol=1e-3)


def test_named_columns_are_matched_and_come_back_in_their_order():
    graph = Graph.from_edges([("a", "b"), ("b", "c"), ("c", "d"), ("b", "d")])
    frame = pd.DataFrame(signals(4), columns=[*"cadb"])
    model = GraphFourierTransform(graph=graph)
    expected = model.fit_transform(frame[graph.nodes])
    assert_allclose(model.fit_transform(frame), expected)
    assert_allclose(model.inverse_transform(expected), frame)


@pytest.mark.parametrize("kind", sorted(LAPLACIANS))
def test_float32_stays_float32(kind):
    model = GraphFourierTransform(graph=make_grid(3).graph, laplacian=kind)
    coefficients = model.fit_transform(signals(9).astype(np.float32))
    assert model.inverse_transform(coefficients).dtype == np.float32


def test_a_full_basis_that_would_not_fit_is_refused_with_the_alternative():
    model = GraphFourierTransform(graph=sparse.eye_array(10**6, k=1))
    with pytest.raises(ValueError, match="GB of memory.*n_components=100.*GraphFilter"):
        model.fit(np.zeros((1, 10**6)))
    assert not hasattr(model, "graph_")


def test_refusals():
    graph, X = make_grid(2).graph, signals(4)
    with pytest.raises(ValueError, match="exceeds the number of nodes"):
        GraphFourierTransform(graph=graph, n_components=5).fit(X)
    model = GraphFourierTransform(graph=graph, n_components=2).fit(X)
    with pytest.raises(ValueError, match="4 columns, but there are 2 modes"):
        model.inverse_transform(X)
    with pytest.raises(ValueError, match="cannot move"):
        with_graph(model, graph)
