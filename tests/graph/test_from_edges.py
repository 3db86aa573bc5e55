from io import StringIO

import networkx as nx
import numpy as np
import pandas as pd
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from skgraph import Graph
from tests.comparisons import edge_weights


def read(text, **options):
    return pd.read_csv(StringIO(text), **options)


@given(
    st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("abcde")), min_size=1),
    st.booleans(),
)
def test_agrees_with_networkx(edges, directed):
    reference = (nx.DiGraph if directed else nx.Graph)(edges)
    graph = Graph.from_edges(edges, directed=directed)
    assert graph.nodes.tolist() == list(reference)
    assert_array_equal(graph.adjacency.toarray(), nx.to_numpy_array(reference))


@pytest.mark.parametrize(
    "edges",
    [
        read("u,v\n1,2\n2,3\n"),
        read("u,v\n1,2\n,\n2,3\n"),
        read("u,v,note\n1,2,x\n , ,\n2,3,y\n").replace({"1": 1, "2": 2, "3": 3}),
        read("id,Target ,Source\n9,2,1\n8,3,2\n"),
        read("id,from,to\n9,1,2\n8,2,3\n"),
        read(",source,target\n0,1,2\n1,2,3\n"),
        np.array([[1.0, 2], [2, 3]]),
        {"u": [1, 2], "v": [2, 3]},
        polars.DataFrame({"u": [1, 2], "v": [2, 3]}),
        pd.DataFrame({"u": [1, None, 2], "v": [2, None, 3]}, dtype="Int64"),
        pd.DataFrame({"u": [1, 2], "v": [2, 3]}, dtype="category"),
    ],
)
def test_tables_as_people_bring_them(edges):
    graph = Graph.from_edges(edges, directed=True)
    assert edge_weights(graph) == {(1, 2): 1, (2, 3): 1}
    assert graph.nodes.dtype.kind == "i"


def test_spaces_and_letter_case_do_not_count():
    edges = read("Source,Target, Weight\na,b,2\nb ,c,3\n")
    graph = Graph.from_edges(
        edges, source="source", target="target", weight="weight", directed=True
    )
    assert edge_weights(graph) == {("a", "b"): 2, ("b", "c"): 3}


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        (read("u;v\n1;2\n"), {}, "wrong separator"),
        (read("u,v\n1,2\n2,3\n", header=None), {}, "header that was read as data"),
        (read("From,To\na,b\nb,c\n", header=None), {}, "header that was read as data"),
        (read("1,2\n2,3\n"), {}, "edge that was read as the header"),
        (read("ann,bo\nbo,cy\n"), {}, "edge that was read as the header"),
        (read("Our edges,\nu,v\n1,2\n"), {}, "title"),
        (read(",u,v\n0,1,2\n"), {}, "index_col=0"),
        (read("u,v\n1,2\n3,\n"), {}, "Row 1 of the edges lacks an end"),
        (read("u;v;w\n1;2;1,5\n", sep=";"), {"weight": "w"}, "'1,5'.*decimal=','"),
        (read("u,v,w\n1,2,\n"), {"weight": "w"}, "edge 1 -> 2 has weight nan"),
        (read("u,v,w\n1,2,-5\n"), {"weight": "w"}, "edge 1 -> 2 has weight -5"),
        (read("u,v,w\n1,2,#DIV/0!\n"), {"weight": "w"}, "'#DIV/0!'.*Fix those"),
        (read("u,v\n1,2\n#REF!,3\n"), {}, "Row 1 .*'#REF!' for an id"),
        (read("u,v\n1,2\n2,inf\n"), {}, "Row 1 .*inf for an id"),
        (read("u,v,w\n1,2,5\nTotal,,5\n"), {}, "units or totals"),
        (read("u,v\n1,2\n"), {"weight": "w"}, "no column 'w'"),
        (read("u,v\n9007199254740993,2\n,\n"), {}, "too large to be exact"),
        (read("u,v\n1,2\n"), {"source": "u", "target": "u"}, "different names"),
        (read("u,v\n1,2\n"), {"unknown": "ignore"}, "unknown must be one of"),
        (read("u,v\n1,2\n"), {"duplicates": "first"}, "duplicates must be one of"),
        (np.zeros((2, 5), int), {}, "edges.T"),
        ([], {}, "nodes=ids"),
    ],
)
def test_unclear_tables_get_a_message_that_names_the_cause(edges, options, message):
    with pytest.raises(ValueError, match=message):
        Graph.from_edges(edges, **options)


