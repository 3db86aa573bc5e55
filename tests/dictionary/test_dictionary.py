import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from skgraph import (
    Graph,
    GraphDictionaryLearner,
    GraphFilter,
    kernels,
    plot,
    with_graph,
)
from skgraph.datasets import make_grid, make_sensor_network, make_sparse_signals
from skgraph.dictionary._kernels import polynomial
from tests.filter_reference import reference_atoms
from tests.graphs import AWKWARD, containers
from tests.stored.read import load

FAMILIES = ["polynomial", "gaussian", "nonparametric"]
KINDS = [*FAMILIES, "spline"]
GRAPH = make_sensor_network(30, random_state=0).graph
POINTS = np.linspace(0, 2, 4001)


def weather(graph=GRAPH, n_signals=80, seed=0):
    """Smooth signals in kelvin, around a level that differs from node to node."""
    rng = np.random.default_rng(seed)
    white = rng.standard_normal((n_signals, graph.n_nodes))
    smooth = GraphFilter(graph=graph, kernel=kernels.Heat(8)).fit_transform(white)
    return 280 + 3 * graph.coords[:, 0] + 10 * smooth + 0.1 * white


def with_missing(X, share=0.3, seed=1):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def learner(kernel="polynomial", graph=GRAPH, **options):
    options = {"max_iter": 6} | options
    return GraphDictionaryLearner(graph=graph, kernel=kernel, **options)


def error(model, X):
    return ((model.inverse_transform(model.transform(X)) - X) ** 2).sum() / (X**2).sum()


@pytest.mark.parametrize("seed", [20, 21, 22])
def test_polynomial_kernels_are_recovered_and_beat_wavelets(seed):
    data = make_sparse_signals(1000, random_state=seed)
    train, test = np.split(data.signals, [600])
    model, wavelets, oracle = (
        GraphDictionaryLearner(graph=data.graph, kernel=k, n_nonzero_coefs=4).fit(train)
        for k in ("polynomial", "spline", data.kernels)
    )
    found, true = (m.components_.reshape(4, -1) / 10 for m in (model, oracle))
    cosines = found @ true.T
    assert cosines[linear_sum_assignment(-cosines)].min() > 0.995
    assert error(model, test) < 1.3 * error(oracle, test) < error(wavelets, test) / 5


@pytest.mark.parametrize(
    ("n_kernels", "order", "epsilon"), [(4, 5, 0.01), (1, 3, 0.5), (3, 16, 1e-4)]
)
def test_polynomial_kernels_meet_their_constraints(n_kernels, order, epsilon):
    model = learner(n_kernels=n_kernels, order=order, epsilon=epsilon).fit(weather())
    gains = model.response(POINTS)
    assert model.objective_history_.argmin() > 0
    assert gains.shape == (n_kernels, len(POINTS))
    assert -1e-6 <= gains.min() <= gains.max() <= 1 + 1e-6
    assert abs(gains.sum(axis=0) - 1).max() <= epsilon + 1e-6


@pytest.mark.parametrize("kernel", ["gaussian", "nonparametric"])
def test_other_families_recover_gaussian_bumps(kernel):
    graph = make_sensor_network(80, random_state=1).graph
    atoms = reference_atoms(
        graph, [kernels.Gaussian(0.2, 0.4), kernels.Gaussian(1.2, 0.3)]
    )
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(300, 2, 1)) * atoms[rng.integers(160, size=(300, 2))]).sum(1)
    model = learner(kernel, graph, n_kernels=2, n_nonzero_coefs=2, max_iter=30).fit(X)
    cosines = model.components_.reshape(2, -1) @ atoms.reshape(2, -1).T / 80
    assert cosines.max(axis=0).min() > 0.998


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("kernel", ["polynomial", "gaussian"])
def test_series_and_eigenvectors_learn_the_same(kernel, missing, monkeypatch):
    monkeypatch.setattr("skgraph.dictionary._codes.spaces._TOL", 1e-10)
    monkeypatch.setattr("skgraph.dictionary._codes.atoms._BLOCK_BYTES", 1)
    n_nodes = 300 if kernel == "polynomial" else 40  # the first reach a part alone
    graph = make_sensor_network(n_nodes, random_state=0).graph
    X = make_sparse_signals(20, graph=graph, noise=0.01, random_state=0).signals
    options = {"order": 2, "n_nonzero_coefs": 2, "max_iter": 3}
    exact, series = (
        learner(kernel, graph, method=method, **options).fit(with_missing(X, missing))
        for method in ("exact", "chebyshev")
    )
    assert_allclose(series.objective_history_, exact.objective_history_, rtol=1e-4)
    assert_allclose(series.response(POINTS), exact.response(POINTS), atol=1e-3)


