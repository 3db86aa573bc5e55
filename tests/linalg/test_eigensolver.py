"""The Laplacians and their eigenpairs, against dense algebra and closed forms."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import eigsh
from sklearn.exceptions import ConvergenceWarning

from skgraph import Graph, _memory
from skgraph._compiled.threads import limit_threads
from skgraph._linalg import eigensolver
from skgraph._linalg.eigenpairs import Spectrum
from skgraph._linalg.eigensolver import Eigensolver
from skgraph._linalg.polynomial_filters import Polynomial, diagonal_bound
from skgraph.datasets import make_block_model, make_grid, make_sensor_network
from skgraph.graph._laplacians import LAPLACIANS, eigenvalue_bound, laplacian

METHODS = ["auto", "dense", "chebyshev", "shift_invert"]
SYMMETRIC = ["normalized", "combinatorial"]

HARD_GRAPHS = {
    "grid": lambda: nx.grid_2d_graph(22, 22),
    "even cycle": lambda: nx.cycle_graph(450),
    "hypercube": lambda: nx.hypercube_graph(9),
    "star": lambda: nx.star_graph(450),
    "complete": lambda: nx.complete_graph(410),
    "tree": lambda: nx.balanced_tree(3, 5),
    "hubs": lambda: nx.barabasi_albert_graph(500, 2, seed=0),
    "linked hubs": lambda: nx.complete_bipartite_graph(4, 420),
    "hubs on a tail": lambda: nx.lollipop_graph(25, 400),
    "lollipop": lambda: nx.lollipop_graph(60, 360),
    "ring of cliques": lambda: nx.ring_of_cliques(45, 10),
}


def random_graph(seed, n_nodes, degree):
    """Directed and weighted, with loops, and in pieces if the degree is low."""
    shape, density = (n_nodes, n_nodes), min(degree / n_nodes, 1)
    return Graph(sparse.random_array(shape, density=density, rng=seed))


def check_against_dense(graph, kind, n_wanted, method):
    spectrum = Spectrum(graph, kind)
    values, vectors = spectrum.lowest(n_wanted, Eigensolver(method))
    weights = graph.adjacency.maximum(graph.adjacency.T)
    dense = csgraph.laplacian(weights, normed=kind == "normalized").toarray()
    exact = np.linalg.eigvalsh(dense)
    round_off = 1e-13 * exact[-1]
    exact = exact[csgraph.connected_components(weights)[0] :][:n_wanted]
    assert_allclose(values, exact, rtol=1e-6, atol=round_off)
    assert_allclose(vectors.T @ vectors, np.eye(n_wanted), atol=1e-8)
    assert_allclose(spectrum.null @ vectors, 0, atol=1e-8)
    residuals = np.linalg.norm(dense @ vectors - vectors * values, axis=0)
    assert (residuals <= 1e-4 * values + round_off).all()


@given(st.integers(0, 999), st.integers(1, 30), st.floats(0, 4))
def test_laplacians_equal_scipy_and_stay_under_their_bound(seed, n_nodes, degree):
    graph = random_graph(seed, n_nodes, degree)
    weights = graph.adjacency.maximum(graph.adjacency.T).toarray()
    plain = csgraph.laplacian(weights)
    degrees = np.where(plain.diagonal(), plain.diagonal(), 1)
    expected = {
        "combinatorial": plain,
        "normalized": csgraph.laplacian(weights, normed=True),
        "random_walk": plain / degrees[:, None],
    }
    for kind in LAPLACIANS:
        assert_allclose(laplacian(graph, kind).toarray(), expected[kind], atol=1e-12)
        for direction in ("both", "in", "out"):
            values = np.linalg.eigvals(laplacian(graph, kind, direction).toarray())
            assert abs(values).max() <= eigenvalue_bound(graph, kind, direction) + 1e-9


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", SYMMETRIC)
@pytest.mark.parametrize("name", HARD_GRAPHS)
def test_repeated_and_tiny_eigenvalues_are_all_found(name, kind, method):
    graph = Graph(nx.to_scipy_sparse_array(HARD_GRAPHS[name]()))
    check_against_dense(graph, kind, 12, method)


@given(
    st.integers(0, 999),
    st.integers(40, 300),
    st.floats(0.7, 5),
    st.integers(1, 12),
    st.sampled_from(SYMMETRIC),
    st.sampled_from(METHODS),
)
def test_random_graphs_in_pieces(seed, n_nodes, degree, n_wanted, kind, method):
    check_against_dense(random_graph(seed, n_nodes, degree), kind, n_wanted, method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("bridge", [1e-4, 1e-9, 1e-30])
def test_clusters_that_barely_touch(bridge, method):
    weights = sparse.block_diag([make_grid(13, 12).graph.adjacency] * 4, format="lil")
    weights[[0, 200, 400], [200, 400, 600]] = bridge
    check_against_dense(Graph(weights), "normalized", 6, method)


@pytest.mark.parametrize("kind", SYMMETRIC)
@pytest.mark.parametrize("spread", [2, 6])
def test_weights_over_many_orders_of_magnitude(kind, spread):
    weights = sparse.triu(make_block_model(600, random_state=0).graph.adjacency)
    weights.data = np.random.default_rng(0).lognormal(0, spread, weights.nnz)
    check_against_dense(Graph(weights), kind, 8, "auto")


@pytest.mark.parametrize("factor", [1e-200, 1e200])
@pytest.mark.parametrize("method", METHODS)
def test_the_unit_of_the_weights_does_not_matter(factor, method):
    weights = make_sensor_network(450, random_state=0).graph.adjacency
    plain, scaled = (
        Spectrum(Graph(matrix), "combinatorial").lowest(4, Eigensolver(method))[0]
        for matrix in (weights, weights * factor)
    )
    assert_allclose(scaled, plain * factor, rtol=1e-6)


def test_a_long_path_has_its_closed_form_eigenvalues():
    n_nodes = 50_000
    spectrum = Spectrum(make_grid(1, n_nodes).graph, "combinatorial")
    exact = 4 * np.sin(np.pi * np.arange(1, 9) / (2 * n_nodes)) ** 2
    assert_allclose(spectrum.lowest(8, Eigensolver())[0], exact, rtol=1e-6)


def test_hubs_do_not_lengthen_the_polynomial():
    edges = nx.to_scipy_sparse_array(nx.barabasi_albert_graph(3000, 1, seed=0))
    matrix = laplacian(Graph(edges), "combinatorial")
    polynomial = Polynomial(matrix, np.ones(3000))
    plain = np.arccosh(1 + 0.2 / diagonal_bound(matrix))
    assert polynomial.growth(np.zeros(1), cut=0.1) > 4 * plain


def test_many_vectors():
    graph = make_sensor_network(700, random_state=0).graph
    for method in ("chebyshev", "shift_invert"):
        check_against_dense(graph, "normalized", 128, method)


@pytest.mark.parametrize(
    ("graph", "unused"),
    [
        (make_grid(100).graph, "Polynomial"),
        (make_block_model(5000, random_state=0).graph, "Inverse"),
    ],
)
def test_the_method_follows_from_the_graph(graph, unused, monkeypatch):
    monkeypatch.delattr(eigensolver, unused)
    Spectrum(graph, "normalized").lowest(8, Eigensolver())


@pytest.mark.parametrize("method", ["chebyshev", "shift_invert"])
def test_a_solver_that_does_not_converge_says_so(method):
    spectrum = Spectrum(make_grid(30).graph, "normalized")
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        spectrum.lowest(4, Eigensolver(method, max_iter=1))


@pytest.mark.parametrize("method", ["chebyshev", "shift_invert"])
def test_no_tolerance_means_round_off(method):
    spectrum = Spectrum(make_sensor_network(600, random_state=0).graph, "normalized")
    values, vectors = spectrum.lowest(4, Eigensolver(method, tol=0))
    assert_allclose(spectrum.matrix @ vectors, vectors * values, atol=1e-13)


def test_methods_that_would_not_fit_are_refused_or_avoided(monkeypatch):
    monkeypatch.setattr(_memory, "total_memory", lambda: 10**7)
    spectrum = Spectrum(make_block_model(5000, random_state=0).graph, "normalized")
    spectrum.lowest(2, Eigensolver())
    for method, remedy in [("dense", "solver='auto'"), ("shift_invert", "'chebyshev'")]:
        with pytest.raises(ValueError, match=f"GB of memory.*{remedy}"):
            spectrum.lowest(2, Eigensolver(method))


def test_the_number_of_threads_does_not_change_the_result():
    spectrum, results = Spectrum(make_grid(150, 140).graph, "normalized"), []
    for n_jobs in (1, 3):
        with limit_threads(n_jobs):
            results.append(spectrum.lowest(16, Eigensolver())[1])
    assert_array_equal(*results)


@pytest.mark.parametrize("name", ["citeseer", "minnesota", "lastfm_asia"])
@pytest.mark.parametrize("kind", SYMMETRIC)
def test_real_graphs_against_arpack(name, kind, data_dir):
    with np.load(data_dir / f"{name}.npz") as file:
        graph = Graph.from_edges(file["edges"])
    labels = csgraph.connected_components(graph.adjacency)[1]
    graph = graph.subgraph(graph.ids(labels == np.bincount(labels).argmax()))
    matrix = csgraph.laplacian(graph.adjacency, normed=kind == "normalized")
    exact = eigsh(matrix.tocsc(), 17, sigma=-1e-6, v0=np.cos(np.arange(graph.n_nodes)))
    values, _ = Spectrum(graph, kind).lowest(16, Eigensolver())
    assert_allclose(values, np.sort(exact[0])[1:], rtol=1e-6)
