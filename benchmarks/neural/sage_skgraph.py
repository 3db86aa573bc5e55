"""Sampled GraphSAGE with skgraph, doing the same work as `sage_pyg`."""

import numpy as np

from benchmarks.neural.sage_speed import N_CHECKED, probe
from skgraph import Graph, SAGEClassifier, SAGEEmbedder

ONE_EPOCH = {"max_epochs": 1, "scale_features": False, "random_state": 0}


def supervised(data, *, n_seeds, **params):
    graph = Graph(data.adjacency, features=data.features)
    seeds, rows = np.flatnonzero(data.train)[:n_seeds], np.flatnonzero(data.test)
    model = SAGEClassifier(graph=graph, weight_decay=0, **ONE_EPOCH, **params)
    model.fit(seeds, data.y[seeds])
    return model.score(rows[:N_CHECKED], data.y[rows[:N_CHECKED]])


def unsupervised(data, *, n_nodes, **params):
    data = data.first(n_nodes)
    graph = Graph(data.adjacency, features=data.features)
    # Glorot's initialisation is about twice PyG's, so this rate takes steps like its.
    params |= {
        "n_components": params["hidden_units"],
        "input_dropout": 0,
        "lr": 0.004,
        "smoothing": 0,
    }
    model = SAGEEmbedder(graph=graph, n_negatives=20, **ONE_EPOCH, **params)
    return probe(model.fit(graph.ids()).transform(np.arange(N_CHECKED)), data.y)
