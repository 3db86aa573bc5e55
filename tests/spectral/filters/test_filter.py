import math
import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from sklearn.model_selection import GridSearchCV

from skgraph import GraphFilter, kernels, with_graph
from tests.filter_reference import (
    KINDS,
    adjacency_of,
    dense_filters,
    dense_laplacian,
    random_adjacency,
    signals,
)

METHODS = ["exact", "chebyshev"]
PATH = adjacency_of(nx.path_graph(6))
AWKWARD = {
    "one node": sparse.csr_array((1, 1)),
    "no edges": sparse.csr_array((3, 3)),
    "one directed edge": np.array([[0, 1], [0, 0]]),
    "loop": np.array([[1, 1, 1], [1, 0, 1], [1, 1, 0]]),
    "last isolated": np.array([[0, 10, 0], [10, 0, 0], [0, 0, 0]]),
    "even cycle": adjacency_of(nx.cycle_graph(8)),
    "star": adjacency_of(nx.star_graph(30)),
    "triangles": sparse.block_diag([adjacency_of(nx.cycle_graph(3))] * 3),
    "random": random_adjacency(40),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", METHODS)
def test_heat_equals_the_matrix_exponential(name, kind, method):
    adjacency = AWKWARD[name]
    X = signals(3, adjacency.shape[0])
    model = GraphFilter(graph=adjacency, laplacian=kind, method=method, tol=1e-11)
    expected = X @ linalg.expm(-dense_laplacian(adjacency, kind)).T
    assert_allclose(model.fit_transform(X), expected, atol=1e-9)


@given(
    name=st.sampled_from(
        ["tikhonov", "low_pass", "band_pass", "high_pass", "gaussian"]
    ),
    kind=st.sampled_from(KINDS),
    seed=st.integers(0, 99),
)
def test_named_kernels_equal_dense_filters(name, kind, seed):
    adjacency, X = random_adjacency(25, seed), signals(2, 25, seed)
    model = GraphFilter(
        graph=adjacency, kernel=name, laplacian=kind, method="chebyshev"
    )
    result = model.fit_transform(X)
    (matrix,) = dense_filters(adjacency, kind, model.kernel_)
    assert_allclose(result, X @ matrix.T, atol=2e-5)


def test_equals_pygsp():
    pygsp = pytest.importorskip("pygsp")
    graph, X = pygsp.graphs.Sensor(600, seed=0), signals(3, 600)
    graph.estimate_lmax()
    theirs = pygsp.filters.Heat(graph, scale=10).filter(X.T, order=30)
    heat = kernels.Heat(10 / graph.lmax)
    model = GraphFilter(graph=graph.W, kernel=heat, laplacian="combinatorial", order=30)
    assert_allclose(model.fit_transform(X), theirs.T, atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_kernel_is_the_identity(method):
    X = signals(2, 6)
    model = GraphFilter(graph=PATH, kernel=lambda x: 1, method=method)
    assert_allclose(model.fit_transform(X), X)


@pytest.mark.parametrize("kind", ["combinatorial", "random_walk"])
def test_smoothing_keeps_a_constant(kind):
    model = GraphFilter(graph=random_adjacency(600), laplacian=kind)
    assert_allclose(model.fit_transform(np.full((1, 600), 280.0)), 280, rtol=1e-6)


def test_order_is_the_number_of_hops():
    result = GraphFilter(graph=PATH, order=2).fit_transform(np.eye(6)[:1])
    assert (result[0] != 0).tolist() == [True] * 3 + [False] * 3


def test_auto_picks_the_method_and_the_order():
    def order(n_nodes, **options):
        model = GraphFilter(graph=random_adjacency(n_nodes), **options)
        return model.fit(signals(1, n_nodes)).order_

    assert order(50) is None
    assert order(50, order=7) == 7
    assert order(50, order=7, method="exact") is None
    assert order(600, kernel=kernels.Polynomial([1, 2, 3, 4])) == 3
    assert order(600, tol=1e-2) < order(600) < order(600, tol=1e-10)
    assert order(600, kernel=lambda x: x < 1) is None


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, bool])
def test_dtypes_and_untouched_input(method, dtype):
    X = (3 * signals(4, 6)).astype(dtype)
    X.flags.writeable = False
    model = GraphFilter(graph=PATH, method=method).fit(X)
    result = model.transform(X)
    assert result.dtype == (np.float32 if dtype is np.float32 else np.float64)
    assert_allclose(result, model.transform(X.astype(float)), atol=1e-5)
    assert_allclose(model.transform(sparse.csr_array(X)), result)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", METHODS)
def test_with_graph_leaves_no_stale_operator(kind, method):
    star, X = adjacency_of(nx.star_graph(8)), signals(2, 9)
    model = GraphFilter(graph=PATH, laplacian=kind, method=method).fit(X[:, :6])
    before = model.transform(X[:, :6])
    fresh = GraphFilter(graph=star, laplacian=kind, method=method)
    assert_array_equal(with_graph(model, star).transform(X), fresh.fit_transform(X))
    assert_array_equal(model.transform(X[:, :6]), before)


def test_a_fitted_filter_keeps_its_own_kernel():
    heat = kernels.Heat(1)
    model = GraphFilter(graph=PATH, kernel=heat).fit(np.eye(6))
    heat.scale = 9
    assert_allclose(pickle.loads(pickle.dumps(model)).response([1]), [[np.exp(-1)]])


def test_kernels_are_tunable():
    adjacency, X = random_adjacency(30), signals(9, 30)
    wanted = X @ linalg.expm(-2 * dense_laplacian(adjacency, "normalized"))
    search = GridSearchCV(
        GraphFilter(graph=adjacency, kernel=kernels.Heat(), laplacian="normalized"),
        {"kernel__scale": [0.5, 2, 8]},
        scoring=lambda model, X, y: -np.abs(model.transform(X) - y).max(),
    )
    assert search.fit(X, wanted).best_params_ == {"kernel__scale": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"graph": None}, "is no graph"),
        ({"kernel": lambda x: 1 / x}, "real and finite"),
        ({"kernel": lambda x: x + 1j}, "real and finite"),
        ({"kernel": math.exp}, "np.vectorize"),
        ({"kernel": kernels.Meyer()}, "GraphWaveletTransform"),
        ({"kernel": kernels.Heat}, r"instance: Heat\(\)"),
        ({"kernel": kernels.Heat(-1)}, "'scale' parameter"),
        ({"kernel": lambda x: x < 1, "method": "chebyshev"}, "has a jump"),
        ({"kernel": kernels.Heat(1e12), "method": "chebyshev"}, "narrow peak"),
        ({"order": 10**9}, "'order' parameter"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        GraphFilter(**{"graph": PATH} | options).fit(np.eye(6))


def test_oversize_requests_are_refused():
    identity = sparse.eye_array(10**6, format="csr")
    with pytest.raises(ValueError, match="GB.*method='chebyshev'"):
        GraphFilter(graph=identity, method="exact").fit(identity[:1])
    for samples in ("signals", "nodes"):
        with pytest.raises(ValueError, match="GB.*fewer signals"):
            GraphFilter(graph=identity, samples=samples).fit_transform(identity)
