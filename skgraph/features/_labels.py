"""Columns that hold the known labels near a node, and never its own.

A mean over walks of two or three steps includes walks that return. Their weight is
worked out exactly, and taken away. What is left is a leave-one-out mean: nodes with
the same neighbours would differ by their own labels alone, which trees can learn.
So a mean of many labels gets as much noise as cross-fitting would give it. All nodes
are treated alike, with a label or without.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._compiled.graph.label_means import noisy_means, remove_own
from skgraph._compiled.jit import empty
from skgraph._io.storage import stored_part
from skgraph._linalg.product import multiply
from skgraph._validation.samples import Nodes
from skgraph.features._missing import presence
from skgraph.features._relations import Path, Relations, column_name, paths, steps
from skgraph.features._returns import return_probabilities
from skgraph.features._targets import read_target
from skgraph.graph import Graph
from skgraph.graph._operators import loopless_weights, transitions

MOST_HOPS = 3
_N_PROBES = 5


@stored_part
@dataclass(frozen=True, eq=False)
class KnownLabels:
    """The labels of some nodes, by id."""

    target_type: str
    outputs: list[str]
    nodes: pd.Index
    values: np.ndarray
    """A row for each node and a column for each output, with NaN for no label."""

    @classmethod
    def of(cls, nodes: Nodes, y: Any, target_type: str, unlabeled: Any) -> Self:
        """Read ``y``. A node that is listed several times gets its mean."""
        kind, outputs, values = read_target(y, nodes, target_type, unlabeled)
        means = pd.DataFrame(values).groupby(nodes.rows).mean().dropna(how="all")
        return cls(kind, outputs, nodes.graph.nodes[means.index], means.to_numpy())

    def names(self, relations: Relations, n_hops: int) -> list[str]:
        """Return the names of the `columns`."""
        return [column_name("count", (name,), "label") for name in relations] + [
            column_name("mean", path, output)
            for path in paths(relations, n_hops)
            for output in self.outputs
        ]

    def columns(self, graph: Graph, relations: Relations, n_hops: int) -> np.ndarray:
        """Return a row for each node of the graph."""
        rows = graph.nodes.get_indexer(self.nodes)
        counts = [_count(steps(graph, d), rows[rows >= 0]) for d in relations.values()]
        return np.column_stack([*counts, *self.means(graph, relations, n_hops)])

    def means(
        self, graph: Graph, relations: Relations, n_hops: int
    ) -> Iterator[np.ndarray]:
        """Yield, for each path, every node's means of the labels at its end."""
        rows, keys = graph.nodes.get_indexer(self.nodes), id_keys(graph.nodes)
        rows, values = rows[rows >= 0], self.values[rows >= 0]
        are_numbers, width = self.target_type == "continuous", values.shape[1]
        units = np.ones(width)
        if are_numbers:  # powers of two, by which division is exact
            units = 2.0 ** np.frexp(np.fmax.reduce(np.abs(values), initial=0))[1]
        terms, weight_columns = _terms(values / units, are_numbers, keys[rows])
        own = empty((graph.n_nodes, terms.shape[1]), np.float64)
        own[:], own[rows] = 0, terms

        # Taking away a node's own label needs double precision.
        operators = {
            name: transitions(loopless_weights(graph, direction), np.float64)
            for name, direction in relations.items()
        }
        sums: dict[Path, np.ndarray] = {(): own}
        for number, path in enumerate(paths(relations, n_hops)):
            sums = {p: s for p, s in sums.items() if len(p) >= len(path) - 1}
            others = sums[path] = multiply(operators[path[0]], sums[path[1:]])
            if len(path) == 1:
                counts = _count(steps(graph, relations[path[0]]), rows)
                shares = 1 / counts.clip(1).astype(np.float64)
            else:
                returns = return_probabilities(graph, *(relations[r] for r in path))
                others = remove_own(others, own, returns)
                shares = _shares(others, weight_columns).clip(1 / max(len(rows), 1))
            means = np.empty((graph.n_nodes, width))
            noise = shares, keys, number * width
            noisy_means(others, weight_columns, are_numbers, *noise, means)
            yield (means * units).astype(np.float32)


def id_keys(ids: pd.Index) -> np.ndarray:
    """Return 64 random bits for each id, which are the same in any graph."""
    values = ids.to_flat_index().to_numpy()
    if ids.inferred_type == "integer":
        with suppress(OverflowError):
            values = values.astype(np.int64)
    return pd.util.hash_array(values, categorize=False)


def _terms(
    values: np.ndarray, are_numbers: bool, keys: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return what is summed over walks, and which column has each output's weight.

    The labels come first, then any squares, the masks, and random signs.
    """
    masks, which = presence(values)
    values = np.nan_to_num(values)
    moments = np.hstack([values, values**2]) if are_numbers else values
    signs = 1.0 - 2.0 * ((keys[:, None] >> np.arange(_N_PROBES, dtype=np.uint64)) % 2)
    return np.hstack([moments, masks, signs]), moments.shape[1] + which


def _shares(sums: np.ndarray, weight_columns: np.ndarray) -> np.ndarray:
    """Estimate one over the effective number of labels: a random sign's variance."""
    signs = sums[:, -_N_PROBES:]
    weights = sums[:, np.unique(weight_columns)].max(axis=1).clip(1e-30)
    return np.einsum("ij,ij->i", signs, signs) / (_N_PROBES * weights**2)


def _count(weights: sparse.csr_array, rows: np.ndarray) -> np.ndarray:
    """Return each node's number of neighbours among ``rows``."""
    is_known = np.zeros((weights.shape[0], 1), np.float32)
    is_known[rows] = 1
    ones = np.ones(weights.nnz, np.float32), weights.indices, weights.indptr
    return multiply(sparse.csr_array(ones, weights.shape), is_known)[:, 0]
