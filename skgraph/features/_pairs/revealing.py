"""Edge features that give a pair's label away, although its own edge is hidden.

An end's sum without the pair's edge is that node's total less the edge's value. Trees
that learn the total from the node's other pairs can thus read the value.
"""

from dataclasses import replace

import numpy as np

from skgraph.features._history.plan import HistoryBlock
from skgraph.features._history.reader import Reader, is_backward
from skgraph.features._history.timeline import means
from skgraph.features._pairs.labels import PairLabels
from skgraph.graph._convert.spelling import find

_LEAST_DEPENDENCE = 0.5
_MOST_SAMPLED = 4000


def without_revealing(
    blocks: list[HistoryBlock], reader: Reader, labels: PairLabels
) -> list[HistoryBlock]:
    """Drop the aggregates of such features that would have held the pair's own edge."""
    revealing, kept = _revealing(reader, labels), []
    for block in blocks:
        step = block.steps[0]
        is_own = block.kind == "edges" and step.edge_type == labels.edge_type
        if is_own and (
            step.undoes(step) or is_backward(step) == (block.end == "target")
        ):
            rows = np.flatnonzero(~revealing[block.wanted[:, 2]])
            kept.append(
                replace(
                    block,
                    wanted=block.wanted[rows],
                    names=[block.names[i] for i in rows],
                )
            )
        else:
            kept.append(block)
    return [block for block in kept if block.names]


def _revealing(reader: Reader, labels: PairLabels) -> np.ndarray:
    """Mark the columns of the relation of which the labels are largely a function."""
    step = labels.steps[0]
    width = len(reader.schema.of_edges(step).names)
    rows = np.random.default_rng(0).permutation(len(labels.values))[:_MOST_SAMPLED]
    if not width or len(rows) < 2:
        return np.zeros(width, bool)
    sources = find(labels.sources[rows], reader.node_set(step.node_type).ids)
    targets = find(labels.targets[rows], reader.node_set(step.neighbor_type).ids)
    events = reader.events(step)
    spans = events.by_pair.before(*events.between(sources, targets), None)
    own = reader.aggregator("edges", step, is_pair=True).of(spans, means(width))
    is_edge = spans.counts[:, 0] > 0
    own, y = own[is_edge], labels.values[rows[is_edge]]
    least = max(_LEAST_DEPENDENCE, 4 / np.sqrt(max(len(y), 1)))  # beyond chance
    return _dependence(own, y) > least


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
