import copy
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.neighbors import kneighbors_graph
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import from_networkx

from skgraph import Graph, NeighborsGraph
from skgraph.graph import as_graph
from tests.graphs import AWKWARD, containers, dense, random_adjacency

GRID = dense(nx.grid_2d_graph(3, 4))
PATH = AWKWARD["weighted path"]


@pytest.mark.parametrize(
    "adjacency", [GRID, AWKWARD["one directed edge"]], ids=["grid", "edge"]
)
@pytest.mark.parametrize("name", containers(GRID))
def test_every_container_gives_the_same_graph(adjacency, name):
    graph = as_graph(containers(adjacency)[name])
    assert_array_equal(graph.adjacency.toarray(), adjacency)
    assert graph.adjacency.has_canonical_format
    assert graph._fingerprint == Graph(adjacency)._fingerprint


def test_one_directed_edge_from_edges_and_from_pyg():
    data = Data(edge_index=torch.tensor([[0], [1]]), num_nodes=2)
    for graph in Graph.from_edges([(0, 1)], directed=True), as_graph(data):
        assert_array_equal(graph.adjacency.toarray(), AWKWARD["one directed edge"])
        assert graph.directed


def test_the_callers_arrays_are_neither_changed_nor_shared():
    unsorted = sparse.csr_array(([0.0, 2, 1, 1], [2, 1, 0, 0], [0, 2, 4, 4]), (3, 3))
    features, before = np.ones((3, 2)), unsorted.copy()
    graph = Graph(unsorted, features=features)
    assert_array_equal(unsorted.data, before.data)
    assert_array_equal(unsorted.indices, before.indices)
    unsorted.data[:], features[:] = 9, 9
    assert graph.adjacency.data.tolist() == [2, 2]
    assert (graph.features == 1).all()


def test_a_graph_cannot_be_changed():
    graph = Graph(PATH, features=np.ones((3, 2)))
    for array in graph.adjacency.data, graph.adjacency.indices, graph.features:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 5
    with pytest.raises(AttributeError):
        graph.features = None
    graph.nodes.name = "other"
    graph.ids()[0] = 7
    assert graph.nodes.name == "node"
    assert graph.nodes.tolist() == [0, 1, 2]
    assert clone(graph) is graph
    assert copy.deepcopy(graph) is graph


@pytest.mark.parametrize("weight", [-5, np.nan, np.inf])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array, sparse.csc_array])
def test_bad_weights_are_refused_by_edge(weight, container):
    adjacency = PATH.copy()
    adjacency[1, 2] = weight
    with pytest.raises(ValueError, match="edge 'b' -> 'c' has weight"):
        Graph(container(adjacency), nodes=list("abc"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"adjacency": np.ones((5, 2))}, "from_edges"),
        ({"adjacency": np.ones((0, 0))}, "square"),
        ({"adjacency": PATH.astype(complex)}, "real numbers"),
        ({"adjacency": pd.DataFrame({"u": [0, 1], "v": [1, 0]})}, "from_edges"),
        ({"nodes": ["a", "b"]}, "3 rows.*names 2"),
        ({"nodes": ["a", "b", "a"]}, "repeats node ids: 'a'"),
        ({"nodes": ["a", None, "c"]}, "no node id at position 1"),
        ({"features": np.ones((2, 2))}, "2 rows for 3 nodes"),
        ({"features": np.ones((3, 2, 2))}, "reshape"),
        ({"features": pd.DataFrame({"x": 1}, [2, 0, 1])}, "nodes=features.index"),
        ({"features": pd.DataFrame({"x": [1, 2, 3]}), "nodes": list("abc")}, "set_ind"),
        ({"edge_features": np.ones((2, 1))}, "2 rows for 4 directed edges"),
    ],
)
def test_mismatches_name_their_remedy(arguments, message):
    with pytest.raises(ValueError, match=message):
        Graph(**{"adjacency": PATH} | arguments)


def test_frames_are_matched_by_index():
    table = pd.DataFrame({"x": [3, 1, 2, 0]}, index=["c", "a", "b", "extra"])
    graph = Graph(PATH, features=table, coords=table, nodes=list("abc"))
    assert graph.features["x"].to_dict() == {"a": 1, "b": 2, "c": 3}
    assert graph.coords.ravel().tolist() == [1, 2, 3]
    assert Graph(PATH, features=table[:3]).nodes.tolist() == ["c", "a", "b"]
    labelled = pd.DataFrame(PATH, list("abc"), list("abc"))
    assert Graph(labelled, features=table).features["x"].tolist() == [1, 2, 3]


