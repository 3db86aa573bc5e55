"""Tiny models of the estimators that train no network, on typed and later graphs."""

import numpy as np
import pandas as pd

import skgraph
from skgraph import Graph, with_graph


def fitted_estimators():
    """Yield a name, an estimator, an input and the methods to call on it."""
    ids, y = np.arange(12)[:, None], np.arange(12) % 2
    paid = pd.DataFrame({"user": np.r_[:12, :12], "shop": np.r_[y, 2 + ids[:, 0] // 4]})
    tables = {"shop": pd.DataFrame({"rating": [1.0, 4, 2, 5, 3]})}
    graph = Graph.from_tables(tables, {("user", "pays", "shop"): paid})
    users = {"graph": graph, "node_type": "user"}

    model = skgraph.GraphFilter(samples="nodes", **users)
    yield "filter-typed", model.fit(ids), ids, ["transform"]
    model = skgraph.LabelSpreading(**users).fit(ids[:6], y[:6])
    yield "spreading-typed", model, ids, ["predict_proba"]
    model = skgraph.FactorizationEmbedding(n_components=3, **users)
    model.set_params(graph=graph.subgraph({"user": range(10)})).fit(ids[:10])
    yield "factorization-moved", with_graph(model, graph), ids, ["transform"]
