import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import logit
from sklearn.decomposition import PCA
from torch_geometric.nn import GraphConv, TransformerConv

from skgraph import (
    AutoNodeClassifier,
    AutoNodeRegressor,
    GNNClassifier,
    GNNRegressor,
    Graph,
    NeighborsGraph,
    with_graph,
)
from skgraph.datasets import make_block_model, make_payments
from tests.graphs import communities

GRAPH, Y = communities()
IDS, X, BARE = GRAPH.ids(), GRAPH.features, Graph(GRAPH.adjacency)
FRAME = pd.DataFrame(X, columns=list("abcdefgh")).rename_axis("node")
SHOP = make_payments(400, n_shops=20, random_state=0)
ROWS, FRAUD = SHOP.labels[["user", "at"]], SHOP.labels["fraud"]
COLUMNS = {"user.age", "user.plan", "shop.category", "shop.rating"}
COLUMNS |= {"pays.amount", "pays.channel"}
OTHERS = {"graph structure", "known labels"}


def fit(graph=GRAPH, X=IDS, y=Y, kind=GNNClassifier, **params):
    params = {"max_epochs": 20, "hidden_units": 16, "random_state": 0} | params
    return kind(graph=graph, **params).fit(X, y)


def planted(n_hubs=120):
    """Hubs with eight leaves each; two leaves of every other hub carry a flag."""
    rng, hubs = np.random.default_rng(0), [f"hub {i}" for i in range(n_hubs)]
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
    for found in in_frame.explain(7), in_matrix.explain(7, X), in_sparse.explain(7):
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
    [(999, None, "999"), ([], None, "at least one"), (1, "x", "none of 0, 1, 2")],
)
def test_bad_questions_are_refused(node, target, message):
    with pytest.raises(ValueError, match=message):
        fit(max_epochs=1).explain(node, target=target)


def assert_adds_up(explanations, expected):
    """``expected`` holds probabilities or numbers, from the estimator's own method."""
    is_number = explanations[0].probability is None
    found = explanations.prediction if is_number else explanations.probability
    assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
    change = explanations.prediction - explanations.base_value
    assert_allclose(explanations.features.sum(axis=1), change, atol=1e-6)
    by_node = [one.own + one.neighbors.sum() + one.rest for one in explanations]
    assert_allclose(by_node, change, atol=1e-4)


def auto(graph, X, y, kind=AutoNodeClassifier, **params):
    """Return an ensemble in which networks, trees and the linear model all count."""
    params |= {"max_trials": 4, "max_epochs": 25, "random_state": 0}
    model = kind(graph=graph, **params)
    with pytest.MonkeyPatch.context() as patch:
        evenly = lambda self, outputs, *_: np.full(len(outputs), 1 / len(outputs))  # noqa: E731
        patch.setattr("skgraph.neural._auto.scorer.Scorer.blend", evenly)
        return model.fit(X, y)


def test_many_nodes_give_tables_that_match_single_explanations():
    model = fit(Graph(GRAPH.adjacency, features=FRAME))
    many = model.explain([9, 7, 9])
    assert_adds_up(many, model.predict_proba([9, 7, 9]).max(axis=1))
    one = model.explain(7)
    assert_allclose(many.features.loc[7, one.features.index], one.features)
    assert_allclose(many.values[FRAME.columns], X[[9, 7, 9]])
    near = X[GRAPH.adjacency[[7]].indices].mean(axis=0)
    assert_allclose(many.neighbor_values.loc[7, FRAME.columns], near, rtol=1e-5)
    assert_allclose(one.to_frame().loc[FRAME.columns, "value"], X[7])
    assert_allclose(many.importance, many.features.abs().mean())
    assert many.to_frame()["target"].tolist() == model.predict([9, 7, 9]).tolist()
    assert pickle.loads(pickle.dumps(many))[1].own == one.own


def test_importance_takes_a_sample_and_finds_the_planted_column(monkeypatch):
    graph, hubs, flagged = planted()
    model = fit(graph, hubs, [hub in flagged for hub in hubs], max_epochs=60)
    monkeypatch.setattr("skgraph.neural._explanation.question._SAMPLE_SIZE", 30)
    found = model.explain()
    assert (len(found), set(found.target)) == (30, {True})
    assert model.explain(X=hubs[:30]).importance.index[0] == "flag"


