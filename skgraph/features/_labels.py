"""Columns that hold the known labels near a node, and never its own.

A mean over walks of several steps includes walks that return. Their weight is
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
from skgraph.features._attributes import own_nodes
from skgraph.features._missing import presence
from skgraph.features._names import Column
from skgraph.features._relations import Path
from skgraph.features._targets import read_target
from skgraph.features._walks import Walks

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
        own = own_nodes(nodes.graph, nodes)
        return cls(kind, outputs, own.ids[means.index - own.start], means.to_numpy())

    def describe(self, paths: list[Path]) -> list[Column]:
        """Return the names and origins of the `columns`."""
        count = Column("label", kind="label")
        return [count.along("count", path) for path in paths if len(path) == 1] + [
            Column(output, kind="label").along("mean", path)
            for path in paths
            for output in self.outputs
        ]

    def columns(self, walks: Walks) -> np.ndarray:
        """Return a row for each node of the type."""
        rows = walks.ids.get_indexer(self.nodes)
        steps = (walks.step(path[0]) for path in walks.paths if len(path) == 1)
        counts = [_count(step, rows[rows >= 0]) for step in steps]
        return np.column_stack([*counts, *self.means(walks)])

    def means(self, walks: Walks) -> Iterator[np.ndarray]:
        """Yield, for each path, every node's means of the labels at its end."""
        rows, keys = walks.ids.get_indexer(self.nodes), id_keys(walks.ids)
        rows, values = rows[rows >= 0], self.values[rows >= 0]
        are_numbers, width = self.target_type == "continuous", values.shape[1]
        units = np.ones(width)
        if are_numbers:  # powers of two, by which division is exact
            units = 2.0 ** np.frexp(np.fmax.reduce(np.abs(values), initial=0))[1]
        terms, weight_columns = _terms(values / units, are_numbers, keys[rows])
        own = empty((len(keys), terms.shape[1]), np.float64)
        own[:], own[rows] = 0, terms

        sums: dict[Path, np.ndarray] = {}

        def summed(path: Path) -> np.ndarray:
            if path and path not in sums:
                sums[path] = multiply(walks.step(path[0]), summed(path[1:]))
            return sums.get(path, own)

        for number, path in enumerate(walks.paths):
            later = {p[1:] for p in walks.paths[number:]}
            sums = {p: kept for p, kept in sums.items() if p in later}
            others = summed(path)
            if len(path) == 1:
                counts = _count(walks.step(path[0]), rows)
                shares = 1 / counts.clip(1).astype(np.float64)
            else:
                others = remove_own(others, own, walks.returns(path, rows))
                shares = _shares(others, weight_columns).clip(1 / max(len(rows), 1))
            means = np.empty((len(keys), width))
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
