import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import logit
from sklearn.decomposition import PCA
from torch_geometric.nn import GraphConv

from skgraph import GNNClassifier, GNNRegressor, Graph, NeighborsGraph, plot, with_graph
from tests.graphs import communities

GRAPH, Y = communities()
IDS, X, BARE = GRAPH.ids(), GRAPH.features, Graph(GRAPH.adjacency)
FRAME = pd.DataFrame(X, columns=list("abcdefgh")).rename_axis("node")


def fit(graph=GRAPH, X=IDS, y=Y, kind=GNNClassifier, **params):
    params = {"max_epochs": 20, "hidden_units": 16, "random_state": 0} | params
    return kind(graph=graph, **params).fit(X, y)


def planted():
    """Hubs with eight leaves each; two leaves of every other hub carry a flag."""
    rng, hubs = np.random.default_rng(0), [f"hub {i}" for i in range(120)]
    edges = [(hub, f"{hub}.{leaf}") for hub in hubs for leaf in range(8)]
    nodes = hubs + [leaf for _, leaf in edges]
    features = pd.DataFrame(rng.normal(size=(len(nodes), 4)), nodes).add_prefix("noise")
    flagged = {h: {f"{h}.{i}" for i in rng.choice(8, 2, False)} for h in hubs[::2]}
    features["flag"] = features.index.isin(set().union(*flagged.values())) * 1.0
    return Graph.from_edges(edges, features=features), hubs, flagged


@pytest.mark.parametrize("conv", ["gcn", "sage", "gat", "gin", "appnp", GraphConv])
def test_planted_neighbours_and_their_feature_come_first(conv):
    graph, hubs, flagged = planted()
    y = ["yes" if hub in flagged else "no" for hub in hubs]
    model = fit(graph, hubs[:100], y[:100], conv=conv, max_epochs=60)
    for hub in hubs[100::2]:
        assert model.explain(hub).target == model.predict([hub])[0]
        explanation = model.explain(hub, target="yes")
        assert (explanation.node, explanation.target) == (hub, "yes")
        assert set(explanation.neighbors.index[:2]) == flagged[hub]
        assert explanation.neighbors.iloc[1] > 0
        assert explanation.features.index[0] == "flag"


@pytest.mark.parametrize("conv", ["gcn", "chebyshev", "gcnii", "arma"])
def test_effects_add_up_to_the_change_in_logits(conv):
    model = fit(conv=conv, scale_features=False, max_epochs=5, norm="batch")
    blank = with_graph(model, Graph(GRAPH.adjacency, features=0 * X))
    change = logit(model.predict_proba([7])[0, 1]) - logit(
        blank.predict_proba([7])[0, 1]
    )
    explanation = model.explain(7, target=1)
    assert_allclose(explanation.own + explanation.neighbors.sum(), change, 0.03, 0.01)
    assert_allclose(explanation.features.sum(), change, 0.03, 0.01)


def test_a_linear_regressor_is_explained_exactly():
    y = pd.DataFrame({"other": X[:, 0], "price": 100 * X[:, 1]})
    params = {"n_layers": 1, "self_term": False, "scale_features": False}
    model = fit(y=y, kind=GNNRegressor, **params)
    explanation = model.explain(7, target="price")
    assert set(explanation.neighbors.index) == set(GRAPH.adjacency[[7]].indices)
    for node, effect in explanation.neighbors.head(3).items():
        without = Graph(GRAPH.adjacency, features=X * (node != IDS))
        change = model.predict([7]) - with_graph(model, without).predict([7])
        assert_allclose(effect, change[0, 1], rtol=1e-3)


def test_all_forms_of_x_agree():
    expected = fit().explain(7).neighbors
    in_frame, in_matrix = fit(BARE, FRAME), fit(BARE, X)
    in_sparse = fit(Graph(GRAPH.adjacency, features=sparse.csr_array(X)))
    for found in in_frame.explain(7), in_matrix.explain(7, X), in_sparse.explain([7]):
        assert_allclose(found.neighbors[expected.index], expected, atol=1e-4)
    assert set(in_frame.explain(7, FRAME[5:9]).features.index) == set(FRAME)
    with pytest.raises(ValueError, match="Pass X"):
        in_matrix.explain(7)


def test_a_new_row_of_a_table_is_explained_by_training_rows():
    model = fit(NeighborsGraph(4), X[:100], Y[:100], n_layers=1)
    explanation = model.explain(3, X[100:])
    assert explanation.target == model.predict(X[100:])[3]
    assert len(explanation.neighbors) == 4
    assert explanation.neighbors.index.max() < 100
    with pytest.raises(ValueError, match="number of a row"):
        model.explain("n3", X[100:])


def test_features_are_named_as_the_network_sees_them():
    assert set(fit(preprocessor=PCA(2)).explain(7).features.index) == {"pca0", "pca1"}
    assert "triangles" in fit(BARE, conv="sage").explain(7).features
    assert 7 in fit(BARE).explain(7).features
    labels = pd.DataFrame({"own": Y[7] == Y, "other": Y[7] != Y})
    model = fit(y=labels)
    assert model.explain(7).target == labels.columns[model.predict_proba([7]).argmax()]


@pytest.mark.parametrize(
    ("node", "target", "message"),
    [(999, None, "999"), ([1, 2], None, "one node"), (1, "x", "none of 0, 1, 2")],
)
def test_bad_questions_are_refused(node, target, message):
    with pytest.raises(ValueError, match=message):
        fit(max_epochs=1).explain(node, target=target)


def test_the_plot_shows_names_as_text():
    graph = Graph(GRAPH.adjacency, features=FRAME.add_prefix("$^").add_suffix("^$"))
    explanation = fit(graph).explain(7)
    ax = plot.explanation(explanation, k=3)
    ax.figure.canvas.draw()
    shown = [explanation.own, *explanation.neighbors[:3], *explanation.features[:3]]
    assert_allclose([bar.get_width() for bar in ax.patches], shown)
    assert ax.get_yticklabels()[4].get_text() == explanation.features.index[0]
    plt.close(ax.figure)
