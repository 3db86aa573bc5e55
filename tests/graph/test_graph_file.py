"""Graph.save and Graph.load, and graphs whose arrays stay in a file."""

import datetime as dt
import errno
import json
import os
import pickle
import sys
import tracemalloc
import uuid
import zipfile
from fractions import Fraction
from zoneinfo import ZoneInfo

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skgraph import Graph
from skgraph._io import archive as _archive
from skgraph._io import mapped as _mapped
from skgraph._io.mapped import empty_beside, is_mapped, source_of
from skgraph.graph import _file
from skgraph.graph._operators import gcn_operator
from tests.comparisons import assert_same_graph, tampered
from tests.graphs import AWKWARD, random_adjacency
from tests.stored.write import mixed_graph, saved_graphs

both_ways = pytest.mark.parametrize("mmap", [False, True])
changes_a_mapped_file = pytest.mark.skipif(
    os.name == "nt", reason="Windows lets nobody replace or cut a mapped file"
)
ADJACENCY = random_adjacency(40, 0, directed=True)
X = np.random.default_rng(0).random((40, 6), dtype=np.float32)
NOON = dt.datetime(2020, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Zurich"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "graph.npz"


GRAPHS = {
    **{name: Graph(adjacency) for name, adjacency in AWKWARD.items()},
    **saved_graphs(),
    "no entries": Graph(ADJACENCY, features=sparse.csr_array((40, 3))),
    "text": Graph(np.eye(2), features=[["a"], ["bc"]], edge_features=[["x"], [None]]),
    "fills": Graph(
        np.eye(2),
        features=pd.DataFrame(
            {
                "text": pd.arrays.SparseArray(["none", "red"], fill_value="none"),
                "gaps": pd.arrays.SparseArray([1.0, np.nan], fill_value=pd.NA),
            }
        ),
    ),
    "levels": Graph(
        np.eye(2),
        features=pd.DataFrame(np.eye(2), [[1, 1], ["a", "b"]], [["x", "x"], [1, 2]]),
    ),
}
IDS = [
    ["a", "\udc80 é\n"],
    [2**70, "1"],
    [0.5, 1.5],
    pd.to_datetime(["2020", "2021"]).tz_localize("Asia/Tokyo"),
    pd.to_timedelta([1, 2], unit="D"),
    pd.period_range("2020", periods=2, freq="Q"),
    pd.interval_range(0, 2),
    [(pd.Timestamp(NOON), pd.Timedelta(1), pd.Period("2020-03")), ((1, 2), None)],
    [NOON, dt.time(1, 2, tzinfo=dt.UTC), dt.timedelta(1, 2, 3), pd.Timestamp(1)],
    [
        uuid.UUID(int=5),
        frozenset([1]),
        Fraction(1, 3),
        1j,
        (np.str_(""), pd.NA, pd.NaT),
    ],
]


@both_ways
@pytest.mark.parametrize("name", GRAPHS)
def test_every_part_comes_back(name, mmap, path):
    GRAPHS[name].save(path)
    assert_same_graph(Graph.load(path, mmap=mmap), GRAPHS[name])


@pytest.mark.parametrize("ids", IDS, ids=lambda ids: type(ids[0]).__name__)
def test_any_ids_come_back(ids, path):
    graph = Graph(np.eye(len(ids)), nodes=ids)
    graph.save(str(path))
    assert_same_graph(Graph.load(str(path)), graph)


def test_numpy_reads_every_member_without_pickle(path):
    mixed_graph().save(path)
    with np.load(path, allow_pickle=False) as members:
        found = dict(members)
    assert found["adjacency.0"].tolist() == [2, 3, 4]
    assert json.loads(found["graph.json"])["version"] == 2


@pytest.mark.parametrize("value", [object(), (1, print), np.zeros(2)])
def test_what_needs_pickle_is_refused_before_writing(value, path):
    features = np.empty((1, 1), object)
    features[0, 0] = value
    with pytest.raises(ValueError, match="features hold values of type .* joblib.dump"):
        Graph([[0]], features=features).save(path)
    assert not os.listdir(path.parent)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def interrupt(member, array):
        assert_same_graph(Graph.load(path), GRAPHS["dense"])  # as after a kill
        raise KeyboardInterrupt

    GRAPHS["dense"].save(path)
    monkeypatch.setattr(_archive, "_write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        GRAPHS["star"].save(path)
    assert os.listdir(path.parent) == [path.name]
    assert_same_graph(Graph.load(path), GRAPHS["dense"])


def test_bad_paths(tmp_path):
    with pytest.raises(ValueError, match="is not a file"):
        GRAPHS["star"].save(tmp_path)
    with pytest.raises(FileNotFoundError, match="no folder"):
        GRAPHS["star"].save(tmp_path / "absent" / "graph.npz")
    with pytest.raises(FileNotFoundError):
        Graph.load(tmp_path / "absent")


@changes_a_mapped_file
def test_a_mapped_graph_outlives_its_file(path):
    GRAPHS["dense"].save(path)
    mapped = Graph.load(path, mmap=True)
    assert is_mapped(mapped.features)
    assert is_mapped(mapped.adjacency)
    mapped.save(path)
    assert_same_graph(Graph.load(path), mapped)
    GRAPHS["star"].save(path)
    path.unlink()
    assert_same_graph(mapped, GRAPHS["dense"])


@both_ways
def test_damage_is_reported_or_harmless(mmap, path):
    graph = GRAPHS["sparse"]
    graph.save(path)
    data, n_refused = path.read_bytes(), 0
    for place in range(0, len(data), 11):
        flipped = bytes([data[place] ^ (1 << place % 8)])
        path.write_bytes(data[:place] + flipped + data[place + 1 :])
        try:
            assert_same_graph(Graph.load(path, mmap=mmap), graph)
        except ValueError as error:
            n_refused += "is damaged" in str(error)
    assert n_refused > len(data) / 22
    for other in b"", data[:100], data[:-1], pickle.dumps(graph):
        path.write_bytes(other)
        with pytest.raises(ValueError, match="is damaged, or was not written by"):
            Graph.load(path, mmap=mmap)


def test_other_archives_are_refused(path, tmp_path):
    np.savez(path, X=X)
    with pytest.raises(ValueError, match="not written by Graph.save"):
        Graph.load(path)
    GRAPHS["dense"].save(path)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "less", "w") as new:
        for name in old.namelist()[:-1]:
            new.writestr(name, old.read(name))
    with pytest.raises(ValueError, match="is damaged.*features.0.npy"):
        Graph.load(tmp_path / "less")


def test_a_later_version_is_refused(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_file, "FILE_VERSION", 3)
        GRAPHS["star"].save(path)
    with pytest.raises(ValueError, match="version 3.*Upgrade skgraph"):
        Graph.load(path)


@both_ways
@pytest.mark.parametrize("part", ["adjacency", "features"])
@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("indices", 3, 40),
        ("indices", 3, -1),
        ("indices", slice(None), 0),
        ("indptr", 5, 10**6),
        ("indptr", -1, 0),
        ("indptr", -1, -3),
    ],
)
def test_malformed_matrices_are_refused(name, place, value, part, mmap, path):
    matrix = ADJACENCY.copy()
    getattr(matrix, name)[place] = value
    tampered(Graph(ADJACENCY), **{part: matrix}).save(path)
    with pytest.raises(ValueError, match="is damaged"):
        Graph.load(path, mmap=mmap, verify=False)


