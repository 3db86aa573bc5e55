"""Shared neighbours and short paths, in the graph without types and directions."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from skgraph._compiled.graph.history import timed_path_sums
from skgraph._compiled.jit import frozen
from skgraph._compiled.nn.pairs import HUB, N_PATH_SUMS
from skgraph.features._history.reader import N_LATEST, Reader
from skgraph.features._history.timeline import Events, earliest
from skgraph.features._pairs.paths import PathSums, weights_at
from skgraph.graph import Graph
from skgraph.graph._operators import loopless_weights
from skgraph.graph._sorting import pair_order, run_starts

NAMES = [
    "common_neighbors",
    "adamic_adar",
    "resource_allocation",
    "paths_of_3",
    "resource_allocation_3",
    "jaccard",
    "preferential_attachment",
]
"""The first `N_PATH_SUMS` do not depend on the ends' degrees."""


def structure(
    reader: Reader, pairs: np.ndarray, times: np.ndarray | None
) -> np.ndarray:
    """Return the columns of `NAMES` for pairs of positions in the whole graph."""
    if times is None:
        found = reader.keep(structure, lambda: _static(reader.graph))(pairs)
    else:
        sums = reader.keep(structure, lambda: _timed(reader, times.dtype))
        found = sums(frozen(pairs, np.int64), frozen(times))
    common, (first, second) = found[:, 0], found[:, N_PATH_SUMS:].T
    jaccard = common / (first + second - common).clip(1)
    return np.column_stack([found[:, :N_PATH_SUMS], jaccard, first * second])


def _static(graph: Graph) -> Callable[..., np.ndarray]:
    weights = loopless_weights(graph, "both")
    arrays = np.ones(weights.nnz), weights.indices, weights.indptr
    links, degrees = sparse.csr_array(arrays, weights.shape), np.diff(weights.indptr)
    shares = np.column_stack([1 / np.log(degrees.clip(2)), 1 / degrees.clip(1)])
    paths = PathSums(links, shares)

    def sums(pairs: np.ndarray) -> np.ndarray:
        out, (order, ends) = (
            np.empty((len(pairs), N_PATH_SUMS + 2)),
            paths.grouped(pairs),
        )
        out[order, :N_PATH_SUMS] = paths.of(ends)
        out[:, N_PATH_SUMS:] = degrees[pairs] - weights_at(links, *pairs.T)[:, None]
        return out

    return sums


def _timed(reader: Reader, dtype: np.dtype) -> Callable[..., np.ndarray]:
    """Two nodes are linked from the first edge between them, of any relation."""
    graph, parts = reader.graph, []
    for r in graph._relations:
        ends = (
            r.sources + graph._node_set(r.source_type).start,
            r.targets + graph._node_set(r.target_type).start,
        )
        firsts = np.flatnonzero(run_starts(*ends) & (ends[0] != ends[1]))
        met = (
            np.full(len(firsts), earliest(dtype))
            if r.times is None
            else r.times[firsts]
        )
        parts += [(a[firsts], b[firsts], met) for a, b in (ends, ends[::-1])]
    nodes, neighbors, met = map(np.concatenate, zip(*parts, strict=True))
    order = pair_order(nodes, neighbors)
    firsts = np.flatnonzero(run_starts(nodes[order], neighbors[order]))
    met, order = np.minimum.reduceat(met[order], firsts), order[firsts]
    indptr = nodes[order].searchsorted(np.arange(graph.n_nodes + 1))
    keys = np.concatenate([reader.keys(name) for name in graph.node_types])
    links = Events(
        indptr, neighbors[order].astype(np.int32), np.arange(len(met)), met, keys
    )
    orders = (links.neighbors, met), (links.by_node.neighbors, links.by_node.times)
    return partial(timed_path_sums, indptr, *orders, (HUB, N_LATEST))
