"""skgraph's side of the race on signals."""

from skgraph import ChebNetSignalClassifier


def validation(prepared, **params):
    data, _ = prepared
    model = ChebNetSignalClassifier(graph=data.adjacency, **params)
    model.fit(data.signals[data.train], data.y[data.train])
    return model.score(data.signals[data.val], data.y[data.val])
