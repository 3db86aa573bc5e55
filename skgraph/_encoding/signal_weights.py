"""Signals as evidence of what the edge weights mean."""

import numpy as np

from skgraph.graph import Graph
from skgraph.graph._weighting import learn_weighting

MOST_SIGNALS = 64


def weighting_for(graph: Graph, signals: np.ndarray) -> dict[str, float]:
    """Return the weighting under which neighbours best predict each other.

    ``signals`` has a column for each node, and NaN for a missing value.
    """
    sample = signals[:: -(-len(signals) // MOST_SIGNALS)].T.astype(np.float64)
    return learn_weighting(graph, np.arange(graph.n_nodes), sample)
