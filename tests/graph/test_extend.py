import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skgraph import Graph
from tests.comparisons import assert_same_tables, edge_weights
from tests.shop import FOLLOWS, PAYS, shop_graph, shop_tables


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"duplicates": "sum"},
        {"weight": "w", "duplicates": "min"},
        {"edge_features": ["w", "kind"]},
        {"edge_type": "kind", "time": "w"},
        {"bipartite": True, "weight": "w", "duplicates": "sum"},
    ],
    ids=str,
)
def test_extending_equals_building_from_all_rows(options, directed):
    rng = np.random.default_rng(0)
    edges = pd.DataFrame(rng.integers(1, 7, (80, 3)), columns=["w", "b", "a"])
    edges["kind"] = rng.choice(["x", "y"], 80)
    edges.loc[78:, ["a", "b"]] = [[8, 7], [7, 8]]
    options = options | {"source": "a", "target": "b", "directed": directed}
    old = Graph.from_edges(edges[:50], **options)
    assert_same_tables(old.extend(edges[50:]), Graph.from_edges(edges, **options))
    assert_same_tables(old, Graph.from_edges(edges[:50], **options))


def test_typed_graphs_take_tables_by_type_and_relation():
    nodes, edges = shop_tables(0)
    users, old = nodes["user"], shop_graph(0)
    old = old.subgraph({"user": users.index[:5], "shop": [0, 1]})
    features = {"user": users[5:][["plan", "age"]], "shop": nodes["shop"][2:]}
    further = {key[1]: table for key, table in edges.items()}
    assert_same_tables(old.extend(further, features), shop_graph(0))


def test_a_relation_may_be_new():
    graph = shop_graph(0).extend({("shop", "owns", "device"): [(0, 9)]})
    assert graph.edges("owns").to_numpy().tolist() == [[0, 9]]


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_rows_of_a_matrix_are_new_nodes_or_replace_old_ones(kind):
    graph = Graph.from_edges([(0, 1)], features=kind(np.float32([[1], [2]])))
    graph = graph.extend([(1, 2)], [[3.0]]).extend(features=[[4], [9]], nodes=[3, 0])
    assert (graph.features.dtype, type(graph.features)) == ("f4", type(kind([[1]])))
    assert_array_equal(sparse.csr_array(graph.features).toarray(), [[9], [2], [3], [4]])
    assert set(edge_weights(graph)) == {(0, 1), (1, 0), (1, 2), (2, 1)}


def test_a_new_end_needs_features_if_the_others_have_some():
    people = pd.DataFrame({"plan": pd.Categorical(["a", "b"])}, index=["ann", "bo"])
    graph = Graph.from_edges([("ann", "bo")], features=people)
    with pytest.raises(ValueError, match='unknown="keep"'):
        graph.extend([("bo", "cy")])
    assert graph.extend([("bo", "cy")], unknown="drop").n_edges == 1
    kept = graph.extend([("bo", "cy")], unknown="keep").features["plan"]
    assert kept.isna().to_dict() == {"ann": False, "bo": False, "cy": True}
    plans = graph.extend(features=pd.DataFrame({"plan": ["c"]}, ["cy"])).features[
        "plan"
    ]
    assert (plans.tolist(), plans.dtype) == (["a", "b", "c"], "category")


def test_what_would_be_misread_is_refused():
    graph, (_, edges) = shop_graph(0), shop_tables(0)
    weighted = Graph([[0, 2], [2, 0]])
    calls = {
        "say to which": lambda: graph.extend(edges[PAYS]),
        "same columns": lambda: graph.extend({PAYS: edges[PAYS].drop(columns="via")}),
        "no column 'at'": lambda: graph.extend({PAYS: edges[PAYS].drop(columns="at")}),
        "after the two": lambda: graph.extend({FOLLOWS: edges[FOLLOWS].assign(x=1)}),
        "its own features": lambda: graph.extend(features=np.eye(2)),
        "need weights too": lambda: weighted.extend([(1, 2)]),
        "duplicates=": lambda: weighted.extend(
            pd.DataFrame({"a": [0], "b": 1, "weight": 3})
        ),
        "dtype=str": lambda: Graph.from_edges([("01", "a")]).extend([(1, 2)]),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_the_ends_are_matched_by_name_and_an_empty_table_fixes_no_type():
    empty = pd.DataFrame(columns=["a", "b", "amount"])
    graph = Graph.from_tables({}, {FOLLOWS: empty, PAYS: [(0, 0)]})
    graph = graph.extend({FOLLOWS: pd.DataFrame({"amount": [1.5], "b": 3, "a": 2})})
    assert graph.edges(FOLLOWS).to_numpy().tolist() == [[2, 3, 1.5]]
    assert graph.edges(FOLLOWS)["amount"].dtype == float