@pytest.mark.parametrize("method", ["exact", "chebyshev"])
def test_learning_lowers_the_lassos_objective(method):
    X = weather()
    model = learner(algorithm="lasso", regularization=0, method=method).fit(X)
    codes, scale = model.transform(X), model.scale_
    total = ((model.inverse_transform(codes) - X) ** 2).sum()
    total += 2 * model.alpha * scale * abs(codes).sum()
    history = model.objective_history_
    assert len(history) == model.n_iter_
    assert history.min() == pytest.approx(total / X.size / scale**2)
    assert (np.diff(history[:4]) < 0).all()


def test_repeated_eigenvalues_share_a_gain():
    grid = make_grid(4).graph
    X, order = weather(grid), np.random.default_rng(0).permutation(16)
    shuffled = grid.adjacency[order][:, order]
    first = learner("nonparametric", grid, max_iter=2, n_nonzero_coefs=1).fit(X)
    second = clone(first).set_params(graph=shuffled).fit(X[:, order])
    assert len(first.kernels_[0].eigenvalues) < 16
    assert_allclose(first.response(POINTS), second.response(POINTS), atol=1e-7)


@pytest.mark.parametrize("kernel", KINDS)
def test_missing_values_are_filled_and_readings_left_alone(kernel):
    X = weather()
    given = with_missing(X)
    before, missing = given.copy(), np.isnan(given)
    filled = learner(kernel).fit(given).impute(given)
    assert_array_equal(given, before)
    assert_array_equal(filled[~missing], X[~missing])
    by_means = ((np.nanmean(given, axis=0) - X)[missing] ** 2).sum()
    assert ((filled - X) ** 2).sum() < 0.6 * by_means


@pytest.mark.parametrize("laplacian", ["normalized", "random_walk"])
@pytest.mark.parametrize("kernel", KINDS)
def test_offsets_and_units_do_not_matter(kernel, laplacian):
    kelvin = with_missing(weather())
    model = learner(kernel, laplacian=laplacian, max_iter=3)
    expected = clone(model).fit(kelvin).impute(kelvin)
    other = 1e-6 * (kelvin - 273.15)
    assert_allclose(1e6 * model.fit(other).impute(other) + 273.15, expected, atol=1e-3)


@pytest.mark.parametrize("kernel", KINDS)
def test_a_station_and_a_signal_without_readings(kernel):
    X = weather()
    given = with_missing(X, 0.1)
    given[:, 4] = given[7] = np.nan
    model = learner(kernel).fit(given)
    filled = model.impute(given)
    assert_allclose(filled[7], model.offset_)
    assert not model.transform(given[7:8]).any()
    assert np.mean((filled - X)[:, 4] ** 2) < 0.7 * X[:, 4].var()


@pytest.mark.parametrize("kernel", KINDS)
@pytest.mark.parametrize("name", [*AWKWARD, "one node"])
def test_awkward_graphs_and_signals(name, kernel):
    adjacency = AWKWARD.get(name, np.zeros((1, 1)))
    X = 280 + np.random.default_rng(0).normal(size=(8, len(adjacency)))
    kinds = ["normalized", "combinatorial", "random_walk", "normalized"]
    for given, kind in zip(
        [X, with_missing(X), X[:1], 0 * X + 280], kinds, strict=True
    ):
        model = learner(kernel, adjacency, laplacian=kind, max_iter=5).fit(given)
        assert abs(model.impute(with_missing(X, seed=2)) - 280).max() < 20
        assert np.isfinite([model.score(X), *model.objective_history_]).all()


def test_every_container_of_a_graph_gives_the_same():
    grid = make_grid(3).graph
    X, forms = weather(grid), containers(grid.adjacency.toarray())
    codes = [learner(graph=g, max_iter=2).fit_transform(X) for g in forms.values()]
    assert_allclose(codes, [codes[0]] * len(codes))


def test_score_does_not_always_prefer_more_atoms():
    graph = make_grid(7, n_neighbors=8).graph
    data = make_sparse_signals(200, graph=graph, noise=0.05, random_state=0)
    model = learner(data.kernels, graph, max_iter=1)
    search = GridSearchCV(model, {"n_nonzero_coefs": [1, 4, 30]}, cv=2)
    assert search.fit(data.signals).best_params_ == {"n_nonzero_coefs": 4}


