"""Label spreading on a given graph, against scikit-learn with a sparse kernel."""

from functools import partial

import numpy as np

from benchmarks.data import load
from benchmarks.harness.measure import Contender, Race


def skgraph(data, *, device, alpha):
    from skgraph import Graph, LabelSpreading

    graph = Graph(data.adjacency)
    model = LabelSpreading(graph=graph, alpha=alpha)
    model.fit(graph.ids(data.train), data.y[data.train])
    return np.mean(model.predict(graph.ids(data.test)) == data.y[data.test])


def scikit_learn(data, *, device, alpha):
    from sklearn.semi_supervised import LabelSpreading

    model = LabelSpreading(lambda *_: data.adjacency, alpha=alpha, max_iter=1000)
    model.fit(np.zeros((len(data.y), 1)), np.where(data.train, data.y, -1))
    return np.mean(model.transduction_[data.test] == data.y[data.test])


CASES = [
    Race(
        name=f"spreading-{name}",
        title=f"Label spreading on {name}",
        load=partial(load, name),
        contenders=[
            Contender("skgraph", f"{__name__}:skgraph", "skgraph"),
            Contender("scikit-learn", f"{__name__}:scikit_learn"),
        ],
        settings={"alpha": 0.9},
        warm_up={},
        speedup=2,
    )
    for name in ("cora", "pubmed", "coauthor_cs")
]
