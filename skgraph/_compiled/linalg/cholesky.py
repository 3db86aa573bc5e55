"""The sparse factorisation ``F D F.T`` of a symmetric definite matrix.

F has a unit diagonal, and what lies below it is stored by columns. The parent of a
column is the first row it has there; a row of F is the set of paths, from parent to
parent, that lead to it from its entries in the matrix.
"""

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import inline, kernel

_WIDTH = 32


@kernel
def count_columns(
    indptr: np.ndarray, indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the parent of each column of F, or -1, and its number of entries."""
    n_nodes = len(indptr) - 1
    parents, seen = np.full(n_nodes, -1, np.int32), np.full(n_nodes, -1, np.int32)
    counts = np.zeros(n_nodes, np.int32)
    for row in range(n_nodes):
        for entry in range(indptr[row], indptr[row + 1]):
            column = indices[entry]
            while column < row and seen[column] != row:
                if parents[column] < 0:
                    parents[column] = row
                counts[column] += 1
                seen[column], column = row, parents[column]
    return parents, counts


@kernel
def postorder(parents: np.ndarray) -> np.ndarray:
    """Return a place for each column that puts its descendants just before it.

    That leaves the factor as sparse, and lets a solve stay in the cache.
    """
    n_nodes = len(parents)
    sizes = np.ones(n_nodes + 1, np.intp)  # the last, at -1, is the roots' parent
    for node in range(n_nodes):
        sizes[parents[node]] += sizes[node]
    places, free = np.empty(n_nodes, np.intp), np.full(n_nodes + 1, n_nodes)
    for node in range(n_nodes - 1, -1, -1):
        places[node] = free[node] = free[parents[node]] - 1
        free[parents[node]] -= sizes[node]
    return places


@kernel
def find_rows(
    indptr: np.ndarray, indices: np.ndarray, starts: np.ndarray, rows: np.ndarray
) -> None:
    """Fill in the row of each entry of F, given where its columns start."""
    ends, seen = starts.copy(), np.full(len(starts), -1, np.int32)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            column = indices[entry]
            while column < row and seen[column] != row:
                rows[ends[column]] = row
                ends[column] += 1
                seen[column], column = row, rows[starts[column]]


@kernel
def find_values(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    shift: float,
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """Fill in F for the matrix plus ``shift`` on its diagonal, and return D.

    Each column subtracts the earlier ones that have an entry in its row. Runs of
    columns with the same rows act as one, under the name of their last. Each run
    waits in the list of the next row that it has.
    """
    n_nodes = len(indptr) - 1
    pivots, work = np.empty(n_nodes), np.zeros(n_nodes)
    waiting, behind = np.full(n_nodes, -1, np.int32), np.empty(n_nodes, np.int32)
    run_start, n_left = np.empty(n_nodes, np.int32), np.empty(n_nodes, np.int32)
    flat, total = values.reshape(1, -1), np.empty((1, _WIDTH))
    for column in range(n_nodes):
        work[column] = shift
        for entry in range(indptr[column], indptr[column + 1]):
            if indices[entry] >= column:
                work[indices[entry]] += data[entry]
        length = starts[column + 1] - starts[column]
        run_start[column], n_left[column] = column, length
        while waiting[column] >= 0:
            run = waiting[column]
            waiting[column] = behind[run]
            first, tail = run_start[run], n_left[run]
            _subtract(starts, rows, flat, pivots, first, run, tail, total, work)
            n_left[run] -= 1
            if run == column - 1 and n_left[run] == length:
                run_start[column] = first
            elif n_left[run]:
                row = rows[starts[run + 1] - n_left[run]]
                behind[run], waiting[row] = waiting[row], run
        pivots[column] = max(work[column], shift)  # less is round-off
        for entry in range(starts[column], starts[column + 1]):
            values[entry], work[rows[entry]] = work[rows[entry]] / pivots[column], 0
        if length:
            row = rows[starts[column]]
            behind[column], waiting[row] = waiting[row], column
    return pivots


@inline
def _subtract(
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    pivots: np.ndarray,
    first: int,
    last: int,
    tail: int,
    total: np.ndarray,
    work: np.ndarray,
) -> None:
    """Take from ``work`` the last ``tail`` entries of the columns of one run."""
    zero = simd.zeros(values, _WIDTH)
    for offset in range(0, tail, _WIDTH):
        count, summed = min(tail - offset, _WIDTH), zero
        for column in range(np.uint64(first), np.uint64(last + 1)):
            top = starts[column + np.uint64(1)] - tail
            factor = values[0, np.uint64(top)] * pivots[column]
            part = simd.load(values, 0, top + offset, count, zero)
            summed = simd.multiply_add(factor, part, summed)
        simd.store(total, 0, 0, _WIDTH, summed)
        top = np.uint64(starts[last + 1] - tail + offset)
        for i in range(np.uint64(count)):
            work[np.uint32(rows[top + i])] -= total[0, i]
