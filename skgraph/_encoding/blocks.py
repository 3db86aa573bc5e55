"""A network's input in blocks of columns, each for the nodes of one type."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skgraph._encoding.pieces import Matrix
from skgraph._encoding.scaling import scaled
from skgraph._memory import require_memory

# Up to this share of non-zeros, the joined input is sparse.
_MAX_SPARSE_DENSITY = 0.1
_MEASURED_ROWS = 4096
_ROWS_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Columns:
    """Some inputs of the nodes from ``start`` on. All other nodes have zeros there."""

    start: int
    values: Any
    """Before scaling."""
    scaling: dict[str, Any]

    def rows(self, rows: np.ndarray) -> Matrix:
        return scaled(self.values, rows, **self.scaling)

    def squared_norm(self) -> float:
        """Return the mean of the scaled rows' that are not zero."""
        size = self.values.shape[0]
        rows = self.rows(np.arange(0, size, 1 + size // _MEASURED_ROWS))
        norms = (rows * rows).sum(axis=1)
        return float(norms[norms > 0].mean()) if norms.any() else 1.0


def is_sparse_when_joined(blocks: Sequence[Columns], n_nodes: int) -> bool:
    """Tell whether most of the joined input is zero."""
    width, n_values = sum(block.values.shape[1] for block in blocks), 0
    for block in blocks:
        n_rows, n_columns = block.values.shape
        if block.scaling["keep_sparse"] and n_rows:
            rows = block.rows(np.arange(0, n_rows, 1 + n_rows // _MEASURED_ROWS))
            n_columns = rows.size / rows.shape[0]
        n_values += n_rows * n_columns
    return n_values <= _MAX_SPARSE_DENSITY * n_nodes * width


def joined(blocks: Sequence[Columns], n_nodes: int, keep_sparse: bool) -> Matrix:
    """Return the scaled blocks side by side, with a row for every node."""
    bounds = np.cumsum([0, *(block.values.shape[1] for block in blocks)])
    if keep_sparse:
        return sparse.hstack([_padded(block, n_nodes) for block in blocks], "csr")
    require_memory(
        8 * n_nodes * int(bounds[-1]),
        f"An input of {bounds[-1]:,} columns for {n_nodes:,} nodes",
        "Keep fewer columns of the nodes or of the edges.",
    )
    out = np.zeros((n_nodes, bounds[-1]), np.float32)
    for block, left, right in zip(blocks, bounds, bounds[1:], strict=False):
        size = block.values.shape[0]
        for top in range(0, size, _ROWS_AT_ONCE):
            part: Any = block.rows(np.arange(top, min(top + _ROWS_AT_ONCE, size)))
            part = part.toarray() if sparse.issparse(part) else part
            out[block.start + top :][: len(part), left:right] = part
    return out


def deviations(
    blocks: Sequence[Columns], nodes: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Return some inputs, unscaled but for their usual value, which is taken off."""
    out, left = np.zeros((len(nodes), len(columns))), 0
    for block in blocks:
        n_rows, width = block.values.shape
        rows = np.flatnonzero((nodes >= block.start) & (nodes < block.start + n_rows))
        places = np.flatnonzero((columns >= left) & (columns < left + width))
        if len(rows) and len(places):
            own = columns[places] - left
            part = block.values[np.ix_(nodes[rows] - block.start, own)]
            part = part.toarray() if sparse.issparse(part) else part
            out[np.ix_(rows, places)] = part - block.scaling["offset"][own]
        left += width
    return out


def _padded(block: Columns, n_nodes: int) -> sparse.csr_array:
    size, width = block.values.shape
    if not size:
        return sparse.csr_array((n_nodes, width), dtype=np.float32)
    rows = sparse.csr_array(block.rows(np.arange(size)))
    indptr = np.pad(rows.indptr, (block.start, n_nodes - block.start - size), "edge")
    return sparse.csr_array((rows.data, rows.indices, indptr), (n_nodes, width))
