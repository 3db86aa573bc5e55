import io
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.testing import assert_array_equal
from scipy import sparse
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected

from skgraph import Graph
from skgraph.graph._types.edge_sets import edge_sets
from tests.comparisons import assert_same_graph, assert_same_tables
from tests.shop import FOLLOWS, PAYS, USES, shop_graph, shop_tables

seeds = pytest.mark.parametrize("seed", range(4))


def rows(frame):
    return sorted(map(repr, frame.astype(object).itertuples(index=False, name=None)))


@seeds
def test_each_relation_holds_the_distinct_rows_of_its_table(seed):
    nodes, edges = shop_tables(seed)
    graph = Graph.from_tables(nodes, edges, time="at")
    assert graph.node_types == ["user", "shop", "device"]
    assert graph.edge_types == [PAYS, USES, FOLLOWS]
    assert graph.n_edges == sum(len(t.drop_duplicates()) for t in edges.values())
    for edge_type, table in edges.items():
        assert rows(graph.edges(edge_type[1])) == rows(table.drop_duplicates())
    pd.testing.assert_frame_equal(
        graph.features_of("user"), nodes["user"].rename_axis("node")
    )
    assert graph.features_of("device") is None


@seeds
def test_the_adjacency_counts_edges_with_types_dropped(seed):
    nodes, edges = shop_tables(seed)
    graph = Graph.from_tables(nodes, edges, time="at")
    expected = np.zeros((graph.n_nodes,) * 2)
    for (source, _, target), table in edges.items():
        table = table.drop_duplicates()
        first = graph.positions(table.iloc[:, 0], node_type=source)
        second = graph.positions(table.iloc[:, 1], node_type=target)
        np.add.at(expected, (first, second), 1)
        np.add.at(expected, (second, first), source != target)
    assert_array_equal(graph.adjacency.toarray(), expected)
    assert_array_equal(graph.positions(graph.nodes), np.arange(graph.n_nodes))


@seeds
@pytest.mark.parametrize("direction", ["separate", "both", "in", "out"])
def test_edge_sets_read_each_relation_from_either_end(seed, direction):
    graph = shop_graph(seed)
    follows = set(graph.edges("follows").itertuples(index=False, name=None))
    followed = {pair[::-1] for pair in follows}
    expected = {
        "separate": {"follows": follows, "rev_follows": followed},
        "both": {"follows": follows | followed},
        "in": {"rev_follows": followed},
        "out": {"follows": follows},
    }[direction]
    sets = {one.name: one for one in edge_sets(graph, direction)}
    assert set(sets) == {"pays", "rev_pays", "uses", "rev_uses", *expected}

    def pairs(one):
        own, other = (
            graph._node_set(t).ids for t in (one.node_type, one.neighbor_type)
        )
        return list(
            zip(own.repeat(np.diff(one.indptr)), other[one.neighbors], strict=True)
        )

    for name, wanted in expected.items():
        assert sorted(pairs(sets[name])) == sorted(wanted)
    paid = graph.edges("pays").iloc[sets["rev_pays"].rows]
    assert pairs(sets["rev_pays"]) == list(zip(paid.target, paid.source, strict=True))


def test_one_type_and_one_relation_is_the_plain_graph():
    nodes, edges = shop_tables(0)
    typed = Graph.from_tables({"user": nodes["user"]}, {FOLLOWS: edges[FOLLOWS]})
    plain = Graph.from_edges(edges[FOLLOWS], features=nodes["user"], directed=True)
    assert_same_graph(typed, plain)
    assert (typed.node_types, plain.node_types) == (["user"], ["node"])


RATINGS = pd.DataFrame({"user_id": [1, 1, 2], "item_id": [1, 2, 1]})


def test_ids_that_two_kinds_of_column_share_are_refused():
    with pytest.raises(ValueError, match="bipartite=True.*bipartite=False"):
        Graph.from_edges(RATINGS)
    assert Graph.from_edges(RATINGS, bipartite=False).n_nodes == 2
    graph = Graph.from_edges(RATINGS, bipartite=True)
    assert (graph.n_nodes, graph.node_types) == (4, ["user_id", "item_id"])
    assert graph.ids(node_type="item_id").tolist() == [[1], [2]]
    with pytest.raises(ValueError, match="node_type='user_id'"):
        graph.ids()


