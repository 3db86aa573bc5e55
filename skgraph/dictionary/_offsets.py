"""The level of each node, around which its readings vary."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from skgraph.graph import Graph
from skgraph.graph._convert.ids import are_positions
from skgraph.graph._laplacians import laplacian

_SWEEPS = 10


def node_levels(values: np.ndarray, graph: Graph) -> np.ndarray:
    """Return the means of the columns, drawn together as far as they differ by chance.

    NaN is a missing value. A node with no readings gets the level of its neighbours.
    """
    is_missing = np.isnan(values)
    seen, filled = (~is_missing).astype(np.float64), np.where(is_missing, 0, values)
    counts, widths = seen.sum(axis=0), seen.sum(axis=1)
    level, is_known = filled.sum() / counts.sum(), counts > 0
    np.subtract(filled, level, out=filled, where=~is_missing)
    # A two-way analysis of variance. What moves a whole signal, such as the weather,
    # would otherwise pass for a difference between nodes that missed different rows.
    freedom = counts.sum() - is_known.sum() - np.count_nonzero(widths) + 1
    if freedom <= 0:
        return np.full(len(counts), level)
    sums, totals, excess = filled.sum(axis=0), filled.sum(axis=1), np.zeros(len(counts))
    for _ in range(_SWEEPS if is_missing.any() else 1):
        shifts = (totals - seen @ excess) / widths.clip(1)
        excess = (sums - shifts @ seen) / counts.clip(1)
    explained = shifts @ totals + excess @ sums
    within = max(np.vdot(filled, filled) - explained, 0) / freedom
    between = (counts @ excess**2 - within * (is_known.sum() - 1)) / counts.sum()
    if between <= 0:
        return np.full(len(counts), level)
    excess *= between / (between + within / counts.clip(1))
    return level + _extended(excess, is_known, graph)


def moved_levels(levels: np.ndarray, old: Graph, new: Graph) -> np.ndarray:
    """Return levels for another graph: a node that both have keeps its own."""
    places = old.nodes.get_indexer(new.nodes)
    # Graphs of different sizes that merely count their nodes have none in common.
    if old.n_nodes != new.n_nodes and all(are_positions(g.nodes) for g in (old, new)):
        places[:] = -1
    excess = np.where(places < 0, 0, levels[places] - levels.mean())
    return levels.mean() + _extended(excess, places >= 0, new)


def spread(signals: np.ndarray, levels: np.ndarray) -> float:
    """Return the root mean square around the levels, or 1 if that is 0."""
    count = signals.size - np.count_nonzero(np.isnan(signals))
    return (squared_error(signals, levels) / count) ** 0.5 or 1.0


def squared_error(signals: np.ndarray, levels: np.ndarray) -> float:
    """Return the sum of squares around the levels, leaving out the missing values."""
    errors = (signals - levels).ravel()
    errors[np.isnan(errors)] = 0
    return float(errors @ errors)


def _extended(excess: np.ndarray, is_known: np.ndarray, graph: Graph) -> np.ndarray:
    """Give each unknown node about its neighbours' mean; 0, far from any known."""
    if is_known.all():
        return excess
    rows = laplacian(graph, "combinatorial", "both")[~is_known]
    system = rows[:, ~is_known]
    degrees = np.where(system.diagonal() > 0, system.diagonal(), 1)
    system = system + sparse.diags_array(1e-3 * degrees)
    pull = -rows[:, is_known] @ excess[is_known]
    excess = excess.copy()
    excess[~is_known] = cg(system, pull, M=sparse.diags_array(1 / degrees))[0]
    return excess
