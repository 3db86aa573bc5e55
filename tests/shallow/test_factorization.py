import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from sklearn.preprocessing import normalize

from skgraph import FactorizationEmbedding, Graph
from skgraph.datasets import make_grid
from tests.graphs import adjacency_of, dense, random_adjacency

SIMILARITIES = ["adjacency", "katz", "transition", "cooccurrence"]


def fit(graph, **settings):
    return FactorizationEmbedding(graph=graph, **settings).fit([0, 1])


def reference(weights, similarity, order=10, decay=0.5):
    def series(matrix, factors):
        powers = [np.linalg.matrix_power(matrix, r + 1) for r in range(order)]
        return np.tensordot(factors, powers, 1)

    weights = weights / weights.max()
    steps = series(normalize(weights, "l1"), np.full(order, 1 / order))
    if similarity == "cooccurrence":
        degrees = weights.sum(axis=1)
        meetings = degrees[:, None] * steps
        return meetings / np.sqrt(np.outer(degrees, degrees)).clip(1e-300)
    if similarity == "katz":
        return series(weights / np.linalg.norm(weights, 2), decay ** np.arange(order))
    return steps if similarity == "transition" else weights


def assert_factorises(model, matrix, atol):
    left, values, _ = np.linalg.svd(matrix)
    k, vectors = model.n_components, model.embedding_
    assert_allclose(model.singular_values_, values[:k], atol=atol)
    best = left[:, :k] * values[:k] @ left[:, :k].T
    assert_allclose(vectors @ vectors.T, best, atol=atol)


@pytest.mark.parametrize("similarity", SIMILARITIES)
@given(st.integers(0, 99), st.integers(1, 12), st.floats(0.1, 1))
def test_small_graphs_equal_the_dense_svd(similarity, seed, order, decay):
    weights = random_adjacency(20, seed).toarray()
    settings = {"similarity": similarity, "order": order, "decay": decay}
    model = fit(
        weights, n_components=20, normalize=False, scale_weights=False, **settings
    )
    assert_factorises(model, reference(weights, **settings), 2e-5)


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("direction", ["both", "out", "in"])
def test_iteration_converges_to_the_dense_svd(similarity, direction):
    edges = random_adjacency(150, 0, density=0.08, directed=True).toarray()
    weights = {"both": np.maximum(edges, edges.T), "out": edges, "in": edges.T}[
        direction
    ]
    settings = {
        "n_components": 6,
        "n_iter": 25,
        "normalize": False,
        "scale_weights": False,
    }
    model = fit(edges, similarity=similarity, direction=direction, **settings)
    assert_factorises(model, reference(weights, similarity), 2e-3)


@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_the_default_rounds_nearly_reach_the_best_fit(similarity):
    weights = dense(nx.powerlaw_cluster_graph(500, 3, 0.5, seed=0))
    matrix = reference(weights, similarity)
    basis = np.linalg.qr(
        fit(weights, similarity=similarity, n_components=40, normalize=False).embedding_
    )[0]
    best = np.linalg.svd(matrix, compute_uv=False)[:40]
    assert np.linalg.norm(basis.T @ matrix) > 0.99 * np.linalg.norm(best)


def test_a_long_katz_series_is_the_katz_index():
    weights = dense(nx.path_graph(12))
    step = 0.5 * weights / np.linalg.norm(weights, 2)
    index = np.linalg.inv(np.eye(12) - step) - np.eye(12)
    model = fit(weights, similarity="katz", order=200, n_components=12, normalize=False)
    assert_factorises(model, index / 0.5, 1e-5)


def test_columns_beyond_the_rank_are_zero():
    model = fit(nx.star_graph(400), similarity="adjacency", n_components=5)
    assert_allclose(model.singular_values_, [20, 20, 0, 0, 0], rtol=1e-5)
    assert not model.embedding_[:, 2:].any()
    assert_allclose(np.linalg.norm(model.embedding_, axis=1), 1, rtol=1e-6)


def test_strays_take_up_no_column_and_find_their_own():
    main = nx.to_scipy_sparse_array(nx.powerlaw_cluster_graph(300, 2, 0.5, seed=0))
    triangles = sparse.kron(sparse.eye_array(50), 1 - np.eye(3))
    model = fit(sparse.block_diag([main, triangles]), n_components=16)
    assert_allclose(model.embedding_[:300], fit(main, n_components=16).embedding_)
    strays = np.arange(300, 450)
    assert (model.most_similar(strays, 2)[0] // 3 == strays[:, None] // 3).all()


@pytest.mark.parametrize("similarity", SIMILARITIES)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=12), st.integers(1, 20))
def test_only_isolated_nodes_get_zeros(similarity, sizes, n_components):
    weights = linalg.block_diag(*(1 - np.eye(size) for size in [3, *sizes]))
    model = fit(weights, similarity=similarity, n_components=n_components)
    assert (model.embedding_.any(axis=1) == weights.any(axis=1)).all()
    assert model.singular_values_.shape == (n_components,)
    assert (np.diff(model.singular_values_) <= 0).all()


def test_large_components_get_columns_of_their_own():
    # In one SVD the ring's many large singular values would leave the other one column.
    parts = dense(nx.gnp_random_graph(200, 0.1, seed=0)), dense(nx.cycle_graph(200))
    settings = {"n_iter": 30, "normalize": False}
    vectors = fit(linalg.block_diag(*parts), n_components=16, **settings).embedding_
    alone = fit(parts[0], n_components=8, **settings).embedding_
    assert not (vectors[:200] @ vectors[200:].T).any()
    assert_allclose(vectors[:200] @ vectors[:200].T, alone @ alone.T, atol=1e-5)


@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_strays_are_as_long_as_other_nodes(similarity):
    parts = nx.gnm_random_graph(900, 6000, seed=0), nx.path_graph(2), nx.path_graph(40)
    graph = nx.disjoint_union_all(parts)
    model = fit(graph, similarity=similarity, n_components=16, normalize=False)
    lengths = np.split(np.linalg.norm(model.embedding_, axis=1), [900, 902])
    assert_allclose([part.mean() for part in lengths], lengths[0].mean(), rtol=1e-5)


@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_a_node_that_leads_nowhere_gets_zeros(similarity):
    edges = adjacency_of(4, [(0, 1), (1, 2), (2, 3)], mirror=False)
    vectors = fit(edges, similarity=similarity, direction="out").embedding_
    assert vectors.any(axis=1).tolist() == [True, True, True, False]


def test_a_low_degree_node_lies_with_its_neighbour():
    weights = np.pad(dense(nx.barbell_graph(20, 0)), (0, 1))
    weights[40, 0] = weights[0, 40] = 1e-200
    ids, scores = fit(weights, n_components=2).most_similar(40, k=1)
    assert ids[0] < 20
    assert scores[0] > 0.99


def test_on_a_large_grid_similar_nodes_are_near():
    graph = Graph(make_grid(150, 150).graph.adjacency)
    nodes = np.arange(0, 22_500, 97)
    found = fit(graph, n_components=32).most_similar(nodes, k=1)[0][:, 0]
    hops = np.abs(np.subtract(divmod(found, 150), divmod(nodes, 150))).sum(axis=0)
    assert hops.max() <= 2
