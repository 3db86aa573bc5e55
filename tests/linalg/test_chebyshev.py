"""The engine and its series, against the plain recurrence and PyGSP."""

import tracemalloc

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skgraph import Graph, GraphWaveletTransform, kernels
from skgraph._compiled.threads import limit_threads
from skgraph._linalg import series as _series
from skgraph._linalg.chebyshev import ChebyshevFilters
from skgraph.graph._laplacians import eigenvalue_bound, laplacian
from skgraph.spectral._filters.estimates import eigenvalue_distribution, top_of_spectrum
from tests.filter_reference import (
    adjacency_of,
    dense_laplacian,
    random_adjacency,
    signals,
)


def make_filters(n_nodes, n_bands, order, seed=0):
    matrix = laplacian(Graph(random_adjacency(n_nodes, seed)), "normalized")
    return ChebyshevFilters(matrix, 2.5, signals(n_bands, order + 1, seed))


def analyze(filters, x):
    return filters.analyze(x, np.empty((len(filters.coefficients), *x.shape), x.dtype))


def check_against_recurrence(filters, x, atol):
    terms = [x, 0.8 * (filters.matrix @ x) - x]
    while len(terms) < filters.coefficients.shape[1]:
        terms.append(1.6 * (filters.matrix @ terms[-1]) - 2 * terms[-1] - terms[-2])
    expected = np.tensordot(
        filters.coefficients, terms[: filters.coefficients.shape[1]], 1
    )
    bands = analyze(filters, x)
    assert_allclose(bands, expected, atol=atol)
    # Synthesis is the adjoint of analysis.
    assert_allclose((filters.synthesize(bands) * x).sum(), (expected**2).sum(), atol)


@given(
    n_nodes=st.integers(1, 70),
    n_signals=st.sampled_from([1, 2, 3, 7, 16, 17, 40]),
    n_bands=st.integers(1, 5),
    order=st.integers(0, 25),
    seed=st.integers(0, 99),
)
def test_any_shape(n_nodes, n_signals, n_bands, order, seed):
    filters = make_filters(n_nodes, n_bands, order, seed)
    check_against_recurrence(filters, signals(n_nodes, n_signals, seed), 1e-11)


@pytest.mark.parametrize(("n_nodes", "n_signals"), [(2000, 150), (30_011, 19)])
@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-11), (np.float32, 2e-4)])
def test_threads_on_columns_and_on_rows(n_nodes, n_signals, dtype, atol):
    filters, x = make_filters(n_nodes, 3, 17), signals(n_nodes, n_signals).astype(dtype)
    with limit_threads(3):
        check_against_recurrence(filters, x, atol)
        threaded = analyze(filters, x)
    with limit_threads(1):
        assert_array_equal(analyze(filters, x), threaded)


def test_equals_pygsp_on_the_same_coefficients():
    pygsp = pytest.importorskip("pygsp")
    graph = pygsp.graphs.Sensor(80, seed=0)
    graph.estimate_lmax()
    series, x = signals(3, 31), signals(80, 5)
    theirs = pygsp.filters.approximations.cheby_op(graph, series, x)
    series[:, 0] /= 2
    matrix = laplacian(Graph(graph.W), "combinatorial")
    ours = analyze(ChebyshevFilters(matrix, graph.lmax, series), x)
    assert_allclose(ours.reshape(theirs.shape), theirs, atol=1e-11)


def test_memory_beside_the_result_is_a_fraction_of_it():
    X = signals(64, 140_000)
    model = GraphWaveletTransform(graph=random_adjacency(140_000), n_scales=5, order=9)
    model.fit(X).transform(X[:8])
    tracemalloc.start()
    result = model.transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * result.nbytes


@given(scale=st.floats(0.1, 300), tol=st.sampled_from([1e-2, 1e-5, 1e-10]))
def test_the_order_is_the_lowest_that_meets_the_tolerance(scale, tol):
    points = np.linspace(0, 2, 5001)

    def gains(x):
        return kernels.Heat(scale)(x)[None]

    def error(series):
        return np.abs(_series.evaluate(series, 2, points) - gains(points)).max()

    series = _series.expand_within(gains, 2, tol)
    assert error(series) <= 1.001 * tol
    assert abs(_series.evaluate(series, 2, points[:1]).item() - 1) < 1e-14
    shorter = series[:, :-1]
    n_terms = shorter.shape[1]
    gap = 1 - _series.evaluate(shorter, 2, points[:1])
    shorter = shorter + gap * (-1.0) ** np.arange(n_terms) / n_terms  # exact at 0 too
    assert error(shorter) > 0.999 * tol


@pytest.mark.parametrize(
    "adjacency",
    [
        adjacency_of(nx.cycle_graph(400)),
        adjacency_of(nx.star_graph(300)),
        adjacency_of(nx.complete_graph(9)),
        adjacency_of(nx.path_graph(2)),
        1e-9 * random_adjacency(500),
        1e9 * random_adjacency(300, mean_degree=20),
    ],
)
def test_top_of_spectrum_is_safe_and_close(adjacency):
    graph = Graph(adjacency)
    exact = np.linalg.eigvalsh(dense_laplacian(adjacency, "combinatorial"))[-1]
    top = top_of_spectrum(graph, "combinatorial")
    assert exact * (1 - 1e-12) <= top <= 1.021 * exact
    assert top <= eigenvalue_bound(graph, "combinatorial")


def test_eigenvalue_distribution():
    adjacency = random_adjacency(600, mean_degree=10)
    values = np.linalg.eigvalsh(dense_laplacian(adjacency, "normalized"))
    exact = np.searchsorted(values, np.linspace(0, 2, 17)) / 600
    estimate = eigenvalue_distribution(Graph(adjacency), "normalized", 2)
    assert_allclose(estimate, exact, atol=0.02)
