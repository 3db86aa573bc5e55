"""Gross outliers among signals, such as the -9999 that stands for a failed reading.

A reading's score is its distance from its node's median, in median absolute
deviations. Heavy tails, as of rain, rise step by step; outliers lie beyond a wide
empty range of scores. Readings that their neighbours bear out are real, however far.
"""

from typing import Any

import numpy as np

from skgraph.graph import Graph
from skgraph.graph._laplacians import laplacian

Fences = dict[str, Any]
"""Each node's ``centres`` and ``spreads``, and the ``limit`` of the usual scores."""

_LEAST_LIMIT = 12.0  # eight standard deviations of a Gaussian
_JUMP = 3.0
_MOST_OUTLIERS = 0.2
_ENOUGH_READINGS = 20
_RARE_ROWS = 0.02


def learn_fences(signals: np.ndarray, graph: Graph) -> Fences:
    """Return what is usual in signals that have a column for each node."""
    centres, spreads = _centres_and_spreads(signals)
    scores = np.abs(signals - centres) / spreads
    high = np.sort(scores[scores > _LEAST_LIMIT / _JUMP])
    limits = np.r_[_LEAST_LIMIT, _JUMP * high]
    fences = {"centres": centres, "spreads": spreads, "limit": float(limits[-1])}
    most = max(_MOST_OUTLIERS * np.count_nonzero(~np.isnan(scores)), 1)
    for place in np.flatnonzero(high > limits[:-1])[::-1]:
        if len(high) - place > most:
            break
        rows, nodes = np.nonzero(scores > limits[place])
        # Judged together, since a few faults will be neighbours by chance.
        new = scores[rows, nodes] <= fences["limit"]
        support = _support(signals, scores, graph, rows[new], nodes[new])
        is_rare = len(np.unique(rows[new])) <= _RARE_ROWS * len(signals)
        if np.median(support) >= 1 / 3 and not is_rare:
            break
        fences["limit"] = float(limits[place])
    return fences


def without_outliers(
    signals: np.ndarray, graph: Graph, fences: Fences | None, *, at_fit: bool = False
) -> np.ndarray:
    """Return the signals with NaN for outliers; the same array if there are none.

    Later signals may leave the range seen at fit, as in another season. So a reading
    in them is kept if most of its neighbours are far out too. At the rim of such an
    event one neighbour is enough.
    """
    if fences is None:
        return signals
    scores = np.abs(signals - fences["centres"]) / fences["spreads"]
    rows, nodes = np.nonzero(scores > fences["limit"])
    if len(rows) and not at_fit:
        support = _support(signals, scores, graph, rows, nodes)
        has_event = np.isin(rows, rows[support > 1 / 2])
        is_alone = support <= np.where(has_event, 0, 1 / 2)
        rows, nodes = rows[is_alone], nodes[is_alone]
    if len(rows):
        signals = signals.copy()
        signals[rows, nodes] = np.nan
    return signals


def moved_fences(fences: Fences, old: Graph, new: Graph, levels: np.ndarray) -> Fences:
    """Return fences around the levels of another graph's nodes."""
    places, spreads = old.nodes.get_indexer(new.nodes), fences["spreads"]
    # A new node may lie as far from its level as the old ones do from each other.
    unknown = max(spreads.max(), np.std(fences["centres"]))
    spreads = np.where(places < 0, unknown, spreads[places])
    return fences | {"centres": levels, "spreads": spreads}


def usual_range(signals: np.ndarray, graph: Graph) -> tuple[float, float]:
    """Return bounds a little beyond all but the outliers; infinite without any."""
    kept = without_outliers(signals, graph, learn_fences(signals, graph), at_fit=True)
    low, high = float(np.nanmin(kept)), float(np.nanmax(kept))
    if kept is signals or low == high:
        return -np.inf, np.inf
    return low - (high - low) / 2, high + (high - low) / 2


def _centres_and_spreads(signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ordered, counts = np.sort(signals, axis=0), (~np.isnan(signals)).sum(axis=0)
    nodes = np.arange(len(counts))
    lower, upper = ordered[(counts - 1) // 2, nodes], ordered[counts // 2, nodes]
    level = (
        np.median(np.r_[lower[counts > 0], upper[counts > 0]]) if counts.any() else 0
    )
    # Of two readings one may be the outlier, so their mean will not do.
    centres = np.where(abs(lower - level) < abs(upper - level), lower, upper)
    between = _typical(np.abs(centres - level))

    ordered -= centres
    np.abs(ordered, out=ordered)
    pooled = _typical(ordered[:, counts > 2]) or between or 1.0
    ordered.sort(axis=0)
    own = ordered[(counts - 1) // 2, nodes]
    # A quiet node is measured by the others, unless it is plainly in another unit.
    is_sure = (counts >= _ENOUGH_READINGS) & (own > 0)
    spreads = np.fmax(own, np.where(is_sure, np.minimum(pooled, 10 * own), pooled))
    spreads = np.where(counts > 2, spreads, max(pooled, between))
    return np.where(counts > 1, centres, level).astype(np.float64), spreads


def _typical(deviations: np.ndarray) -> float:
    """Return the median of the deviations that there are, or 0."""
    positive = deviations[deviations > 0]
    return float(np.quantile(positive, 0.5, method="lower")) if len(positive) else 0.0


def _support(
    signals: np.ndarray,
    scores: np.ndarray,
    graph: Graph,
    rows: np.ndarray,
    nodes: np.ndarray,
) -> np.ndarray:
    """Return for some readings the share of their neighbours' that are far out too.

    The very same value is no support, since that is how codes look. Where no
    neighbour has a reading, the median score of the whole signal stands for them.
    """
    edges = laplacian(graph, "combinatorial")[nodes].tocoo()
    own, other = (rows[edges.row], nodes[edges.row]), (rows[edges.row], edges.col)
    is_read = ~np.isnan(signals[other]) & (other[1] != own[1])
    agrees = (scores[other] > scores[own] / (2 * _JUMP)) & (
        signals[other] != signals[own]
    )
    counts = np.bincount(edges.row, is_read, len(rows))
    support = np.bincount(edges.row, agrees, len(rows)) / counts.clip(1)
    lone = counts == 0
    distinct, places = np.unique(rows[lone], return_inverse=True)
    ordered = np.sort(scores[distinct], axis=1)
    n_read = (~np.isnan(ordered)).sum(axis=1)
    medians = ordered[np.arange(len(distinct)), (n_read - 1) // 2]
    support[lone] = medians[places] > scores[rows[lone], nodes[lone]] / (2 * _JUMP)
    return support