def test_the_weights_are_no_end():
    graph = Graph.from_edges(read("w,u,v\n5,1,2\n"), weight="w", directed=True)
    assert edge_weights(graph) == {(1, 2): 5}
    with pytest.raises(ValueError, match="two columns of their own"):
        Graph.from_edges(read("u,v\n1,2\n"), weight="v")


def test_a_typed_list_has_no_header():
    assert Graph.from_edges([("node1", "node2"), ("node3", "node4")]).n_edges == 2


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (read("id,x\n2,5\n0,6\n1,7\n"), r"set_index\('id'\)"),
        (read("id;x\n0;5\n", index_col=0), "wrong separator"),
        (read("People,\nid,x\n0,5\n1,6\n2,7\n", index_col=0), "title"),
        (read("id,x\n0,5\n1,6\n2,7\nTotal,18\n", index_col=0), "looks like a total"),
        (read(",Values,\nid,x,y\n1,5,6\n2,7,8\n", index_col=0), "skiprows=1"),
        (read("sep=,\nid,x,y\n1,5,6\n2,7,8\n"), "skiprows=1"),
        (read("id;x\n1;5,5\n2;6,5\n", index_col=0).add_prefix("x"), "sep="),
        (read("id,x\n", index_col=0), "no rows"),
        (np.eye(2), "count from 1"),
    ],
)
def test_misread_feature_tables_are_refused(features, message):
    with pytest.raises(ValueError, match=message):
        Graph.from_edges([(1, 2)], features=features)


def test_a_separator_at_the_end_of_each_row_adds_no_feature():
    features = read("id,x,\n1,10,\n2,20,\n", index_col="id")
    assert list(Graph.from_edges([(1, 2)], features=features).features) == ["x"]


@pytest.mark.parametrize("text", [",x\n0,10\n1,20\n", ",x\na,10\na,20\n"])
@pytest.mark.parametrize("library", [pd, polars], ids=["pandas", "polars"])
def test_a_saved_index_is_refused_wherever_a_table_comes_in(library, text):
    table, pair = library.read_csv(StringIO(text)), 1 - np.eye(2)
    for build in (
        lambda: Graph.from_edges([(0, 1)], features=table),
        lambda: Graph.from_networkx(nx.path_graph(2), features=table),
        lambda: Graph(pair, features=table),
        lambda: Graph(pair, coords=table),
        lambda: Graph(pair, edge_features=table),
    ):
        with pytest.raises(ValueError, match="saved index.*index_col=0"):
            build()


def test_an_accent_is_the_same_however_it_is_encoded():
    joined, apart = "Jos\u00e9", "Jose\u0301"
    graph = Graph.from_edges([(apart, "ann"), ("bo", joined)])
    assert graph.nodes.tolist() == [apart, "ann", "bo"]
    assert graph.positions([joined, apart]).tolist() == [0, 0]
    features = pd.DataFrame({"x": [1, 2]}, ["ann", joined])
    assert Graph.from_edges([(apart, "ann")], features=features).n_edges == 1


def test_a_path_is_no_table():
    with pytest.raises(TypeError, match="read_csv"):
        Graph.from_edges("edges.csv")


