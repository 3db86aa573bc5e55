"""Node networks on later states of their graph."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skgraph import GNNClassifier, Graph, with_graph
from skgraph.datasets import make_block_model
from skgraph.neural._nodes import inference, near
from tests.neural.test_typed import PAYS, TEST, fitted, tables


@pytest.mark.parametrize("smooths", [False, True])
def test_a_model_without_features_places_new_nodes_by_their_neighbours(smooths):
    data = make_block_model(400, random_state=0)
    graph, y = Graph(data.graph.adjacency), data.target
    order = np.random.default_rng(0).permutation(400)
    old, new = order[:360], order[360:]
    params = {"max_epochs": 60, "correct_and_smooth": smooths, "random_state": 0}
    model = GNNClassifier(graph=graph.subgraph(old), **params).fit(
        old[:200], y[old[:200]]
    )
    refit = GNNClassifier(graph=graph, **params).fit(old[:200], y[old[:200]])
    small = pickle.loads(pickle.dumps(with_graph(model, None)))
    moved = with_graph(small, graph)
    assert moved.score(new, y[new]) >= 0.95 * refit.score(new, y[new]) > 0.7
    reordered = with_graph(moved, graph.subgraph(np.sort(old)))
    assert_allclose(reordered.predict_proba(old), model.predict_proba(old), atol=1e-5)
    with pytest.raises(ValueError, match="lacks most"):
        with_graph(small, Graph(graph.adjacency[order][:, order]))


@pytest.mark.parametrize("smooths", [False, True])
def test_a_typed_model_takes_new_users_and_shops(smooths):
    _, paid, y = tables()
    is_old = (paid["user"] < 300) & (paid["shop"] < 28)
    graph = Graph.from_tables({}, {PAYS: paid[is_old]})
    model = with_graph(fitted(graph, y, correct_and_smooth=smooths), None)
    assert with_graph(model, graph.extend(paid[~is_old])).score(TEST, y[TEST]) > 0.95
    other = paid.assign(shop=paid["shop"].to_numpy()[::-1])
    with pytest.raises(ValueError, match="lacks most"):
        with_graph(model, Graph.from_tables({}, {PAYS: other}))


@pytest.mark.parametrize("conv", ["gcn", "chebyshev", "sage", "gat", "gin", "arma"])
@pytest.mark.parametrize("is_plain", [True, False])
def test_a_small_request_on_a_new_graph_is_exact(conv, is_plain, monkeypatch):
    rng = np.random.default_rng(0)
    adjacency = sparse.random_array((3000, 3000), density=0.0005, random_state=rng)
    adjacency += sparse.diags_array(rng.integers(2, size=3000) / 2)
    adjacency = (adjacency + adjacency.T).sign() if is_plain else adjacency
    features = pd.DataFrame(rng.normal(size=(3000, 3)))
    graph, asked = Graph(adjacency, features=features), [2999, 5, 0]
    model = GNNClassifier(graph=graph, conv=conv, max_epochs=2, random_state=0)
    expected = model.fit(range(19), np.arange(19) % 2).predict_proba(asked)
    found = []
    monkeypatch.setattr(near, "MIN_EDGES", 0)
    monkeypatch.setattr(
        inference,
        "weights_near",
        lambda *given: found.append(near.weights_near(*given)) or found[-1],
    )
    moved = with_graph(model, Graph(adjacency, features=features))
    assert_allclose(moved.predict_proba(asked), expected, atol=1e-6)
    assert found[0].adjacency.nnz < adjacency.nnz / 2
