"""From a list of edges to an adjacency: numbering the ends and merging repeats."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._convert.adjacency import name_edge, refuse_weights
from skgraph.graph._convert.ids import are_positions, examples, lost_zeros
from skgraph.graph._convert.spelling import find, in_numeric_order, same_number

_MERGES = ("sum", "mean", "max", "min")
_AS_DIRECTED = "pass directed=True if each direction is an edge of its own"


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
        if (order := in_numeric_order(seen)) is None:
            return codes.reshape(-1, 2), seen
        return order.argsort()[codes].reshape(-1, 2), seen[order]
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
    return positions[codes].reshape(-1, 2), nodes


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


def merge_edges(
    ends: np.ndarray,
    weights: np.ndarray | None,
    edge_features: np.ndarray | None,
    nodes: pd.Index,
    *,
    directed: bool,
    duplicates: str,
    merging: str,
) -> tuple[sparse.coo_array, np.ndarray | None]:
    """Return the adjacency with each directed edge once, and its edge features.

    ``merging`` tells the user how to merge parallel edges whose features differ.
    """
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
    is_flipped = is_flipped[order]

    if weights is None and duplicates != "sum":
        values = values[starts]
    else:
        values, in_doubt = _merge(values[order], is_flipped, starts, duplicates)
        if duplicates == "error" and in_doubt.any():
            first = int(in_doubt.argmax())
            _, is_mirrored = _kinds_of_repeat(is_flipped, starts, first)
            raise ValueError(
                f"{in_doubt.sum()} edges are listed more than once with a weight, such "
                f"as {name_edge(sources[first], targets[first], nodes)}. Say how to "
                f"merge them with duplicates=, one of {_MERGES}"
                + (f", or {_AS_DIRECTED}." if is_mirrored else ".")
            )

    mirrored = np.zeros(len(sources), bool) if directed else sources != targets
    if edge_features is not None:
        edge_features = edge_features[rows[order]]
        if (edge := _first_conflict(edge_features, is_first)) is not None:
            is_parallel, is_mirrored = _kinds_of_repeat(is_flipped, starts, edge)
            raise ValueError(
                f"The edge {name_edge(sources[edge], targets[edge], nodes)} is listed "
                "more than once with different edge features, and a graph holds one "
                "row of them for each edge. "
                + f"{merging}. " * is_parallel
                + f"It is listed both ways, so {_AS_DIRECTED}. " * is_mirrored
                + "Or leave out the edge features."
            )
        edge_features = edge_features[is_first]
        edge_features = np.concatenate([edge_features, edge_features[mirrored]])
    edges = np.r_[sources, targets[mirrored]], np.r_[targets, sources[mirrored]]
    shape = len(nodes), len(nodes)
    return sparse.coo_array(
        (np.r_[values, values[mirrored]], edges), shape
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
    return merged, (counts > 1) & ~is_mirror_pair


def _kinds_of_repeat(
    is_flipped: np.ndarray, starts: np.ndarray, edge: int
) -> tuple[bool, bool]:
    """Tell whether an edge is listed twice in one direction, and whether in both."""
    run = is_flipped[starts[edge] : np.append(starts, len(is_flipped))[edge + 1]]
    counts = np.bincount(run, minlength=2)
    return bool(counts.max() > 1), bool(counts.min() > 0)


def _first_conflict(rows: np.ndarray, is_first: np.ndarray) -> int | None:
    """Return the number of the first edge whose rows are not all equal."""
    repeats = np.flatnonzero(~is_first)
    later, earlier = pd.DataFrame(rows[repeats]), pd.DataFrame(rows[repeats - 1])
    is_equal = later.eq(earlier) | (later.isna() & earlier.isna())
    conflicts = repeats[~is_equal.to_numpy(dtype=bool).all(axis=1)]
    return int(is_first[: conflicts[0]].sum()) - 1 if len(conflicts) else None
