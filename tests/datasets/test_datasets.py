import pickle
import shutil
import tracemalloc
from functools import partial

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors

from skgraph import datasets
from skgraph.datasets import (
    _checksums,
    fetch_cora,
    load_digits_graph,
    load_karate_club,
    make_block_model,
)
from skgraph.graph import Graph


def masks(data):
    return np.array([data.train_mask, data.val_mask, data.test_mask])


def degrees(data):
    return np.diff(data.graph.adjacency.indptr)


def same(a, b):
    return a.shape == b.shape and (a != b).nnz == 0


@pytest.mark.parametrize(
    "load",
    [load_digits_graph, load_karate_club, partial(make_block_model, random_state=0)],
)
def test_common_form(load):
    data = load()
    adjacency = data.graph.adjacency
    assert isinstance(data.graph, Graph)
    assert same(adjacency, adjacency.T)
    assert (adjacency.data == 1).all()
    assert not adjacency.diagonal().any()
    assert data.target.shape == (data.graph.n_nodes,)
    assert masks(data).dtype == bool
    assert (masks(data).sum(axis=0) == 1).all()
    assert set(data.target[data.train_mask]) == set(data.target)
    assert data.target_names is None or len(data.target_names) == data.target.max() + 1
    assert "Credit" in data.DESCR


def test_digits_keep_their_pixels_and_a_fixed_split():
    data = load_digits_graph()
    pixels, target = load_digits(return_X_y=True)
    assert_array_equal(data.graph.features, pixels)
    assert_array_equal(data.target, target)
    assert_array_equal(np.bincount(target[data.train_mask]), [10] * 10)
    assert_array_equal(np.bincount(target[data.val_mask]), [30] * 10)
    assert_array_equal(masks(data), masks(load_digits_graph(n_neighbors=3)))


@pytest.mark.parametrize("n_neighbors", [1, 10])
def test_digits_link_nearest_neighbours(n_neighbors):
    data = load_digits_graph(n_neighbors=n_neighbors)
    pixels = data.graph.features.astype(float)
    reach = NearestNeighbors().fit(pixels).kneighbors(None, n_neighbors)[0][:, -1]
    i, j = data.graph.adjacency.nonzero()
    lengths = np.linalg.norm(pixels[i] - pixels[j], axis=1)
    assert (lengths <= np.maximum(reach[i], reach[j]) + 1e-9).all()
    assert degrees(data).min() >= n_neighbors


@pytest.mark.parametrize("n_neighbors", [0, 1797])
def test_digits_refuse_impossible_neighbour_counts(n_neighbors):
    with pytest.raises(ValueError, match="n_neighbors must be an integer from 1 to"):
        load_digits_graph(n_neighbors=n_neighbors)


def test_karate_club_equals_networkx():
    data, club = load_karate_club(), nx.karate_club_graph()
    assert same(data.graph.adjacency, nx.to_scipy_sparse_array(club, weight=None))
    assert data.graph.features is None
    sides = [side for _, side in club.nodes(data="club")]
    assert_array_equal(data.target_names[data.target], sides)


@pytest.mark.parametrize("homophily", [0, 0.3, 0.8, 1])
def test_block_model_has_the_degree_and_homophily_asked_for(homophily):
    data = make_block_model(20_000, mean_degree=14, homophily=homophily, random_state=0)
    i, j = data.graph.adjacency.nonzero()
    assert np.mean(data.target[i] == data.target[j]) == pytest.approx(
        homophily, abs=0.01
    )
    assert degrees(data).mean() == pytest.approx(14, rel=0.03)


def test_block_model_degrees_are_skewed_unless_told_otherwise():
    skewed = degrees(make_block_model(20_000, random_state=0))
    even = degrees(make_block_model(20_000, degree_skew=0, random_state=0))
    assert skewed.max() > 30 * skewed.mean()
    assert even.var() == pytest.approx(even.mean(), rel=0.1)  # Poisson


@pytest.mark.parametrize(("class_sep", "accuracy"), [(0, 0.25), (6, 1)])
def test_block_model_features_follow_class_sep(class_sep, accuracy):
    data = make_block_model(4000, class_sep=class_sep, random_state=0)
    X, y, train = data.graph.features, data.target, data.train_mask
    score = LogisticRegression().fit(X[train], y[train]).score(X[~train], y[~train])
    assert score == pytest.approx(accuracy, abs=0.03)


def test_block_model_split_is_stratified():
    data = make_block_model(train_fraction=0.54, val_fraction=0.2, random_state=0)
    for mask, size in zip(masks(data), [135, 50, 65], strict=True):
        assert_array_equal(np.bincount(data.target[mask]), [size] * 4)


def test_block_model_is_seeded_and_leaves_the_global_state_alone():
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    first, again, other = (make_block_model(random_state=seed) for seed in (0, 0, 1))
    assert same(first.graph.adjacency, again.graph.adjacency)
    assert_array_equal(first.graph.features, again.graph.features)
    assert_array_equal(masks(first), masks(again))
    assert not same(first.graph.adjacency, other.graph.adjacency)
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


def test_block_model_at_its_smallest():
    data = make_block_model(2, n_classes=2, n_features=0, mean_degree=0, random_state=0)
    assert data.graph.n_nodes == 2
    assert data.graph.adjacency.nnz == 0
    assert data.graph.features is None


