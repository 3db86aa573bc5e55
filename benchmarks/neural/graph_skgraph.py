"""Whole graphs with skgraph, doing the same work as `benchmarks.neural.graph_pyg`."""

from skgraph import Graph, GraphClassifier


def prepare(data):
    pairs = zip(data.adjacencies, data.features, strict=True)
    return [Graph(adjacency, features=x) for adjacency, x in pairs], data.y


def fit(prepared, **params):
    """Train, and return the mean loss of the last epoch."""
    model = GraphClassifier(scale_features=False, random_state=0, **params)
    return model.fit(*prepared).history_[-1, "train_loss"]
