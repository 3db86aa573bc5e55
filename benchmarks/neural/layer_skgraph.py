"""Any built-in layer with skgraph. It returns the test accuracy."""

import numpy as np

import skgraph
from skgraph import GNNClassifier, Graph


def fit_predict(data, *, kind=None, validate=False, random_state=0, **params):
    graph = Graph(data.adjacency, features=data.features)
    kind = getattr(skgraph, kind) if kind else GNNClassifier
    model = kind(graph=graph, random_state=random_state, **params)
    held_out = graph.ids(data.val), data.y[data.val]
    model.fit(graph.ids(data.train), data.y[data.train], None, *held_out * validate)
    return np.mean(model.predict(graph.ids(data.test)) == data.y[data.test])
