import pickle
import tracemalloc
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from benchmarks.dictionary import imputation, imputation_peers
from skgraph import Graph, GraphImputer, NeighborsGraph, with_graph
from skgraph._compiled.threads import limit_threads
from skgraph._linalg.conjugate_gradients import conjugate_gradients
from skgraph.datasets import make_grid, make_sensor_network
from skgraph.dictionary._imputation.em import conditioned
from tests.graphs import AWKWARD, containers
from tests.stored.read import load

N = 40
GRAPH = make_sensor_network(N, random_state=0).graph
LAPLACIAN = sparse.csgraph.laplacian(GRAPH.adjacency.toarray())
COVARIANCE = linalg.expm(-LAPLACIAN) + 0.05 + 0.005 * np.eye(N)

both_methods = pytest.mark.parametrize("method", ["dense", "sparse"])
both_orders = pytest.mark.parametrize("time_ordered", [False, True])


@cache
def readings(n_signals=120, persistence=0.0, seed=0):
    """Return Gaussian signals around 280, and a copy with 40% of them hidden."""
    rng = np.random.default_rng(seed)
    truth = rng.standard_normal((n_signals, N)) @ np.linalg.cholesky(COVARIANCE).T
    for t in range(1, n_signals):
        truth[t] = persistence * truth[t - 1] + (1 - persistence**2) ** 0.5 * truth[t]
    truth += 280
    return truth, np.where(rng.random(truth.shape) < 0.4, np.nan, truth)


def filled(X, **parameters):
    return GraphImputer(**{"graph": GRAPH} | parameters).fit_transform(X)


def error(guess, truth, X):
    return np.mean((guess - truth)[np.isnan(X)] ** 2)


def ideal(X, covariance=COVARIANCE):
    """The best possible estimate, from the true mean and covariance."""
    result = X.copy()
    for row in result:
        missing = np.isnan(row)
        weights = np.linalg.solve(
            covariance[~missing][:, ~missing], row[~missing] - 280
        )
        row[missing] = 280 + covariance[missing][:, ~missing] @ weights
    return result


@given(st.integers(1, 70), st.floats(0, 1), st.integers(0, 99))
def test_conditioning_equals_dense_algebra(n_nodes, share, seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(n_nodes, n_nodes + 3)) * rng.lognormal(size=(n_nodes, 1))
    covariance, rows = root @ root.T, rng.normal(size=(4, n_nodes))
    precision, missing = np.linalg.inv(covariance), rng.random(rows.shape) < share
    means, doubt = conditioned(rows, missing, precision)
    expected = ideal(np.where(missing, np.nan, rows + 280), covariance) - 280
    assert_allclose(means, expected, atol=1e-6)
    for hidden in missing:
        doubt[np.ix_(hidden, hidden)] -= np.linalg.inv(precision[hidden][:, hidden])
    assert_allclose(doubt / covariance.max(), 0, atol=1e-8)


@pytest.mark.parametrize("jointly", [False, True])
def test_conjugate_gradients_equal_dense_algebra(jointly):
    X = readings(5)[1]
    x, precision = np.nan_to_num(X - 280).T.copy(), np.linalg.inv(COVARIANCE)
    options = {"max_steps": 500, "tol": 1e-10, "jointly": jointly}
    assert conjugate_gradients(precision.__matmul__, x, np.isnan(X).T, **options)[0]
    assert_allclose(x.T + 280, ideal(X), atol=1e-7, rtol=0)


@pytest.mark.parametrize(("method", "margin"), [("dense", 1.2), ("sparse", 1.3)])
def test_comes_near_the_true_model_on_old_and_new_rows(method, margin):
    model = GraphImputer(graph=GRAPH, method=method).fit(readings()[1])
    for truth, X in readings(), readings(seed=1):
        ours = error(model.transform(X), truth, X)
        assert ours < margin * error(ideal(X), truth, X)
    assert model.validation_error_ == pytest.approx(ours**0.5, rel=0.35)


@both_methods
def test_learns_what_the_graph_does_not_show(method):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(200, 3)) @ rng.normal(size=(3, N))
    X = np.where(rng.random(truth.shape) < 0.4, np.nan, truth)
    assert error(filled(X, method=method), truth, X) < 0.01 * truth.var()


