"""The missing entries of Gaussian rows, given the others."""

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import inline, kernel

_WIDTH, _PIVOTS = 16, 4


@kernel
def condition(
    precision: np.ndarray,
    missing: np.ndarray,
    pulls: np.ndarray,
    moves: np.ndarray,
    start: int,
    stop: int,
) -> np.ndarray:
    """Impute the rows ``start:stop``; return the sum of their covariances.

    In each row, ``moves[missing]`` becomes ``inv(precision[missing, missing]) @
    pulls[missing]``. The precision must have ones on its diagonal.
    """
    n_nodes = len(precision)
    total = np.zeros((n_nodes, n_nodes))
    for row in range(start, stop):
        nodes = np.flatnonzero(missing[row]).astype(np.uint64)
        pull, move = pulls[row][nodes], np.zeros(len(nodes))
        # An odd number of vectors to a row keeps a column out of one cache set.
        block = np.zeros((len(nodes), (len(nodes) // _WIDTH + 1 | 1) * _WIDTH))
        for i, node in enumerate(nodes):
            for j in range(i + 1):
                block[i, j] = precision[node, nodes[j]]
        _sweep(block)
        for i, node in enumerate(nodes):
            own = -block[i, i] * pull[i]
            for j in range(i):
                total[node, nodes[j]] -= block[i, j]
                own -= block[i, j] * pull[j]
                move[j] -= block[i, j] * pull[i]
            total[node, node] -= block[i, i] / 2
            move[i] = own
        for i, node in enumerate(nodes):
            moves[row, node] = move[i]
    return total + total.T


@inline
def _sweep(block: np.ndarray) -> None:
    """Turn the lower triangle of a definite matrix into that of minus its inverse.

    Each pivot subtracts an outer product, and a few are subtracted in one pass.
    """
    size, columns = len(block), np.zeros((_PIVOTS, block.shape[1]))
    for first in range(0, size, _PIVOTS):
        for p in range(_PIVOTS):
            k = first + p
            if k >= size:
                columns[p] = 0
                continue
            for i in range(k):
                columns[p, i] = block[k, i]
            for i in range(k, size):
                columns[p, i] = block[i, k]
            for earlier in range(p):
                factor = columns[earlier, k]
                for i in range(size):
                    columns[p, i] -= factor * columns[earlier, i]
            # With these two changes the same product also sets row and column k.
            scale = 1 / np.sqrt(columns[p, k])
            columns[p, k] -= 1
            block[k, k] -= 2
            for i in range(size):
                columns[p, i] *= scale
        _subtract_products(block, columns)


@inline
def _subtract_products(block: np.ndarray, columns: np.ndarray) -> None:
    """Subtract ``columns.T @ columns``, spilling past the diagonal where none reads."""
    zero = simd.zeros(block, _WIDTH)
    for j in range(0, len(block), _WIDTH):
        a = simd.load(columns, 0, j, _WIDTH, zero)
        b = simd.load(columns, 1, j, _WIDTH, zero)
        c = simd.load(columns, 2, j, _WIDTH, zero)
        d = simd.load(columns, 3, j, _WIDTH, zero)
        for i in range(j, len(block)):
            total = simd.load(block, i, j, _WIDTH, zero)
            total = simd.multiply_add(-columns[0, i], a, total)
            total = simd.multiply_add(-columns[1, i], b, total)
            total = simd.multiply_add(-columns[2, i], c, total)
            total = simd.multiply_add(-columns[3, i], d, total)
            simd.store(block, i, j, _WIDTH, total)
