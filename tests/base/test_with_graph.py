import pickle
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import TransformerMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from skgraph import (
    ChebNetClassifier,
    EdgeEmbedder,
    GCNClassifier,
    Graph,
    GraphFilter,
    GraphFourierTransform,
    NeighborsGraph,
    SpectralEmbedding,
    with_graph,
)
from skgraph._base.nodes import NodeEstimator
from tests.graphs import communities, dense
from tests.registry import each, output, ring

GRAPH, Y = communities()
OLD, IDS = GRAPH.subgraph(range(100)), GRAPH.ids()


def gcn(graph, **params):
    return GCNClassifier(graph=graph, max_epochs=20, random_state=0, **params)


def test_no_stale_operator():
    path, star = dense(nx.path_graph(4)), dense(nx.star_graph(3))
    model = gcn(Graph(path, features=np.eye(4)), n_layers=1).fit([0, 3], [0, 1])
    before = model.transform(range(4))
    moved = with_graph(model, Graph(star, features=np.eye(4)))
    layer = model.net_.module_.layers[0].conv
    roots = np.sqrt(star.sum(axis=1) + 1)
    operator = (star + np.eye(4)) / np.outer(roots, roots)
    expected = operator @ layer.weight.detach().numpy() + layer.bias.detach().numpy()
    assert_allclose(moved.transform(range(4)), expected, atol=1e-6)
    assert_array_equal(model.transform(range(4)), before)


@pytest.mark.parametrize("kind", [GCNClassifier, ChebNetClassifier])
def test_unseen_nodes(kind):
    model = kind(
        graph=OLD, max_epochs=30, preprocessor=StandardScaler(), random_state=0
    )
    moved = with_graph(model.fit(IDS[:100], Y[:100]), GRAPH)
    assert moved.score(IDS[100:], Y[100:]) > 0.85
    assert (moved.graph, model.graph) == (GRAPH, OLD)
    with pytest.raises(ValueError, match="with_graph"):
        model.predict(IDS[100:])


QUERIES = "predict", "predict_proba", "transform", "inverse_transform", "score"
QUERIES += "decision_function", "explain", "most_similar", "recommend", "denoise"


@each(lambda entry: entry.samples != "graphs")
def test_a_graph_set_after_fit_is_refused(entry):
    model, X = entry.fit(ring())
    expected, methods = output(model, X), [n for n in QUERIES if hasattr(model, n)]
    model.set_params(graph=ring(seed=1))
    for stale in model, pickle.loads(pickle.dumps(model)):
        for name in methods:
            with pytest.raises(ValueError, match="after fit.*with_graph"):
                getattr(stale, name)(*[X] * (1 + (name == "score")))
        assert_array_equal(output(stale.set_params(graph=ring()), X), expected)
    model = pickle.loads(pickle.dumps(model))
    model.graph = ring(seed=1)
    with pytest.raises(ValueError, match="with_graph"):
        output(model, X)
    _, X, y = entry.task(ring(seed=1))
    assert_allclose(output(model.fit(X, y), X), output(clone(model).fit(X, y), X))


def test_what_follows_a_graph_set_after_fit():
    today = Graph(GRAPH.adjacency, features=-GRAPH.features)
    pipe = make_pipeline(gcn(GRAPH, warm_start=True)).fit(IDS, Y)
    expected = with_graph(pipe, today).predict_proba(IDS)
    pipe.set_params(gcnclassifier__graph=today)
    assert "GCNClassifier" in pipe._repr_html_()
    with pytest.raises(ValueError, match="inconsistent numbers"):
        pipe.fit(IDS, Y[:5])
    with pytest.raises(ValueError, match="with_graph"):
        pipe.predict(IDS)
    assert_array_equal(with_graph(pipe, today).predict_proba(IDS), expected)
    assert pipe.fit(IDS, Y).predict(IDS).shape == Y.shape
    assert pipe[0].n_iter_ == 40


@pytest.mark.parametrize("graph", [GRAPH.adjacency, NeighborsGraph()], ids=type)
def test_the_same_parameters_may_be_set_again(graph):
    model = gcn(graph).fit(GRAPH.features, Y)
    expected, params = model.predict(GRAPH.features), clone(model).get_params()
    with pytest.raises(ValueError, match="with_graph"):
        model.set_params(graph="no graph").predict(GRAPH.features)
    assert_array_equal(model.set_params(**params).predict(GRAPH.features), expected)


def test_a_graph_set_on_a_step_after_fit_is_refused():
    model = EdgeEmbedder(SpectralEmbedding(graph=GRAPH), allow_edges=True).fit()
    assert len(model.set_params(**model.get_params()).transform([(0, 1)])) == 1
    with pytest.raises(ValueError, match="with_graph"):
        model.set_params(embedder__graph=OLD).transform([(0, 1)])


