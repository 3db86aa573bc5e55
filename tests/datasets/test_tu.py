import hashlib
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skgraph.datasets import fetch_tu

# A path with a repeated edge and an isolated last node, a lone node, and one edge.
TOY = {
    "A": "6, 5\n2, 1\n1, 2\n1, 2\n5, 6\n",
    "graph_indicator": "1\n1\n1\n2\n3\n3\n",
    "graph_labels": "1\n-1\n1\n",
    "node_labels": "3\n7\n3\n3\n7\n7\n",
    "node_attributes": "".join(f" {i}.5,  -1\n" for i in range(6)),
    "edge_attributes": "65\n21\n12\n12\n56\n",
}


@pytest.fixture
def source(mirror):
    def publish(**changes):
        with zipfile.ZipFile(mirror.folder / "TOY.zip", "w") as archive:
            for part, text in (TOY | changes).items():
                if text is not None:
                    archive.writestr(f"TOY/TOY_{part}.txt", text)
        return mirror.options

    mirror.publish = publish
    return mirror


def test_mutag_equals_its_converted_copy(source, data_dir):
    with zipfile.ZipFile(source.folder / "MUTAG.zip", "w") as archive:
        for path in (data_dir / "raw" / "MUTAG").iterdir():
            archive.write(path, f"MUTAG/{path.name}")
    data = fetch_tu("MUTAG", **source.options)
    edges = sparse.triu(sparse.block_diag([g.adjacency for g in data.graphs]))
    with np.load(data_dir / "mutag.npz") as file:
        assert set(zip(*edges.coords, strict=True)) == set(map(tuple, file["edges"]))
        assert_array_equal(np.vstack([g.features for g in data.graphs]), file["X"])
        assert_array_equal(data.target, file["y"])
    assert repr(data.graphs[0]) == "Graph(17 nodes, 19 edges, 7 features)"
    assert data.graphs[0].edge_features.shape == (38, 4)
    assert "Debnath" in data.DESCR


def test_reads_labels_attributes_and_isolated_nodes(source):
    data = fetch_tu("TOY", **source.publish())
    assert [(g.n_nodes, g.n_edges) for g in data.graphs] == [(3, 1), (1, 0), (2, 1)]
    assert data.target.tolist() == [1, 0, 1]
    assert data.target_names.tolist() == [-1, 1]
    assert data.graphs[1].features.tolist() == [[1, 0, 3.5, -1]]
    assert data.graphs[0].adjacency.data.tolist() == [1, 1]
    assert data.graphs[2].edge_features.tolist() == [[56], [65]]
    plain = fetch_tu("TOY", attributes=False, **source.options).graphs[2]
    assert plain.features.tolist() == [[0, 1], [0, 1]]
    assert plain.edge_features is None


def test_a_set_for_regression_without_features(source):
    absent = dict.fromkeys(["graph_labels", "node_labels", "node_attributes"])
    data = fetch_tu("TOY", **source.publish(**absent, graph_attributes=".5\n2\n-1\n"))
    assert data.target.tolist() == [0.5, 2, -1]
    assert data.target_names is None
    assert data.graphs[0].features is None


def test_is_cached_and_verified_on_request(source):
    options = source.publish()
    offline = options | {"download_if_missing": False}
    with pytest.raises(OSError, match="is missing.*fetch_tu"):
        fetch_tu("TOY", **offline)
    digest = hashlib.sha256((source.folder / "TOY.zip").read_bytes()).hexdigest()
    for checksum in None, None, digest:
        assert len(fetch_tu("TOY", sha256=checksum, **options).graphs) == 3
    assert source.requests == ["/TOY.zip"]
    with pytest.raises(OSError, match="wrong SHA-256"):
        fetch_tu("TOY", sha256="0" * 64, **offline)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": None}, "lacks TOY_A.txt"),
        ({"A": "1, 9\n"}, "not pairs of its nodes"),
        ({"A": "1, 4\n"}, "joins two graphs"),
        ({"A": "a, b\n"}, "other than numbers"),
        ({"graph_indicator": "1\n1\n2\n1\n3\n3\n"}, "in order"),
        ({"node_labels": "1\n"}, "has 1 rows, not 6"),
        ({"graph_labels": None}, "neither labels nor"),
    ],
)
def test_refuses_files_that_break_the_format(changes, message, source):
    with pytest.raises(OSError, match=message):
        fetch_tu("TOY", **source.publish(**changes))


def test_refuses_other_names_and_files(source):
    for name in "sets/TOY", "", None:
        with pytest.raises(ValueError, match="such as 'MUTAG'"):
            fetch_tu(name, **source.options)
    assert not source.requests
    with pytest.raises(OSError, match="Could not get.*404"):
        fetch_tu("TOY", **source.options)
    (source.folder / "TOY.zip").write_text("<html>")
    with pytest.raises(OSError, match="no TU data set.*Delete it"):
        fetch_tu("TOY", **source.options)