@both_methods
@both_orders
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_readings_come_back_bit_for_bit(method, time_ordered, dtype):
    X = readings(30)[1].astype(dtype)
    X.flags.writeable = False
    result = filled(X, method=method, time_ordered=time_ordered)
    assert result.dtype == dtype
    assert np.isfinite(result).all()
    assert_array_equal(result[~np.isnan(X)], X[~np.isnan(X)])


@both_methods
@pytest.mark.parametrize(("unit", "offset"), [(1.8, -459.67), (1e-200, 0), (-1, 1e8)])
def test_offsets_and_units_do_not_matter(method, unit, offset):
    X = readings(30)[1]
    result = filled(X * unit + offset, method=method)
    assert_allclose((result - offset) / unit, filled(X, method=method), 0, 1e-3)


@both_methods
def test_each_node_may_have_units_of_its_own(method):
    truth, X = readings()
    units = np.resize([1e-3, 1, 1, 1e4], N)
    mixed = error(filled(X * units, method=method) / units, truth, X)
    assert mixed < 1.4 * error(filled(X, method=method), truth, X)


@both_methods
def test_a_station_with_no_readings_follows_its_neighbours(method):
    truth = readings()[0] + 3 * GRAPH.coords[:, 0]
    X = truth.copy()
    X[:, ::9] = np.nan
    average = np.nanmean(X, axis=1, keepdims=True)
    assert error(filled(X, method=method), truth, X) < 0.2 * error(average, truth, X)


@both_methods
def test_a_signal_with_no_readings_gets_the_means(method):
    truth = readings()[0] + np.arange(N)
    X = np.vstack([truth, np.full(N, np.nan)])
    assert_allclose(filled(X, method=method)[-1], truth.mean(axis=0), 0, 0.05)


@both_methods
def test_one_signal_is_interpolated(method):
    grid = make_grid(12).graph
    truth = 280 + np.sin(grid.coords / 4).sum(axis=1)[None]
    X = np.where(np.random.default_rng(0).random(truth.shape) < 0.4, np.nan, truth)
    assert error(filled(X, graph=grid, method=method), truth, X) < 0.05 * truth.var()


@both_methods
def test_a_stuck_sensor_stays_stuck_and_misleads_no_other(method):
    X = readings()[1].copy()
    X[:, 3] *= 0
    result = filled(X, method=method)
    assert_array_equal(result[:, 3], 0)
    X[:, 3] = np.nan
    assert_allclose(result[:, 4:], filled(X, method=method)[:, 4:])


@both_methods
def test_dry_gauges_are_not_taken_for_stuck(method):
    grid = make_grid(6).graph
    is_wet = grid.coords[:, 0] >= 4
    X = np.random.default_rng(0).exponential(10, (30, 36)) * is_wet
    X[::2] = 0
    dry = np.flatnonzero(grid.coords[:, 0] == 0)[2]
    X[:, dry] = np.nan
    assert np.abs(filled(X, graph=grid, method=method)[:, dry]).mean() < 1


@both_methods
@pytest.mark.parametrize("levels", [0, 1.5, 10])
def test_tiny_tables_of_unrelated_nodes_lose_little_to_the_means(method, levels):
    ratios, rng = [], np.random.default_rng(0)
    for shape in [(2, 12), (3, 8), (5, 12), (8, 5)] * 10:
        truth = rng.normal(size=shape) + levels * rng.normal(size=shape[1])
        is_missing = rng.permuted(np.indices(shape)[0] < shape[0] // 2, axis=0)
        X, path = np.where(is_missing, np.nan, truth), np.eye(shape[1], k=1)
        ours = error(filled(X, graph=path, method=method), truth, X)
        ratios.append(ours / error(np.nanmean(X, axis=0), truth, X))
    assert np.mean(ratios) < 1.15
    assert max(ratios) < 2


@both_methods
def test_rare_events_stay_in_range(method):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((150, N)) < 0.4, np.nan, rng.random((150, N)) < 0.01)
    model = GraphImputer(graph=GRAPH, method=method).fit(X)
    assert np.abs(model.transform(X)).max() == 1
    assert model.validation_error_ < 0.2


@both_methods
@both_orders
def test_signals_that_never_change(method, time_ordered):
    X = np.where(np.isnan(readings(30)[1]), np.nan, 7.5)
    X[:, 0] = np.nan
    assert_allclose(filled(X, method=method, time_ordered=time_ordered), 7.5)