def test_smoothing_is_put_down_to_the_known_labels():
    smoothed, plain = (
        fit(X=IDS[::2], y=Y[::2], correct_and_smooth=c) for c in (True, False)
    )
    found = smoothed.explain([7, 9], target=1)
    assert_adds_up(found, smoothed.predict_proba([7, 9])[:, 1])
    change = found.prediction - plain.explain([7, 9], target=1).prediction
    assert_allclose(found.features["known labels"], change)
    assert found[0].rest == pytest.approx(change[7])


@pytest.mark.parametrize("smooths", [False, True])
def test_the_base_value_of_a_trend_is_the_prediction_at_the_medians(smooths):
    x = np.random.default_rng(0).lognormal(0, 1.5, (len(Y), 2))
    y, medians = 5 + 3 * (GRAPH.adjacency @ x)[:, 0], np.sort(x, 0)[(len(x) - 1) // 2]
    graph = Graph(GRAPH.adjacency, features=x)
    model, plain = (
        fit(graph, IDS[20:], y[20:], GNNRegressor, correct_and_smooth=c)
        for c in (smooths, False)
    )
    assert model._trend is not None
    found = model.explain(IDS[:3])
    assert_adds_up(found, model.predict(IDS[:3]))
    usual = with_graph(plain, Graph(GRAPH.adjacency, features=0 * x + medians))
    assert_allclose(found.base_value, usual.predict(IDS[:3]), rtol=1e-3)


@pytest.mark.parametrize("form", ["ids", "frame", "matrix", "table"])
def test_an_ensemble_with_trees_adds_up_in_every_form(form):
    data = make_block_model(300, n_classes=3, n_features=3, random_state=0)
    table = pd.DataFrame(data.graph.features, columns=["a", "b.c", "d"])
    table["kind"] = np.array(["x", "y"])[(table.pop("d") > 0) * 1]
    graph, X = {
        "ids": (Graph(data.graph.adjacency, features=table), data.graph.ids()),
        "frame": (Graph(data.graph.adjacency), table.rename_axis("node")),
        "matrix": (Graph(data.graph.adjacency), data.graph.features),
        "table": (NeighborsGraph(5), table),
    }[form]
    model = auto(graph, X, data.target)
    assert sum(not hasattr(member, "net_") for member in model.estimators_) == 2
    found = model.explain([5, 3], X)
    assert_adds_up(found, model.predict_proba(X)[[5, 3]].max(axis=1))
    given = pd.DataFrame(X) if form == "matrix" else table
    assert set(found.importance.index) - OTHERS == set(given)
    assert (
        found.values[given.columns].to_numpy().tolist()
        == given.iloc[[5, 3]].to_numpy().tolist()
    )


def test_trees_point_at_the_neighbours_that_carry_the_flag():
    graph, hubs, flagged = planted(300)
    y = [10.0 * (hub in flagged) for hub in hubs]
    model = auto(graph, hubs, y, AutoNodeRegressor)
    assert_adds_up(model.explain(hubs[:2]), model.predict(hubs[:2]))
    model.weights_ = np.ones(1)
    for member in [m for m in model.estimators_ if not hasattr(m, "net_")]:
        model.estimators_ = [member]
        found = model.explain(hubs[0])
        assert found.features.index[0] == "flag"
        assert set(found.neighbors.index[:2]) == flagged[hubs[0]]


@pytest.mark.parametrize("conv", ["gcn", "rgcn", "gine"])
def test_a_typed_graph_is_explained_by_the_columns_of_all_tables(conv):
    model = fit(SHOP.graph, ROWS["user"], FRAUD, node_type="user", conv=conv)
    found = model.explain(["u3", "u5"])
    assert_adds_up(found, model.predict_proba(["u3", "u5"])[:, 1])
    assert set(found.importance.index) - OTHERS == COLUMNS
    paid, table = SHOP.payments.query("user == 'u3'"), found[0].to_frame()
    assert set(found[0].neighbors["shop"].index) == set(paid["shop"])
    assert table.loc["user.plan", "value"] == SHOP.users.loc["u3", "plan"]
    assert table.loc["pays.amount", "neighbor_value"] == pytest.approx(
        paid["amount"].mean()
    )
    with pytest.raises(ValueError, match="'user' nodes"):
        model.explain("s1")
    with pytest.raises(ValueError, match="without times"):
        model.explain(ROWS[:2])


@pytest.mark.parametrize("make", [fit, auto])
def test_timed_rows_are_explained_from_their_past_alone(make):
    model = make(SHOP.graph, ROWS, FRAUD, node_type="user")
    found = model.explain(ROWS[:3])
    assert_adds_up(found, model.predict_proba(ROWS[:3])[:, 1])
    assert found.features.index.tolist() == list(ROWS[:3].itertuples(False, None))
    assert set(found.importance.index) - OTHERS == COLUMNS

    row = ROWS.iloc[0]
    one = model.explain(row)
    past = with_graph(model, SHOP.graph.before(row["at"])).explain(row)
    assert (one.node, one.time) == tuple(row)
    pd.testing.assert_frame_equal(one.to_frame(), past.to_frame())
    pd.testing.assert_series_equal(one.neighbors, past.neighbors)
    paid = SHOP.payments[SHOP.payments["user"] == one.node]
    assert (paid["at"] >= one.time).any()
    assert set(one.neighbors["shop"].index) == set(paid["shop"][paid["at"] < one.time])
    with pytest.raises(ValueError, match="timed rows themselves"):
        model.explain("u3", ROWS)


def test_trees_on_a_typed_graph_point_at_the_shops_and_at_labelled_users():
    model = auto(SHOP.graph, ROWS["user"], FRAUD, node_type="user")
    model.estimators_ = [m for m in model.estimators_ if not hasattr(m, "net_")]
    model.weights_ = np.ones(2)
    found = model.explain(ROWS["user"][FRAUD][:10])
    assert found.features["known labels"].any()
    assert not any(one.rest for one in found)
    shops = pd.concat([one.neighbors["shop"] for one in found]).groupby(level=0).sum()
    shares = SHOP.payments.merge(SHOP.labels, on="user").groupby("shop")["fraud"].mean()
    assert set(shops.nlargest(2).index) == set(shares.nlargest(2).index)


@pytest.mark.parametrize("conv", ["gcn", "gine", "nnconv", "spline", TransformerConv])
def test_a_telling_column_of_the_edges_comes_first(conv):
    rng = np.random.default_rng(0)
    edges = pd.DataFrame({"source": np.arange(200), "target": 200 + np.arange(200)})
    edges = edges.assign(noise=rng.normal(size=200), amount=rng.normal(size=200))
    graph = Graph.from_edges(
        edges, edge_features=["noise", "amount"], features=rng.normal(size=(400, 2))
    )
    y = 3 * edges["amount"]
    model = fit(graph, edges["source"], y, GNNRegressor, conv=conv, max_epochs=60)
    found = model.explain(range(10))
    assert_adds_up(found, model.predict(range(10)))
    assert found.importance.index[0] == "edge.amount"
    assert np.corrcoef(found.features["edge.amount"], y[:10])[0, 1] > 0.9
    assert_allclose(found.neighbor_values["edge.amount"], edges["amount"][:10])


def test_a_linear_estimate_among_the_trees_columns_is_put_down_to_its_inputs():
    graph = make_block_model(400, n_features=3, random_state=0).graph
    y = 3 * graph.features[:, 1] + np.random.default_rng(0).normal(0, 0.3, 400)
    model = auto(graph, graph.ids(), y, AutoNodeRegressor)
    model.estimators_ = [m for m in model.estimators_ if not hasattr(m, "net_")]
    model.weights_ = np.ones(2)
    found = model.explain(range(30))
    assert_adds_up(found, model.predict(range(30)))
    assert found.importance[1] > 0.8 * found.importance.sum()
