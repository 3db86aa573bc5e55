"""The time and the memory of NeighborhoodFeatures."""

import gc
import tracemalloc
from dataclasses import replace
from functools import partial
from time import perf_counter

import numpy as np

from benchmarks.data import _from_bunch
from benchmarks.harness.measure import Contender, Race, isolated
from benchmarks.harness.tables import Verdict

RUNS = "benchmarks.features.features_runs"


def block_model(n_nodes):
    """Ten edges a node, skewed degrees, 30 columns, two classes, half of them known."""
    from skgraph.datasets import make_block_model

    bunch = make_block_model(
        n_nodes,
        n_classes=2,
        n_features=30,
        mean_degree=20,
        train_fraction=0.5,
        random_state=0,
    )
    data = _from_bunch(bunch)
    return replace(data, adjacency=data.adjacency.astype(np.float32))


class Million:
    name = "features-million"
    title = "All default columns for 1,000,000 nodes, 10,000,000 edges and 30 features"

    def report(self, options):
        return [isolated(_measure, 1_000_000)]


def _measure(n_nodes):
    """Count allocations, since building the graph has already set the peak RSS."""
    from skgraph import Graph, NeighborhoodFeatures
    from skgraph.graph import clear_cache

    def run(data, graph):
        model = NeighborhoodFeatures(graph=graph)
        model.fit(graph.ids(data.train), data.y[data.train])
        return model, model.transform(graph.ids())

    for size in 2000, n_nodes:  # the first compiles
        data = block_model(size)
        graph = Graph(data.adjacency, features=data.features)
        start = perf_counter()
        model, columns = run(data, graph)
        middle = perf_counter()
        for node in range(100):
            model.transform([[node * (size // 100)]])
        one = (perf_counter() - middle) / 100
    n_bytes = columns.nbytes
    del model, columns
    clear_cache()
    gc.collect()
    tracemalloc.start()
    run(data, graph)
    peak = tracemalloc.get_traced_memory()[1]
    return {
        "fit and transform": f"{middle - start:.1f} s",
        "one node afterwards": f"{1000 * one:.2f} ms",
        "output": f"{n_bytes / 1e6:,.0f} MB",
        "peak beside the graph": f"{peak / 1e6:,.0f} MB",
        "over the output": Verdict(2, peak <= 2 * n_bytes, f"{peak / n_bytes:.2f}"),
    }


def _race(name, speedup, peers):
    return Race(
        name=f"features-{name}",
        title=f"Neighbourhood features of 200,000 nodes, against {' and '.join(peers)}",
        load=partial(block_model, 200_000),
        contenders=[
            Contender("skgraph", f"{RUNS}:skgraph", "skgraph"),
            *(Contender(peer, f"{RUNS}:{peer.lower()}") for peer in peers),
        ],
        settings={"share": 1},
        warm_up={"share": 0.1},
        speedup=speedup,
        score="checksum",
    )


CASES = [
    _race("joins", 5, ["pandas", "polars"]),
    _race("products", 2, ["SciPy"]),
    Million(),
]
