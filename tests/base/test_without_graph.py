import pickle

import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from skgraph import GCNClassifier, NeighborhoodFeatures, with_graph
from skgraph.datasets import make_block_model

DATA = make_block_model(2000, n_features=32, random_state=0)
GRAPH, IDS, Y = DATA.graph, DATA.graph.ids()[:90], DATA.target[:90]
NETWORK = GCNClassifier(graph=GRAPH, hidden_units=4, max_epochs=3, random_state=0)


@pytest.mark.parametrize(
    "model",
    [
        NETWORK,
        GridSearchCV(NETWORK, {"n_layers": [1, 2]}, cv=2),
        make_pipeline(
            NeighborhoodFeatures(graph=GRAPH, n_components=0),
            DecisionTreeClassifier(),
        ),
    ],
)
def test_a_model_without_its_graph_is_small_and_waits_for_one(model):
    expected = model.fit(IDS, Y).predict_proba(GRAPH.ids())
    stored = pickle.dumps(with_graph(model, None))
    assert len(stored) < len(pickle.dumps(GRAPH)) / 5
    small = pickle.loads(stored)
    with pytest.raises(ValueError, match=r"with_graph\(model, graph\)"):
        small.predict(IDS)
    assert_array_equal(with_graph(small, GRAPH).predict_proba(GRAPH.ids()), expected)
    assert_array_equal(model.predict_proba(GRAPH.ids()), expected)
    with pytest.raises(ValueError, match="same columns"):
        with_graph(small, GRAPH.adjacency)
