"""Every estimator in other processes, in threads, and where nothing is writable."""

import faulthandler
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import skgraph
from tests.registry import REGISTRY, each, output, ring

RING = ring()
ROOT = Path(__file__).parents[2]
# skorch would spend seconds on importing PyG.
WITHOUT_PYG = "import sys; sys.modules['torch_geometric'] = None\n"


def run(code, *arguments, folder=ROOT, **environment):
    command = [sys.executable, "-c", WITHOUT_PYG + code, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(folder)} | environment
    subprocess.run(command, cwd=folder, env=environment, check=True, timeout=600)


def in_another_process(folder):
    """Load and refit all estimators, fork, and do it again."""
    from skgraph._compiled import threads

    def answer(target):
        results = {}
        for name, (model, X, y) in pickle.loads((folder / "all").read_bytes()).items():
            mapped = joblib.load(folder / name, mmap_mode="r")
            models = model, mapped, clone(mapped).fit(X, y)
            results[name] = [output(one, X) for one in models]
        (folder / target).write_bytes(pickle.dumps(results))

    answer("spawned")
    threads.map_blocks(lambda *_: None, 4, 10**9)  # the pool now has threads to lose
    if sys.platform == "linux":  # Windows cannot fork, and macOS not safely
        if not (child := os.fork()):
            faulthandler.dump_traceback_later(60, exit=True)  # shows a deadlock
            threads.map_blocks(lambda *_: None, 4, 10**9)
            answer("forked")
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    folder, records = tmp_path_factory.mktemp("models"), {}
    for entry in REGISTRY:
        model, X, y = entry.task(RING)
        records[str(entry)] = model.fit(X, y), X, y
        joblib.dump(model, folder / str(entry))
    # With so many columns, scikit-learn searches for neighbours with OpenMP.
    table = np.random.default_rng(0).normal(size=(30, 20))
    linked = skgraph.GraphFilter(graph=skgraph.NeighborsGraph(3), samples="nodes")
    records["table"] = linked.fit(table), table, None
    joblib.dump(linked, folder / "table")
    (folder / "all").write_bytes(pickle.dumps(records))
    code = f"import {__name__} as t; t.in_another_process(t.Path(sys.argv[1]))"
    run(code, folder, OMP_NUM_THREADS="2", PYTHONHASHSEED="1")
    return folder, {name: output(model, X) for name, (model, X, _) in records.items()}


def test_pickle_joblib_and_clone_in_another_process_and_after_a_fork(elsewhere):
    folder, expected = elsewhere
    for process in ["spawned", "forked"][: 1 + (sys.platform == "linux")]:
        results = pickle.loads((folder / process).read_bytes())
        assert results.keys() == expected.keys()
        for name, outputs in results.items():
            for found in outputs:
                assert_array_equal(found, expected[name], f"{name}, {process}")


@pytest.fixture
def eager_switching():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


@each()
@pytest.mark.usefixtures("eager_switching")
def test_threads_fit_at_once_and_share_one_model(entry):
    graphs = [ring(seed) for seed in range(3)]
    # BLAS has one thread count for all, which one fit would change under the others.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(3) as pool:
        fitted = list(pool.map(entry.fit, graphs))
        model, X = fitted[0]
        parts = [X[i : i + 4] for i in (0, 1, 2) * 3]
        shared = list(pool.map(lambda rows: output(model, rows), parts))
        for graph, pair in zip(graphs, fitted, strict=True):
            assert_array_equal(output(*pair), entry.result(graph))
        for rows, found in zip(parts, shared, strict=True):
            assert_array_equal(found, output(model, rows))


@each(lambda entry: entry.has("transform"))
@pytest.mark.parametrize("library", [pd, polars], ids=["pandas", "polars"])
def test_set_output(entry, library):
    model, X, y = entry.task(RING)
    expected = clone(model).fit(X, y).transform(X)
    model.set_output(transform=library.__name__)
    frames = model.fit_transform(X, y), pickle.loads(pickle.dumps(model)).transform(X)
    for frame in frames:
        assert isinstance(frame, library.DataFrame)
        assert list(frame.columns) == list(model.get_feature_names_out())
        assert_allclose(np.asarray(frame), expected, atol=1e-6)


def test_an_install_with_no_writable_cache_folder(tmp_path):
    # Unlike permissions, a file in the place of a folder also stops the superuser.
    source = Path(skgraph.__file__).parent
    shutil.copytree(source, tmp_path / "skgraph", ignore=lambda *_: ["__pycache__"])
    for package in (tmp_path / "skgraph" / "_compiled").rglob("__init__.py"):
        (blocked := package.with_name("__pycache__")).touch()
    # Loops look for a cache on import. Compiling them all would take a minute.
    code = """
import importlib, pkgutil, skgraph
for module in pkgutil.walk_packages(skgraph.__path__, "skgraph."):
    if not module.name.startswith("skgraph.plot"):
        importlib.import_module(module.name)
model = skgraph.LabelSpreading(graph=[[0, 1], [1, 0]], alpha=0.1).fit([0, 1], [3, 4])
assert model.predict([1]) == 4 and skgraph.__file__.startswith(sys.argv[1])
"""
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    run(code, tmp_path, folder=tmp_path, PYTHONDONTWRITEBYTECODE="1", **nowhere)
    assert not list(tmp_path.rglob("*.nbi"))
