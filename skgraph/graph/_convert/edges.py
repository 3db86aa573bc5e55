"""From a list of edges to relations: numbering the ends and merging repeats."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._convert.adjacency import is_weight, name_edge, refuse_weight
from skgraph.graph._convert.ids import are_positions, examples, lost_zeros
from skgraph.graph._convert.missing import is_blank
from skgraph.graph._convert.spelling import as_text, find, in_numeric_order, same_number
from skgraph.graph._sorting import by_key
from skgraph.graph._types.relations import Relation, distinct_edges

_MERGES = ("sum", "mean", "max", "min")
_AS_DIRECTED = "pass directed=True if each direction is an edge of its own"


def check_option(name: str, value: Any, options: tuple[Any, ...]) -> None:
    """Refuse a value that is not among the options."""
    if value not in options:
        raise ValueError(f"{name} must be one of {options}; got {value!r}.")


def number_ends(
    seen: pd.Index, nodes: pd.Index | None, unknown: str
) -> tuple[np.ndarray, pd.Index]:
    """Return the position of each distinct end, or -1 to drop it, and the nodes."""
    check_option("unknown", unknown, ("error", "drop", "keep"))
    if nodes is None:
        if (order := in_numeric_order(seen)) is None:
            return np.arange(len(seen)), seen
        return order.argsort(), seen[order]
    positions = find(seen, nodes)
    missing = positions < 0
    if missing.any() and (
        pair := same_number(seen[missing], nodes.delete(positions[~missing]))
    ):
        raise ValueError(
            f"{missing.sum()} ids in the edges have no row in features or place in "
            f"nodes. {lost_zeros(pair)}"
        )
    if missing.any() and (unknown == "error" or missing.all()):
        raise ValueError(
            _unknown_ends_message(seen[missing], nodes, bool(missing.all()))
        )
    if missing.any() and unknown == "keep":
        positions[missing] = len(nodes) + np.arange(missing.sum())
        nodes = nodes.append(seen[missing])
    return positions, nodes


def _unknown_ends_message(missing: pd.Index, nodes: pd.Index, none_match: bool) -> str:
    message = (
        f"{len(missing)} ids in the edges have no row in features or place in nodes: "
        f"{examples(missing)}. "
    )
    if are_positions(nodes):
        message += (
            f"The nodes are the row numbers 0..{len(nodes) - 1}; if the ids are in a "
            "column, pass features.set_index('id_column'), or for polars "
            "features=table.drop('id_column'), nodes=table['id_column']. "
        )
        if missing.tolist() == [len(nodes)]:
            message += "If ids count from 1, pass edges - 1. Otherwise: "
    if none_match:
        return message + (
            f"No id matches: the edges hold {missing.inferred_type} ids, and the nodes "
            f"are {nodes.inferred_type} ids such as {examples(nodes)}. Check source= "
            "and target=, and the index_col= and sep= that the tables were read with."
        )
    return message + (
        'Pass unknown="drop" to leave out their edges, or unknown="keep" to add them '
        "as nodes with missing features."
    )


def with_missing_rows(table: Any, n_rows: int) -> Any:
    """Extend a table with rows of NaN."""
    n_missing = n_rows - table.shape[0]
    if isinstance(table, pd.DataFrame):
        return table.reset_index(drop=True).reindex(range(n_rows))
    if not n_missing:
        return table
    missing = np.full((n_missing, table.shape[1]), np.nan, dtype=np.float32)
    if sparse.issparse(table):
        return sparse.vstack([table, sparse.csr_array(missing)], "csr")
    return np.vstack([table, missing])


def split_by_kind(rows: Relation, kinds: pd.Series | None) -> list[Relation]:
    """Return a relation for each value of ``kinds``, in the order of those."""
    if kinds is None or kinds.empty:
        return [rows]
    if (is_missing := is_blank(kinds)).any():
        raise ValueError(
            f"Row {examples(kinds.index[is_missing])} of the edges has no relation in "
            f"{kinds.name!r}. Name one: edges.fillna({{{kinds.name!r}: 'other'}})."
        )
    codes, values = kinds.factorize()
    merged, names = as_text(pd.Index(values)).factorize(sort=True)
    if (numeric := in_numeric_order(names)) is None:
        numeric = np.arange(len(names))
    order, bounds = by_key(merged[codes], len(names))
    return [
        replace(rows.take(order[bounds[i] : bounds[i + 1]]), name=names[i])
        for i in numeric
    ]


def merge_edges(
    rows: Relation, source_ids: pd.Index, target_ids: pd.Index, duplicates: str
) -> Relation:
    """Return the sorted relation with each edge once, or once each way if undirected.

    A row is dropped if it has -1 for an end, or if its edge weighs nothing.
    """
    check_option("duplicates", duplicates, ("error", *_MERGES))

    def name(row: int) -> str:
        return name_edge(source_ids[rows.sources[row]], target_ids[rows.targets[row]])

    if min(rows.sources.min(initial=0), rows.targets.min(initial=0)) < 0:
        rows = rows.take((rows.sources >= 0) & (rows.targets >= 0))
    if rows.weights is not None and not is_weight(rows.weights).all():
        refuse_weight(rows.weights, name)
    index_type = sparse.get_index_dtype(maxval=max(len(source_ids), len(target_ids)))
    sources = rows.sources.astype(index_type, copy=False)
    targets = rows.targets.astype(index_type, copy=False)
    is_flipped = np.zeros(len(sources), bool) if rows.directed else sources > targets
    if not rows.directed:
        sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
    rows = replace(rows, sources=sources, targets=targets)
    rows, order, is_first = distinct_edges(rows)
    weights, has_repeats = rows.weights, not is_first.all()
    if has_repeats:
        rows = rows.take(is_first)
    if has_repeats and (weights is not None or duplicates == "sum"):
        starts = np.flatnonzero(is_first)
        weights = np.ones(len(order)) if weights is None else weights
        weights, in_doubt = _merge(weights, is_flipped[order], starts, duplicates)
        if duplicates == "error" and in_doubt.any():
            first = int(in_doubt.argmax())
            run = np.split(is_flipped[order], starts[first : first + 2])[1]
            raise ValueError(
                f"{in_doubt.sum()} edges are listed more than once with a weight, such "
                f"as {name(first)}. Say how to merge them with duplicates=, one of "
                f"{_MERGES}" + (f", or {_AS_DIRECTED}." if np.ptp(run * 1) else ".")
            )
        rows = replace(rows, weights=weights)
    if rows.weights is not None and not rows.weights.all():
        rows = rows.take(rows.weights > 0)
    if rows.directed:
        return rows
    return rows.take(rows.sources != rows.targets).reversed().followed_by(rows).sorted()


def _merge(
    weights: np.ndarray, is_flipped: np.ndarray, starts: np.ndarray, how: str
) -> tuple[np.ndarray, np.ndarray]:
    """Merge each run of weights, and mark the runs that needed a rule to merge."""
    counts = np.diff(starts, append=len(weights))
    lowest = np.minimum.reduceat(weights, starts)
    highest = np.maximum.reduceat(weights, starts)
    n_flipped = np.add.reduceat(is_flipped, starts, dtype=np.int64)
    is_mirror_pair = (counts == 2) & (n_flipped == 1) & (lowest == highest)
    total = np.add.reduceat(weights, starts)
    merged = {"sum": total, "mean": total / counts, "min": lowest}.get(how, highest)
    return merged, (counts > 1) & ~is_mirror_pair