@pytest.mark.parametrize(
    "names",
    [
        "source target",
        "id_1 id_2",
        "citing cited",
        "citing_paper_id cited_paper_id",
        "FromNodeId ToNodeId",
        "user_a user_b",
        "follower followed",
        "sender receiver",
        "u v",
        "account_from account_to",
    ],
)
def test_names_of_one_kind_need_no_option(names):
    assert Graph.from_edges(RATINGS.set_axis(names.split(), axis=1)).n_nodes == 2


@pytest.mark.parametrize(
    "names",
    [
        "u i",
        "drug target",
        "userId movieId",
        "id item_id",
        "order_id order_item_id",
        "app_user app_ad",
    ],
)
def test_names_of_two_kinds_need_the_option(names):
    with pytest.raises(ValueError, match="bipartite=True"):
        Graph.from_edges(RATINGS.set_axis(names.split(), axis=1))


def test_other_evidence_of_one_kind_needs_no_option():
    assert Graph.from_edges(RATINGS.to_numpy()).n_nodes == 2
    assert Graph.from_edges(RATINGS + np.array([0, 10])).n_nodes == 4
    assert Graph.from_edges(RATINGS, nodes=[1, 2]).n_nodes == 2


def test_bipartite_graphs_take_tables_by_type():
    items = pd.DataFrame({"price": [5, 7, 9]}, index=[3, 2, 1])
    graph = Graph.from_edges(RATINGS, bipartite=True, features={"item_id": items})
    assert graph.features_of("item_id")["price"].tolist() == [5, 7, 9]
    with pytest.raises(ValueError, match="features={'user_id': ..., 'item_id': ...}"):
        Graph.from_edges(RATINGS, bipartite=True, features=items)


def test_a_column_splits_the_rows_into_relations():
    edges = pd.DataFrame({"kind": [10, 2, 2], "a": [0, 1, 0], "b": [1, 0, 2]})
    graph = Graph.from_edges(edges, edge_type="kind")
    assert [name for _, name, _ in graph.edge_types] == ["2", "10"]
    assert rows(graph.edges(2)) == ["(0, 1)", "(0, 2)"]
    assert repr(graph) == "Graph(3 nodes, 3 edges of 2 types)"
    with pytest.raises(ValueError, match="edge_type='2'"):
        graph.edges()
    with pytest.raises(ValueError, match="Row 1 of the edges has no relation"):
        Graph.from_edges(edges.assign(kind=["x", " ", "y"]), edge_type="kind")


def test_both_payments_between_one_pair_are_kept():
    edges = pd.DataFrame({"a": "ann", "b": "bo", "amount": [-5, 9], "by": ["x", None]})
    graph = Graph.from_edges(
        edges, edge_features=["amount", "by"], directed=True, duplicates="sum"
    )
    assert (graph.n_edges, graph.adjacency[0, 1]) == (2, 2)
    assert rows(graph.edges()) == rows(edges)


def test_networkx_gives_relations_times_and_named_features():
    edges = shop_tables(0)[1][PAYS].assign(shop=lambda t: t["shop"] + 100)
    edges = edges.dropna(subset="via")
    given = nx.from_pandas_edgelist(edges, "user", "shop", True, nx.MultiDiGraph)
    options = {"edge_features": ["amount"], "edge_type": "via", "time": "at"}
    expected = Graph.from_edges(edges, nodes=list(given), directed=True, **options)
    assert_same_tables(Graph.from_networkx(given, **options), expected)


def test_pyg_gives_types_and_each_relation_once():
    data = HeteroData()
    data["user"].x, data["shop"].num_nodes = torch.eye(2), 3
    data[PAYS].edge_index = torch.tensor([[0, 1, 1], [2, 0, 0]])
    data[PAYS].edge_attr = torch.tensor([[-1.0], [2], [3]])
    data[FOLLOWS].edge_index = torch.tensor([[0], [1]])
    graph = Graph.from_pyg(ToUndirected(merge=False)(data))
    assert graph.edge_types == [PAYS, FOLLOWS]
    assert graph.edges("pays").to_numpy().tolist() == [[0, 2, -1], [1, 0, 2], [1, 0, 3]]
    assert_array_equal(graph.features_of("user"), np.eye(2))
    one_type = Data(edge_index=data[PAYS].edge_index, num_nodes=3)
    one_type.edge_type = torch.tensor([1, 0, 1])
    assert rows(Graph.from_pyg(one_type).edges("1")) == ["(0, 2)", "(1, 0)"]


