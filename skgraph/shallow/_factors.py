"""Vectors from a matrix of similarities, one connected component at a time.

One SVD of the whole would spend a column on telling each component from the rest, and
could give all other columns to the component whose singular values fall most slowly.
"""

from math import isqrt

import numpy as np

from skgraph._linalg.eigenpairs import fix_signs
from skgraph._linalg.svd import PowerSeries, truncated_svd
from skgraph.graph._components import components


def factorize(
    series: PowerSeries,
    n_components: int,
    n_iter: int,
    rng: np.random.Generator,
    verbose: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the singular values, and a vector for each node.

    Large components get columns of their own. The others, the strays, get a random
    projection of their rows, which keeps their inner structure however many they are.
    """

    def svd(part: PowerSeries, width: int) -> tuple[np.ndarray, np.ndarray]:
        values, vectors = truncated_svd(part, width, n_iter, rng, verbose=verbose)
        return values, fix_signs(vectors)

    labels = components(series.matrix)
    if not labels.any():
        return svd(series, n_components)

    has_row = np.diff(series.matrix.indptr) > 0
    owners, widths = _share_columns(np.bincount(labels[has_row]), n_components)
    parts = [
        svd(series.among(labels == owner), width)
        for owner, width in zip(owners, widths, strict=True)
    ]
    values = np.concatenate([part[0] for part in parts])
    order = np.argsort(-values, kind="stable")
    columns = np.split(order.argsort(), widths.cumsum()[:-1])
    vectors = np.zeros((len(labels), n_components), dtype=np.float32)
    for owner, own, (_, found) in zip(owners, columns, parts, strict=True):
        rows = np.flatnonzero(labels == owner)
        vectors[rows if len(owners) == 1 else np.ix_(rows, own)] = found

    is_stray = ~np.isin(labels, owners)
    if is_stray.any():
        length = _lengths(vectors)[has_row & ~is_stray].mean() or 1
        shape = is_stray.sum(), n_components
        projected = rng.standard_normal(shape, dtype=np.float32)
        series.among(is_stray).apply(projected)
        groups = labels[is_stray]
        totals = np.bincount(groups, _lengths(projected))
        counts = np.bincount(groups, has_row[is_stray])
        projected *= (length * counts / np.where(totals, totals, 1))[groups, None]
        vectors[is_stray] = projected
    return values[order], vectors


def _share_columns(sizes: np.ndarray, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the components that get columns of their own, and how many each gets.

    They are the largest, and those whose share by size would do them justice: the root
    of the number of columns, or one for each node.
    """
    shares = n_columns * sizes / sizes.sum()
    is_owner = (sizes > 0) & (shares + 0.5 > np.minimum(sizes, isqrt(n_columns)))
    is_owner[sizes.argmax()] = True
    owners = np.flatnonzero(is_owner)
    owners = owners[np.argsort(-sizes[owners], kind="stable")[:n_columns]]
    # Each gets one column, and a share of the rest for its further nodes.
    further = np.r_[0, np.cumsum(sizes[owners] - 1)]
    bounds = (n_columns - len(owners)) * further // max(further[-1], 1)
    bounds[-1] = n_columns - len(owners)
    return owners, 1 + np.diff(bounds)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1 in place, however short; zeros stay."""
    lengths = _lengths(vectors)
    vectors /= np.where(lengths, lengths, 1)[:, None]
    return vectors


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
