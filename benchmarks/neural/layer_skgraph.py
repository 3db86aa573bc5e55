"""Any built-in layer with skgraph. Each function returns the test accuracy."""

from functools import partial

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


like_peers = partial(
    fit_predict,
    scale_features=False,
    self_term=False,
    input_dropout=0.0,
    correct_and_smooth=False,
)