@pytest.mark.parametrize("edge_type", [int, str])
@pytest.mark.parametrize("feature_type", [int, str, float])
def test_ids_match_across_types(edge_type, feature_type):
    features = pd.DataFrame(
        {"x": [30, 10, 20]}, pd.Index([3, 1, 2], dtype=feature_type)
    )
    edges = pd.DataFrame({"u": [1], "v": [2]}).astype(edge_type)
    graph = Graph.from_edges(edges, features=features)
    assert graph.features["x"].tolist() == [30, 10, 20]
    assert graph.adjacency.sum(axis=1).tolist() == [0, 1, 1]


def test_empty_feature_rows_are_skipped():
    features = read("id,x\n1,10\n,\n2,20\n", index_col="id")
    assert Graph.from_edges([(1, 2)], features=features).nodes.tolist() == [1, 2]


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame])
def test_ends_without_features(container):
    edges, features = [(0, 1), (1, 7), (8, 7)], container(np.eye(3))
    with pytest.raises(ValueError, match='2 ids .* 7, 8.*unknown="drop"'):
        Graph.from_edges(edges, features=features)
    dropped = Graph.from_edges(edges, features=features, unknown="drop")
    assert (dropped.n_nodes, dropped.n_edges) == (3, 1)
    kept = Graph.from_edges(edges, features=features, unknown="keep")
    assert (kept.nodes.tolist(), kept.n_edges) == ([0, 1, 2, 7, 8], 3)
    values = sparse.csr_array(kept.features).toarray()
    assert np.isnan(values).all(axis=1).tolist() == [False] * 3 + [True] * 2


def test_dropping_every_edge_is_refused():
    features = pd.DataFrame({"id": ["a", "b"], "x": [1, 2]})
    with pytest.raises(ValueError, match="set_index.*No id matches"):
        Graph.from_edges([("a", "b")], features=features, unknown="drop")


def test_nodes_fix_the_order_and_add_isolated_ones():
    graph = Graph.from_edges([(2, 0)], nodes=range(4))
    assert graph.adjacency.sum(axis=1).tolist() == [1, 0, 1, 0]
    assert Graph.from_edges([], nodes=["a"]).n_edges == 0


@pytest.mark.parametrize(
    ("how", "weight"), [("sum", 6), ("mean", 2), ("max", 4), ("min", 1)]
)
def test_weighted_repeats_need_a_rule(how, weight):
    edges = [(0, 1, 1), (0, 1, 1), (1, 0, 4), (1, 2, 5), (2, 1, 5)]
    with pytest.raises(ValueError, match="1 edges .* 0 -> 1.*duplicates="):
        Graph.from_edges(edges, weight=2)
    both = 10 if how == "sum" else 5
    merged = edge_weights(Graph.from_edges(edges, weight=2, duplicates=how))
    assert merged == {(0, 1): weight, (1, 0): weight, (1, 2): both, (2, 1): both}


def test_an_equal_repeat_is_no_mirror_pair():
    with pytest.raises(ValueError, match="duplicates="):
        Graph.from_edges([(0, 1, 2), (0, 1, 2)], weight=2)
    assert edge_weights(Graph.from_edges([(0, 1)] * 3, duplicates="sum"))[1, 0] == 3


def test_edge_features_are_columns():
    edges = pd.DataFrame({"u": [1, 0, 1], "v": [2, 1, 0], "km": [7.0, 5, 5]})
    graph = Graph.from_edges(edges, edge_features=["km"], nodes=range(3))
    assert graph.edge_features.ravel().tolist() == [5, 5, 7, 7]
    parallel = Graph.from_edges(edges.assign(km=[7, 5, 6]), edge_features=["km"])
    assert parallel.edges().to_numpy().tolist() == [[0, 1, 5], [0, 1, 6], [1, 2, 7]]


CALLS = pd.DataFrame(
    np.random.default_rng(0).integers(30, size=(60, 2)), columns=["caller", "callee"]
)
DAYS = pd.date_range("2024-01-01", periods=60)


