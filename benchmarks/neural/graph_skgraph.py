"""Whole graphs with skgraph."""

import numpy as np

from skgraph import Graph, GraphClassifier


def prepare(data):
    pairs = zip(data.adjacencies, data.features, strict=True)
    return [Graph(adjacency, features=x) for adjacency, x in pairs], data.y


def validation(data, **params):
    graphs, y = prepare(data)
    train, val = ([graphs[i] for i in np.flatnonzero(m)] for m in (~data.val, data.val))
    model = GraphClassifier(**params).fit(train, y[~data.val])
    return np.mean(model.predict(val) == y[data.val])