def test_ids_are_one_column():
    graph = Graph(PATH, nodes=[30, 10, 20])
    assert graph.ids().tolist() == [[30], [10], [20]]
    assert graph.ids(np.array([False, True, True])).tolist() == [[10], [20]]
    assert graph.positions(graph.ids()[::-1]).tolist() == [2, 1, 0]
    for mask in [0, 1, 1], [True]:
        with pytest.raises(ValueError, match="one boolean for each of the 3"):
            graph.ids(mask)
    with pytest.raises(ValueError, match="another order"):
        graph.ids(pd.Series([True, False, False], graph.nodes.sort_values()))


def test_edge_features_follow_their_edges():
    edges = sparse.coo_array(([1, 0, 2, 3], ([2, 1, 0, 1], [0, 1, 2, 0])), (3, 3))
    graph = Graph(edges, edge_features=10 * edges.data)
    assert_array_equal(graph.edge_features[:, 0], 10 * graph.adjacency.data)
    part = graph.subgraph([2, 0])
    assert part.edge_features[:, 0].tolist() == [10, 20]


def test_subgraph_equals_dense_indexing():
    adjacency, rows = random_adjacency(20, 0, 0.3, directed=True), [7, 3, 11, 0]
    graph = Graph(adjacency, features=sparse.eye_array(20), nodes=np.arange(20) + 100)
    part = graph.subgraph(np.add(rows, 100))
    assert_array_equal(part.adjacency.toarray(), adjacency.toarray()[rows][:, rows])
    assert part.features.indices.tolist() == rows
    assert part.nodes.tolist() == [107, 103, 111, 100]


@pytest.mark.parametrize("ids", [[30, 10, 20], ["c", "a", "b"], [(1, 0), (0, 0), "x"]])
def test_networkx_keeps_one_mapping_for_edges_and_features(ids):
    source = nx.Graph()
    source.add_nodes_from((n, {"x": [i, -i], "age": i}) for i, n in enumerate(ids))
    source.add_edges_from([(ids[2], ids[1], {"weight": 10}), (ids[0], ids[1])])
    graph = Graph.from_networkx(source, features="x")
    assert graph.nodes.tolist() == ids
    assert_array_equal(graph.adjacency.toarray(), PATH)
    assert graph.features[:, 1].tolist() == [0, -1, -2]
    by_name = Graph.from_networkx(source, features=["age"], weight=None)
    assert by_name.features["age"].tolist() == [0, 1, 2]
    assert by_name.adjacency.max() == 1
    with pytest.raises(ValueError, match="no attribute 'size'"):
        Graph.from_networkx(source, features=["size"])
    with pytest.raises(ValueError, match="No edge has the attribute 'cost'"):
        Graph.from_networkx(source, weight="cost")


def test_an_array_of_features_is_not_matched_to_shuffled_networkx_nodes():
    with pytest.raises(ValueError, match="unclear which node"):
        Graph.from_networkx(nx.Graph([(2, 0), (0, 1)]), features=np.eye(3))


def test_parallel_networkx_edges_need_a_rule():
    source = nx.MultiGraph([(0, 1, {"weight": 2}), (0, 1, {"weight": 3})])
    with pytest.raises(ValueError, match="duplicates="):
        Graph.from_networkx(source)
    assert Graph.from_networkx(source, duplicates="sum").adjacency[1, 0] == 5


def test_networkx_edge_attributes_become_edge_features():
    edges = pd.DataFrame({"source": [0, 1], "target": [1, 2], "bond": [2.0, 3]})
    source = nx.from_pandas_edgelist(edges, edge_attr=True)
    assert_array_equal(
        Graph.from_networkx(source, edge_features=["bond"]).edge_features,
        Graph.from_edges(edges, edge_features=["bond"]).edge_features,
    )
    source.edges[0, 1]["axis"] = np.array([4, 5])
    graph = Graph.from_networkx(source, edge_features=["bond", "axis"])
    assert_array_equal(graph.edge_features, [[2, 4, 5]] * 2 + [[3, np.nan, np.nan]] * 2)
    with pytest.raises(ValueError, match="No edge has the attribute 'kind'"):
        Graph.from_networkx(source, edge_features=["kind"])


