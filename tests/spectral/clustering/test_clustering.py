import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import linalg, sparse
from sklearn import cluster
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.feature_extraction.image import img_to_graph
from sklearn.metrics import adjusted_rand_score

from benchmarks.data import load_edges
from skgraph import Graph, NeighborsGraph, SpectralClustering
from skgraph.datasets import make_grid
from skgraph.spectral._clustering.stability import Walk


def clusters(adjacency, n_clusters, **params):
    graph = Graph(adjacency)
    return SpectralClustering(graph, n_clusters, **params).fit_predict(graph.ids())


def agreement(adjacency, y, **params):
    return adjusted_rand_score(y, clusters(adjacency, len(set(y)), **params))


def blocks(sizes, probabilities):
    network = nx.stochastic_block_model(sizes, probabilities, seed=0)
    return nx.to_scipy_sparse_array(network), np.repeat(range(len(sizes)), sizes)


def cliques(*sizes):
    return sparse.csr_array(linalg.block_diag(*(1 - np.eye(size) for size in sizes)))


# What k-means reaches on unit rows of SpectralEmbedding.
@pytest.mark.parametrize(
    ("name", "least"),
    [("cora", 0.32), ("pubmed", 0.145), ("polblogs", 0.636), ("coauthor_cs", 0.565)],
)
def test_real_graphs(name, least, data_dir):
    data = load_edges(name)
    assert agreement(data.adjacency, data.y) > least


@pytest.mark.parametrize(
    "data",
    [
        make_moons(1000, noise=0.08, random_state=0),
        make_moons((900, 120), noise=0.06, random_state=0),
        make_circles(1000, noise=0.07, factor=0.5, random_state=0),
        make_blobs([1000, 200, 100], centers=[[0, 0], [6, 0], [0, 6]], random_state=0),
    ],
)
def test_tables_and_their_new_rows(data):
    X, y = data
    model = SpectralClustering(NeighborsGraph(10), len(set(y))).fit(X[50:])
    found = np.r_[model.predict(X[:50]), model.labels_]
    assert adjusted_rand_score(y, found) > 0.95


@pytest.mark.parametrize(
    ("sizes", "probabilities"),
    [
        ([300, 150, 300], [[0.1, 0.04, 1e-3], [0.04, 0.15, 1e-3], [1e-3, 1e-3, 0.1]]),
        ([800, 120, 80], 0.005 + np.diag([0.03, 0.15, 0.2])),
        ([50] * 20, 0.004 + 0.2 * np.eye(20)),
    ],
)
def test_block_models(sizes, probabilities):
    assert agreement(*blocks(sizes, probabilities)) > 0.95


def test_a_grid_is_cut_across():
    assert agreement(make_grid(20, 50).graph.adjacency, np.arange(1000) % 50 // 25) == 1


def test_a_cut_that_only_the_weights_show():
    rows, columns = np.indices((40, 40))
    disc = (rows - 16) ** 2 + (columns - 18) ** 2 < 100
    edges = img_to_graph(disc + np.random.default_rng(0).normal(0, 0.15, disc.shape))
    edges.data = np.exp(-2 * edges.data / edges.data.std())
    assert agreement(edges, disc.ravel()) > 0.95


def test_without_regularization_it_agrees_with_scikit_learn():
    X, _ = make_moons(300, noise=0.2, random_state=0)
    weights = np.exp(-5 * ((X[:, None] - X) ** 2).sum(axis=2))
    theirs = cluster.spectral_clustering(weights, n_clusters=2, random_state=0)
    assert agreement(weights, theirs, regularization=0, scale_weights=False) > 0.97


def test_stability_after_one_step_is_modularity():
    network = nx.karate_club_graph()
    walk = Walk(nx.to_scipy_sparse_array(network, dtype=float))
    stability, labels = walk.refine(np.arange(34) // 17, 1)
    groups = [np.flatnonzero(labels == label) for label in range(2)]
    assert stability == pytest.approx(nx.community.modularity(network, groups))


def test_components_are_grouped_and_strays_join_the_smallest_cluster():
    sizes = [30, 20, 15, 2, 1]
    assert_array_equal(clusters(cliques(*sizes), 3), np.repeat([0, 1, 2, 2, 2], sizes))
    assert_array_equal(clusters(cliques(*sizes), 2), np.repeat([1, 0, 0, 1, 1], sizes))


@pytest.mark.parametrize(
    "network",
    [
        nx.complete_graph(7),
        nx.star_graph(6),
        nx.path_graph(7),
        nx.Graph(cliques(3, 2, 2)),
    ],
)
def test_every_number_of_clusters_is_met(network):
    for n_clusters in range(1, 8):
        sizes = np.bincount(clusters(nx.to_scipy_sparse_array(network), n_clusters))
        assert len(sizes) == n_clusters
        assert (np.diff(sizes) <= 0).all()


def test_labels_follow_the_rows_of_x():
    graph = Graph(cliques(4, 3), nodes=list("abcdefg"))
    model = SpectralClustering(graph, 2).fit(["g", "a"])
    assert model.labels_.tolist() == [1, 0]
    assert model.predict(graph.ids()).tolist() == [0] * 4 + [1] * 3
    frame = pd.DataFrame(np.eye(7), index=graph.nodes)
    assert_array_equal(model.fit(frame[:6]).predict(frame), [0] * 4 + [1] * 3)


def test_refusals():
    with pytest.raises(ValueError, match="No edge joins"):
        clusters(np.eye(3), 2)
    with pytest.raises(ValueError, match="Pass n_clusters=2 or fewer"):
        clusters(cliques(2, 1, 1), 3)
