"""Node classification with skgraph. Each function returns the test accuracy."""

from functools import partial

import numpy as np
from sklearn.model_selection import GridSearchCV

from skgraph import ChebNetClassifier, GCNClassifier, Graph, SAGEClassifier

CLASSIFIERS = {"gcn": GCNClassifier, "cheb": ChebNetClassifier, "sage": SAGEClassifier}


def fit_predict(data, *, conv, validate=False, random_state=0, **params):
    graph = Graph(data.adjacency, features=data.features)
    model = CLASSIFIERS[conv](graph=graph, random_state=random_state, **params)
    held_out = (
        {"X_val": graph.ids(data.val), "y_val": data.y[data.val]} if validate else {}
    )
    model.fit(graph.ids(data.train), data.y[data.train], **held_out)
    return np.mean(model.predict(graph.ids(data.test)) == data.y[data.test])


# The same work as the tuned peers: the features as given, and no input dropout.
like_peers = partial(
    fit_predict,
    scale_features=False,
    self_term=False,
    input_dropout=0.0,
    correct_and_smooth=False,
)


def search(data, *, grid, cv, **params):
    graph = Graph(data.adjacency, features=data.features)
    model = ChebNetClassifier(graph=graph, random_state=0, **params)
    best = GridSearchCV(model, grid, cv=cv, error_score="raise")
    best.fit(graph.ids(data.train), data.y[data.train])
    return np.mean(best.predict(graph.ids(data.test)) == data.y[data.test])
