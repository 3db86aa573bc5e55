"""Node classification with skgraph. Each function returns an accuracy."""

import numpy as np
from sklearn.model_selection import GridSearchCV

from skgraph import (
    ChebNetClassifier,
    GCNClassifier,
    GNNClassifier,
    Graph,
    SAGEClassifier,
)

CLASSIFIERS = {"gcn": GCNClassifier, "cheb": ChebNetClassifier, "sage": SAGEClassifier}


def fit_predict(data, *, conv, validate=False, random_state=0, **params):
    graph = Graph(data.adjacency, features=data.features)
    model = CLASSIFIERS[conv](graph=graph, random_state=random_state, **params)
    held_out = (
        {"X_val": graph.ids(data.val), "y_val": data.y[data.val]} if validate else {}
    )
    model.fit(graph.ids(data.train), data.y[data.train], **held_out)
    return np.mean(model.predict(graph.ids(data.test)) == data.y[data.test])


def validation(data, **params):
    """Train a peer's architecture, and leave all else to the defaults."""
    graph = Graph(data.adjacency, features=data.features)
    model = GNNClassifier(graph=graph, self_term=False, **params)
    model.fit(graph.ids(data.train), data.y[data.train])
    return np.mean(model.predict(graph.ids(data.val)) == data.y[data.val])


def search(data, *, grid, cv, on="val", **params):
    graph = Graph(data.adjacency, features=data.features)
    model, scored = ChebNetClassifier(graph=graph, **params), getattr(data, on)
    best = GridSearchCV(model, grid, cv=cv, error_score="raise")
    best.fit(graph.ids(data.train), data.y[data.train])
    return np.mean(best.predict(graph.ids(scored)) == data.y[scored])
