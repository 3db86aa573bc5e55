"""Collections of graphs for the benchmarks, as plain arrays that either side takes."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from benchmarks.data import _adjacency, _path
from benchmarks.harness.measure import Skip


@dataclass(frozen=True)
class GraphSet:
    adjacencies: list  # symmetric, unweighted
    features: list  # one-hot node labels
    y: np.ndarray

    @property
    def val(self):
        """A mask of the quarter of the graphs that a race holds out."""
        return np.random.default_rng(0).permutation(len(self.y)) % 4 == 0


def load_graphs(name):
    if not (path := _path(name)):
        raise Skip(f"set SKGRAPH_TEST_DATA to a folder that holds {name}.npz.")
    with np.load(path) as file:
        adjacency, X, y = _adjacency(file), file["X"], file["y"].astype(np.int64)
        bounds = file["graph_id"].searchsorted(np.arange(len(y) + 1))
    spans = [slice(*span) for span in pairwise(bounds)]
    return GraphSet([adjacency[s, s] for s in spans], [X[s] for s in spans], y)
