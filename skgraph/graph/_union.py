"""Many graphs as the components of one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._convert.tables import as_named
from skgraph.graph._graph import Graph


def disjoint_union(graphs: Sequence[Graph]) -> tuple[Graph, np.ndarray]:
    """Return the union, and where each graph's nodes start, and the last ones end.

    The features must have the same columns. Edge features and coordinates are kept
    if all graphs have them in equal numbers.
    """
    # The public properties would make a read-only view of each of thousands of parts.
    parts = [graph._parts for graph in graphs]
    blocks = [part["adjacency"] for part in parts]
    bounds = np.cumsum([0, *(block.shape[0] for block in blocks)])
    counts = [len(block.data) for block in blocks]
    ends = np.concatenate([block.indptr[1:] for block in blocks], dtype=np.int64)
    ends += np.repeat(np.cumsum(counts) - counts, np.diff(bounds))
    indices = np.concatenate([block.indices for block in blocks], dtype=np.int64)
    indices += np.repeat(bounds[:-1], counts)
    weights = np.concatenate([block.data for block in blocks])
    arrays = weights, indices, np.concatenate([[0], ends])
    linked = [part for part, count in zip(parts, counts, strict=True) if count]
    union = Graph(sparse.csr_array(arrays, shape=(bounds[-1], bounds[-1])))._replace(
        features=_stacked([part["features"] for part in parts]),
        edge_features=_stacked([part["edge_features"] for part in linked]),
        coords=_stacked([part["coords"] for part in parts]),
    )
    return union, bounds


def components(
    matrix: sparse.csr_array, starts: np.ndarray, stops: np.ndarray
) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the positions and the matrix of some blocks of a block-diagonal one."""
    nodes, moves = _ranges(starts, stops)
    first, last = matrix.indptr[starts], matrix.indptr[stops]
    entries, entry_moves = _ranges(first, last)
    indices = matrix.indices[entries] - np.repeat(moves, last - first)
    indptr = matrix.indptr[nodes] - np.repeat(entry_moves, stops - starts)
    arrays = matrix.data[entries], indices, np.append(indptr, len(entries))
    return nodes, sparse.csr_array(arrays, shape=(len(nodes), len(nodes)))


def named_or_first(tables: Sequence[Any]) -> Any:
    """Return the table that says most about the columns of all."""
    return next((t for t in tables if isinstance(t, pd.DataFrame)), tables[0])


def _ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ranges one after another, and how far each has moved to the front."""
    sizes = stops - starts
    moves = stops - np.cumsum(sizes)
    return np.arange(sizes.sum()) + np.repeat(moves, sizes), moves


def _stacked(tables: list[Any]) -> Any:
    widths = {None if table is None else table.shape[1] for table in tables}
    if len(widths) != 1 or None in widths:
        return None
    if isinstance(model := named_or_first(tables), pd.DataFrame):
        frames = [
            table if isinstance(table, pd.DataFrame) else as_named(table, model.columns)
            for table in tables
        ]
        joined = pd.concat(frames, ignore_index=True)
        # pandas drops the dtype where the graphs have different categories.
        return joined.astype(dict.fromkeys(model.select_dtypes("category"), "category"))
    if sparse.csr_array in set(map(type, tables)):
        return sparse.vstack([sparse.csr_array(table) for table in tables], "csr")
    return np.concatenate(tables)
