"""From a list of edges to an adjacency: numbering the ends and merging repeats."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._adjacency import name_arc, refuse_weights
from skgraph.graph._ids import are_positions, examples
from skgraph.graph._spelling import find

_MERGES = ("sum", "mean", "max", "min")


def check_option(name: str, value: Any, options: tuple[Any, ...]) -> None:
    """Refuse a value that is not among the options."""
    if value not in options:
        raise ValueError(f"{name} must be one of {options}; got {value!r}.")


def number_ends(
    ends: tuple[np.ndarray, pd.Index], nodes: pd.Index | None, unknown: str
) -> tuple[np.ndarray, pd.Index]:
    """Return an (m, 2) array of positions, -1 for ends to drop, and the nodes."""
    check_option("unknown", unknown, ("error", "drop", "keep"))
    codes, seen = ends
    if nodes is None:
        return codes.reshape(-1, 2), seen
    positions = find(seen, nodes)
    absent = positions < 0
    if absent.any() and (unknown == "error" or absent.all()):
        raise ValueError(_unknown_ends_message(seen[absent], nodes, bool(absent.all())))
    if absent.any() and unknown == "keep":
        positions[absent] = len(nodes) + np.arange(absent.sum())
        nodes = nodes.append(seen[absent])
    return positions[codes].reshape(-1, 2), nodes


def _unknown_ends_message(absent: pd.Index, nodes: pd.Index, none_match: bool) -> str:
    message = (
        f"{len(absent)} ids in the edges have no row in features or place in nodes: "
        f"{examples(absent)}. "
    )
    if are_positions(nodes):
        message += (
            f"The nodes are the row numbers 0..{len(nodes) - 1}; if the ids are in a "
            "column, pass features.set_index('id_column'), or for polars "
            "features=table.drop('id_column'), nodes=table['id_column']. "
        )
        if absent.tolist() == [len(nodes)]:
            message += "If ids count from 1, pass edges - 1. Otherwise: "
    if none_match:
        return message + (
            f"No id matches: the edges hold {absent.inferred_type} ids, and the nodes "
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


def merge_edges(
    ends: np.ndarray,
    weights: np.ndarray | None,
    edge_features: np.ndarray | None,
    nodes: pd.Index,
    *,
    directed: bool,
    duplicates: str,
) -> tuple[sparse.coo_array, np.ndarray | None]:
    """Return the adjacency with each arc once, and a row of edge features for each."""
    check_option("duplicates", duplicates, ("error", *_MERGES))
    rows = np.flatnonzero((ends >= 0).all(axis=1))
    sources, targets = ends[rows].T.astype(np.int64)
    values = np.ones(len(rows)) if weights is None else weights[rows]
    refuse_weights(sources, targets, values, nodes)

    is_flipped = np.zeros(len(rows), bool) if directed else sources > targets
    sources, targets = np.where(is_flipped, (targets, sources), (sources, targets))
    keys = sources * len(nodes) + targets
    order = np.argsort(keys)
    is_first = np.diff(keys[order], prepend=-1) != 0
    starts = np.flatnonzero(is_first)
    sources, targets = sources[order[starts]], targets[order[starts]]

    if weights is None and duplicates != "sum":
        values = values[starts]
    else:
        values, in_doubt = _merge(values[order], is_flipped[order], starts, duplicates)
        if duplicates == "error" and in_doubt.any():
            first = in_doubt.argmax()
            raise ValueError(
                f"{in_doubt.sum()} edges are listed more than once with a weight, such "
                f"as {name_arc(sources[first], targets[first], nodes)}. Say how to "
                f"merge them with duplicates=, one of {_MERGES}"
                + ("." if directed else ", or pass directed=True if they are arcs.")
            )

    mirrored = np.zeros(len(sources), bool) if directed else sources != targets
    if edge_features is not None:
        edge_features = _one_row_per_edge(edge_features[rows[order]], is_first)
        edge_features = np.concatenate([edge_features, edge_features[mirrored]])
    arcs = np.r_[sources, targets[mirrored]], np.r_[targets, sources[mirrored]]
    shape = len(nodes), len(nodes)
    return sparse.coo_array(
        (np.r_[values, values[mirrored]], arcs), shape
    ), edge_features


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
    return np.where(is_mirror_pair, highest, merged), (counts > 1) & ~is_mirror_pair


def _one_row_per_edge(rows: np.ndarray, is_first: np.ndarray) -> np.ndarray:
    repeats = np.flatnonzero(~is_first)
    if not pd.DataFrame(rows[repeats]).equals(pd.DataFrame(rows[repeats - 1])):
        raise ValueError(
            "Some edges are listed more than once with different edge features. Merge "
            "them first, as in edges.groupby(['source', 'target'], as_index=False)"
            ".mean(), or pass directed=True if they are arcs in both directions."
        )
    return rows[is_first]
