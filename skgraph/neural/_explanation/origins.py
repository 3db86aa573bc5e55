"""From the columns of `NeighborhoodFeatures` back to the user's columns and nodes."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._encoding.columns import ColumnEncoder
from skgraph._encoding.edges import STRUCTURE
from skgraph.features._names import Column
from skgraph.graph import Graph
from skgraph.graph._types.edge_sets import edge_sets
from skgraph.graph._types.node_sets import NodeSet
from skgraph.neural._explanation.place import LABELS, Place, edge_column, node_column

_MOST_JOINED = 3  # names of columns that an SVD has mixed


class Origins:
    """Where each output of a fitted `NeighborhoodFeatures` comes from."""

    def __init__(self, features: Any) -> None:
        pairs = zip(features.get_feature_names_out(), features._origins(), strict=True)
        self.columns = [Column(name, *origin) for name, origin in pairs]
        self.labels = features._static and features._static.labels
        self.is_table, self.direction = features.form_ == "table", features.direction
        self._encoded: dict[Any, dict[str, np.ndarray]] = {}

    def names(self, graph: Graph) -> pd.Index:
        """Return the user's column for each output, or what stands for none."""
        keys = [(c.kind, c.owner, c.source) for c in self.columns]
        names = {key: self._name(graph, *key) for key in set(keys)}
        return pd.Index([names[key] for key in keys], object, tupleize_cols=False)

    def by_node(self, place: Place, effects: np.ndarray) -> pd.Series:
        """Share the effect of each aggregate among the nodes that it is made of."""
        walks: dict[tuple[str, ...], Any] = {}
        totals: dict[tuple[str, ...], np.ndarray] = {}
        for number in np.flatnonzero(effects):
            column = self.columns[number]
            # What is said of edges belongs to the node whose edges they are.
            path = column.path if column.kind in ("node", "label") else column.path[:-1]
            nodes, rows, weights = self._walk(place, tuple(path), walks)
            if path and len(rows) and column.kind in ("node", "label"):
                weights = weights * self._pull(place, column, nodes, rows, weights)
            if (total := weights.sum()) > 0:
                totals[path] = totals.get(path, 0) + effects[number] * weights / total
        parts = [
            pd.Series(t, walks[p][0].start + walks[p][1]) for p, t in totals.items()
        ]
        return pd.concat([pd.Series({place.row: 0.0}), *parts])

    def _name(self, graph: Graph, kind: str, owner: Any, source: Any) -> Hashable:
        if kind not in ("node", "edge"):
            return LABELS if kind == "label" else STRUCTURE
        if source is None:
            kept = {
                c.source for c in self.columns if (c.kind, c.owner) == (kind, owner)
            }
            table = _table(graph, kind, owner)
            mixed = [str(c) for c in getattr(table, "columns", ()) if c not in kept]
            is_few = 0 < len(mixed) <= _MOST_JOINED
            source = ", ".join(mixed) if is_few else "columns mixed by SVD"
        return (node_column if kind == "node" else edge_column)(graph, owner, source)

    def _walk(self, place: Place, path: tuple[str, ...], known: dict[Any, Any]) -> Any:
        """Return the type at a path's end, its nodes, and a walk's probabilities."""
        if path in known:
            return known[path]
        nodes, graph = place.node_set, place.graph
        rows = np.array([place.row - nodes.start])
        weights: np.ndarray = np.ones(1)
        if path:
            nodes, rows, weights = self._walk(place, path[:-1], known)
            sets = edge_sets(
                graph, place.direction if self.is_table else self.direction
            )
            is_only = len(sets) == 1
            named = (e for e in sets if e.name == path[-1] or is_only)
            if (
                edges := next((e for e in named if e.node_type == nodes.name), None)
            ) is None:
                rows, weights = rows[:0], weights[:0]
            else:
                owners, seen = place.entries(edges, rows)
                shares = weights[owners] / np.bincount(owners)[owners]
                rows, ends = np.unique(edges.neighbors[seen], return_inverse=True)
                nodes = graph._node_sets[edges.neighbor_type]
                weights = np.bincount(ends, shares)
        known[path] = nodes, rows, weights
        return known[path]

    def _pull(
        self,
        place: Place,
        column: Column,
        nodes: NodeSet,
        rows: np.ndarray,
        weights: Any,
    ) -> Any:
        """Return how far each node pulls an aggregate from its usual value.

        Those that pull against the others count 0. If values are unknown, all count 1.
        """
        known, name = self._values(column, nodes), column.name.rstrip("_")
        if not (matches := [n for n in known if name.endswith(f".{n})")]):
            return float(column.kind == "node")
        found = known[max(matches, key=len)]
        values = found[rows]
        if column.kind == "label":  # a node's own label never reaches its columns
            values[nodes.start + rows == place.row] = np.nan
        if np.isnan(values).all():
            return 0.0
        if column.function in ("max", "min"):
            return values == getattr(np, f"nan{column.function}")(values)
        pulls = np.nan_to_num(values - np.nanmean(found))
        pulls = (pulls * np.sign(weights @ pulls)).clip(0)
        return pulls if pulls.any() else ~np.isnan(values)

    def _values(self, column: Column, nodes: NodeSet) -> dict[str, np.ndarray]:
        """Return the numbers that a column became, by name, for all nodes of a type."""
        if (key := (column.kind, nodes.name, column.source)) in self._encoded:
            return self._encoded[key]
        found = self._encoded[key] = {}
        table, labels = nodes.features, self.labels
        if column.kind == "label" and labels:
            values = pd.DataFrame(labels.values, labels.nodes).reindex(nodes.ids)
            found |= zip(labels.outputs, values.to_numpy().T, strict=True)
            found["label"] = values.notna().any(axis=1).map({True: 1.0}).to_numpy()
        elif column.kind == "node" and table is not None and column.source is not None:
            with suppress(KeyError):  # an output of the preprocessor
                own = _one_column(table, column.source)
                encoder = ColumnEncoder.learn(own, is_float32=True)
                numbers: Any = encoder.transform(own)
                numbers = numbers.toarray() if sparse.issparse(numbers) else numbers
                found |= zip(encoder.names, numbers.T, strict=True)
        return found


def _table(graph: Graph, kind: str, owner: str) -> Any:
    if kind == "node":
        return graph._fitted_node_set(owner).features
    return next((r.features for r in graph._relations if r.name == owner), None)


def _one_column(table: Any, source: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table[[source]]
    values = table[:, [source]]
    values = values.toarray() if sparse.issparse(values) else values
    return pd.DataFrame(values, columns=[f"x{source}"])
