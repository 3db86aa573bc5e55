"""The features of nodes or edges as a bounded number of dense columns."""

import warnings
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self
from uuid import uuid4

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from skgraph._compiled.threads import limit_blas
from skgraph._encoding.columns import ColumnEncoder
from skgraph._io.storage import stored_part
from skgraph._validation.samples import Nodes
from skgraph.features._names import Column
from skgraph.graph import Graph
from skgraph.graph._convert.ids import examples
from skgraph.graph._convert.tables import Table
from skgraph.graph._types.node_sets import NodeSet

MOST_KEPT = 128
_MOST_SAMPLED = 50_000


@stored_part
@dataclass(frozen=True, eq=False)
class NodeAttributes:
    """Encodes a table. If it is wide, a truncated SVD takes its widest parts."""

    encoder: ColumnEncoder
    is_kept: np.ndarray
    """Which encoded columns stay as they are."""
    axes: np.ndarray
    """What the other columns are multiplied by."""
    fill: np.ndarray
    """What stands for their missing values."""
    names: list[str]
    token: str
    """Tells the copies of this encoding from others, so that they share results."""

    @classmethod
    def learn(
        cls, table: Table, names: list[str] | None = None, most: int = MOST_KEPT
    ) -> Self:
        """Keep at ``most`` so many columns, and reduce the rest to half as many.

        ``names`` are for a matrix's columns.
        """
        encoder = ColumnEncoder.learn(table, is_float32=True)
        # All columns that come from one column of the user's stay, or none.
        widths = np.bincount(encoder.sources)[encoder.sources]
        fitting = [w for w in np.unique(widths) if (widths <= w).sum() <= most]
        is_kept = widths <= max(fitting, default=0)
        axes, fill = np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
        if not is_kept.all():
            axes, fill = _principal_axes(
                encoder.transform(table)[:, ~is_kept], most // 2
            )
        kept = [str(name) for name in compress(names or encoder.names, is_kept)]
        reduced = [f"svd{i}" for i in range(axes.shape[1])]
        return cls(encoder, is_kept, axes, fill, kept + reduced, uuid4().hex)

    @property
    def sources(self) -> list[Any]:
        """For each of the names, the user's column; None for those of the SVD."""
        kept = self.encoder.source_names[self.is_kept].tolist()
        return kept + [None] * self.axes.shape[1]

    def columns(self, kind: str, owner: str) -> tuple[Column, ...]:
        """Describe the outputs, as those of a node type or of a relation."""
        pairs = zip(self.names, self.sources, strict=True)
        return tuple(Column(name, "own", (), kind, owner, s) for name, s in pairs)

    def transform(self, table: Table) -> np.ndarray:
        """Return float32 columns, with NaN for missing values."""
        values = self.encoder.transform(table)
        if self.is_kept.all():
            return self._rounded(values)
        with limit_blas(1):
            reduced = _filled(values[:, ~self.is_kept], self.fill) @ self.axes
        return np.hstack([self._rounded(values[:, self.is_kept]), _dense(reduced)])

    def _rounded(self, values: Any) -> np.ndarray:
        """Return the kept columns in float32, and warn of any that outgrow it."""
        try:
            with np.errstate(over="raise"):
                return _dense(values)
        except FloatingPointError:
            with np.errstate(over="ignore"):
                values = _dense(values)
        names = list(compress(self.names, np.isinf(values).any(axis=0)))
        warnings.warn(
            f"The features {examples(names)} have values beyond 3.4e38, which become "
            "infinite in float32. Take a larger unit or the logarithm, and put NaN for "
            "any code of missing values.",
            UserWarning,
            stacklevel=2,
        )
        return values


def own_nodes(graph: Graph, nodes: Nodes) -> NodeSet:
    """Return all nodes of the graph that are of the type of these."""
    return graph._fitted_node_set(nodes.node_type)


def lone_type(nodes: Nodes) -> Graph:
    """Return the graph on which a preprocessor works: that of the nodes' own type."""
    graph, own = nodes.graph, own_nodes(nodes.graph, nodes)
    if len(graph._node_sets) == 1:
        return graph
    block = slice(own.start, own.stop)
    return Graph(graph.adjacency[block, block], nodes=own.ids, features=own.features)


def _principal_axes(values: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return axes that take no account of the columns' units, and the means."""
    rows = np.random.default_rng(0).permutation(values.shape[0])[:_MOST_SAMPLED]
    values = values[np.sort(rows)].astype(np.float64)
    fill = np.zeros(values.shape[1])
    if sparse.issparse(values):
        values = _filled(values, fill)
    else:
        fill = _filled(values, fill).sum(axis=0) / (values == values).sum(0).clip(1)
        values = _filled(values, fill) - fill
    largest = _dense(abs(values).max(axis=0)).ravel()
    scale = np.divide(1, largest, out=np.zeros(len(largest)), where=largest > 0)
    values = values @ sparse.diags_array(scale)
    with limit_blas(1):
        *_, axes = randomized_svd(values, count, n_iter=4, random_state=0)
    return (axes * scale).T.astype(np.float32), fill.astype(np.float32)


def _filled(values: Any, fill: np.ndarray) -> Any:
    if not sparse.issparse(values):
        return np.where(np.isnan(values), fill, values)
    data = np.where(np.isnan(values.data), fill[values.indices], values.data)
    return sparse.csr_array((data, values.indices, values.indptr), values.shape)


def _dense(values: Any) -> np.ndarray:
    values = values.toarray() if sparse.issparse(values) else values
    return np.ascontiguousarray(values, dtype=np.float32)
