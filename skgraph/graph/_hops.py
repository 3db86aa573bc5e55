"""The part of a graph that some nodes can hear within a number of hops."""

from itertools import pairwise

import numpy as np
from scipy import sparse


def receptive_field(
    operator: sparse.csr_array, targets: np.ndarray, n_hops: int
) -> tuple[np.ndarray, list[sparse.csr_array]]:
    """Cut an operator down to what ``n_hops`` products need to reach ``targets``.

    Returns
    -------
    nodes : ndarray
        The distinct ``targets`` as given, then the nodes one hop away, and so on.
    hops : list of csr_array
        The operators, first product first. Each maps a prefix of ``nodes`` to a
        prefix that is no longer; the last one ends on the targets.
    """
    place = np.full(operator.shape[0], -1, dtype=np.int32)
    place[targets] = np.arange(len(targets))
    rings, sizes = [targets], [len(targets)]
    for _ in range(n_hops):
        is_heard = np.zeros(len(place), dtype=bool)
        is_heard[operator[rings[-1]].indices] = True
        ring = np.flatnonzero(is_heard & (place < 0))
        place[ring] = sizes[-1] + np.arange(len(ring))
        rings.append(ring)
        sizes.append(sizes[-1] + len(ring))
    nodes = np.concatenate(rings)

    # Entries keep their order within a row, so sums round as on the whole graph.
    rows = operator[nodes[: sizes[-2] if n_hops else 0]]
    parts = rows.data, place[rows.indices], rows.indptr
    rows = sparse.csr_array(parts, shape=(rows.shape[0], len(nodes)))
    shapes = list(pairwise(sizes))
    by_shape = {shape: first_rows(rows, shape) for shape in set(shapes)}
    return nodes, [by_shape[shape] for shape in reversed(shapes)]


def first_rows(matrix: sparse.csr_array, shape: tuple[int, int]) -> sparse.csr_array:
    """Cut off the last rows, and any columns that only those use, without a copy."""
    indptr = matrix.indptr[: shape[0] + 1]
    parts = matrix.data[: indptr[-1]], matrix.indices[: indptr[-1]], indptr
    return sparse.csr_array(parts, shape=shape)
