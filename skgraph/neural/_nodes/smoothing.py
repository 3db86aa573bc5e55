"""Correct and smooth (Huang et al., 2021): spreading errors, and then labels."""

from functools import partial

import numpy as np
import pandas as pd
import torch

from skgraph._base.nodes import Nodes
from skgraph.graph import Graph
from skgraph.graph._operators import mean_operator
from skgraph.nn._ops.sparse import SparseMatrix, on_device, propagate

STRENGTH = 0.8
_N_EDGES = 256
_TOLERANCE = 1e-3
# An error counts half at a node whose walks end on a label this often, over 1 - alpha.
_DOUBT = 0.1


def correct_and_smooth(
    nodes: Nodes,
    predicted: np.ndarray,
    rows: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    alpha: float,
    *,
    smooth: bool,
) -> np.ndarray:
    """Improve what is ``predicted`` for all nodes by the ``truth`` at some ``rows``.

    The truth has NaN where it is unknown. Without ``smooth`` it only corrects. The
    rows count by their ``weights``, where other nodes count 1.
    """
    operator = mean_operator(nodes.graph, nodes.direction, True)
    spread = partial(_spread, on_device(operator, torch.device("cpu")), alpha)
    is_known = np.zeros(predicted.shape, dtype=bool)
    is_known[rows] = ~np.isnan(truth)
    known = np.zeros_like(predicted)
    known[rows] = np.nan_to_num(truth)

    counts = np.ones_like(predicted)
    counts[rows] = weights[:, None]

    # Each node takes the mean error of the labels it hears, damped if those are far.
    errors = spread(counts * np.where(is_known, known - predicted, 0))
    nearness = spread(counts * is_known) + (1 - alpha) * _DOUBT
    corrected = np.where(is_known, known, predicted + errors / nearness)
    if not smooth:
        return corrected
    return spread(counts * corrected.clip(0, 1)) / spread(counts)


def some_edges(graph: Graph) -> pd.DataFrame:
    """Return the ids at both ends of some edges, by which to know the graph again."""
    adjacency, ids = graph.adjacency, graph.nodes.to_flat_index()
    entries = np.unique(np.linspace(0, adjacency.nnz - 1, _N_EDGES).astype(np.intp))
    sources = adjacency.indptr.searchsorted(entries, side="right") - 1
    edges = {"source": ids[sources], "target": ids[adjacency.indices[entries]]}
    return pd.DataFrame(edges)[sources != adjacency.indices[entries]]


def has_most(graph: Graph, edges: pd.DataFrame) -> bool:
    """Tell whether a graph has most of those edges whose ends it has."""
    ids = graph.nodes.to_flat_index()
    ends = np.array([ids.get_indexer(column) for _, column in edges.items()])
    sources, targets = ends[:, (ends >= 0).all(axis=0)]
    return bool(len(sources) and (graph.adjacency[sources, targets] > 0).mean() > 0.5)


def _spread(operator: SparseMatrix, alpha: float, values: np.ndarray) -> np.ndarray:
    """Average over walks that go on with probability ``alpha`` at each step."""
    x = torch.tensor(values, dtype=torch.float32)
    restart = (1 - alpha) * x
    for _ in range(int(np.log(_TOLERANCE) / np.log(alpha)) + 1):
        x = propagate(operator, x, factor=alpha, plus=restart)
    return x.numpy()
