"""Filters, signals and domain adaptation on graphs with several node types."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import skgraph
from skgraph import Graph, GraphFilter, GraphWaveletTransform, with_graph

RNG = np.random.default_rng(0)
SHOPS = pd.DataFrame({"rating": RNG.normal(4, size=9)})
USERS = pd.DataFrame({"age": RNG.normal(40, size=21), "town": [*"abc"] * 7})
PAID = pd.DataFrame({"user": np.r_[:21, :21], "shop": RNG.integers(9, size=42)})
USED = pd.DataFrame({"user": range(21), "device": np.arange(21) % 4})
EDGES = {("user", "pays", "shop"): PAID, ("user", "uses", "device"): USED}
GRAPH = Graph.from_tables({"shop": SHOPS, "user": USERS}, EDGES)
SIGNALS = RNG.normal(size=(12, GRAPH.n_nodes))

filters = pytest.mark.parametrize("kind", [GraphFilter, GraphWaveletTransform])
signal_estimators = pytest.mark.parametrize(
    "model",
    [
        GraphFilter(),
        GraphWaveletTransform(),
        skgraph.GraphFourierTransform(),
        skgraph.GraphImputer(),
        skgraph.GraphDictionaryLearner(max_iter=1, order=2),
    ],
    ids=type,
)


@filters
@pytest.mark.parametrize("order", ["auto", 1])
@pytest.mark.parametrize("node_type", GRAPH.node_types)
def test_the_features_of_all_types_are_filtered(kind, order, node_type):
    tables = SHOPS.add_prefix("shop."), USERS[["age"]].add_prefix("user.")
    graph = Graph.from_tables({"shop": SHOPS, "user": USERS[["age"]]}, EDGES)
    columns = pd.concat(tables, keys=["shop", "user"]).reindex(graph.nodes)
    columns = columns.fillna(columns.median()).reset_index(drop=True)
    plain = Graph(graph.adjacency, features=columns)
    ids = graph.ids(node_type=node_type)[[2, 0]]
    rows = graph.positions(ids, node_type=node_type)
    model = kind(graph=graph, samples="nodes", node_type=node_type, order=order)
    expected = kind(graph=plain, samples="nodes", order=order).fit(rows)
    assert_allclose(model.fit_transform(ids), expected.transform(rows), atol=1e-4)
    assert_array_equal(model.get_feature_names_out(), expected.get_feature_names_out())


@filters
def test_mixed_and_sparse_tables_move_to_a_graph_with_types_in_another_order(kind):
    tables = {"shop": sparse.eye_array(9, format="csr"), "user": USERS}
    model = kind(graph=Graph.from_tables(tables, EDGES), samples="nodes")
    expected = model.set_params(node_type="user").fit_transform([0, 5])
    other = Graph.from_tables(dict(reversed(tables.items())), EDGES)
    parted = pickle.loads(pickle.dumps(with_graph(model, None)))
    assert_allclose(with_graph(parted, other).transform([0, 5]), expected, atol=1e-5)


def test_what_filters_of_several_types_refuse():
    model = GraphWaveletTransform(graph=GRAPH, samples="nodes", node_type="user")
    bands = model.fit_transform(range(21))
    for call, X in (model.inverse_transform, bands), (model.denoise, range(21)):
        with pytest.raises(ValueError, match="missing on the other types"):
            call(X)
    with pytest.raises(ValueError, match="no node type has any"):
        model.set_params(graph=Graph.from_tables({}, EDGES)).fit([0])


def test_atoms_take_plain_ids_for_nodes_and_pairs_for_signals():
    settings = {"graph": GRAPH, "laplacian": "normalized"}
    nodes = GraphWaveletTransform(samples="nodes", node_type="user", **settings)
    signals = GraphWaveletTransform(**settings)
    signals.fit(pd.DataFrame(SIGNALS, columns=GRAPH.nodes))
    assert_allclose(nodes.fit([0]).atoms(2), signals.atoms(("user", 2)))


@signal_estimators
def test_signals_cover_the_nodes_of_all_types(model):
    frame = pd.DataFrame(SIGNALS, columns=GRAPH.nodes)
    expected = model.set_params(graph=GRAPH.adjacency).fit_transform(SIGNALS)
    model.set_params(graph=GRAPH).fit(frame)
    assert_allclose(model.transform(frame.iloc[:, ::-1]), expected, atol=1e-9)
    assert len(set(model.get_feature_names_out())) == expected.shape[1]
    for X in SIGNALS, frame["user"], frame.set_axis(range(1, 35), axis=1):
        with pytest.raises(ValueError, match="graph.nodes"):
            model.fit(X)


@pytest.mark.parametrize(
    "model",
    [GraphFilter(), skgraph.GraphDictionaryLearner(max_iter=1, order=2)],
    ids=type,
)
def test_columns_and_levels_outlast_the_graph(model):
    graph = Graph(GRAPH.adjacency, nodes=[f"n{i}" for i in range(GRAPH.n_nodes)])
    frame = pd.DataFrame(SIGNALS + np.arange(graph.n_nodes), columns=graph.nodes)
    frame = frame.iloc[:, ::-1]
    expected = model.set_params(graph=graph).fit_transform(frame)
    moved = with_graph(with_graph(model, None), graph)
    assert_allclose(moved.transform(frame.to_numpy()), expected, atol=1e-6)


@pytest.mark.parametrize("is_source_typed", [True, False])
def test_adaptation_reads_ids_of_the_node_type(is_source_typed):
    start, y = GRAPH.positions([0], node_type="user")[0], np.arange(21) % 2
    pairs = np.c_[0:8, 0:8]
    labels = pd.Series(y, range(start, start + 21)).iloc[::-1]
    plain = skgraph.WaveletDomainAdapter(
        graph=GRAPH.adjacency,
        source_graph=GRAPH.adjacency,
        source_labels=labels,
        pairs=pairs + start,
    )
    expected = plain.fit([start + 9], [1]).predict_proba(start + np.arange(21))
    source = {"source_graph": GRAPH, "source_labels": y, "pairs": pairs}
    source = source if is_source_typed else {"pairs": pairs + np.array([start, 0])}
    model = plain.set_params(graph=GRAPH, node_type="user", **source)
    assert_allclose(model.fit([9], [1]).predict_proba(range(21)), expected, atol=1e-9)