@seeds
def test_a_subgraph_is_the_graph_of_the_filtered_tables(seed):
    nodes, edges = shop_tables(seed)
    graph = Graph.from_tables(nodes, edges, time="at")
    users = nodes["user"].sample(5, random_state=seed)
    nodes |= {
        "user": users,
        "device": pd.DataFrame(index=graph._node_set("device").ids),
    }
    expected = Graph.from_tables(nodes, edges, time="at", unknown="drop")
    assert_same_tables(graph.subgraph({"user": users.index}), expected)
    assert_same_tables(graph.subgraph(expected.nodes), expected)


@pytest.mark.parametrize("mmap", [False, True])
def test_files_and_pickles_hold_types_and_times(tmp_path, mmap):
    graph = shop_graph(0)
    graph.save(tmp_path / "graph.npz")
    assert_same_tables(Graph.load(tmp_path / "graph.npz", mmap=mmap), graph)
    assert_same_tables(pickle.loads(pickle.dumps(graph)), graph)


def test_a_relation_that_points_past_the_nodes_is_damage():
    graph = shop_graph(0)
    graph._relations[0].targets[0] = 99
    with pytest.raises(ValueError, match="damaged: its relation 'pays'"):
        pickle.loads(pickle.dumps(graph))


def test_the_summary_shows_each_type_as_text():
    graph = Graph.from_tables({}, {("<a>", "<b>", "c"): [(1, 1)]})
    assert "&lt;a&gt; → &lt;b&gt; → c" in graph._repr_html_()
    assert repr(graph) == "Graph(2 nodes of 2 types, 1 edge)"


def test_tables_as_people_save_them():
    text = "user,,shop,amount,\n1,,a,2.5,\n,,,,\n 2,,b ,-1,\n"
    users = pd.DataFrame({"age": [3, 4]}, index=["1", "2"])
    graph = Graph.from_tables({"user": users}, {PAYS: pd.read_csv(io.StringIO(text))})
    assert rows(graph.edges()) == ["('1', 'a', 2.5)", "('2', 'b', -1.0)"]
    frame = pl.DataFrame({"user": [0, 1], "shop": ["a", "b"], "amount": [2.5, -1]})
    graph = Graph.from_tables({"user": sparse.eye_array(2)}, {PAYS: frame})
    assert rows(graph.edges()) == ["(0, 'a', 2.5)", "(1, 'b', -1.0)"]


PAID = pd.DataFrame({"user": [0, 5], "shop": [0, 1], "at": [1, 2]})


@pytest.mark.parametrize(
    ("nodes", "edges", "time", "message"),
    [
        ({}, {"pays": PAID}, None, "source type, relation, target type"),
        ({}, {PAYS: PAID[["shop", "user"]]}, None, "must be the 'user' and the 'shop'"),
        ({}, {PAYS: PAID[["at", "user", "shop"]]}, "at", "Put those first"),
        ({}, {PAYS: PAID}, "when", "No table of edges has the column 'when'"),
        ({"users": np.eye(6)}, {PAYS: PAID}, None, "Spell each type alike"),
        ({"user": np.eye(2)}, {PAYS: PAID}, None, "Among the 'user' nodes: 1 ids"),
        ({}, {PAYS: PAID.reset_index(names="Unnamed: 0")}, None, "index_col"),
    ],
)
def test_misleading_tables_are_refused(nodes, edges, time, message):
    with pytest.raises(ValueError, match=message):
        Graph.from_tables(nodes, edges, time=time)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("name", ["shop", "Shop_ID", "id", "merchant"])
def test_a_table_of_nodes_may_have_its_ids_in_a_column(frame, name):
    shops = frame({"rating": [10, 20, 30], name: [1, 2, 3]})
    paid = pd.DataFrame({"user": [0, 1], "merchant": [1, 2]})
    graph = Graph.from_tables({"shop": shops}, {PAYS: paid})
    graph = graph.extend(features={"shop": frame({name: [7], "rating": [70]})})
    ratings = {1: 10, 2: 20, 3: 30, 7: 70}
    assert graph.features_of("shop").to_dict() == {"rating": ratings}


def test_a_column_of_other_ids_is_a_feature():
    shops = pd.DataFrame({"id": [50, 60]})
    graph = Graph.from_tables({"shop": shops}, {PAYS: [(0, 0), (0, 1)]})
    assert graph.features_of("shop")["id"].to_dict() == {0: 50, 1: 60}
