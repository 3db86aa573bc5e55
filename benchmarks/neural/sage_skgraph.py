"""Sampled GraphSAGE with skgraph: the peers' architecture, and otherwise defaults."""

from benchmarks.neural.sage_speed import checked, probe
from skgraph import Graph, SAGEClassifier, SAGEEmbedder


def supervised(data, **params):
    graph, rows = Graph(data.adjacency, features=data.features), checked(data.val)
    model = SAGEClassifier(graph=graph, **params)
    model.fit(graph.ids(data.train), data.y[data.train])
    return model.score(rows, data.y[rows])


def unsupervised(data, **params):
    graph = Graph(data.adjacency, features=data.features)
    layers = {"n_layers": 2, "aggregator": "mean", "n_components": 128}
    model = SAGEEmbedder(graph=graph, **layers, **params)
    return probe(model.fit(graph.ids()).transform, data)
