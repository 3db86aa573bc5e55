import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from scipy.sparse import csgraph
from sklearn import manifold
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.data import load
from skgraph import Graph, NeighborsGraph, SpectralEmbedding, with_graph
from skgraph.datasets import make_block_model, make_grid, make_sensor_network
from skgraph.graph._laplacians import LAPLACIANS, laplacian

SOLVERS = ["auto", "dense", "chebyshev", "shift_invert"]
TRIANGLE = np.ones((3, 3)) - np.eye(3)


def embed(graph, n_components=2, **params):
    graph = graph if isinstance(graph, Graph) else Graph(graph)
    model = SpectralEmbedding(graph=graph, n_components=n_components, **params)
    return model.fit_transform(graph.ids())


def clusters(embedding, n_clusters):
    return KMeans(n_clusters, n_init=5, random_state=0).fit_predict(embedding)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("n_nodes", [30, 600])
def test_the_default_equals_scikit_learn_up_to_sign(solver, n_nodes):
    weights = make_sensor_network(n_nodes, random_state=0).graph.adjacency
    weights = weights + sparse.eye_array(n_nodes)
    theirs = manifold.SpectralEmbedding(5, affinity="precomputed", random_state=0)
    expected, ours = theirs.fit_transform(weights), embed(weights, 5, solver=solver)
    assert_allclose(ours * np.sign((ours * expected).sum(axis=0)), expected, atol=1e-5)


