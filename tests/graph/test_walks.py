import tracemalloc

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skgraph import Graph
from skgraph._compiled.draws import alias_table
from skgraph.graph import random_walks
from skgraph.graph._samplers.walks import Walker
from tests.graphs import AWKWARD, adjacency_of, containers, dense, random_adjacency

GRAPHS = {
    "plain": dense(nx.gnp_random_graph(9, 0.5, seed=1)),
    "weighted": random_adjacency(9, 0, density=0.35).toarray(),
    "directed": random_adjacency(9, 1, density=0.4, directed=True).toarray(),
    "clique with a tail": dense(nx.lollipop_graph(11, 2)),
    "wheel": dense(nx.wheel_graph(40)),
    "uneven wheel": dense(nx.wheel_graph(40)) * (1 + np.arange(40) % 5) ** 2,
}


def probabilities(weights, p, q):
    """Return the exact probability of a walk's first three nodes, given the first."""
    weights = weights + np.diag(weights.sum(axis=1) == 0)
    biases = np.where(weights > 0, 1, 1 / q)
    np.fill_diagonal(biases, 1 / p)
    second = weights[None, :, :] * biases[:, None, :]
    first = weights / weights.sum(axis=1, keepdims=True)
    return first[:, :, None] * second / second.sum(axis=2, keepdims=True)


def assert_drawn_from(counts, probabilities, n_draws):
    """No count lies in a binomial tail that a million counts would not reach."""
    law = stats.binom(n_draws, probabilities.clip(0, 1))
    assert np.minimum(law.cdf(counts), law.sf(counts - 1)).min() > 1e-7


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize(
    ("p", "q"),
    [(1, 1), (0.25, 1), (4, 0.5), (0.5, 3), (50, 50), (1, 1e-9), (1e9, 1e9), (1e-9, 1)],
)
def test_frequencies_match_the_exact_probabilities(name, p, q):
    weights = GRAPHS[name]
    settings = {"p": p, "q": q, "direction": "out", "random_state": 0}
    walks = random_walks(weights, length=3, n_walks=8000, **settings)
    counts = np.zeros((len(weights),) * 3)
    np.add.at(counts, tuple(walks.T), 1)
    assert_drawn_from(counts, probabilities(weights, p, q), 8000)


@pytest.mark.parametrize(("p", "q"), [(1, 1), (2, 0.3)])
def test_late_steps_depend_on_the_last_two_nodes_alone(p, q):
    weights = GRAPHS["weighted"]
    walks = random_walks(weights, length=40, n_walks=8000, p=p, q=q, random_state=0)
    counts = np.zeros((9,) * 4)
    np.add.at(counts, tuple(walks[:, -4:].T), 1)
    exact = probabilities(weights, p, q)
    exact /= exact.sum(axis=2, keepdims=True).clip(1e-300)
    assert_drawn_from(counts, exact, counts.sum(axis=3, keepdims=True))


@given(st.lists(st.sampled_from([0, 1e-9, 0.1, 1, 3, 1e4]), min_size=1).filter(any))
def test_an_alias_table_holds_the_weights(weights):
    threshold, alias = alias_table(np.array(weights)).T
    kept = threshold / 2**32
    held = kept + np.bincount(alias, 1 - kept, len(weights))
    assert_allclose(held / len(weights), np.divide(weights, sum(weights)), atol=1e-9)
    assert not held[np.equal(weights, 0)].any()


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("bias", [1, 1e-200, 1e200])
def test_walks_take_edges_or_stay_at_dead_ends(name, bias):
    weights = AWKWARD[name]
    walks = random_walks(weights, length=9, p=bias, q=1 / bias, direction="out")
    allowed = weights + np.diag(weights.sum(axis=1) == 0)
    assert_array_equal(walks[:, 0], np.arange(len(weights)))
    assert allowed[walks[:, :-1], walks[:, 1:]].all()


def test_directions_and_ids():
    graph = Graph.from_edges([("x", "y"), ("y", "z")], directed=True)
    walks = random_walks(graph, ["z", "y"], length=3, n_walks=2, direction="in")
    assert ["".join(walk) for walk in walks] == ["zyx", "yxx", "zyx", "yxx"]
    assert set(random_walks(graph, "y", length=2, n_walks=50)[:, 1]) == {"x", "z"}


@pytest.mark.parametrize("q", [1, 2])
@pytest.mark.usefixtures("tiny_blocks")
def test_the_seed_alone_fixes_the_walks(q):
    def walks(weights, **settings):
        return random_walks(weights, length=12, n_walks=9, q=q, **settings)

    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first = walks(GRAPHS["plain"], random_state=0, n_jobs=1)
    for weights in containers(GRAPHS["plain"]).values():
        assert_array_equal(walks(weights, random_state=0, n_jobs=3), first)
    assert (walks(GRAPHS["plain"], random_state=1) != first).any()
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_huge_weights_act_by_their_ratios():
    weights = adjacency_of(4, [(0, 1, 1), (0, 2, 1.5), (0, 3, 1.75)])
    settings = {"length": 9, "n_walks": 20, "p": 0.5, "random_state": 0}
    huge = random_walks(weights * 2.0**1023, **settings)
    assert_array_equal(huge, random_walks(weights, **settings))


@pytest.mark.parametrize(("p", "q", "returns"), [(0.5, 2, 4 / 20003), (1, 1e12, 1)])
def test_a_large_star_needs_memory_linear_in_its_edges(p, q, returns):
    star = Graph.from_edges(np.c_[np.zeros(20_000, int), np.arange(1, 20_001)])
    random_walks(star, [0], length=3, p=p, q=q)
    tracemalloc.start()
    walks = random_walks(star, length=5, p=p, q=q, random_state=0)[1:]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * star.n_edges
    assert np.mean(walks[:, 0] == walks[:, 2]) == pytest.approx(returns, abs=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"length": 0}, "length"),
        ({"n_walks": 0}, "n_walks"),
        ({"p": 0}, "positive"),
        ({"q": np.nan}, "positive"),
        ({"direction": "up"}, "direction"),
        ({"starts": [5]}, "not in the graph"),
        ({"starts": [True, False]}, "mask"),
        ({"n_walks": 10**12}, "GB of memory"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ValueError, match=message):
        random_walks(AWKWARD["one edge"], **{"length": 3} | settings)


@pytest.mark.parametrize("start", [-1, 2])
def test_the_walker_checks_its_starts(start):
    with pytest.raises(IndexError):
        Walker(Graph(AWKWARD["one edge"]).adjacency).walk(np.array([start]), 3, 0)