def test_restarts_keep_the_best_run_and_leave_global_state_alone():
    X, state = weather(), np.random.get_state()[1:3]  # noqa: NPY002
    single = learner().fit(X)
    first, again, _ = (learner(n_init=4, random_state=s).fit(X) for s in (0, 0, None))
    assert first.objective_history_.min() <= single.objective_history_.min()
    assert_array_equal(first.components_, again.components_)
    np.testing.assert_equal(np.random.get_state()[1:3], state)  # noqa: NPY002


def test_the_bar_runs_to_its_end_only_when_asked_for(capsys):
    learner().fit(weather())
    assert not capsys.readouterr().err
    learner(verbose=1, n_init=2, max_iter=40).fit(weather())
    assert "6400/6400" in capsys.readouterr().err


@pytest.mark.parametrize("kernel", [*KINDS, "spectrum_adapted"])
def test_kernels_plot_filter_and_pickle(kernel):
    X = weather()
    model = learner(kernel).fit(X)
    for source in (model, model.kernels_):
        assert len(plot.response(source, ax=Figure().subplots()).lines) == 5
    for band, one in enumerate(model.kernels_):
        smooth = GraphFilter(graph=GRAPH, kernel=one, laplacian="normalized")
        atom = smooth.fit_transform(np.eye(30)[[3]])[0]
        assert_allclose(model.atoms(3)[0, band], atom / np.linalg.norm(atom), atol=1e-8)
    assert_array_equal(load(pickle.dumps(model)).transform(X), model.transform(X))


def test_missing_values_drawn_with_seed_0_leave_readings_to_tune_on():
    data = make_sparse_signals(200, n_nonzero_coefs=2, random_state=0)
    model = learner(data.kernels, data.graph, n_nonzero_coefs=2, max_iter=1)
    cautions = [
        model.fit(with_missing(data.signals, 0.3, s))._gap_caution for s in (0, 1)
    ]
    assert max(cautions) < 1


@pytest.mark.parametrize("epsilon", [0.01, 0.5])
def test_leaving_out_far_constraints_reaches_the_same_minimum(epsilon, monkeypatch):
    minimize, values, sizes = polynomial._minimize, [], []

    def spy(upper, linear, limits, bounds):
        w = minimize(upper, linear, limits, bounds)
        values.append(w @ (upper @ w - upper.diagonal() * w / 2 + linear))
        sizes.append(len(bounds))
        return w

    monkeypatch.setattr(polynomial, "_minimize", spy)
    for near in polynomial._NEAR, np.inf:
        monkeypatch.setattr(polynomial, "_NEAR", near)
        learner(epsilon=epsilon, max_iter=2).fit(weather())
    assert sizes[-2] < sizes[-1]
    assert values[-2] == pytest.approx(values[-1], abs=2e-8)  # the solver's tolerance


def test_masked_entries_are_missing_values():
    X = with_missing(weather())
    masked = np.ma.masked_equal(np.nan_to_num(X, nan=-999), -999)
    assert_array_equal(learner().fit(masked).impute(masked), learner().fit(X).impute(X))


def test_frames_are_matched_by_name():
    names = [f"s{i}" for i in range(30)]
    graph, X = Graph(GRAPH.adjacency, nodes=names), with_missing(weather())
    plain = learner().fit(X)
    frame = pd.DataFrame(X, range(100, 180), names)
    backwards, shuffled = frame[names[::-1]], frame.sample(30, axis=1, random_state=0)
    model = learner(graph=graph).set_output(transform="pandas").fit(backwards)
    codes = model.transform(shuffled)
    assert codes.index.equals(frame.index)
    assert_allclose(codes["s2_kernel1"], plain.transform(X)[:, 32])
    assert list(model.get_feature_names_out(names[::-1])) == list(codes)
    rebuilt = model.inverse_transform(codes)
    assert_allclose(rebuilt, codes @ model.components_ + model.offset_)
    assert_allclose(rebuilt[:, ::-1], plain.inverse_transform(plain.transform(X)))
    filled = model.impute(shuffled)
    assert filled.columns.equals(shuffled.columns)
    assert_allclose(filled[names], plain.impute(X))


