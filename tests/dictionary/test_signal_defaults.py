"""Estimators of signals are right by default on outliers and on uneven weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import skgraph
from skgraph.datasets import make_sensor_network


def load(path):
    with np.load(path) as file:
        shape = (int(file["n_nodes"]),) * 2
        edges = sparse.csr_array((file["weights"], tuple(file["edges"].T)), shape)
        return edges + edges.T, file["signals"].astype(float)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("is_seen_at_fit", [True, False])
@pytest.mark.parametrize("method", ["dense", "sparse", "dictionary"])
def test_an_outlier_has_no_say_in_the_missing_values(data_dir, method, is_seen_at_fit):
    graph, truth = load(data_dir / "molene_temperature.npz")
    hidden = np.random.default_rng(0).random(truth.shape) < 0.2
    clean = np.where(hidden, np.nan, truth)
    spoiled = clean.copy()
    spoiled[100, np.argmin(hidden[100])] = -9999

    def fill(training, X):
        if method == "dictionary":
            model = skgraph.GraphDictionaryLearner(graph=graph, max_iter=3)
            return model.fit(training).impute(X)
        return (
            skgraph.GraphImputer(graph=graph, method=method).fit(training).transform(X)
        )

    filled = fill(spoiled if is_seen_at_fit else clean, spoiled)
    assert (filled == spoiled)[~hidden].all()
    assert rms((filled - truth)[hidden]) < 1.05 * rms(
        (fill(clean, clean) - truth)[hidden]
    )


def test_an_outlier_does_not_flatten_the_signals_of_a_classifier():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = rng.normal(size=(200, 20)) + 2 * y[:, None]
    X[0, 0] = -1e7
    graph = make_sensor_network(20, random_state=0).graph
    model = skgraph.ChebNetSignalClassifier(graph=graph, max_epochs=15, random_state=0)
    assert model.fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.95


@pytest.mark.parametrize("kind", ["heavy edge", "inverse square", "log-normal"])
def test_denoising_does_as_well_as_with_even_weights(kind):
    graph, rng = (
        make_sensor_network(400, random_state=0).graph,
        np.random.default_rng(0),
    )
    edges, places = sparse.triu(graph.adjacency, format="coo"), graph.coords
    clean = np.tile(3 * (places[:, 0] > 0.5) + np.sin(4 * places[:, 1]), (8, 1))
    noisy = clean + rng.normal(0, 0.5, clean.shape)

    def error(weights):
        half = sparse.csr_array((weights, edges.coords), edges.shape)
        model = skgraph.GraphWaveletTransform(graph=half + half.T).fit(noisy)
        return rms(model.denoise(noisy) - clean)

    weights = {
        "heavy edge": np.r_[1000.0, np.ones(edges.nnz - 1)],
        "inverse square": 1 / np.square(places[edges.row] - places[edges.col]).sum(1),
        "log-normal": rng.lognormal(0, 2, edges.nnz),
    }[kind]
    assert error(weights) < 1.1 * error(np.ones(edges.nnz)) < 0.35
    assert_allclose(error(1e-6 * weights), error(weights), rtol=1e-3)


@pytest.mark.parametrize("noise", [0.5, 2, 8])
@pytest.mark.parametrize("step", [1, 20])
def test_denoising_does_no_harm_to_rough_signals(data_dir, noise, step):
    graph, clean = load(data_dir / "los_loop.npz")
    clean = clean[::step]
    noisy = clean + np.random.default_rng(0).normal(0, noise, clean.shape)
    denoised = skgraph.GraphWaveletTransform(graph=graph).fit(noisy).denoise(noisy)
    assert rms(denoised - clean) <= rms(noisy - clean)


@pytest.mark.parametrize("name", ["molene_wind", "los_loop"])
@pytest.mark.parametrize("n_rows", [1, 3])
def test_denoising_few_rows_keeps_their_roughness(data_dir, name, n_rows):
    graph, signals = load(data_dir / f"{name}.npz")
    model, rng = skgraph.GraphWaveletTransform(graph=graph), np.random.default_rng(0)
    for clean in rng.choice(signals, (5, n_rows)):
        noisy = clean + rng.normal(0, 0.03 * clean.std(), clean.shape)
        assert rms(model.fit(noisy).denoise(noisy) - clean) <= rms(noisy - clean)


def test_one_smooth_signal_is_denoised():
    graph = make_sensor_network(600, random_state=0).graph
    clean = (graph.coords[None, :, 0] > 0.5).astype(float)
    model = skgraph.GraphWaveletTransform(graph=graph).fit(clean)
    noises = np.random.default_rng(0).normal(0, 0.2, (5, *clean.shape))
    denoised = np.array([model.denoise(clean + noise) for noise in noises])
    assert rms(denoised - clean) < 0.6 * rms(noises)


@pytest.mark.parametrize("name", ["molene_temperature", "molene_wind"])
def test_the_sparse_imputer_beats_the_neighbours_on_two_rows(data_dir, name):
    graph, signals = load(data_dir / f"{name}.npz")
    links, rng = (graph != 0).astype(float), np.random.default_rng(0)
    ours, theirs = [], []
    for truth in rng.choice(signals, (40, 2)):
        hidden = rng.random(truth.shape) < 0.2
        X = np.where(hidden, np.nan, truth)
        filled = skgraph.GraphImputer(graph=graph, method="sparse").fit_transform(X)
        counts = ~hidden @ links
        nearby = np.nan_to_num(X) @ links / counts.clip(1)
        ours += list((filled - truth)[hidden & (counts > 0)])
        theirs += list((nearby - truth)[hidden & (counts > 0)])
    assert rms(np.array(ours)) < 0.95 * rms(np.array(theirs))


def test_the_rim_of_a_large_event_is_no_outlier():
    path, rng = np.eye(12, k=1), np.random.default_rng(0)
    usual = rng.normal(size=(100, 1)) + 0.1 * rng.normal(size=(100, 12))
    model = skgraph.GraphImputer(graph=path).fit(usual)
    event = np.zeros((1, 12))
    event[0, 4:7], event[0, 0] = [200, 210, 190], np.nan
    # Short of the outliers, the imputer is about linear in the readings.
    expected = 100 * (model.transform(event / 100) - model.transform(0 * event))
    assert_allclose(model.transform(event)[0, 0], expected[0, 0], rtol=0.1)
