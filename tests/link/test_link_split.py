import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from skgraph import Graph, NeighborsGraph, split_edges
from tests.graphs import containers, dense, random_adjacency


def unordered(pairs):
    return {frozenset(pair) for pair in np.asarray(pairs).tolist()}


@given(st.integers(0, 1000), st.booleans(), st.floats(0.05, 0.9))
def test_a_split_takes_whole_edges_out_and_draws_distinct_others(seed, directed, share):
    adjacency = random_adjacency(30, seed, directed=directed)
    graph = Graph(adjacency, features=np.eye(30), edge_features=adjacency.data[:, None])
    train, pairs, y = split_edges(graph, test_size=share, random_state=seed)
    before, edges, others = adjacency.toarray(), pairs[y == 1].T, pairs[y == 0].T
    n_links = np.count_nonzero(np.triu(before + before.T, 1))
    assert len(unordered(pairs)) == len(pairs) == 2 * y.sum()
    assert 0 <= y.sum() - share * n_links + 1e-6 < 1
    assert (pairs[:, 0] != pairs[:, 1]).all()
    assert before[*edges].all()
    assert not (before + before.T)[*others].any()
    before[*edges] = before[*edges[::-1]] = 0
    assert_array_equal(train.adjacency.toarray(), before)
    assert_array_equal(train.edge_features[:, 0], train.adjacency.data)
    assert_array_equal(train.features, np.eye(30))


def test_every_non_edge_of_a_dense_graph_can_be_drawn():
    graph = nx.complement(nx.relabel_nodes(nx.path_graph(9), str))
    _, pairs, y = split_edges(graph, test_size=4, negative_ratio=2, random_state=0)
    assert unordered(pairs[y == 0]) == unordered([*itertools.pairwise("012345678")])


def test_neither_the_order_of_rows_nor_that_of_ends_gives_the_label_away():
    _, pairs, y = split_edges(nx.cycle_graph(2000), test_size=0.5, random_state=0)
    for rows in pairs[:, 0] < pairs[:, 1], np.arange(len(y)) < len(y) / 2:
        assert y[rows].mean() == pytest.approx(0.5, abs=0.05)
    assert pairs[y == 0].mean() == pytest.approx(1000, abs=50)


def test_more_pairs_than_32_bits_can_number():
    path = sparse.eye_array(200_000, k=1)
    _, pairs, y = split_edges(path + path.T, test_size=500, random_state=0)
    assert_array_equal(abs(pairs[:, 0] - pairs[:, 1]) == 1, y)
    assert pairs[y == 0].max() > 190_000


def test_every_container_gives_the_same_split():
    forms = containers(dense(nx.grid_2d_graph(4, 4))).values()
    first, *others = (split_edges(form, random_state=0)[1] for form in forms)
    for pairs in others:
        assert_array_equal(pairs, first)


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (np.eye(3), {}, "graph's 0 edges"),
        (nx.path_graph(4), {"test_size": 3}, "leaves none"),
        (nx.complete_graph(5), {}, "Lower negative_ratio"),
        (nx.path_graph(4), {"test_size": 1.5}, "test_size"),
        (NeighborsGraph(), {}, "need a given graph"),
    ],
)
def test_refusals(graph, options, message):
    with pytest.raises(ValueError, match=message):
        split_edges(graph, **options)