def test_the_weights_of_networkx_survive_pyg():
    source = nx.karate_club_graph()
    graph = Graph.from_pyg(from_networkx(source))
    assert_array_equal(graph.adjacency.toarray(), nx.to_numpy_array(source))
    source = nx.path_graph(3)
    nx.set_node_attributes(source, 70, "weight")
    assert Graph.from_pyg(from_networkx(source)).adjacency.max() == 1
    cycle = nx.DiGraph([(0, 1, {"weight": 2}), (1, 0, {"weight": 3})])
    with pytest.raises(ValueError, match="data.edge_weight = data.weight"):
        Graph.from_pyg(from_networkx(cycle))


def test_repeated_pyg_edges_add_up():
    ends = torch.tensor([[0, 1, 0, 1], [1, 0, 1, 0]])
    data = Data(edge_index=ends, weight=torch.full((4,), 50.0), num_nodes=2)
    assert Graph.from_pyg(data, duplicates="sum").adjacency.data.tolist() == [100, 100]


def test_pyg_parts_carry_over():
    data = Data(
        x=torch.eye(4).to_sparse(),
        pos=torch.ones(4, 2),
        edge_index=torch.tensor([[2, 0], [1, 1]]),
        edge_weight=torch.tensor([5.0, 7.0], requires_grad=True),
        edge_attr=torch.tensor([[50.0], [70.0]]),
    )
    graph = Graph.from_pyg(data)
    assert (graph.n_nodes, graph.adjacency[2, 1], graph.adjacency[0, 1]) == (4, 5, 7)
    assert graph.edge_features.ravel().tolist() == [70, 50]
    assert_array_equal(graph.features.toarray(), np.eye(4))
    assert graph.coords.shape == (4, 2)
    with pytest.raises(ValueError, match="must have an edge_index"):
        Graph.from_pyg(HeteroData())
    with pytest.raises(ValueError, match="outside the 2 nodes"):
        Graph.from_pyg(Data(edge_index=data.edge_index, num_nodes=2))


def test_frames_of_any_type_survive_pickling_as_plain_arrays():
    table = pd.DataFrame(
        {
            "text": ["x", None, "z"],
            "objects": pd.Series(["x", "y", "z"], dtype=object),
            "kind": pd.Categorical(["lo", "hi", None], ["lo", "hi"], ordered=True),
            "count": pd.array([1, None, 3], dtype="Int64"),
            "when": pd.date_range("2020-01-01", periods=3),
            "where": pd.date_range("2020-01-01", periods=3, tz="Europe/Paris"),
            "month": pd.period_range("2020-01", periods=3, freq="M"),
            "rare": pd.arrays.SparseArray([0, 2.5, 0], fill_value=0.0),
            7: np.float32([1, 2, 3]),
        }
    ).set_axis(["a", "b", "c"])
    graph = Graph(PATH, features=table)
    stored = pickle.dumps(graph)
    pd.testing.assert_frame_equal(pickle.loads(stored).features, graph.features)
    assert b"pandas" not in stored
    assert b"scipy" not in stored


def test_repr_counts_edges_and_loops():
    assert repr(Graph(AWKWARD["loop on a triangle"])) == "Graph(3 nodes, 4 edges)"


def test_neighbors_graph_equals_scikit_learns():
    X = np.random.default_rng(0).normal(size=(30, 3))
    built = NeighborsGraph(4, metric="cosine").build(X).adjacency
    assert not (built != kneighbors_graph(X, 4, metric="cosine")).nnz
    copies = np.r_[X, X[[0] * 7]]  # which may crowd a row out of its own neighbours
    for metric in "euclidean", "canberra":
        built = NeighborsGraph(4, metric=metric).build(copies).adjacency
        assert not (built != kneighbors_graph(copies, 4, metric=metric)).nnz
    assert NeighborsGraph(100).build(X).adjacency.nnz == 30 * 29
    with pytest.raises(ValueError, match="positive integer"):
        NeighborsGraph(0).build(X)
    with pytest.raises(ValueError, match="not as distances"):
        NeighborsGraph(metric="precomputed").build(X)