@pytest.mark.parametrize("kind", sorted(LAPLACIANS))
@pytest.mark.parametrize("sizes", [[40], [40, 30, 1]])
def test_columns_are_eigenvectors_of_the_chosen_laplacian(kind, sizes):
    parts = [make_grid(size // 10 or 1, min(size, 10)) for size in sizes]
    graph = Graph(sparse.block_diag([part.graph.adjacency for part in parts]))
    model = SpectralEmbedding(graph=graph, n_components=4, laplacian=kind)
    vectors = model.fit_transform(graph.ids())
    matrix = laplacian(graph, kind).toarray()
    assert_allclose(matrix @ vectors, vectors * model.eigenvalues_, atol=1e-12)
    n_zeros = min(len(sizes), 2) - 1
    exact = np.sort(np.linalg.eigvals(matrix).real)[len(sizes) - n_zeros :]
    assert_allclose(model.eigenvalues_, exact[:4], atol=1e-12)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", [(1, 6), (19, 27)])
def test_signs_are_the_same_for_any_seed_and_solver(solver, shape):
    graph = make_grid(*shape).graph  # symmetric, so the largest entries tie
    expected = embed(graph, solver="dense")
    for seed in range(3):
        result = embed(graph, solver=solver, random_state=seed)
        assert_allclose(result, expected, atol=1e-5)


def test_results_repeat_and_leave_the_global_random_state_alone():
    graph, before = make_grid(25).graph, pickle.dumps(np.random.mtrand._rand)
    assert_array_equal(embed(graph), embed(graph))
    assert pickle.dumps(np.random.mtrand._rand) == before


@pytest.mark.parametrize("n_components", [1, 2])
def test_three_triangles_are_told_apart_and_keep_their_shape(n_components):
    embedding = embed(sparse.block_diag([sparse.coo_array(TRIANGLE)] * 3), n_components)
    assert adjusted_rand_score(np.arange(9) // 3, clusters(embedding, 3)) == 1
    assert len(np.unique(embedding.round(6), axis=0)) >= 3 * (n_components + 1)


@pytest.mark.parametrize("n_components", range(1, 8))
def test_every_count_of_columns_works_with_isolated_nodes(n_components):
    embedding = embed(
        sparse.block_diag([sparse.coo_array(TRIANGLE), [[0]], TRIANGLE, [[0]]]),
        n_components,
    )
    assert np.linalg.matrix_rank(np.c_[np.ones(8), embedding]) == n_components + 1


@pytest.mark.parametrize("n_components", [1, 2, 3])
def test_separate_blobs_are_separate_clusters(n_components):
    X, y = make_blobs([200, 100, 40, 40], centers=50 * np.eye(4), random_state=0)
    model = SpectralEmbedding(graph=NeighborsGraph(), n_components=n_components)
    assert adjusted_rand_score(y, clusters(model.fit_transform(X), 4)) == 1


def test_strays_cost_no_columns():
    grid = make_grid(12, 15).graph.adjacency
    embedding = embed(sparse.block_diag([TRIANGLE, grid, [[0]]]), 3)
    assert_allclose(embedding[3:-1], embed(grid, 3), atol=1e-10)
    assert not embedding[[0, 1, 2, -1]].any()


def test_outputs_follow_the_ids_in_every_form_of_graph():
    network = nx.path_graph([30, 10, 20, 40])
    expected = embed(make_grid(1, 4).graph)
    model = SpectralEmbedding(graph=network).fit([10])
    assert_allclose(model.transform([20, 30, 20]), expected[[2, 0, 2]])
    assert_allclose(embed(np.eye(4, k=1, dtype=bool)), expected)
    matrix_form = SpectralEmbedding(graph=np.eye(4, k=-1)).fit_transform(np.eye(4))
    assert_allclose(matrix_form, expected)


def test_new_rows_take_the_mean_of_their_nearest_training_rows():
    X, y = make_moons(300, noise=0.05, random_state=0)
    model = SpectralEmbedding(graph=NeighborsGraph(8))
    pipeline = make_pipeline(StandardScaler(), model, StandardScaler())
    pipeline = make_pipeline(pipeline, LogisticRegression()).fit(X[:200], y[:200])
    assert pipeline.score(X[200:], y[200:]) == 1
    nearest = NearestNeighbors().fit(X[:200]).kneighbors(X[200:], 8)[1]
    placed = model.fit(X[:200]).transform(X[200:])
    assert_allclose(placed, model.embedding_[nearest].mean(axis=1), atol=1e-12)


def test_new_rows_of_a_frame_are_placed_outwards_from_the_known_ones():
    edges = pd.DataFrame({"u": [*"abcadf"], "v": [*"bcddeg"], "w": [1, 2, 1, 3, 1, 1]})
    graph = Graph.from_edges(edges, weight="w")
    frame = pd.DataFrame(np.zeros((7, 2)), index=[*"abcdefg"])
    model = SpectralEmbedding(graph=graph).set_output(transform="pandas")
    known = model.fit_transform(frame[:3])
    placed = model.transform(frame.loc[[*"edbf"]])
    between = (3 * known.loc["a"] + known.loc["c"]) / 4
    assert_allclose(placed, [between, between, known.loc["b"], [0, 0]], atol=1e-12)


def test_a_parallel_search_over_a_pipeline():
    data = make_block_model(600, homophily=0.9, random_state=0)
    steps = SpectralEmbedding(graph=data.graph), StandardScaler(), LogisticRegression()
    grid = {"spectralembedding__n_components": [1, 4]}
    search = GridSearchCV(make_pipeline(*steps), grid, cv=2, n_jobs=2)
    assert search.fit(data.graph.ids(), data.target).best_score_ > 0.95
    with pytest.raises(ValueError, match="lacks those nodes or most of their edges"):
        with_graph(search, make_block_model(600, random_state=1).graph)


@pytest.mark.parametrize(
    ("graph", "n_components", "message"),
    [
        (TRIANGLE, 3, "must be below the number of nodes"),
        (np.zeros((1, 1)), 1, "must be below the number of nodes"),
        (np.eye(4), 2, "No edge joins"),
        (sparse.eye_array(10**6, k=1), 10**6 - 1, "GB of memory"),
    ],
)
def test_refusals(graph, n_components, message):
    with pytest.raises(ValueError, match=message):
        embed(graph, n_components)


def test_it_beats_the_plain_lowest_eigenvectors_on_cora(data_dir):
    data = load("cora")
    # With 78 components, those all have eigenvalue 0. A dense solver finds them, where
    # an iterative one misses a number of them that depends on its version.
    matrix, roots = csgraph.laplacian(data.adjacency, normed=True, return_diag=True)
    values, vectors = linalg.eigh(matrix.toarray(), subset_by_index=(1, 16))
    assert_allclose(values, 0, atol=1e-5)
    scores = []
    for X in (embed(data.adjacency, 16), vectors / roots[:, None]):
        model = LogisticRegression().fit(X[data.train], data.y[data.train])
        scores.append(model.score(X[data.test], data.y[data.test]))
    assert scores[0] > max(0.6, scores[1] + 0.2)
