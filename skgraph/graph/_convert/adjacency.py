"""The canonical adjacency: sorted float64 CSR with positive, distinct entries."""

import hashlib
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._compiled.bounds import checked_copy
from skgraph.graph._convert.ids import examples
from skgraph.graph._convert.spelling import as_text

_HASHED_AT_ONCE = 2**20


def read_matrix(adjacency: Any) -> Any:
    """Return a private sparse copy of any square matrix, entries in their order."""
    if isinstance(adjacency, pd.DataFrame) and not as_text(adjacency.index).equals(
        as_text(adjacency.columns)
    ):
        raise ValueError(
            "A DataFrame is an adjacency only if its index and its columns hold the "
            "same ids in the same order, as in frame.loc[ids, ids]. For a table of "
            "edges use Graph.from_edges(frame)."
        )
    if not sparse.issparse(adjacency):
        adjacency = np.asarray(adjacency)
    shape = adjacency.shape
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise ValueError(
            "An adjacency is a square matrix with a row per node; got shape "
            f"{shape}. For other inputs use Graph.from_edges(edges), "
            "Graph.from_networkx(g) or Graph.from_pyg(data)."
        )
    if adjacency.dtype.kind not in "biuf":
        raise ValueError(
            f"An adjacency holds real numbers; got dtype {adjacency.dtype}. Convert "
            "it with adjacency.astype(float), or use Graph.from_edges(edges)."
        )
    if sparse.issparse(adjacency):
        return checked_copy(adjacency, "The adjacency")
    rows, columns = adjacency.nonzero()
    weights = adjacency[rows, columns].astype(np.float64)
    return sparse.coo_array((weights, (rows, columns)), shape=shape)


def canonical(matrix: Any, nodes: pd.Index) -> sparse.csr_array:
    """Turn the result of `read_matrix` into canonical form, reusing its arrays."""
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocoo()
    if not is_weight(matrix.data).all():
        edges = matrix.tocoo()
        refuse_weight(
            edges.data, lambda i: name_edge(nodes[edges.row[i]], nodes[edges.col[i]])
        )
    # Repeated entries add up, as in SciPy; for booleans that is "or".
    dtype = bool if matrix.dtype == bool else np.float64
    matrix.data = matrix.data.astype(dtype, copy=False)
    if not isinstance(matrix, sparse.csr_array):
        matrix = sparse.csr_array(matrix)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    index_type = sparse.get_index_dtype(maxval=max(matrix.nnz, len(nodes)))
    matrix.data = matrix.data.astype(np.float64, copy=False)
    matrix.indices = matrix.indices.astype(index_type, copy=False)
    matrix.indptr = matrix.indptr.astype(index_type, copy=False)
    return matrix


def entry_order(matrix: Any) -> np.ndarray:
    """Tell, for each canonical entry, which stored entry of ``matrix`` it was."""
    edges = matrix.tocoo()
    keys = edges.row.astype(np.int64) * edges.shape[1] + edges.col
    distinct, order = np.unique(keys, return_index=True)
    if len(distinct) < len(keys):
        raise ValueError(
            "The adjacency stores some edges twice, so edge_features cannot be "
            "matched to them. Keep one entry and one row of edge_features for each."
        )
    return order[edges.data[order] != 0]


def among(
    adjacency: sparse.csr_array, rows: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the adjacency among some rows, and each edge's place in the whole."""
    edges = adjacency[rows]
    shifts = np.repeat(
        adjacency.indptr[rows] - edges.indptr[:-1], np.diff(edges.indptr)
    )
    edges.data = np.arange(edges.nnz) + shifts
    edges = edges[:, rows]
    edges.sort_indices()
    arrays = adjacency.data[edges.data], edges.indices, edges.indptr
    return sparse.csr_array(arrays, edges.shape), edges.data


def fingerprint(adjacency: sparse.csr_array) -> bytes:
    """Return what equal adjacencies share, whatever the type of their indices."""
    index_type = sparse.get_index_dtype(maxval=max(adjacency.nnz, *adjacency.shape))
    digest = hashlib.sha256()
    arrays = adjacency.indptr, adjacency.indices, adjacency.data
    for array, dtype in zip(arrays, (index_type, index_type, float), strict=True):
        for start in range(0, len(array), _HASHED_AT_ONCE):
            digest.update(np.asarray(array[start:][:_HASHED_AT_ONCE], dtype, "C").data)
    return digest.digest()


def is_weight(values: np.ndarray) -> np.ndarray:
    """Mark the values that can weigh an edge."""
    return np.isfinite(values) & (values >= 0)


def refuse_weight(weights: np.ndarray, name: Callable[[int], str]) -> NoReturn:
    """Raise an error that names the first edge with a bad weight."""
    bad = np.flatnonzero(~is_weight(weights))
    raise ValueError(
        f"The edge {name(bad[0])} has weight {weights[bad[0]]} ({len(bad)} such in "
        "all). Weights must be finite and not negative: drop those edges, replace "
        "their weights, as in np.nan_to_num(abs(weights), posinf=0), or keep the "
        "column in edge_features, with weight=None."
    )


def name_edge(source: Any, target: Any) -> str:
    """Show an edge by the ids of its ends."""
    return f"{examples([source])} -> {examples([target])}"
