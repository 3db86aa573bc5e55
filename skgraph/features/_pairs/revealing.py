"""Aggregates that give a pair's label away, although its own edge is hidden.

An end's sum without the pair's edge is that node's total less the edge's value. Trees
that learn the total from the node's other pairs can thus read the value. In the same
way a degree, or a mean over the neighbours, tells whether there is an edge at all.
"""

import numpy as np

from skgraph.features._history.plan import HistoryBlock
from skgraph.features._history.reader import Reader, is_backward
from skgraph.features._history.timeline import means
from skgraph.features._pairs.labels import PairLabels
from skgraph.graph._convert.spelling import find

_LEAST_ON_FEATURE, _LEAST_ON_EDGE = 0.5, 0.1  # the dependence that counts
_MOST_SAMPLED = 4000


def without_revealing(
    blocks: list[HistoryBlock], reader: Reader, labels: PairLabels
) -> list[HistoryBlock]:
    """Drop the revealing aggregates that would have held the pair's own edge.

    A block of counts that goes stays behind without names.
    """
    (is_edge_told, is_feature_told), kept = _told_by(reader, labels), []
    for block in blocks:
        step, rows = block.steps[0], None
        if step.edge_type == labels.edge_type and (
            step.undoes(step) or is_backward(step) == (block.end == "target")
        ):
            if is_edge_told:
                rows = np.arange(0)
            elif block.kind == "edges":
                rows = np.flatnonzero(~is_feature_told[block.wanted[:, 2]])
        kept.append(block if rows is None else block.take(rows))
    return [block for block in kept if block.names or block.kind == "counts"]


def _told_by(reader: Reader, labels: PairLabels) -> tuple[bool, np.ndarray]:
    """Tell whether the labels depend on there being an edge, and on which features.

    The first does no harm if ``fit`` has all the edges, since none is left to test.
    """
    step = labels.steps[0]
    events, width = reader.events(step), len(reader.schema.of_edges(step).names)
    order = np.random.default_rng(0).permutation(len(labels.values))
    sources = find(labels.sources, reader.node_set(step.node_type).ids)[order]
    targets = find(labels.targets, reader.node_set(step.neighbor_type).ids)[order]
    starts, stops = events.between(sources, targets)
    is_edge, y = starts < stops, labels.values[order]
    listed = [starts[is_edge]]
    if step.undoes(step):
        listed.append(events.between(targets[is_edge], sources[is_edge])[0])
    n_unlisted = len(events.by_pair.indptr) - 1 - len(np.unique(np.hstack(listed)))
    is_edge_told = n_unlisted > 0 and _depends(is_edge[:, None], y, _LEAST_ON_EDGE)[0]
    if not width:
        return is_edge_told, np.zeros(0, bool)
    rows = np.flatnonzero(is_edge)[:_MOST_SAMPLED]
    spans = events.by_pair.before(starts[rows], stops[rows], None)
    own = reader.aggregator("edges", step, is_pair=True).of(spans, means(width))
    return is_edge_told, _depends(own, y[rows], _LEAST_ON_FEATURE)


def _depends(columns: np.ndarray, outputs: np.ndarray, least: float) -> np.ndarray:
    """Mark the columns whose dependence in the first rows is also beyond chance."""
    columns, outputs = columns[:_MOST_SAMPLED], outputs[:_MOST_SAMPLED]
    return _dependence(columns, outputs) > max(least, 4 / np.sqrt(len(outputs) or 1))


def _dependence(columns: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Return each column's largest xi (Chatterjee, 2021) with any of the outputs."""
    found, size = np.zeros(columns.shape[1]), len(columns)
    orders = columns.argsort(axis=0, kind="stable")
    for y in outputs.T:
        ordered = np.sort(y)
        ranks, above = ordered.searchsorted(y, "right"), size - ordered.searchsorted(y)
        if spread := 2 * (above * (size - above)).sum():
            jumps = np.abs(np.diff(np.take(ranks, orders), axis=0)).sum(axis=0)
            found = np.maximum(found, 1 - size * jumps / spread)
    return found
