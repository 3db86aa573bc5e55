"""Searches on a Dask cluster of two worker processes, on loopback."""

import copy
import os
import pickle
import subprocess
import sys
import threading
import time
from unittest import mock

import joblib
import numpy as np
import psutil
import pytest
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline

import skgraph
from skgraph import Graph, GraphFilter, LabelSpreading
from skgraph.datasets import make_block_model

distributed = pytest.importorskip("distributed")

from benchmarks.scale.traffic import bytes_read, local_client  # noqa: E402

DATA = make_block_model(3000, n_features=200, mean_degree=30, random_state=0)
GRAPH, SIZE = DATA.graph, len(pickle.dumps(DATA.graph))
# More than the 1 kB from which joblib scatters an array to a single worker.
X, Y = GRAPH.ids()[:600], DATA.target[:600]
GRID = {"alpha": [0.1, 0.3, 0.5, 0.7]}


@pytest.fixture(scope="module")
def cluster_client():
    # Dask leaves thread counts in the environment.
    with mock.patch.dict(os.environ), local_client() as client:
        client.run(warm_up)
        yield client


@pytest.fixture
def client(cluster_client):
    cluster_client.wait_for_workers(2, timeout=120)
    bytes_read(cluster_client)
    return cluster_client


def warm_up():
    LabelSpreading(graph=GRAPH).fit(X, Y)


def on_dask(**options):
    return joblib.parallel_config(backend=skgraph.dask_backend(**options))


def scores(model, grid=GRID, **options):
    search = GridSearchCV(model, grid, cv=3, error_score="raise", **options)
    return search.fit(X, Y).cv_results_["mean_test_score"].tolist()