@both_methods
@both_orders
@pytest.mark.parametrize("name", [*AWKWARD, "one node"])
def test_awkward_graphs(name, method, time_ordered):
    adjacency, rng = AWKWARD.get(name, np.zeros((1, 1))), np.random.default_rng(0)
    for n_signals in 1, 2, 12:
        X = rng.uniform(280, 281, (n_signals, len(adjacency)))
        X[rng.random(X.shape) < 0.4] = X[:, -1] = np.nan
        X[0, 0] = 280.5
        result = filled(X, graph=adjacency, method=method, time_ordered=time_ordered)
        assert_allclose(result, 280.5, 0, 1)


@both_methods
def test_containers_and_the_scale_of_weights_do_not_matter(method):
    adjacency, X = (GRAPH.adjacency.toarray() > 0) * 1.0, readings(12)[1]
    expected = filled(X, graph=adjacency, method=method)
    for graph in [*containers(adjacency).values(), 7 * adjacency, np.triu(adjacency)]:
        assert_allclose(filled(X, graph=graph, method=method), expected, 0, 1e-3)
    assert np.abs(filled(X, method=method) - expected).max() > 0.01


@both_methods
def test_time_helps_where_it_matters_and_does_no_harm_elsewhere(method):
    for persistence, bound in (0.95, 0.6), (0.0, 1.03):
        truth, X = readings(300, persistence)
        timed, plain = (
            GraphImputer(graph=GRAPH, method=method, time_ordered=flag).fit(X[:200])
            for flag in (True, False)
        )
        for rows in np.s_[:200], np.s_[200:]:
            errors = [
                error(model.transform(X[rows]), truth[rows], X[rows])
                for model in (timed, plain)
            ]
            assert errors[0] < bound * errors[1]


@pytest.mark.parametrize(("method", "margin"), [("dense", 2), ("sparse", 1.4)])
def test_time_comes_near_the_true_model(method, margin):
    truth, X = readings(300, 0.95)
    model = GraphImputer(graph=GRAPH, method=method, time_ordered=True).fit(X[:270])
    truth, X = truth[270:], X[270:]
    joint = np.kron(linalg.toeplitz(0.95 ** np.arange(30)), COVARIANCE)
    best = ideal(X.reshape(1, -1), joint).reshape(X.shape)
    assert error(model.transform(X), truth, X) < margin * error(best, truth, X)


@both_methods
@pytest.mark.parametrize("n_signals", [1, 3])
def test_an_isolated_node_with_no_readings_gets_the_usual_level(method, n_signals):
    adjacency = sparse.block_diag([GRAPH.adjacency, [[0]]])
    X = readings(n_signals)[1] + np.random.default_rng(0).normal(size=N)
    result = filled(np.c_[X, [np.nan] * n_signals], graph=adjacency, method=method)
    assert_allclose(result[:, -1], np.nanmean(X), 0, 0.5)


@both_methods
def test_time_bridges_a_blackout_and_copes_with_single_rows(method):
    truth, X = (part.copy() for part in readings(200, 0.95))
    X[50::20] = np.nan
    model = GraphImputer(graph=GRAPH, method=method, time_ordered=True).fit(X)
    assert np.mean((model.transform(X) - truth)[50::20] ** 2) < 0.2 * truth.var()
    alone = np.vstack([model.transform(row[None]) for row in X[:40]])
    best = error(ideal(X[:40]), truth[:40], X[:40])
    assert error(alone, truth[:40], X[:40]) < 1.7 * best


@both_methods
def test_time_helps_where_too_few_readings_to_hold_any_out(method):
    truth, X = (part[:, :4] for part in readings(60, 0.95))
    model = GraphImputer(graph=np.eye(4, k=1), method=method)
    plain = error(model.fit_transform(X), truth, X)
    timed = error(model.set_params(time_ordered=True).fit_transform(X), truth, X)
    assert np.isnan(model.validation_error_)
    assert timed < 0.4 * plain


@both_methods
def test_rows_do_not_affect_each_other(method):
    model = GraphImputer(graph=GRAPH, method=method).fit(readings()[1])
    X = readings(8, seed=1)[1]
    alone = np.vstack([model.transform(row[None]) for row in X])
    assert_allclose(alone, model.transform(X), 0, 1e-4)


