import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skgraph import Graph
from skgraph.graph import _cache, clear_cache
from skgraph.graph._cache import digest
from skgraph.graph._operators import chebyshev_operator, gcn_operator, message_weights
from skgraph.graph._samplers.neighbors import ALL, NeighborSampler
from tests.graphs import AWKWARD, random_adjacency


def normalized(weights):
    degrees = weights.sum(axis=1)
    inverse = np.divide(1, np.sqrt(degrees), where=degrees > 0, out=0 * degrees)
    return inverse[:, None] * weights * inverse


@pytest.mark.parametrize("name", AWKWARD)
def test_operators_equal_dense_references(name):
    graph, weights = Graph(AWKWARD[name]), np.maximum(AWKWARD[name], AWKWARD[name].T)
    loops = np.diag(weights.diagonal())
    with_loops = weights + np.diag(weights.diagonal() == 0)
    for operator, expected in [
        (gcn_operator(graph, "both", True), normalized(with_loops)),
        (gcn_operator(graph, "both", False), normalized(weights)),
        (chebyshev_operator(graph, "both"), -normalized(weights - loops)),
    ]:
        assert_allclose(operator.toarray(), expected, rtol=1e-6)


def test_one_edge_gives_four_halves():
    assert_allclose(gcn_operator(Graph([[0, 1], [1, 0]]), "both", True).toarray(), 0.5)


@pytest.mark.parametrize("direction", ["both", "in", "out"])
def test_weights_count_but_their_unit_does_not(direction):
    adjacency = np.triu(AWKWARD["weighted path"]) + np.diag([3], 2)
    plain, scaled, unweighted = (
        chebyshev_operator(Graph(a), direction).toarray()
        for a in (adjacency, 7 * adjacency, adjacency > 0)
    )
    assert_allclose(plain, scaled, rtol=1e-6)
    assert not np.allclose(plain, unweighted)


def test_direction_says_which_way_messages_pass():
    graph = Graph(AWKWARD["one directed edge"])
    assert message_weights(graph, "in").toarray().tolist() == [[0, 0], [1, 0]]
    assert message_weights(graph, "out").toarray().tolist() == [[0, 1], [0, 0]]
    assert chebyshev_operator(graph, "in")[1, 0] == -1  # though node 0 gets no message


def test_copies_of_a_graph_share_operators_and_pickle_none():
    graph = Graph(random_adjacency(30, 0))
    stored = pickle.dumps(graph)
    first = gcn_operator(graph, "both", True)
    assert pickle.dumps(graph) == stored
    copied = gcn_operator(pickle.loads(stored), "both", True)
    assert np.shares_memory(first.data, copied.data)
    clear_cache()
    assert not np.shares_memory(first.data, gcn_operator(graph, "both", True).data)


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(_cache, "MAX_BYTES", 5_000)
    for seed in range(10):
        gcn_operator(Graph(random_adjacency(30, seed)), "both", True)
    assert sum(m.data.nbytes + m.indices.nbytes for m in _cache._entries.values()) > 0
    assert (
        sum(m.data.nbytes + m.indices.nbytes for m in _cache._entries.values()) < 5001
    )


@given(st.integers(0, 99), st.integers(0, 4), st.integers(1, 6))
def test_the_receptive_field_gives_the_rows_of_the_whole_product(seed, hops, count):
    operator, rng = random_adjacency(40, seed, 0.04, True), np.random.default_rng(seed)
    targets, x = rng.choice(40, count, replace=False), rng.normal(size=40)
    nodes, matrices = NeighborSampler(operator).sample(targets, [ALL] * hops)
    part = x[nodes]
    for matrix in matrices:
        part = matrix @ part
    assert_allclose(
        part, (np.linalg.matrix_power(operator.toarray(), hops) @ x)[targets]
    )
    reach = np.linalg.matrix_power(operator.toarray() + np.eye(40), hops)[targets]
    assert sorted(nodes) == np.flatnonzero(reach.sum(axis=0)).tolist()


def test_a_digest_depends_on_values_alone():
    row, loop = np.arange(3), []
    loop.append(loop)
    assert digest([row, row]) == digest([row, row.copy()]) != digest([row, row + 1])
    assert digest(loop) == digest(loop)
