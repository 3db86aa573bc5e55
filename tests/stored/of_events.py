"""Tiny models of timed rows and of pairs."""

import skgraph
from skgraph.datasets import make_payments


def fitted_estimators():
    """Yield a name, an estimator, an input and the methods to call on it."""
    data = make_payments(30, n_shops=4, random_state=0)
    timed = {"graph": data.graph, "windows": "30D", "label_delay": "7D"}

    X, y = data.labels[["user", "at"]], data.labels["fraud"]
    model = skgraph.NeighborhoodFeatures(**timed, node_type="user").fit(X, y)
    yield "neighborhood-timed", model, X[-8:], ["transform"]

    paid = data.payments[::10]
    X, y = paid[["user", "shop", "at"]], paid["amount"]
    yield "pairs-timed", skgraph.PairFeatures(**timed).fit(X, y), X[-8:], ["transform"]

    pairs = [(i, (i * i + 1) % 9) for i in range(9)] + [(i, i + 1) for i in range(8)]
    model = skgraph.PairFeatures(graph=skgraph.Graph.from_edges(pairs, directed=True))
    yield "pairs", model.fit(pairs, [a % 3 for a, _ in pairs]), pairs, ["transform"]
