"""Tables from polars, which have no index."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skgraph import GCNClassifier, GNNRegressor, Graph, NeighborsGraph
from tests.registry import NET, each, output, ring

RING = ring()


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Int32, pl.UInt64])
def test_edges_with_an_empty_row(kind):
    ends = {"from": ["1", None, "2"], "to": ["2", None, "3"]}
    edges = pl.DataFrame(ends).cast(kind).with_columns(w=pl.Series([5, None, 7]))
    graph = Graph.from_edges(edges, weight="w", edge_features=["w"], directed=True)
    assert graph.positions([1, 2, 3]).tolist() == [0, 1, 2]
    assert graph.adjacency.toarray().tolist() == [[0, 5, 0], [0, 0, 7], [0, 0, 0]]
    assert graph.edge_features.tolist() == [[5], [7]]


@pytest.mark.parametrize("ids", [["c", "a", "b"], [2, 0, 1], [30, 10, 20]])
def test_rows_of_features_follow_nodes(ids):
    people = pl.DataFrame({"id": ids, "age": [31, 45, 27]})
    edges = pl.DataFrame({"u": [ids[2]], "v": [ids[1]]})
    with pytest.raises(ValueError, match=r"for polars.*nodes=table"):
        Graph.from_edges(edges, features=people)
    graph = Graph.from_edges(edges, features=people.drop("id"), nodes=people["id"])
    assert graph.features["age"].to_dict() == dict(people.rows())
    assert graph.adjacency.sum(axis=1).tolist() == [0, 1, 1]
    again = Graph(np.eye(3), features=graph.features[::-1], nodes=ids)
    pd.testing.assert_frame_equal(again.features, graph.features)


@each(lambda entry: entry.samples != "graphs")
def test_x_and_y(entry):
    model, X, y = entry.task(RING)
    expected = output(model.fit(X, y), X)
    columns = pd.DataFrame(X).rename(columns=str).to_dict("list")
    frame = pl.DataFrame(columns).fill_nan(None)
    model.fit(frame, None if y is None else pl.Series(y))
    assert_allclose(output(model, frame), expected, atol=1e-6)


def test_a_null_is_no_label():
    model = GCNClassifier(graph=RING, random_state=0, **NET)
    expected = model.fit(RING.ids()[:4], list("abab")).predict_proba(RING.ids())
    ids = pl.Series(RING.nodes.tolist())
    for kind in pl.String, pl.Categorical:
        model.fit(ids, pl.Series([*"abab", *[None] * 8], dtype=kind))
        assert_array_equal(model.predict_proba(ids), expected)


def test_outputs_in_another_order_are_refused():
    y = pl.DataFrame({"a": np.arange(12.0), "b": np.ones(12)})
    model = GNNRegressor(graph=RING, **NET).fit(RING.ids(), y)
    with pytest.raises(ValueError, match="same columns in the same order"):
        model.score(RING.ids(), y.select("b", "a"))


@pytest.mark.parametrize("graph", [RING.adjacency, NeighborsGraph(3)], ids=type)
def test_features_behind_steps_that_put_out_polars(graph):
    model, y = GCNClassifier(graph=graph, random_state=0, **NET), np.arange(12) % 2
    pipeline = make_pipeline(StandardScaler(), model)
    expected = pipeline.fit(RING.features, y).predict_proba(RING.features)
    frame = pl.DataFrame(RING.features, schema=list("uvw"))
    pipeline.set_output(transform="polars").fit(frame, y)
    assert_allclose(pipeline.predict_proba(frame), expected, atol=1e-6)
