"""Tiny node networks on typed, timed and later graphs."""

import numpy as np
import pandas as pd

from skgraph import GNNClassifier, GNNRegressor, Graph, SAGEEmbedder, with_graph


def fitted_estimators():
    """Yield a name, an estimator, an input and the methods to call on it."""
    ids, y = np.arange(12)[:, None], np.arange(12) % 2
    paid = pd.DataFrame({"user": np.r_[:12, :12], "shop": np.r_[y, 2 + ids[:, 0] // 4]})
    paid = paid.assign(amount=np.arange(24.0) ** 2, by=["card", "cash", "card"] * 8)
    tables = {"user": pd.DataFrame({"age": np.arange(20, 32), "plan": ["a", "b"] * 6})}
    tiny = {"hidden_units": 4, "max_epochs": 3, "random_state": 0}
    graph = Graph.from_tables(tables, {("user", "pays", "shop"): paid})
    users = {"node_type": "user", **tiny}

    model = GNNClassifier(graph=graph, correct_and_smooth=True, **users)
    yield "network-typed", model.fit(ids[:8], y[:8]), ids, ["predict_proba"]
    model = SAGEEmbedder(graph=graph, n_components=3, **users)
    yield "embedder-typed", model.fit(ids), ids, ["transform"]

    log = {("user", "pays", "shop"): paid.assign(at=np.arange(24))}
    X = pd.DataFrame({"user": ids[:, 0], "at": 14 + ids[:, 0]})
    model = GNNRegressor(graph=Graph.from_tables(tables, log, time="at"), **users)
    yield "network-timed", model.fit(X, y), X, ["predict"]

    ring = Graph.from_edges(np.column_stack([ids, np.roll(ids, 1)]))
    model = GNNClassifier(graph=ring.subgraph(range(10)), **tiny).fit(ids[:8], y[:8])
    yield "network-moved", with_graph(model, ring), ids, ["predict_proba"]