def test_frames_keep_the_training_rows_that_the_new_graph_has():
    frame = pd.DataFrame(GRAPH.features).rename_axis("node")
    today = gcn(OLD.adjacency).fit(frame[:100], Y[:100])
    reference = with_graph(
        gcn(OLD).fit(IDS[:100], Y[:100]), GRAPH.subgraph(range(50, 150))
    )
    tomorrow = Graph(GRAPH.adjacency).subgraph(range(50, 150))
    assert_allclose(
        with_graph(today, tomorrow).predict_proba(frame[100:]),
        reference.predict_proba(IDS[100:]),
        atol=1e-6,
    )


def test_what_cannot_move_is_refused_by_name():
    pipe = make_pipeline(
        GraphFourierTransform(graph=OLD.adjacency), LogisticRegression()
    )
    with pytest.raises(NotFittedError):
        with_graph(pipe, GRAPH)
    with pytest.raises(ValueError, match=r"GraphFourierTransform \("):
        with_graph(
            pipe.fit(OLD.features.T, np.arange(OLD.features.shape[1]) % 2), GRAPH
        )
    with pytest.raises(ValueError, match="builds its own graph"):
        with_graph(gcn(NeighborsGraph()).fit(GRAPH.features, Y), GRAPH)
    with pytest.raises(ValueError, match="holds no skgraph estimator"):
        with_graph(LogisticRegression().fit(GRAPH.features, Y), GRAPH)
    with pytest.raises(ValueError, match="needs the new nodes and their edges"):
        with_graph(pipe, NeighborsGraph())
    with pytest.raises(ValueError, match="must have none"):
        with_graph(gcn(GRAPH.adjacency).fit(GRAPH.features, Y), GRAPH)


def test_the_new_graph_needs_the_same_columns():
    table = pd.DataFrame(GRAPH.features).add_prefix("x")
    model = gcn(Graph(GRAPH.adjacency, features=table)).fit(IDS, Y)
    for other in None, GRAPH.features[:, :3], table.add_prefix("other"):
        with pytest.raises(ValueError, match="same columns"):
            with_graph(model, Graph(GRAPH.adjacency, features=other))


@dataclass(kw_only=True, repr=False, eq=False)
class NeighbourSum(TransformerMixin, NodeEstimator):
    graph: object = None
    can_move: bool = True

    def fit(self, X, y=None):
        assert y is None
        self._read_nodes(X, reset=True)
        return self

    def transform(self, X):
        graph = self._read_nodes(X, reset=False).graph
        return graph.adjacency @ graph.features

    def _why_bound_to_graph(self):
        return None if self.can_move else "it says so"


@pytest.mark.parametrize("inner", [None, OLD, OLD.adjacency], ids=type)
def test_our_steps_in_a_preprocessor_follow_their_owner(inner):
    def summed(graph):
        return Graph(graph.adjacency, features=graph.adjacency @ graph.features)

    steps = make_pipeline(NeighbourSum(graph=inner), StandardScaler())
    nested = gcn(OLD, preprocessor=steps).fit(IDS[:100], Y[:100])
    reference = gcn(summed(OLD), preprocessor=StandardScaler()).fit(IDS[:100], Y[:100])
    assert_allclose(
        with_graph(nested, GRAPH).predict_proba(IDS),
        with_graph(reference, summed(GRAPH)).predict_proba(IDS),
    )


def test_one_column_is_a_feature_in_cloned_steps_and_their_graph_stays_plain():
    graph = Graph(GRAPH.adjacency, features=GRAPH.features[:, :1])
    model = gcn(graph, preprocessor=make_union(GraphFilter(samples="nodes")))
    stored = pickle.dumps(model.fit(IDS, Y))
    assert b"skgraph._base" not in stored
    assert_array_equal(pickle.loads(stored).predict(IDS), model.predict(IDS))
    inner = model.preprocessor_.transformer_list[0][1].graph_
    assert gcn(inner).fit(IDS, Y).form_ == "ids"


def test_a_preprocessor_that_cannot_follow_is_named():
    model = gcn(GRAPH, preprocessor=NeighbourSum(can_move=False)).fit(IDS, Y)
    with pytest.raises(ValueError, match="preprocessor holds NeighbourSum"):
        with_graph(model, OLD)
    with pytest.raises(ValueError, match="before there is a graph"):
        gcn(NeighborsGraph(), preprocessor=NeighbourSum()).fit(GRAPH.features, Y)
    with pytest.raises(ValueError, match="has another graph"):
        gcn(GRAPH, preprocessor=NeighbourSum(graph=OLD)).fit(IDS, Y)
