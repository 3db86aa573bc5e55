"""Arranging a sparse matrix so that compiled loops run fast on it."""

import numpy as np
from scipy import sparse

from skgraph._compiled.jit import frozen
from skgraph._compiled.linalg.permutation import permute
from skgraph.graph._components import components
from skgraph.graph._samplers.k_hop import k_hop

# The rows of a block of signals for this many nodes stay in the cache.
_CACHED_NODES = 2**13
_N_SAMPLES = 256


def by_row_length(matrix: sparse.csr_array) -> np.ndarray:
    """Order the nodes so that the processor can predict the loop over each row."""
    lengths = np.diff(matrix.indptr).clip(max=2**15 - 1).astype(np.int16)
    return np.argsort(-lengths, kind="stable")  # a radix sort, at this width


def by_rings_and_length(matrix: sparse.csr_array) -> np.ndarray:
    """Order the nodes `by_rings` if that helps, and stretches of them by length."""
    if (order := by_rings(matrix)) is None:
        return by_row_length(matrix)
    stretches = np.arange(len(order)) // _CACHED_NODES
    return order[np.lexsort([-np.diff(matrix.indptr)[order], stretches])]


def by_rings(matrix: sparse.csr_array) -> np.ndarray | None:
    """Order the nodes by their hops from a few, if that brings neighbours together.

    It does on a large mesh or map whose nodes are numbered at random. Return None if
    they are close as it is, or cannot be, as in a social graph.
    """
    n_nodes = matrix.shape[0]
    if n_nodes < 8 * _CACHED_NODES or not matrix.nnz:
        return None
    entries = np.linspace(0, matrix.nnz - 1, _N_SAMPLES).astype(matrix.indptr.dtype)
    rows = matrix.indptr.searchsorted(entries, "right") - 1
    if np.mean(np.abs(matrix.indices[entries] - rows) > _CACHED_NODES) < 1 / 4:
        return None
    few_hops, centre = n_nodes.bit_length() // 3, rows[[_N_SAMPLES // 2]]
    if not len(k_hop(matrix, centre, few_hops, matrix.nnz / 16).nodes):
        return None  # a small world
    near = k_hop(matrix, centre)
    if 4 * len(near.nodes) < 3 * n_nodes:  # start in each large component
        firsts = np.unique(components(matrix)[rows], return_index=True)[1]
        near = k_hop(matrix, rows[firsts])
    if 2 * len(near.nodes) < n_nodes or 8 * np.diff(near.bounds).max() > n_nodes:
        return None
    return np.r_[near.nodes, np.flatnonzero(near.numbers == 0)]


def inverted(order: np.ndarray) -> np.ndarray:
    """Return each node's place in an order, as ``argsort`` would but in linear time."""
    places = np.empty(len(order), np.intp)
    places[order] = np.arange(len(order))
    return places


def reordered(matrix: sparse.csr_array, order: np.ndarray) -> sparse.csr_array:
    """Return ``matrix[order][:, order]``; quickly if ``order`` is whole components."""
    places = np.full(matrix.shape[0], -1, matrix.indices.dtype)
    places[order] = np.arange(len(order))
    indptr = np.zeros(len(order) + 1, places.dtype)
    np.cumsum(np.diff(matrix.indptr)[order], out=indptr[1:])
    new = np.empty(indptr[-1], places.dtype), np.empty(indptr[-1], matrix.dtype)
    permute(*pattern(matrix), frozen(matrix.data), frozen(order, np.intp), places, *new)
    if new[0].min(initial=0) < 0:  # an edge leaves those nodes
        return matrix[order][:, order]
    return sparse.csr_array((new[1], new[0], indptr), (len(order),) * 2)


def part_of(matrix: sparse.csr_array, nodes: np.ndarray) -> sparse.csr_array:
    """Return `reordered`, or the matrix itself if that would change nothing."""
    is_all = len(nodes) == matrix.shape[0] and (nodes[1:] > nodes[:-1]).all()
    return matrix if is_all else reordered(matrix, nodes)


def pattern(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return where a matrix has entries, as kernels take it."""
    return frozen(matrix.indptr), frozen(matrix.indices)