def on_both_workers(folder):
    """Return a scorer that keeps each worker waiting until the other has a task."""

    def score(model, X, y):
        (folder / f"worker-{os.getpid()}").touch()
        assert eventually(lambda: len(list(folder.glob("worker-*"))) > 1)
        return model.score(X, y)

    return score


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_without_dask_the_back_end_says_what_to_install():
    code = """
import sys, skgraph
sys.modules["dask"] = sys.modules["distributed"] = None
skgraph.dask_backend()
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ImportError: dask_backend needs Dask. Run: pip install" in run.stderr


def test_a_search_leaves_joblib_and_the_scheduler_as_they_were(client):
    def state():
        scheduler = client.cluster.scheduler
        policies = set(scheduler.extensions["amm"].policies)
        return dict(joblib.parallel.BACKENDS), policies, set(scheduler.plugins)

    before = state()
    with on_dask():
        scores(LabelSpreading(graph=GRAPH))
    assert state() == before
    assert [type(policy).__name__ for policy in before[1]] == ["ReduceReplicas"]


def test_a_search_gives_the_serial_scores_and_sends_the_graph_once(client, tmp_path):
    model = LabelSpreading(graph=GRAPH)
    expected = scores(model)
    with on_dask():
        assert scores(model, scoring=on_both_workers(tmp_path)) == expected
    assert [round(count / SIZE) for count in bytes_read(client)] == [1, 1]
    with joblib.parallel_config(backend="dask"):
        assert scores(model) == expected
    assert sum(bytes_read(client)) > 6 * SIZE


def test_an_idle_worker_keeps_the_graph_and_drops_other_data(client, tmp_path):
    def holders(prefix):
        tasks = list(client.cluster.scheduler.tasks.values())
        return [len(task.who_has or ()) for task in tasks if prefix in task.key]

    score = joblib.delayed(on_both_workers(tmp_path))
    model = LabelSpreading(graph=GRAPH).fit(X, Y)
    with on_dask():
        parallel = joblib.Parallel(return_as="generator")
        results = parallel(score(model, X, Y) for _ in range(2))
        assert eventually(lambda: parallel.n_completed_tasks == 2)
        other = client.scatter({"other": 1}, broadcast=True)
        client.amm.run_once()
        assert eventually(lambda: holders(other["other"].key) == [1])
        time.sleep(0.2)  # for any other drop to arrive
        assert set(holders("skgraph-input")) == {2}
        assert len(list(results)) == 2


def test_graphs_in_a_pipeline_and_in_a_grid_go_once_each(client):
    other = Graph(GRAPH.adjacency, features=GRAPH.features[::-1])
    model = make_pipeline(GraphFilter(graph=GRAPH, samples="nodes"), RidgeClassifier())
    grid = {"graphfilter__graph": [GRAPH, other], "ridgeclassifier__alpha": [1, 9]}
    with on_dask():
        found = scores(model, grid)
    assert found == pytest.approx(scores(model, grid))
    assert found[0] > found[2]
    assert max(bytes_read(client)) < 2.5 * SIZE


def test_a_bare_matrix_goes_once(client):
    model = LabelSpreading(graph=GRAPH.adjacency.copy())
    with on_dask():
        found = scores(model)
    assert found == scores(model)
    assert max(bytes_read(client)) < 1.9 * len(pickle.dumps(model.graph))


def test_a_neural_search_with_a_preprocessor(client):
    model = skgraph.GCNClassifier(
        graph=GRAPH,
        preprocessor=GraphFilter(graph=GRAPH, samples="nodes"),
        max_epochs=3,
        random_state=0,
    )
    grid = {"dropout": [0.0, 0.5]}
    one_worker = list(client.nthreads())[:1]  # torch is slow to import
    with on_dask(workers=one_worker):
        found = scores(model, grid)
    assert found == scores(model, grid)
    assert sorted(round(count / SIZE) for count in bytes_read(client)) == [0, 1]


def test_fitted_estimators_come_back_around_the_callers_graph(client):
    model = LabelSpreading(graph=GRAPH)
    bagging = BaggingClassifier(model, n_estimators=4, random_state=0, n_jobs=2)
    with on_dask():
        fitted = cross_validate(model, X, Y, cv=3, return_estimator=True)["estimator"]
        fitted += bagging.fit(X, Y).estimators_
    assert [each.graph_ is GRAPH for each in fitted] == [True] * 7
    assert pickle.loads(pickle.dumps(fitted[0])).score(X, Y) == fitted[0].score(X, Y)


def test_nested_searches_reuse_the_graph_on_single_threaded_workers(client):
    inner = GridSearchCV(LabelSpreading(graph=GRAPH), {"alpha": [0.2, 0.8]}, cv=2)
    with on_dask():
        found = cross_val_score(inner.set_params(n_jobs=2), X, Y, cv=3)
    assert max(bytes_read(client)) < 2.9 * SIZE
    assert list(found) == list(cross_val_score(inner.set_params(n_jobs=1), X, Y, cv=3))


def own_copies(model):
    twin = copy.deepcopy(model)
    return len(pickle.dumps(model)), len(pickle.dumps(twin)), joblib.hash(model.graph)


def test_the_users_own_pickles_are_whole(client):
    model = LabelSpreading(graph=GRAPH)
    with on_dask():
        calls = [joblib.delayed(own_copies)(model)] * 2
        there = joblib.Parallel(return_as="generator")(calls)
        here = own_copies(model)
        kept = client.submit(copy.copy, model, pure=False)
        everywhere = [here, *there]
    assert here == own_copies(model)
    assert min(min(sizes) for *sizes, _ in everywhere) > SIZE
    assert np.array_equal(kept.result().graph.features, GRAPH.features)


def test_the_cluster_forgets_the_graph_after_a_search_that_ends_or_fails(client):
    with on_dask():
        scores(LabelSpreading(graph=GRAPH))
        assert eventually(lambda: not client.cluster.scheduler.tasks)
        with pytest.raises(ValueError, match="alpha"):
            scores(LabelSpreading(graph=GRAPH), {"alpha": [0.5, -1]})
    assert eventually(lambda: not any(client.has_what().values()))


def test_what_cannot_be_pickled_is_an_error(client):
    models = [LabelSpreading(graph=GRAPH)] * 8
    models.append(LabelSpreading(graph=threading.Lock()))
    with on_dask(), pytest.raises(TypeError, match="pickle"):
        joblib.Parallel()(joblib.delayed(id)(model) for model in models)


def test_large_arguments_futures_and_scattered_data_arrive(client):
    large, small = np.arange(200_000), np.arange(3)
    future = client.submit(np.arange, 4)
    add = joblib.delayed(lambda graph, *arrays: sum(map(np.sum, arrays)))
    with on_dask(scatter=[small]):
        sums = joblib.Parallel()(add(GRAPH, large, small, future) for _ in range(8))
    assert sums == [large.sum() + 3 + 6] * 8
    assert max(bytes_read(client)) < SIZE + 1.5 * large.nbytes


def test_a_list_of_small_graphs_goes_once(client):
    graphs = [GRAPH.subgraph(range(i, i + 10)) for i in range(100)]
    count = joblib.delayed(lambda model, X: sum(graph.n_nodes for graph in X))
    with on_dask():
        counts = joblib.Parallel()(count(LabelSpreading(), graphs) for _ in range(8))
    assert counts == [1000] * 8
    assert max(bytes_read(client)) < 1.9 * len(pickle.dumps(graphs))


def test_a_task_that_dask_gives_up_on_is_an_error(client):
    broken = client.submit(int, "x")
    with on_dask(), pytest.raises(ValueError, match="invalid literal"):
        joblib.Parallel(timeout=30)([joblib.delayed(print)(GRAPH, broken)])


def dying_halfway(mark):
    def score(model, X, y):
        if model.alpha == 0.5 and not mark.exists():
            mark.touch()
            psutil.Process().kill()
        time.sleep(0.1)  # so that other tasks are under way
        return model.score(X, y)

    return score


def test_a_second_cluster_whose_only_worker_has_threads_and_dies(client, tmp_path):
    model = LabelSpreading(graph=GRAPH)
    with local_client(1, threads_per_worker=3) as second, on_dask(client=second):
        found = scores(model, scoring=dying_halfway(tmp_path / "died"))
        assert [round(count / SIZE) for count in bytes_read(second)] == [1]
    assert (tmp_path / "died").exists()
    with on_dask(client=client):
        assert scores(model) == found
    assert found == scores(model)


def test_a_search_finishes_when_one_of_two_workers_is_killed(client, tmp_path):
    model = LabelSpreading(graph=GRAPH)
    with on_dask():
        found = scores(model, scoring=dying_halfway(tmp_path / "died"))
    assert (tmp_path / "died").exists()
    assert found == scores(model)
