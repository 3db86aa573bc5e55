"""What users stored opens in every later release."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import skgraph
from skgraph._io import storage as _storage
from tests.comparisons import assert_same_graph, assert_same_tables
from tests.shop import shop_graph
from tests.stored.read import load
from tests.stored.write import FOLDER, frame_of, path_graph, records, saved_graphs

FILES = sorted(FOLDER.glob("format-*/*.pkl"))


def assert_reproduces(name, model, calls):
    for method, rows, expected in calls:
        rows = _storage.unpack(rows) if isinstance(rows, tuple) else rows
        found = getattr(model, method)(frame_of(rows) if "frame" in name else rows)
        if expected.dtype.kind == "f":
            assert_allclose(found, expected, atol=1e-5)
        else:
            assert_array_equal(found, expected)


@pytest.mark.parametrize("path", FILES, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_stored_objects_open_and_answer_as_they_did(path):
    model, calls = load(path.read_bytes())
    assert_reproduces(path.stem, model, calls)
    assert repr(clone(model)) == repr(model)


@pytest.mark.parametrize("path", FILES, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_migrations_leave_no_parameter_to_todays_default(path):
    model, _ = load(path.read_bytes())
    parameters = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    assert set(parameters) <= set(vars(model))


def test_a_subclass_is_migrated_as_its_base():
    class Mine(skgraph.GCNClassifier):
        pass

    model = object.__new__(Mine)
    model.__setstate__({"format": 1, "state": {}})
    assert vars(model)["checkpoint"] is None


def test_the_stored_graph_is_whole():
    graph, _ = load((FOLDER / "format-1" / "graph.pkl").read_bytes())
    assert graph.adjacency.toarray().tolist() == [[0, 2, 0], [0, 0, 3], [0, 0, 0]]
    assert graph.edge_features.tolist() == [[20], [30]]
    assert graph.coords.tolist() == [[0, 0], [1, 0], [1, 1]]
    pd.testing.assert_frame_equal(graph.features, path_graph().features)


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("name", ["mixed", "dense", "sparse"])
@pytest.mark.parametrize("version", [1, 2])
def test_saved_graphs_open_whole(version, name, mmap):
    path = FOLDER / f"graph-file-{version}" / f"{name}.npz"
    assert_same_graph(skgraph.Graph.load(path, mmap=mmap), saved_graphs()[name])


def test_stored_types_and_times_open_whole():
    pickled, _ = load((FOLDER / "format-3" / "graph-typed.pkl").read_bytes())
    for graph in pickled, skgraph.Graph.load(FOLDER / "graph-file-2" / "typed.npz"):
        assert_same_tables(graph, shop_graph(0))


def test_a_stored_network_keeps_its_history():
    model, _ = load((FOLDER / "format-1" / "chebnet.pkl").read_bytes())
    assert model.best_epoch_ == np.argmin(model.history_[:, "valid_loss"]) + 1


def test_every_public_class_has_a_stored_file():
    stored = b"".join(path.read_bytes() for path in FILES)
    classes = [n for n in skgraph.__all__ if isinstance(getattr(skgraph, n), type)]
    assert [name for name in classes if name.encode() not in stored] == []


def test_new_pickles_name_only_public_classes_and_can_be_mapped(tmp_path):
    for name, (model, calls) in records():
        assert_reproduces(name, load(pickle.dumps(model)), calls)
        joblib.dump(model, tmp_path / name)
        assert_reproduces(name, joblib.load(tmp_path / name, mmap_mode="r"), calls)


def test_a_model_from_a_device_that_is_not_here_moves_to_the_cpu():
    model, calls = load((FOLDER / "format-1" / "gcn.pkl").read_bytes())
    assert_reproduces(
        "gcn", load(pickle.dumps(model.set_params(device="cuda:99"))), calls
    )


def test_a_later_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_storage, "FORMAT_VERSION", _storage.FORMAT_VERSION + 1)
        data = pickle.dumps(path_graph())
    with pytest.raises(ValueError, match="Upgrade skgraph"):
        pickle.loads(data)
