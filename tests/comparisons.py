"""Comparisons that several tests make."""

import pandas as pd
from numpy.testing import assert_array_equal, assert_equal
from scipy import sparse


def assert_same_graph(found, expected):
    pd.testing.assert_index_equal(found.nodes, expected.nodes, exact=True)
    assert [*map(repr, found.nodes)] == [*map(repr, expected.nodes)]
    for name in "adjacency", "features", "edge_features", "coords":
        ours, theirs = getattr(found, name), getattr(expected, name)
        assert type(ours) is type(theirs)
        if isinstance(theirs, pd.DataFrame):
            pd.testing.assert_frame_equal(ours, theirs)
        elif sparse.issparse(theirs):
            assert_array_equal(ours.toarray(), theirs.toarray(), strict=True)
        else:
            assert_array_equal(ours, theirs, strict=True)


def assert_same_tables(found, expected):
    """Compare typed or timed graphs, whatever the order of parallel edges."""
    assert found.node_types == expected.node_types
    assert (found.edge_types, found.time) == (expected.edge_types, expected.time)
    assert found.nodes.tolist() == expected.nodes.tolist()
    assert_array_equal(found.adjacency.toarray(), expected.adjacency.toarray())
    for name in expected.node_types:
        tables = [graph.features_of(name) for graph in (found, expected)]
        tables = [t.toarray() if sparse.issparse(t) else t for t in tables]
        pd.testing.assert_frame_equal(
            *map(pd.DataFrame, tables), check_index_type=False
        )
    for edge_type in expected.edge_types:
        tables = [graph.edges(edge_type) for graph in (found, expected)]
        tables = [t.sort_values(list(t), ignore_index=True) for t in tables]
        pd.testing.assert_frame_equal(*tables)


def tampered(graph, **parts):
    """Swap parts without a look at them, which might crash."""
    graph = graph._replace()
    graph._parts |= parts
    return graph


def assert_same_fit(model, expected):
    assert_equal(model.net_.weights(), expected.net_.weights())
    histories = [
        [epoch | {"dur": 0} for epoch in m.history_] for m in (model, expected)
    ]
    assert histories[0] == histories[1]
    assert getattr(model, "best_epoch_", 0) == getattr(expected, "best_epoch_", 0)


def edge_weights(graph):
    entries, ids = graph.adjacency.tocoo(), graph.nodes.tolist()
    triples = zip(entries.row, entries.col, entries.data, strict=True)
    return {(ids[u], ids[v]): w for u, v, w in triples}
