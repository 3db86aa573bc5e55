"""Time of an epoch of Defferrard's network, on the first images of MNIST."""

import numpy as np

from benchmarks.harness.measure import Contender, Race
from benchmarks.neural.signal_accuracy import load_mnist

N_BATCHES = 24
CONTENDERS = [
    Contender("skgraph", "benchmarks.neural.signal_skgraph:epoch", "skgraph"),
    Contender("PyG, ChebConv", "benchmarks.neural.signal_pyg:stock"),
    Contender("PyG, restructured by hand", "benchmarks.neural.signal_pyg:restructured"),
]


def load():
    """Return signals, labels, the grid, and the edges and clusters of each level."""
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
    rows = data.train[: 100 * N_BATCHES]
    return data.signals[rows], data.y[rows], data.adjacency, levels


CASES = [
    Race(
        name=f"signals-order-{order}",
        title=f"ChebNet of order {order} with pooling, {N_BATCHES} batches of MNIST",
        load=load,
        contenders=CONTENDERS,
        settings={"order": order, "n_batches": N_BATCHES},
        warm_up={"n_batches": 1},
        speedup=5,
        score="mean loss",
    )
    for order in (24, 12)
]