@pytest.mark.parametrize(
    "parts",
    [
        {"adjacency": -ADJACENCY},
        {"adjacency": ADJACENCY * np.nan},
        {"adjacency": ADJACENCY[:, :30]},
        {"features": X[:-1]},
        {"edge_features": X},
        {"nodes": pd.Index([0] * 40)},
    ],
)
def test_parts_that_do_not_agree_are_refused(parts, path):
    tampered(Graph(ADJACENCY), **parts).save(path)
    with pytest.raises(ValueError, match="is damaged"):
        Graph.load(path, mmap=True)


def on_disk(array, path):
    np.save(path, array)
    return np.load(path, mmap_mode="r")


def test_mapping_and_saving_copy_nothing(tmp_path, path):
    wide = on_disk(np.ones((40, 2**17), np.float32), tmp_path / "X.npy")
    tracemalloc.start()
    Graph(ADJACENCY, features=wide).save(path)
    Graph.load(path, mmap=True).subgraph([0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < wide.nbytes / 2


@pytest.mark.parametrize("order", "CF")
def test_read_only_maps_stay_in_their_files(order, tmp_path):
    names = "data", "indices", "indptr"
    arrays = [on_disk(getattr(ADJACENCY, n), tmp_path / f"{n}.npy") for n in names]
    matrix = sparse.csr_array(tuple(arrays), ADJACENCY.shape)
    features = on_disk(np.array(X, order=order), tmp_path / "X.npy")
    graph = Graph(matrix, features=features)
    assert is_mapped(graph.adjacency)
    assert is_mapped(graph.features)
    assert is_mapped(Graph(ADJACENCY, features=matrix).features)
    assert is_mapped(Graph.from_edges([(0, 1)], features=features).features)
    assert_same_graph(graph, Graph(ADJACENCY, features=X))
    assert_array_equal(Graph(np.eye(9), features=features[3:12]).features, X[3:12])
    with pytest.raises(ValueError, match="40 rows for 2 nodes"):
        Graph(np.eye(2), features=features)


@changes_a_mapped_file
def test_other_maps_are_copied(tmp_path):
    old = on_disk(X, tmp_path / "X.npy")
    writable = np.load(tmp_path / "X.npy", mmap_mode="r+")
    assert not is_mapped(Graph(ADJACENCY, features=writable).features)
    np.save(tmp_path / "new.npy", X + 1)
    os.replace(tmp_path / "new.npy", tmp_path / "X.npy")
    assert_array_equal(Graph(ADJACENCY, features=old).features, X)


@changes_a_mapped_file
def test_writing_to_a_mapped_file_is_noticed(tmp_path):
    graph = Graph(ADJACENCY, features=on_disk(X, tmp_path / "X.npy"))
    np.save(tmp_path / "X.npy", X[:2])
    for use in (
        Graph.features.fget,
        pickle.dumps,
        lambda g: g.save(tmp_path / "graph.npz"),
    ):
        with pytest.raises(ValueError, match="has been changed since"):
            use(graph)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_workers_map_the_same_file_even_once_it_is_replaced(path):
    def look(graph, plain):
        fresh = Graph(graph.adjacency, features=plain)
        return is_mapped(graph.features), is_mapped(fresh.features), graph

    expected = Graph(ADJACENCY, features=X)
    expected.save(path)
    graph = Graph.load(path, mmap=True)
    Graph(ADJACENCY, features=X + 1).save(path)
    with joblib.Parallel(2, max_nbytes=0) as parallel:
        results = parallel(joblib.delayed(look)(graph, X) for _ in range(2))
    for is_shared, is_adopted, returned in results:
        assert (is_shared, is_adopted) == (True, False)
        assert_same_graph(returned, expected)


def test_direction_is_told_from_any_one_edge():
    whole = random_adjacency(12, 0).toarray()
    assert not Graph(whole).directed
    for i, j in np.argwhere(whole * ~np.eye(12, dtype=bool)):
        for weight in 0, np.nextafter(whole[i, j], 9):
            changed = whole.copy()
            changed[i, j] = weight
            assert Graph(changed).directed
    assert Graph(np.roll(np.eye(4), 1, axis=1)).directed  # all degrees agree


def mapped_matrix(folder, index_type=np.int32):
    folder.mkdir(exist_ok=True)
    data = on_disk(ADJACENCY.data, folder / "data.npy")
    indices = on_disk(ADJACENCY.indices.astype(index_type), folder / "indices.npy")
    indptr = ADJACENCY.indptr.astype(index_type)
    return sparse.csr_array((data, indices, indptr), ADJACENCY.shape)


def test_wide_indices_make_no_other_graph(tmp_path):
    graph = Graph(mapped_matrix(tmp_path, np.int64))
    assert graph.adjacency.indices.dtype == np.int64
    assert graph._fingerprint == Graph(ADJACENCY)._fingerprint


@changes_a_mapped_file
def test_a_kept_operator_is_not_read_from_a_file_that_was_cut(tmp_path):
    matrix = mapped_matrix(tmp_path)
    graph = Graph(matrix)
    expected = gcn_operator(graph, "out", False).toarray()
    indices = on_disk(ADJACENCY.indices, tmp_path / "other.npy")
    other = Graph(sparse.csr_array((matrix.data, indices, matrix.indptr), matrix.shape))
    os.truncate(tmp_path / "indices.npy", 0)
    with pytest.raises(ValueError, match="has been changed since"):
        gcn_operator(graph, "out", False)
    operator = gcn_operator(other, "out", False)
    assert source_of(operator.indices).names[0].endswith("other.npy")
    assert_array_equal(operator.toarray(), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="needs posix_fallocate")
def test_a_full_disk_is_an_error_before_a_page_is_written(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    features = Graph(ADJACENCY, features=on_disk(X, tmp_path / "X.npy")).features
    source = source_of(empty_beside(features, (2**17,), float))
    assert 512 * os.fstat(source.file.fileno()).st_blocks >= 2**20
    monkeypatch.setattr(os, "posix_fallocate", full)
    with pytest.raises(OSError, match="needs a temporary file"):
        empty_beside(features, (2**17,), float)


def test_a_lack_of_descriptors_is_no_damage(path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EMFILE, "Too many open files")

    GRAPHS["dense"].save(path)
    monkeypatch.setattr("mmap.mmap", refuse)
    with pytest.raises(OSError, match="Too many open files"):
        Graph.load(path, mmap=True)


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_saving_keeps_links_and_modes_and_respects_protection(tmp_path, monkeypatch):
    path, link = tmp_path / ("long" * 62), tmp_path / "link"
    link.symlink_to(path)
    GRAPHS["star"].save(os.fsencode(link))
    path.chmod(0o640)
    GRAPHS["dense"].save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o640)
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anywhere
    with pytest.raises(PermissionError, match="long is protected"):
        GRAPHS["star"].save(link)
    assert_same_graph(Graph.load(link), GRAPHS["dense"])


def test_loading_holds_the_edges_once(path):
    Graph(np.ones((1500, 1500))).save(path)
    tracemalloc.start()
    Graph.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * path.stat().st_size


@pytest.mark.parametrize("verify", [False, True])
@pytest.mark.parametrize("name", GRAPHS)
def test_mapping_where_descriptors_share_their_offset(name, verify, path, monkeypatch):
    """Opening /dev/fd/N makes a new descriptor on Linux, and a duplicate on macOS."""

    def as_on_macos(file, *args, real=open, **kwargs):
        if isinstance(file, str) and file.startswith("/dev/fd/"):
            file = os.dup(int(file.removeprefix("/dev/fd/")))
        return real(file, *args, **kwargs)

    GRAPHS[name].save(path)
    monkeypatch.setattr("builtins.open", as_on_macos)
    assert_same_graph(Graph.load(path, mmap=True, verify=verify), GRAPHS[name])


def test_a_file_is_left_open_only_if_it_is_mapped(path, monkeypatch):
    """Windows lets nobody replace or delete an open file."""
    sources, real = [], _mapped.Source.open
    monkeypatch.setattr(
        _mapped.Source, "open", lambda name: sources.append(real(name)) or sources[-1]
    )
    path.write_bytes(b"damaged")
    with pytest.raises(ValueError, match="is damaged"):
        Graph.load(path, mmap=True)
    GRAPHS["dense"].save(path)
    Graph.load(path)
    Graph.load(path, mmap=True)
    assert [source.file.closed for source in sources] == [True, True, False]


def test_a_file_that_windows_holds_is_kept(path, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    GRAPHS["dense"].save(path)
    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(PermissionError, match="denied.*mmap=True.*save elsewhere"):
        GRAPHS["star"].save(path)
    assert list(path.parent.iterdir()) == [path]
    assert_same_graph(Graph.load(path), GRAPHS["dense"])
