"""How much more alike the ends of sampled edges are than two random nodes."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._convert.tables import take_rows
from skgraph.graph._graph import Graph

_MOST_ENTRIES = 50_000  # of the adjacency, in a sample
_MOST_VALUES = 8_000_000  # in the rows that are gathered for a sample


class Sample(NamedTuple):
    """Edges other than self-loops; an undirected one is listed once."""

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def take(self, chosen: Any) -> Self:
        return type(self)(*(column[chosen] for column in self))

    def affordable(self, n_values: float) -> Self:
        """Thin the sample, given how many values all its edges would gather."""
        n_edges = len(self.weights)
        most = n_edges * _MOST_VALUES / max(n_values, 1)
        return self.take(_at_most(n_edges, int(most) + 1))

    def ends(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the distinct ends, and where each source and target is among them."""
        nodes, places = np.unique([self.sources, self.targets], return_inverse=True)
        first, second = places.reshape(2, -1)
        return nodes, first, second


def sample_edges(graph: Graph, rows: np.ndarray | None = None) -> Sample:
    """Return all edges, or a seeded sample; with ``rows``, of those among them."""
    adjacency = graph.adjacency
    if rows is None:
        entries = _at_most(adjacency.nnz, _MOST_ENTRIES)
    else:
        starts, stops = adjacency.indptr[rows], adjacency.indptr[rows + 1]
        totals = np.cumsum(stops - starts)
        # The fewer the rows, the more of their edges lead elsewhere.
        most = _MOST_ENTRIES * min(graph.n_nodes // len(rows), 20)
        chosen = _at_most(int(totals[-1]), most)
        entries = chosen + (stops - totals)[totals.searchsorted(chosen, "right")]
        entries = entries[np.isin(adjacency.indices[entries], rows)]
    indptr = adjacency.indptr
    sources = indptr.searchsorted(entries.astype(indptr.dtype), "right") - 1
    edges = Sample(sources, adjacency.indices[entries], adjacency.data[entries])
    return edges.take((np.not_equal if graph.directed else np.less)(*edges[:2]))


def target_similarity(
    graph: Graph, rows: np.ndarray, targets: np.ndarray
) -> tuple[Sample, np.ndarray]:
    """Return edges between labelled nodes, and the covariance of their targets."""
    if not len(rows):
        return Sample(rows, rows, np.zeros(0)), np.zeros(0)
    rows, places = np.unique(rows, return_index=True)
    edges, targets = sample_edges(graph, rows), targets[places]
    is_coded = targets.ndim == 1 and targets.dtype.kind != "f"
    if not is_coded:
        targets = _standardized(targets.reshape(len(rows), -1))
        edges = edges.affordable(2 * len(edges.weights) * targets.shape[1])
    first, second = rows.searchsorted(edges.sources), rows.searchsorted(edges.targets)
    if not is_coded:
        return edges, np.einsum("ij,ij->i", targets[first], targets[second])
    _, codes, counts = np.unique(targets, return_inverse=True, return_counts=True)
    shares, first, second = counts / len(codes), codes[first], codes[second]
    return edges, (first == second) - shares[first] - shares[second] + shares @ shares


def feature_similarity(graph: Graph, edges: Sample) -> tuple[Sample, np.ndarray]:
    """Return some of the edges, and the cosine of their ends' centred features."""
    table: Any = graph.features
    if table is None:
        return edges.take(slice(0)), np.zeros(0)
    is_sparse = sparse.issparse(table)
    n_columns = table.nnz / graph.n_nodes if is_sparse else table.shape[1]
    edges = edges.affordable(2 * len(edges.weights) * n_columns)
    nodes, first, second = edges.ends()
    table = take_rows(table, nodes)
    if is_sparse:
        table = table.astype(np.float64)
        table.data[~np.isfinite(table.data)] = 0
        table.data /= np.maximum(abs(table).max(axis=0).toarray().ravel(), 1e-300)[
            table.indices
        ]
    else:
        table = _standardized(_numbers(table))
    # Centring within the products keeps sparse features sparse.
    mean = table.mean(axis=0)
    shifts = table @ mean - mean @ mean / 2
    products = (table[first] * table[second]).sum(axis=1)
    norms = np.sqrt(np.maximum((table * table).sum(axis=1) - 2 * shifts, 1e-12))
    products -= shifts[first] + shifts[second]
    return edges, products / (norms[first] * norms[second])


def neighborhood_overlap(
    graph: Graph, edges: Sample, weigh: Callable[[np.ndarray], np.ndarray]
) -> tuple[Sample, np.ndarray]:
    """Return some of the edges, and the cosine of their ends' other weights."""
    adjacency = graph.adjacency
    indptr = adjacency.indptr
    edges = edges.affordable(sum((indptr[e + 1] - indptr[e]).sum() for e in edges[:2]))
    sides = []
    for ends in edges.sources, edges.targets:
        side = adjacency[ends]
        own = (np.repeat(e, np.diff(side.indptr)) for e in edges[:2])
        is_other = (side.indices != next(own)) & (side.indices != next(own))
        side.data = weigh(side.data) * is_other
        norms = np.sqrt((side * side).sum(axis=1))
        side.data /= np.repeat(np.where(norms > 0, norms, 1), np.diff(side.indptr))
        sides.append(side)
    expected = sides[0].sum(axis=1) * sides[1].sum(axis=1) / graph.n_nodes
    return edges, (sides[0] * sides[1]).sum(axis=1) - expected


def _at_most(n_items: int, most: int) -> np.ndarray:
    if n_items <= most:
        return np.arange(n_items)
    return np.unique(np.random.default_rng(0).integers(n_items, size=most))


def _numbers(table: np.ndarray | pd.DataFrame) -> np.ndarray:
    """Return the columns that hold real numbers, with NaN for missing values."""
    frame = pd.DataFrame(table).infer_objects()
    is_real = [dtype.kind in "biuf" for dtype in frame.dtypes]
    return frame.loc[:, is_real].to_numpy(np.float64, na_value=np.nan)


def _standardized(values: np.ndarray) -> np.ndarray:
    """Return columns with mean 0 and variance 1, and 0 for what is not finite."""
    is_known = np.isfinite(values)
    counts = np.maximum(is_known.sum(axis=0), 1)
    values = np.where(is_known, values, 0).astype(np.float64, copy=False)
    values /= np.maximum(np.abs(values).max(axis=0), 1e-300)
    values -= values.sum(axis=0) / counts
    values *= is_known
    deviations = np.sqrt(np.einsum("ij,ij->j", values, values) / counts)
    return values / np.where(deviations > 1e-12, deviations, np.inf)
