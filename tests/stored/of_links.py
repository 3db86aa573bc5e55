"""Models on pairs with types, times and low-pass filters, for the stored fixtures."""

import numpy as np

import skgraph
from skgraph.datasets import make_block_model, make_payments


def fitted_estimators():
    """Yield a name, an estimator, an input and the methods to call on it."""
    brief = {"n_components": 4, "max_epochs": 5, "random_state": 0}
    whole = make_payments(n_users=30, n_shops=20, random_state=0).graph
    graph, pairs, _ = skgraph.split_edges(whole, random_state=0)
    ids = np.array(pairs.iloc[:8, :2], dtype=str)
    model = skgraph.LinkPredictor(graph=graph, **brief).fit()
    yield "links-bipartite", model, ids, ["predict_proba"]
    nodes = skgraph.SpectralEmbedding(n_components=4)
    model = skgraph.EdgeEmbedder(nodes, graph=graph).fit()
    yield "edge-embedder-bipartite", model, ids, ["transform"]

    whole = make_block_model(24, n_classes=3, n_features=4, random_state=0).graph
    graph, pairs, _ = skgraph.split_edges(whole, random_state=0)
    model = skgraph.LinkPredictor(graph=graph, batch_size=16, **brief).fit()
    yield "links-hard-negatives", model, pairs[:8], ["predict_proba"]
