import tracemalloc

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from skgraph import Graph, Node2Vec
from skgraph.shallow._skipgram import Corpus, new_tables, train
from tests.graphs import adjacency_of, communities


def fit(graph, **settings):
    settings = {"n_components": 16, "random_state": 0} | settings
    return Node2Vec(graph=graph, **settings).fit([0, 1])


@pytest.mark.parametrize(
    ("width", "q", "window", "length"),
    [(32, 1, 3, 20), (128, 4, 2, 3), (70, 0.2, 9, 5)],
)
def test_scores_reach_the_optimum_of_the_loss(width, q, window, length):
    """With room to spare, that is the pointwise mutual information of the pairs."""
    edges = [
        (0, 1, 1),
        (1, 2, 3),
        (2, 3, 1),
        (3, 4, 2),
        (1, 4, 1),
        (2, 2, 1),
        (1, 5, 1),
    ]
    weights = adjacency_of(7, edges)
    weights[0, 6] = 0.3  # a dead end
    corpus = Corpus(sparse.csr_array(weights), 1, length, 1, q, 0)
    corpus._starts = np.tile(corpus._starts, 400_000 // length // 6)  # in few batches
    pairs = np.zeros((8, 8))
    for walks in corpus.batches(""):
        for gap in range(1, min(window + 1, length)):
            ends = walks[:, gap:], walks[:, :-gap]
            np.add.at(pairs, ends, window - gap + 1)
    pairs = (pairs + pairs.T)[:7, :7]
    noise = pairs.sum(axis=0) ** 0.75
    expected = pairs / pairs.sum(axis=1, keepdims=True) / (noise / noise.sum())

    rng, tables = np.random.default_rng(0), new_tables(7, width)
    tables[..., :width] = rng.normal(size=(2, 7, width)) / width**0.5
    train(tables, corpus, window, 5, 0.002, rng)
    found = np.exp(tables[0] @ tables[1].T)
    assert_allclose(found[pairs > 0], expected[pairs > 0], rtol=0.15, atol=0.06)
    # The score of a pair that never occurs falls without end, and ever more slowly.
    assert found[pairs == 0].max() < 0.25


@pytest.mark.parametrize("init", ["spectral", "random"])
@pytest.mark.parametrize("q", [1, 0.5])
def test_communities_are_told_apart(init, q):
    graph = nx.planted_partition_graph(4, 40, 0.25, 0.02, seed=0)
    vectors = fit(graph, init=init, q=q, walk_length=30).embedding_
    assert (
        cross_val_score(LogisticRegression(), vectors, np.arange(160) // 40).mean()
        > 0.95
    )


@pytest.mark.parametrize(
    "change",
    [
        {"p": 4},
        {"q": 4},
        {"window": 2},
        {"n_negatives": 1},
        {"lr": 0.1},
        {"n_walks": 2},
    ],
)
def test_each_setting_takes_effect(change):
    graph = communities()[0]
    usual, changed = (fit(graph, walk_length=20, **s).embedding_ for s in ({}, change))
    assert np.linalg.norm(changed - usual) > 0.03 * np.linalg.norm(usual)


@pytest.mark.parametrize("graph", [nx.star_graph(500), nx.karate_club_graph()])
def test_rash_settings_do_not_blow_up(graph):
    vectors = fit(graph, lr=1, window=500, n_negatives=1000, n_walks=2).embedding_
    assert np.abs(vectors).max() < 100


def test_a_sink_is_learned_from_the_walks_that_reach_it():
    edges = adjacency_of(7, [(0, 1), (1, 2), (3, 4), (4, 5)], mirror=False)
    model = fit(edges, direction="out", init="random", n_walks=300)
    assert set(model.most_similar(2, k=2)[0]) == {0, 1}
    assert not model.embedding_[6].any()


def test_walks_are_not_all_held_in_memory(monkeypatch):
    monkeypatch.setattr("skgraph.shallow._skipgram._BATCH_STEPS", 4000)
    graph = Graph.from_networkx(nx.cycle_graph(200))
    fit(graph, n_walks=1)
    tracemalloc.start()
    fit(graph, n_walks=10, walk_length=400, window=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 200 * 10 * 400 / 4


def test_an_endless_walk_is_refused():
    with pytest.raises(ValueError, match="GB of memory"):
        fit(nx.path_graph(3), walk_length=10**12)
