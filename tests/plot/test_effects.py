import matplotlib.pyplot as plt
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skgraph import GNNClassifier, Graph, plot
from skgraph.datasets import make_payments
from tests.graphs import communities

GRAPH, Y = communities()
NAMES = [f"$^{i}^$" for i in range(len(Y))]


@pytest.fixture(scope="module")
def model():
    table = pd.DataFrame(GRAPH.features, NAMES).add_prefix("$^").add_suffix("^$")
    graph = Graph(
        GRAPH.adjacency, features=table.assign(kind=["$^$", "_"] * (len(Y) // 2))
    )
    model = GNNClassifier(graph=graph, max_epochs=10, correct_and_smooth=False)
    return model.set_params(random_state=0).fit(NAMES, Y)


def texts(ax):
    return [text.get_text() for text in ax.texts]


def test_the_bars_and_the_neighbourhood_show_effects_and_names_as_text(model):
    found = model.explain(NAMES[7])
    ax = plot.explanation(found, k=3, labels={found.neighbors.index[0]: "$^$"})
    shown = [found.own, *found.neighbors[:3], *found.features[:3]]
    assert_allclose([bar.get_width() for bar in ax.patches], shown)
    assert ax.get_yticklabels()[4].get_text() == found.features.index[0]
    around = ax.figure.axes[1]
    assert {NAMES[7], *found.neighbors.index[:3], "$^$"} <= set(texts(around))
    assert set(shown[:4]) <= set(around.collections[-1].get_array())
    plot.explanation(found, k=20, labels=Y, ax=plt.subplots(2)[1][0])
    with pytest.raises(ValueError, match="index=ids"):
        plot.explanation(found, labels=pd.Series(Y))


def test_importance(model):
    found = model.explain(NAMES[:4])
    ax = plot.importance(found, k=3)
    assert_allclose([bar.get_width() for bar in ax.patches], found.importance[:3])
    with pytest.raises(TypeError, match=r"explanations\[0\]"):
        plot.explanation(found)
    with pytest.raises(TypeError, match=r"model.explain\(\)"):
        plot.importance(found[0])


def test_the_picture_of_a_timed_row_has_only_earlier_events():
    data = make_payments(60, n_shops=15, random_state=0)
    X, y = data.labels[["user", "at"]], data.labels["fraud"]
    params = {"node_type": "user", "n_layers": 1, "max_epochs": 2}
    found = GNNClassifier(graph=data.graph, **params).fit(X, y).explain(X.iloc[0])
    paid = data.payments[data.payments["user"] == found.node]
    past = paid[paid["at"] < found.time]
    assert len(past) < len(paid)
    around = plot.explanation(found, k=20).figure.axes[1]
    assert set(texts(around)) == {found.node, *past["shop"]}
    assert len(around.collections[0].get_segments()) == len(past)


def test_a_node_without_edges():
    graph = Graph([[0, 1, 0], [1, 0, 0], [0, 0, 0]], features=[[1.0], [2], [3]])
    model = GNNClassifier(graph=graph, max_epochs=2).fit([0, 1], [0, 1])
    assert texts(plot.explanation(model.explain(2)).figure.axes[1]) == ["2"]