def test_frames_are_matched_by_name_and_may_hold_pandas_na():
    X, names = readings(30)[1].copy(), [f"s{i}" for i in range(N)]
    X[:, 5] = np.nan
    frame = pd.DataFrame(X, pd.date_range("2014", periods=30), names).astype("Float64")
    frame = frame.assign(s5=pd.NA).iloc[:, ::-1]
    model = GraphImputer(graph=Graph(GRAPH.adjacency, nodes=names))
    result = model.set_output(transform="pandas").fit_transform(frame)
    assert result.index.equals(frame.index)
    assert list(result) == list(model.get_feature_names_out()) == list(frame)
    assert_allclose(result[names], filled(X))
    pd.testing.assert_frame_equal(model.transform(frame[names]), result)
    assert list(model.fit(frame[names]).transform(X)) == names


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_masked_entries_are_missing_values(dtype):
    X = (10 * readings(30)[1]).round()
    masked = np.ma.masked_equal(np.nan_to_num(X, nan=-999).astype(dtype), -999)
    assert_allclose(filled(masked), filled(X), 1e-6)


def test_neighbors_graph_links_columns_that_have_missing_values():
    truth, X = readings()
    result = filled(X, graph=NeighborsGraph(5))
    assert error(result, truth, X) < 1.6 * error(ideal(X), truth, X)


def test_in_a_search():
    truth, X = readings()
    pipe = make_pipeline(GraphImputer(graph=GRAPH), Ridge(0.1))
    search = GridSearchCV(pipe, {"graphimputer__method": ["dense", "sparse"]}, cv=2)
    y = truth[:, :10].sum(axis=1)
    plain = cross_val_score(make_pipeline(SimpleImputer(), Ridge(0.1)), X, y, cv=2)
    assert 1 - search.fit(X, y).best_score_ < 0.7 * (1 - plain.mean())


@both_methods
@both_orders
@pytest.mark.usefixtures("tiny_blocks")
def test_threads_and_storage_change_nothing(method, time_ordered):
    X = readings(30, 0.9)[1]
    model = GraphImputer(graph=GRAPH, method=method, time_ordered=time_ordered)
    with limit_threads(1):
        expected = model.fit_transform(X)
    with limit_threads(3):
        assert_array_equal(load(pickle.dumps(model.fit(X))).transform(X), expected)


def test_global_random_state_is_untouched():
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    filled(readings(12)[1], random_state=None)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


def test_a_large_graph_needs_no_square_array():
    grid, rng = make_grid(100).graph, np.random.default_rng(0)
    truth = np.sin(rng.normal(size=(4, 2)) @ grid.coords.T / 10)
    X = np.where(rng.random(truth.shape) < 0.5, np.nan, truth)
    filled(readings(4)[1], method="sparse")  # compiling takes memory too
    tracemalloc.start()
    result = filled(X, graph=grid)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert error(result, truth, X) < 0.002 * truth.var()


def test_refusals():
    X = readings(12)[1]
    with pytest.raises(ValueError, match="Every value of X is missing"):
        filled(X * np.nan)
    with pytest.raises(ValueError, match="infinity"):
        filled(np.nan_to_num(X, nan=np.inf))
    with pytest.raises(ValueError, match=r"pass X\.T"):
        filled(X.T)
    with pytest.raises(ValueError, match="method='sparse'"):
        filled(np.ones((1, 250_000)), graph=make_grid(500).graph, method="dense")
    with pytest.raises(ValueError, match="GraphImputer.*belong to the nodes"):
        with_graph(GraphImputer(graph=GRAPH).fit(X), GRAPH)


@both_methods
def test_progress_bar(method, capsys):
    filled(readings(12)[1], method=method)
    assert not capsys.readouterr().err
    filled(readings(12)[1], method=method, verbose=1)
    assert "100%" in capsys.readouterr().err


@pytest.mark.usefixtures("data_dir")
@pytest.mark.parametrize("name", ["molene_temperature", "molene_wind"])
def test_beats_the_baselines_on_real_weather(name):
    task = imputation.hide(name, 100, seed=50)
    peers = imputation_peers.tikhonov, imputation_peers.gaussian_em
    assert imputation_peers.ours(task) < 0.97 * min(peer(task) for peer in peers)


@pytest.mark.usefixtures("data_dir")
def test_barely_linked_nodes_get_no_wild_values():
    task = imputation.hide("pm25_california", 60, seed=1)
    uneven = imputation.Task(task.adjacency**20, task.truth, task.X)
    assert imputation_peers.ours(uneven, method="sparse") < 0.7
