"""Time to a validation accuracy with Defferrard's network, on a part of MNIST."""

from dataclasses import replace

import numpy as np

from benchmarks.harness.measure import Contender
from benchmarks.harness.to_score import Job, ToScore
from benchmarks.neural.signal_accuracy import load_mnist

N_TRAIN, N_VAL = 3000, 1000
CONTENDERS = [
    Contender("skgraph", "benchmarks.neural.signal_skgraph:validation", "skgraph"),
    Contender("PyG by hand, bfloat16", "benchmarks.neural.signal_pyg:restructured"),
    Contender("PyG, ChebConv", "benchmarks.neural.signal_pyg:stock", "tutorial"),
]


def load():
    """Return the data, and the edges and clusters of each level."""
    from skgraph import Graph
    from skgraph.graph import coarsen

    data = load_mnist()
    graph, levels = Graph(data.adjacency), []
    rng = np.random.RandomState(np.random.RandomState(0).randint(2**31))  # as in fit
    for _ in range(2):
        entries = graph.adjacency.tocoo()
        graph, clusters = coarsen(graph, 2, random_state=rng)
        edges, keep = np.array(entries.coords, np.int64), entries.row != entries.col
        levels.append((edges[:, keep], entries.data[keep].astype(np.float32), clusters))
    rows = np.append(data.train[:N_TRAIN], data.val[:N_VAL])
    train, val = np.split(np.arange(len(rows)), [N_TRAIN])
    few = {"signals": data.signals[rows], "y": data.y[rows], "test": None}
    return replace(data, train=train, val=val, **few), levels


CASES = [
    ToScore(
        name="signals-mnist",
        title="ChebNet of order 12 with pooling, 3,000 images of MNIST",
        load=load,
        job=Job(
            settings={"order": 12},
            contenders=CONTENDERS,
            max_epochs=6,
            n_seeds=1,
            has_schedule=True,
        ),
        speedup=2.5,
        shows_default=False,
    )
]
