"""Sparse codes, against scikit-learn and against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LassoLars, orthogonal_mp

from skgraph import GraphDictionaryLearner, kernels
from skgraph._compiled.dictionary.omp import strongest_of_rows
from skgraph.datasets import make_sensor_network, make_sparse_signals
from skgraph.dictionary._codes import omp
from tests.filter_reference import reference_atoms

KERNELS = make_sparse_signals(1, order=2, n_kernels=3, random_state=0).kernels
GRAPH = make_sensor_network(60, random_state=0).graph
LARGE = make_sensor_network(450, n_neighbors=4, random_state=0).graph


def noise(n_signals, graph, missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_signals, graph.n_nodes))
    return np.where(rng.random(X.shape) < missing, np.nan, X)


def coder(graph, **options):
    options = {"kernel": KERNELS, "center": False, "max_iter": 1} | options
    return GraphDictionaryLearner(graph=graph, **options).fit(noise(2, graph))


ROUTES = {
    "_by_gram": (GRAPH, "exact", 40),
    "_by_residuals": (GRAPH, "exact", 3),
    "_by_residuals, series": (GRAPH, "chebyshev", 9),
    "_locally": (LARGE, "chebyshev", 9),
}


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("route", ROUTES)
def test_every_route_gives_scikit_learns_codes(route, monkeypatch):
    graph, method, n_signals = ROUTES[route]
    model = coder(graph, method=method, n_nonzero_coefs=25)
    for other in {"_by_gram", "_by_residuals", "_locally"} - {route.split(",")[0]}:
        monkeypatch.setattr(omp, other, None)
    atoms, X = reference_atoms(graph, KERNELS), noise(n_signals, graph)
    expected = orthogonal_mp(atoms.T, X.T, n_nonzero_coefs=25).T
    assert_allclose(model.components_, atoms, atol=1e-9)
    assert_allclose(model.transform(X), expected, atol=1e-7)
    assert_allclose(model.inverse_transform(expected), expected @ atoms, atol=1e-8)


@pytest.mark.parametrize("unit", [1e-60, 1, 1e60])
def test_screening_in_float32_does_not_change_the_codes(unit):
    model, atoms = coder(GRAPH, n_nonzero_coefs=2), reference_atoms(GRAPH, KERNELS)
    X = atoms + 1e-6 * noise(len(atoms), GRAPH)  # float32 cannot see the second atom
    expected = orthogonal_mp(atoms.T, 1e6 * X.T, n_nonzero_coefs=2).T
    assert_allclose(1e6 / unit * model.transform(unit * X), expected, atol=1e-6)


def textbook_omp(atoms, signal, n_steps, caution):
    is_missing = np.isnan(signal)
    signal, trust = np.nan_to_num(signal), np.where(is_missing, 0.01, 1)
    lengths = np.sqrt(atoms**2 @ np.where(is_missing, caution, 1))
    code, chosen = np.zeros(len(atoms)), []
    for _ in range(n_steps):
        matches = atoms @ (trust * (signal - code @ atoms))
        chosen.append(np.argmax(abs(matches) / lengths))
        system = (atoms[chosen] * trust**0.5).T
        code[chosen] = np.linalg.lstsq(system, trust**0.5 * signal)[0]
    return code


@pytest.mark.parametrize("caution", [1.0, 0.01])
@pytest.mark.parametrize("route", ROUTES)
def test_pursuit_with_missing_values_is_weighted_least_squares(route, caution):
    graph, method, n_signals = ROUTES[route]
    model = coder(graph, method=method, n_nonzero_coefs=8)
    model._gap_caution = caution
    atoms, X = reference_atoms(graph, KERNELS), noise(n_signals, graph, missing=0.3)
    expected = [textbook_omp(atoms, signal, 8, caution) for signal in X]
    assert_allclose(model.transform(X), expected, atol=1e-7)


@pytest.mark.parametrize("route", ROUTES)
def test_a_pursuit_stops_when_nothing_is_left(route):
    graph, method, n_signals = ROUTES[route]
    model = coder(graph, method=method, n_nonzero_coefs=10**9)
    codes = np.zeros((n_signals, 3 * graph.n_nodes))
    codes[1:, 7] = 2.5
    found = model.transform(model.inverse_transform(codes))
    assert_allclose(found, codes, atol=1e-9)
    assert np.count_nonzero(found) == n_signals - 1


@pytest.mark.parametrize("missing", [0, 0.4])
def test_the_lasso_is_scikit_learns(missing):
    model = coder(GRAPH, algorithm="lasso", alpha=0.3)
    atoms, X = reference_atoms(GRAPH, KERNELS), noise(5, GRAPH, missing)
    for signal, code in zip(X, model.transform(X), strict=True):
        seen = ~np.isnan(signal)
        peer = LassoLars(0.3 * model.scale_ / seen.sum(), fit_intercept=False)
        assert_allclose(code, peer.fit(atoms.T[seen], signal[seen]).coef_, atol=1e-5)


def assert_optimal(model, X, slack):
    codes, atoms = model.transform(X), model.components_
    pulls = np.nan_to_num(X - codes @ atoms) @ atoms.T / (model.alpha * model.scale_)
    assert abs(pulls).max() <= 1 + slack
    assert_allclose(pulls[codes != 0], np.sign(codes[codes != 0]), atol=slack)


@given(st.integers(0, 999), st.floats(0, 0.9), st.sampled_from([0.001, 0.05, 1]))
def test_the_lasso_is_optimal_among_repeated_and_parallel_atoms(seed, missing, alpha):
    graph = make_sensor_network(20, random_state=seed).graph
    bank = [
        kernels.Gaussian(0, 0.01),
        kernels.Heat(2),
        kernels.Heat(2),
        kernels.Heat(1),
    ]
    model = coder(graph, kernel=bank, algorithm="lasso", alpha=alpha)
    assert_optimal(model, noise(4, graph, missing, seed), slack=1e-4)


@pytest.mark.parametrize("method", ["exact", "chebyshev"])
def test_the_lasso_is_nearly_optimal_on_a_large_graph(method):
    model = coder(LARGE, method=method, algorithm="lasso", alpha=0.5)
    X = noise(3, LARGE, missing=0.3)
    assert_optimal(model, X, slack=0.03)
    assert_allclose(model.transform(X[1:2]), model.transform(X)[1:2], atol=1e-9)


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("algorithm", ["omp", "lasso"])
def test_codes_do_not_depend_on_threads_or_container(algorithm):
    model, X = coder(GRAPH, algorithm=algorithm, n_jobs=1), noise(800, GRAPH)
    codes = model.transform(X)
    found = model.set_params(n_jobs=2, sparse_output=True).transform(X)
    assert isinstance(found, sparse.csr_array)
    assert found.has_canonical_format
    assert_array_equal(found.toarray(), codes)
    assert_allclose(model.inverse_transform(found), model.inverse_transform(codes))


@pytest.mark.parametrize("n_signals", [1, 32, 45])
def test_weighted_lengths_equal_dense_algebra(n_signals):
    weights = np.abs(noise(n_signals, GRAPH))
    lengths = coder(GRAPH, method="chebyshev")._atoms().weighted_lengths(weights)
    assert_allclose(lengths**2, weights @ reference_atoms(GRAPH, KERNELS).T ** 2)


def test_the_strongest_match_is_the_first_of_equals():
    values = np.zeros((3, 300_000))
    values[0, [5, 299_999]] = 1, -1.0001
    values[1, [8, 20]] = -3.3, 3.3 + 1e-14
    assert strongest_of_rows(values).tolist() == [299_999, 8, 0]


def test_lengths_are_estimated_where_listing_all_atoms_would_take_long(monkeypatch):
    monkeypatch.setattr("skgraph.dictionary._codes.spaces._MAX_LISTING_WORK", 0)
    model = coder(LARGE, method="chebyshev")
    lengths = np.linalg.norm(model.components_, axis=1)
    assert 0 < abs(lengths - 1).mean() < 0.1
