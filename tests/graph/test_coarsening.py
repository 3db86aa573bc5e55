import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components

from skgraph.datasets import make_grid
from skgraph.graph import coarsen
from tests.graphs import AWKWARD, adjacency_of, containers, random_adjacency


def dense_pairs(weights):
    """Graclus from its definition, where the nodes that have edges differ in degree."""
    degrees, leaders = weights.sum(axis=1), {}
    for i in np.argsort(degrees):
        if i not in leaders:
            free = [j for j in weights[i].nonzero()[0] if j != i and j not in leaders]
            gains = {j: weights[i, j] * (1 / degrees[i] + 1 / degrees[j]) for j in free}
            j = max(gains, key=gains.get, default=i)
            leaders[i] = leaders[j] = min(i, j)
    return np.unique([leaders[i] for i in sorted(leaders)], return_inverse=True)[1]


def merged(weights, clusters):
    members = np.eye(clusters.max() + 1)[clusters]
    return members.T @ weights @ members


@given(st.integers(0, 1000), st.integers(0, 3), st.booleans())
def test_it_agrees_with_the_definition(seed, n_levels, directed):
    adjacency = random_adjacency(40, seed, density=0.2, directed=directed)
    weights, expected = adjacency.maximum(adjacency.T).toarray(), np.arange(40)
    for _ in range(n_levels):
        pairs = dense_pairs(weights)
        weights, expected = merged(weights, pairs), pairs[expected]
    coarse, clusters = coarsen(adjacency, n_levels)
    assert_array_equal(clusters, expected)
    assert_allclose(coarse.adjacency.toarray(), weights)
    assert not coarse.directed


@pytest.mark.parametrize("name", AWKWARD)
def test_clusters_are_small_and_connected(name):
    weights = np.maximum(AWKWARD[name], AWKWARD[name].T)
    coarse, clusters = coarsen(AWKWARD[name], 2, random_state=0)
    assert set(np.bincount(clusters)) <= {1, 2, 3, 4}
    inside = weights * (clusters[:, None] == clusters)
    assert connected_components(inside)[0] == coarse.n_nodes
    assert_allclose(coarse.adjacency.toarray(), merged(weights, clusters))


def test_enough_levels_leave_the_components():
    _, clusters = coarsen(AWKWARD["three triangles"], 10**9)
    assert clusters.tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_the_seed_settles_ties_and_a_grid_about_halves():
    grid = make_grid(28, n_neighbors=8).graph
    first, again, other = (coarsen(grid, random_state=s)[1] for s in (0, 0, 1))
    assert_array_equal(first, again)
    assert (first != other).any()
    assert 392 <= first.max() + 1 < 430


def test_every_container_gives_the_same_clusters():
    for path in containers(adjacency_of(4, [(0, 1), (1, 2), (2, 3)])).values():
        assert coarsen(path)[1].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("n_levels", [-1, 1.5])
def test_bad_levels_are_refused(n_levels):
    with pytest.raises((TypeError, ValueError), match="n_levels"):
        coarsen(AWKWARD["star"], n_levels)
