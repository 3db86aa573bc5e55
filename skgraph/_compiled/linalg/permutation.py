"""Renumbering the nodes of a CSR matrix."""

import numpy as np

from skgraph._compiled.jit import kernel
from skgraph._compiled.simd import prefetch_item

_ROWS_AHEAD = 16


@kernel
def permute(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    places: np.ndarray,
    new_indices: np.ndarray,
    new_values: np.ndarray,
) -> None:
    """Copy the rows in an ``order``, and give their columns the new ``places``."""
    at, last = 0, len(order) - 1
    for row in range(len(order)):
        prefetch_item(indptr, order[min(row + 2 * _ROWS_AHEAD, last)])
        later = indptr[order[min(row + _ROWS_AHEAD, last)]]
        for entry in range(later, later + 17, 8):
            prefetch_item(indices, entry)
            prefetch_item(values, entry)
        for entry in range(indptr[order[row]], indptr[order[row] + 1]):
            new_indices[at], new_values[at] = indices[entry], values[entry]
            at += 1
    for entry in range(at):
        new_indices[entry] = places[np.uint64(new_indices[entry])]