@pytest.mark.parametrize("laplacian", ["normalized", "combinatorial", "random_walk"])
@pytest.mark.parametrize("kernel", ["polynomial", "gaussian", "spline"])
def test_kernels_move_to_another_graph(kernel, laplacian):
    other = make_sensor_network(45, random_state=5).graph
    model = learner(kernel, laplacian=laplacian).fit(weather())
    moved, X = with_graph(model, other), weather(other)
    gains = [m.response(POINTS * m.max_eigenvalue_ / 2) for m in (model, moved)]
    assert_allclose(*gains, atol=1e-9)
    fresh = learner(moved.kernels_, other, laplacian=laplacian).fit(X)
    assert_allclose(moved.components_, fresh.components_)
    assert_allclose(moved.offset_, model.offset_.mean())
    assert moved.score(X) > -X.var()
    assert model.components_.shape == (120, 30)


def test_stations_keep_their_offsets_on_a_changed_network():
    graph = Graph(GRAPH.adjacency, nodes=range(100, 130))
    X = pd.DataFrame(weather()[:, 1:], columns=range(101, 130))
    model = learner(graph=graph.subgraph(X.columns), scale_weights=False).fit(X)
    offsets = with_graph(model, graph).offset_
    assert_allclose(offsets[1:], model.offset_)
    weights = GRAPH.adjacency.toarray()[0]
    assert offsets[0] == pytest.approx(weights @ offsets / weights.sum(), abs=0.01)


def test_a_large_graph_takes_no_square_array():
    graph = make_grid(150).graph
    X = make_sparse_signals(8, graph=graph, random_state=0).signals
    model = learner(graph=graph, n_nonzero_coefs=4, max_iter=3)
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.2 * graph.n_nodes**2
    assert model.objective_history_[-1] < model.objective_history_[0] / 2


def test_jobs_beyond_memory_are_refused(monkeypatch):
    X = weather(n_signals=500)
    model = learner().fit(X)
    monkeypatch.setattr("skgraph._memory.total_memory", lambda: 30_000)
    with pytest.raises(ValueError, match=r"model.atoms"):
        model.components_  # noqa: B018
    with pytest.raises(ValueError, match="sparse_output=True"):
        model.transform(X)
    with pytest.raises(ValueError, match="need no eigenvectors"):
        learner("nonparametric").fit(X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: learner().fit(X * np.nan), "nothing but NaN"),
        (lambda X: learner().fit(X).score(X * np.nan), "nothing to score"),
        (lambda X: learner().fit(X * np.inf), "infinity"),
        (lambda X: learner().fit(X.T), "pass X.T"),
        (lambda X: learner().fit(X).inverse_transform(X), "impute takes signals"),
        (lambda X: learner([]).fit(X), "empty list"),
        (lambda X: learner([1, 2]).fit(X), "A kernel maps"),
        (lambda X: learner("meyer", n_kernels=1).fit(X), "n_kernels >= 2"),
        (lambda X: learner("nonparametric", method="chebyshev").fit(X), "eigenvectors"),
        (lambda X: learner([np.sign], method="chebyshev").fit(X), "has a jump"),
        (lambda X: with_graph(learner("nonparametric").fit(X), GRAPH), "cannot move"),
        (lambda X: kernels.Tabulated([1, 0], [1, 1])(X), "must rise"),
        (lambda X: kernels.Chebyshev([])(X), "at least one number"),
        (lambda X: kernels.Band(kernels.Meyer(), 5)(X), "bands 0 to 4"),
        (lambda X: make_sparse_signals(n_nonzero_coefs=401), "from 1 to 400"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(weather())


def test_generated_signals_are_their_codes_times_their_atoms():
    data = make_sparse_signals(50, n_kernels=3, order=7, random_state=0)
    gains = np.array([kernel(POINTS) for kernel in data.kernels])
    assert gains.min() >= 0
    assert_allclose(gains.sum(axis=0), 1)
    assert (np.diff(data.codes.indptr) == 4).all()
    atoms = reference_atoms(data.graph, data.kernels)
    assert_allclose(data.signals, data.codes @ atoms, atol=1e-8)
    noisy = make_sparse_signals(50, n_kernels=3, order=7, noise=2, random_state=0)
    assert (noisy.signals - data.signals).std() == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize("name", ["molene_temperature", "molene_wind"])
def test_learned_gaussians_fill_molene_better_than_wavelets(data_dir, name):
    with np.load(data_dir / f"{name}.npz") as file:
        X, shape = file["signals"].astype(float), (int(file["n_nodes"]),) * 2
        graph = sparse.csr_array((file["weights"], tuple(file["edges"].T)), shape)
    given = with_missing(X, 0.5)
    gaussian, spline = (
        learner(k, graph, algorithm="lasso", max_iter=20, fill="code")
        .fit(given)
        .impute(given)
        for k in ("gaussian", "spline")
    )
    assert np.linalg.norm(gaussian - X) < np.linalg.norm(spline - X)