@pytest.mark.parametrize(
    "leading",
    [
        DAYS,
        DAYS.strftime("%d/%m/%Y"),
        DAYS.date,
        range(60),
        range(1000, 1180, 3),
        "Mon",
    ],
    ids=["dates", "text dates", "date objects", "serial", "filtered serial", "weekday"],
)
@pytest.mark.parametrize("ends", [CALLS, "n" + CALLS.astype(str)], ids=["int", "text"])
def test_a_column_in_front_of_the_ends_is_refused(leading, ends):
    calls = ends.assign(at=leading)[["at", "caller", "callee"]]
    with pytest.raises(ValueError, match="source='caller', target='callee'"):
        Graph.from_edges(calls)
    named = Graph.from_edges(calls, source="caller", target="callee")
    assert edge_weights(named) == edge_weights(Graph.from_edges(ends))


@pytest.mark.parametrize(
    "text",
    [
        "day,buyer,item\n2024-01-05,ann,tea\n2024-01-06,bo,rum\n",
        "buyer,day,item\nann,2024-01-05,tea\nbo,2024-01-06,rum\n",
        "no,buyer,item\n1,ann,tea\n2,bo,rum\n3,bo,tea\n",
        "no,day,buyer,item\n1,5.1.24,ann,tea\n2,6.1.24,bo,rum\n",
    ],
)
def test_a_leading_column_is_refused_where_the_ends_share_no_id(text):
    with pytest.raises(ValueError, match="source=.*target="):
        Graph.from_edges(read(text))


@pytest.mark.parametrize(
    "edges",
    [
        CALLS.assign(minutes=np.arange(60) % 25),
        CALLS.assign(at=DAYS),
        pd.DataFrame({"child": range(1, 61), "parent": np.arange(60) // 2, "km": 3}),
        pd.DataFrame({"id_1": [0, 1, 2], "id_2": [7, 8, 9], "n": [7, 8, 9]}),
        pd.DataFrame({"source": [0, 1, 2], "target": [7, 8, 9], "n": [7, 8, 9]}),
    ],
)
def test_a_column_behind_the_ends_raises_no_doubt(edges):
    expected = dict.fromkeys(edges.iloc[:, :2].itertuples(index=False, name=None), 1)
    assert edge_weights(Graph.from_edges(edges, directed=True)) == expected


@pytest.mark.parametrize(
    "edges",
    [
        read("u,,v\n1,,2\n2,,3\n"),
        read("u,note,v\n1, ,2\n2,,3\n"),
        read(",u,v\n,1,2\n,2,3\n"),
        read("1,,2\n2,,3\n", header=None),
        polars.read_csv(StringIO("u,,v\n1,,2\n2,,3\n")),
    ],
)
def test_an_empty_column_is_no_end(edges):
    assert edge_weights(Graph.from_edges(edges, directed=True)) == {
        (1, 2): 1,
        (2, 3): 1,
    }


@pytest.mark.parametrize("kind", [int, float, str])
def test_integer_ids_are_sorted(kind):
    edges = pd.DataFrame({"u": [0, 10, 2], "v": [747, -1, 0]}).astype(kind)
    graph = Graph.from_edges(edges, directed=True)
    assert list(map(int, graph.nodes)) == [-1, 0, 2, 10, 747]
    assert {(int(u), int(v)) for u, v in edge_weights(graph)} == {
        (0, 747),
        (10, -1),
        (2, 0),
    }


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 2, st.integers(1, 2)), min_size=1))
def test_sums_and_counts_are_those_of_the_multigraph(rows):
    multigraph = nx.MultiGraph()
    multigraph.add_weighted_edges_from(rows)
    for column, name in (2, "weight"), (None, None):
        edges = rows if column else [row[:2] for row in rows]
        graph = Graph.from_edges(edges, weight=column, duplicates="sum")
        expected = nx.to_numpy_array(multigraph, graph.nodes.tolist(), weight=name)
        assert_array_equal(graph.adjacency.toarray(), expected)
        converted = Graph.from_networkx(multigraph, weight=name, duplicates="sum")
        assert edge_weights(converted) == edge_weights(graph)


