"""Published files, read by pandas, NetworkX or SciPy, give the right graph."""

import gzip
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import polars
import pytest
from numpy.testing import assert_array_equal
from scipy.io import mmread
from sklearn.model_selection import cross_val_score

from skgraph import Graph, LabelSpreading
from tests.comparisons import edge_weights


@pytest.fixture
def raw(data_dir):
    return data_dir / "raw"


def rows_of(text):
    """Split lines by hand, as a reference that shares no code with the readers."""
    return [line.split() for line in text.splitlines() if line[0] not in "#%"]


def both_ways(weights):
    return weights | {(v, u): w for (u, v), w in weights.items()}


def linqs(raw, name):
    folder = raw / f"{name}_linqs"
    edges = pd.read_csv(folder / f"{name}.cites", sep="\t", header=None)
    content = pd.read_csv(
        folder / f"{name}.content.gz", sep="\t", header=None, usecols=range(40)
    )
    return edges, content.set_index(0), rows_of((folder / f"{name}.cites").read_text())


def test_cora(raw):
    edges, content, rows = linqs(raw, "cora")
    graph = Graph.from_edges(edges, features=content)
    assert (graph.n_nodes, graph.n_edges) == (2708, 5278)
    assert_array_equal(graph.features.loc[35], content.loc[35])
    assert edge_weights(graph) == both_ways({(int(u), int(v)): 1 for u, v in rows})


@pytest.mark.filterwarnings("ignore::pandas.errors.DtypeWarning")
def test_citeseer(raw):
    edges, content, rows = linqs(raw, "citeseer")
    with pytest.raises(ValueError, match='^15 ids.*unknown="drop"'):
        Graph.from_edges(edges, features=content)
    graph = Graph.from_edges(edges, features=content, unknown="drop")
    known = set(map(str, content.index))
    expected = both_ways({(u, v): 1 for u, v in rows if {u, v} <= known})
    assert graph.n_nodes == 3312
    assert {(str(u), str(v)) for u, v in edge_weights(graph)} == set(expected)


def test_a_snap_list_of_directed_edges(raw):
    path = raw / "snap_wiki_vote" / "wiki-Vote.txt.gz"
    edges = pd.read_csv(path, sep="\t", comment="#", header=None)
    graph = Graph.from_edges(edges, directed=True)
    assert (graph.n_nodes, graph.n_edges) == (7115, 103_689)
    rows = rows_of(gzip.decompress(path.read_bytes()).decode())
    assert edge_weights(graph) == {(int(u), int(v)): 1 for u, v in rows}
    with pytest.raises(ValueError, match="header=None"):
        Graph.from_edges(pd.read_csv(path, sep="\t", comment="#"))


@pytest.mark.parametrize("library", [pd, polars], ids=["pandas", "polars"])
def test_csv_files_with_headers(raw, data_dir, library):
    folder = raw / "csv_lastfm_asia"
    edges = library.read_csv(folder / "lastfm_asia_edges.csv")
    users = library.read_csv(folder / "lastfm_asia_target.csv")
    graph = Graph.from_edges(edges, features=users[["target"]], nodes=users["id"])
    with np.load(data_dir / "lastfm_asia.npz") as file:
        ends = map(tuple, file["edges"].tolist())
        assert edge_weights(graph) == both_ways(dict.fromkeys(ends, 1))
        assert_array_equal(graph.features["target"], file["y"])


def test_labels_in_the_order_of_the_ids_line_up_or_are_refused(raw):
    edges = pd.read_csv(raw / "csv_lastfm_asia" / "lastfm_asia_edges.csv")
    y = pd.read_csv(raw / "csv_lastfm_asia" / "lastfm_asia_target.csv")["target"]
    graph = Graph.from_edges(edges)
    assert cross_val_score(LabelSpreading(graph=graph), graph.ids(), y).mean() > 0.86
    graph = Graph.from_networkx(nx.from_pandas_edgelist(edges, *edges.columns))
    with pytest.raises(ValueError, match="two ways"):
        cross_val_score(LabelSpreading(graph=graph), graph.ids(), y)


@pytest.mark.parametrize(
    ("name", "size"), [("dolphins", (62, 159)), ("netscience", (1589, 2742))]
)
def test_matrix_market(raw, name, size):
    path = raw / "mtx" / f"{name}.mtx"
    graph = Graph(mmread(path, spmatrix=False))
    assert (graph.n_nodes, graph.n_edges) == size
    rows = [[*row, 1] for row in rows_of(path.read_text())[1:]]
    weights = {(int(u) - 1, int(v) - 1): float(w) for u, v, w, *_ in rows}
    assert edge_weights(graph) == both_ways(weights)


@pytest.mark.parametrize(("name", "n_nodes"), [("miserables", 77), ("painters", 14)])
def test_graphml(raw, name, n_nodes):
    path = raw / "graphml" / f"{name}.graphml"
    network = nx.read_graphml(path)
    graph = Graph.from_networkx(network)
    edges = ElementTree.parse(path).findall(".//{*}edge")
    ends = {(edge.get("source"), edge.get("target")): 1 for edge in edges}
    assert graph.n_nodes == n_nodes
    assert set(edge_weights(graph)) == set(ends if graph.directed else both_ways(ends))
    assert_array_equal(graph.adjacency.toarray(), nx.to_numpy_array(network))


def test_a_tu_list_of_directed_edges(raw):
    edges = pd.read_csv(raw / "MUTAG" / "MUTAG_A.txt", header=None)
    atoms = np.loadtxt(raw / "MUTAG" / "MUTAG_node_labels.txt")
    with pytest.raises(ValueError, match="count from 1"):
        Graph.from_edges(edges, features=atoms)
    graph = Graph.from_edges(edges - 1, features=atoms)
    assert (graph.n_nodes, graph.n_edges) == (3371, 3721)