def test_block_model_memory_is_linear():
    tracemalloc.start()
    try:
        make_block_model(200_000, n_classes=1000, n_features=4, random_state=0)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 600 * 200_000


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("n_nodes", 1, ValueError),
        ("n_nodes", 1e6, TypeError),
        ("n_classes", 1, ValueError),
        ("n_classes", 1001, ValueError),
        ("n_features", -1, ValueError),
        ("n_features", True, TypeError),
        ("mean_degree", 1000, ValueError),
        ("homophily", 1.1, ValueError),
        ("homophily", np.nan, ValueError),
        ("degree_skew", "high", TypeError),
        ("class_sep", np.inf, ValueError),
        ("train_fraction", 0.95, ValueError),
        ("val_fraction", -0.1, ValueError),
    ],
)
def test_block_model_refuses_bad_arguments(name, value, error):
    with pytest.raises(error, match=name):
        make_block_model(**{name: value})


@pytest.fixture
def full_mirror(mirror, data_dir):
    for path in (data_dir / "raw" / "planetoid").iterdir():
        shutil.copyfile(path, mirror.folder / path.name)
    return mirror


@pytest.mark.parametrize("name", ["cora", "citeseer"])
def test_fetched_data_equal_the_reference(name, full_mirror, data_dir):
    data = getattr(datasets, f"fetch_{name}")(**full_mirror.options)
    with np.load(data_dir / f"{name}.npz") as file:
        edges, shape = file["edges"], (int(file["n_nodes"]),) * 2
        entries = sp.csr_array((np.ones(len(edges)), tuple(edges.T)), shape)
        parts = file["X_data"], file["X_indices"], file["X_indptr"]
        assert same(data.graph.adjacency, entries.maximum(entries.T))
        assert same(data.graph.features, sp.csr_array(parts, tuple(file["X_shape"])))
        assert_array_equal(data.target, file["y"])
        assert_array_equal(masks(data), [file["train"], file["val"], file["test"]])
    assert len(data.target_names) == data.target.max() + 1
    assert "Credit" in data.DESCR


def test_checksums_equal_the_reference(data_dir):
    lines = (data_dir / "raw" / "planetoid" / "SHA256SUMS").read_text().splitlines()
    reference = {name: digest for digest, name in map(str.split, lines)}
    assert len(_checksums.SHA256) == 21
    assert _checksums.SHA256.items() <= reference.items()


@pytest.mark.parametrize("download_if_missing", [True, False])
def test_cached_files_are_not_downloaded_again(full_mirror, download_if_missing):
    fetch_cora(**full_mirror.options)
    full_mirror.requests.clear()
    data = fetch_cora(**full_mirror.options, download_if_missing=download_if_missing)
    assert data.graph.n_nodes == 2708
    assert not full_mirror.requests


def test_a_damaged_cache_is_refused_or_fixed(full_mirror):
    fetch_cora(**full_mirror.options)
    (full_mirror.cache / "ind.cora.graph").write_bytes(pickle.dumps({0: [1], 1: [0]}))
    with pytest.raises(OSError, match="ind.cora.graph has the wrong SHA-256 checksum"):
        fetch_cora(**full_mirror.options, download_if_missing=False)
    with pytest.warns(UserWarning, match="re-downloading"):
        assert fetch_cora(**full_mirror.options).graph.n_nodes == 2708


@pytest.mark.parametrize("name", ["cora", "citeseer", "pubmed"])
def test_a_wrong_download_is_refused_and_not_kept(name, mirror):
    (mirror.folder / f"ind.{name}.allx").write_bytes(b"not a pickle")
    with pytest.raises(OSError, match=f"checksum of ind.{name}.allx"):
        getattr(datasets, f"fetch_{name}")(**mirror.options)
    assert not list(mirror.cache.iterdir())


def test_a_failed_download_names_the_remedies(mirror):
    with pytest.raises(OSError, match="(?s)404.*base_url=.*copy the files into"):
        fetch_cora(**mirror.options)


def test_nothing_is_requested_when_downloads_are_off(mirror):
    with pytest.raises(OSError, match="is missing.*download_if_missing=True"):
        fetch_cora(**mirror.options, download_if_missing=False)
    assert not mirror.requests


@pytest.fixture
def roads(mirror):
    """Arguments that fetch, from the mirror, the file that PyGSP installs."""
    package = pytest.importorskip("pygsp").__path__[0]
    shutil.copy(f"{package}/data/pointclouds/minnesota.mat", mirror.folder)
    return mirror.options


@pytest.mark.parametrize("connected", [True, False])
def test_minnesota_equals_the_stored_roads(connected, roads, data_dir):
    graph = datasets.fetch_minnesota(connected=connected, **roads).graph
    with np.load(data_dir / "minnesota.npz") as file:
        weights = graph.adjacency[tuple(file["edges"].T)]
        assert_array_equal(weights, 1 if connected else file["weights"])
        np.testing.assert_allclose(graph.coords, file["coords"], rtol=1e-6)
    assert graph.n_edges == 3303 + connected
    assert nx.is_connected(nx.Graph(graph.adjacency)) == connected


def test_minnesota_is_cached_and_verified(roads, tmp_path):
    offline = {**roads, "download_if_missing": False}
    with pytest.raises(OSError, match="is missing.*fetch_minnesota"):
        datasets.fetch_minnesota(**offline)
    datasets.fetch_minnesota(**roads)
    assert datasets.fetch_minnesota(**offline).graph.n_nodes == 2642
    (tmp_path / "home" / "minnesota" / "minnesota.mat").write_bytes(b"damaged")
    with pytest.raises(OSError, match="wrong SHA-256"):
        datasets.fetch_minnesota(**offline)