def test_a_column_called_weight_holds_the_weights():
    edges = read("u,v,Weight\n1,2,5\n")
    assert edge_weights(Graph.from_edges(edges))[1, 2] == 5
    assert edge_weights(Graph.from_edges(edges, weight=None))[1, 2] == 1
    assert edge_weights(Graph.from_edges(edges, edge_features=["weight"]))[1, 2] == 1
    with pytest.raises(ValueError, match="may each hold the weights"):
        Graph.from_edges(edges.assign(weights=2))


def test_lost_leading_zeros_are_refused():
    text = "u,v\n02110,02134\n02134,7B300\n"
    with pytest.raises(ValueError, match="2134 and '02134'.*dtype=str"):
        Graph.from_edges(read(text))
    with pytest.raises(ValueError, match="dtype=str"):
        Graph.from_networkx(nx.from_pandas_edgelist(read(text), "u", "v"))
    graph = Graph.from_edges(read(text, dtype=str))
    assert graph.nodes.tolist() == ["02110", "02134", "7B300"]
    with pytest.raises(ValueError, match="dtype=str"):
        graph.positions([2134])
    assert Graph.from_edges([("7", "007")]).n_nodes == 2


@pytest.mark.parametrize("unknown", ["error", "drop", "keep"])
@pytest.mark.parametrize("types", [(None, str), (str, None)], ids=["edges", "features"])
def test_zeros_that_only_one_table_lost_are_refused(unknown, types):
    edges = read("u,v\n02110,10001\n10001,10002\n", dtype=types[0])
    table = read("id,x\n02110,1\n10001,2\n10002,3\n", dtype=types[1]).set_index("id")
    with pytest.raises(ValueError, match="dtype=str"):
        Graph.from_edges(edges, features=table, unknown=unknown)


@pytest.mark.parametrize("null", [r"\N", "NULL", " null", "None", "nan", "NA", "?"])
def test_a_null_is_a_missing_end(null):
    text = f"u,v\n1,2\n3,{null}\n4,{null}\n"
    with pytest.raises(ValueError, match="Row 1, 2 .* lacks an end.*na_values="):
        Graph.from_edges(read(text, keep_default_na=False))
    assert Graph.from_edges(read(text, na_values=[null]).dropna()).n_nodes == 2
    empty_row = read(f"u,v\n1,2\n{null},{null}\n", keep_default_na=False)
    assert Graph.from_edges(empty_row).n_nodes == 2


def test_an_id_may_look_like_a_null():
    assert Graph.from_edges([("NA", "ZA"), ("NA", "BW")]).n_nodes == 3
    assert Graph.from_edges([("null", "void")], nodes=["null", "void"]).n_edges == 1
    with pytest.raises(ValueError, match="missing value.*remove_nodes_from"):
        Graph.from_networkx(nx.Graph([("a", r"\N"), ("b", r"\N")]))


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        (Graph(np.eye(2)).adjacency, {}, r"Graph\(adjacency\)"),
        ([(0, 1)], {"weight": pd.Series([2])}, "by its name"),
        ([(0, 1)], {"features": "nodes.csv"}, "read a file first"),
    ],
)
def test_the_wrong_kind_of_argument_is_refused(edges, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Graph.from_edges(edges, **options)


@pytest.mark.parametrize("dtype", ["category", object, str])
@pytest.mark.parametrize("first", ["a", "a "])
def test_the_index_of_text_ids_is_named(dtype, first):
    edges = pd.DataFrame({"source": [first, "b", "c"], "target": ["b", "c", "a"]})
    assert Graph.from_edges(edges.astype(dtype)).nodes.name == "node"
