"""Partitions of a graph from the eigenvectors of its plain and regularised Laplacian.

The plain one finds narrow cuts, as between the moons or across a mesh. On a sparse
graph with uneven degrees its eigenvectors single out dangling trees instead, which
adding a constant to each degree prevents (Qin and Rohe, 2013).
"""

import heapq

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from skgraph._compiled.forking import fork_safe_openmp
from skgraph._linalg.eigenpairs import Spectrum
from skgraph._linalg.eigensolver import Eigensolver
from skgraph._linalg.layout import part_of
from skgraph.graph import Graph
from skgraph.graph._operators import loopless_weights
from skgraph.spectral._clustering.stability import Walk, indicators

# Relative to an equal share of the nodes, the least that counts as a cluster.
SMALLEST_SHARE = 0.15

_PIECES_PER_CLUSTER = 4
_MOST_SPARE_PIECES = 200
_SPARE_PLAIN_PIECES = 6
_SMOOTHING_STEPS = 10
_NARROWER = 1.5  # the factor by which a cut must be, to win against a more stable one
_ROWS_PER_CENTRE = 2000


def partition(
    given: Graph,
    scaled: Graph,
    n_clusters: int,
    regularization: float,
    n_init: int,
    solver: Eigensolver,
    rng: np.random.RandomState,
) -> np.ndarray:
    """Return each node's cluster. The two graphs differ at most in their weights."""
    spectrum = Spectrum(scaled, "random_walk", fix_low_degree=True)
    if len(spectrum.sizes) >= n_clusters:
        return _grouped(spectrum.sizes, n_clusters)[spectrum.labels]
    walk = Walk(loopless_weights(scaled, "both"))
    if not regularization:
        vectors = _plain_vectors(spectrum, n_clusters, solver)
        return _k_means(vectors, n_clusters, n_init, rng)

    cuts = _narrow_cuts(walk, spectrum, n_clusters, n_init, solver, rng)
    n_pieces = min(_PIECES_PER_CLUSTER * n_clusters, n_clusters + _MOST_SPARE_PIECES)
    n_pieces = min(n_pieces, scaled.n_nodes)
    vectors = _regularized_vectors(walk, spectrum, regularization, n_pieces, solver)
    vectors = normalize(vectors)
    n_steps = walk.horizon(walk.smooth(vectors, 3), n_clusters)
    rows = normalize(walk.smooth(vectors, min(n_steps, _SMOOTHING_STEPS)))
    starts = [*cuts, _k_means(normalize(vectors[:, :n_clusters]), n_clusters, 1, rng)]
    for _ in range(n_init):
        starts.append(walk.merge(_k_means(rows, n_pieces, 1, rng), n_clusters, n_steps))
    refined = [walk.refine(labels, n_steps) for labels in starts]
    # Tiny clusters pass only on graphs whose plain eigenvectors give them too.
    sound = [found for found in refined if cuts and not _has_tiny_cluster(found[1])]
    best = max(sound or refined, key=lambda found: found[0])[1]

    # Stability favours even sizes, and would halve a large cluster beside a small one.
    best = _unless_narrower(walk, best, cuts)
    # Weights that mark a narrow cut are no noise, whatever else is known of them.
    if cuts and given is not scaled:
        walk = Walk(loopless_weights(given, "both"))
        spectrum = Spectrum(given, "random_walk", fix_low_degree=True)
        cuts = _narrow_cuts(walk, spectrum, n_clusters, n_init, solver, rng)
        best = _unless_narrower(walk, best, cuts)
    return best


def _narrow_cuts(
    walk: Walk,
    spectrum: Spectrum,
    n_clusters: int,
    n_init: int,
    solver: Eigensolver,
    rng: np.random.RandomState,
) -> list[np.ndarray]:
    """Return partitions by the plain Laplacian, unless they have a tiny cluster.

    The first is that of Shi and Malik (2000). The second looks further, since the
    lowest eigenvectors of a long cluster run along it.
    """
    n_pieces = min(n_clusters + _SPARE_PLAIN_PIECES, len(spectrum.labels))
    vectors = _plain_vectors(spectrum, n_pieces, solver)
    cuts = (
        _k_means(vectors[:, :n_clusters], n_clusters, n_init, rng),
        walk.link(_k_means(vectors, n_pieces, n_init, rng), n_clusters),
    )
    return [labels for labels in cuts if not _has_tiny_cluster(labels)]


def _has_tiny_cluster(labels: np.ndarray) -> bool:
    sizes = np.bincount(labels)
    return bool(sizes.min() < SMALLEST_SHARE * sizes.mean())


def _unless_narrower(
    walk: Walk, labels: np.ndarray, cuts: list[np.ndarray]
) -> np.ndarray:
    costs = [walk.normalized_cut(labels)]
    costs += [_NARROWER * walk.normalized_cut(cut) for cut in cuts]
    return [labels, *cuts][np.argmin(costs)]


def _grouped(sizes: np.ndarray, n_clusters: int) -> np.ndarray:
    """Give each component, from the largest down, to the smallest cluster so far."""
    clusters, owners = [(0, cluster) for cluster in range(n_clusters)], []
    for size in sizes.tolist():
        total, cluster = clusters[0]
        heapq.heapreplace(clusters, (total + size, cluster))
        owners.append(cluster)
    return np.array(owners)


def _plain_vectors(
    spectrum: Spectrum, n_wanted: int, solver: Eigensolver
) -> np.ndarray:
    """Return the random walk's lowest eigenvectors, with a largest entry of 1."""
    nulls = spectrum.null[:, None] * indicators(spectrum.labels)
    vectors = np.hstack([nulls, spectrum.lowest(n_wanted - nulls.shape[1], solver)[1]])
    vectors /= spectrum.scale[:, None]
    return vectors / np.abs(vectors).max()


def _regularized_vectors(
    walk: Walk,
    spectrum: Spectrum,
    regularization: float,
    n_wanted: int,
    solver: Eigensolver,
) -> np.ndarray:
    """Return the lowest eigenvectors of ``I - (D + t)^-1/2 W (D + t)^-1/2``."""
    degrees = walk.weights.sum(axis=1)
    scale = sparse.diags_array((degrees + regularization * degrees.mean()) ** -0.5)
    matrix = (sparse.eye_array(len(degrees)) - scale @ walk.weights @ scale).tocsr()
    found = []
    for component, size in enumerate(spectrum.sizes):
        nodes = np.flatnonzero(spectrum.labels == component)
        part = part_of(matrix, nodes)
        # This matrix has no eigenvalue 0 to leave out.
        values, vectors = solver.solve(part, np.zeros(size), min(n_wanted, size))
        values[0] = 0  # so that each component has a vector
        found += [(v, nodes, x) for v, x in zip(values, vectors.T, strict=True)]
    found.sort(key=lambda pair: pair[0])
    lowest = np.zeros((len(degrees), n_wanted))
    for column, (_, nodes, vector) in enumerate(found[:n_wanted]):
        lowest[nodes, column] = vector
    return lowest


def _k_means(
    rows: np.ndarray, n_clusters: int, n_init: int, rng: np.random.RandomState
) -> np.ndarray:
    """Return clusters of which none is empty, even if fewer rows than that differ."""
    chosen = rng.permutation(len(rows))[: _ROWS_PER_CENTRE * n_clusters]
    sample = rows[chosen] + rng.uniform(-1e-5, 1e-5, (len(chosen), rows.shape[1]))
    with fork_safe_openmp():
        model = KMeans(n_clusters, n_init=n_init, random_state=rng).fit(sample)
        labels = model.predict(rows)
    labels[chosen] = model.labels_
    return labels
