import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import cosine_similarity

from skgraph import Graph, SpectralEmbedding
from skgraph._base.similar import MostSimilarMixin


class Table(MostSimilarMixin, BaseEstimator):
    def fit(self, vectors, ids=None):
        self.vectors_ = np.asarray(vectors, dtype=float)
        self.ids_ = pd.Index(range(len(vectors)) if ids is None else ids)
        return self

    def _node_vectors(self):
        return self.ids_, self.vectors_


def letters():
    return Table().fit([[1, 0], [5, 1], [0, 0], [-2, 0]], ["ann", "bo", "cy", "di"])


@pytest.mark.parametrize("k", [1, 7, 59])
def test_agrees_with_all_cosines(k, monkeypatch):
    monkeypatch.setattr("skgraph._base.similar._BLOCK_PAIRS", 1)
    rng = np.random.default_rng(0)
    vectors, asked = rng.normal(size=(60, 5)), rng.integers(60, size=21)
    cosines = cosine_similarity(vectors) - 3 * np.eye(60)
    ids, scores = Table().fit(vectors, np.arange(60) + 100).most_similar(asked + 100, k)
    assert_array_equal(ids - 100, np.argsort(-cosines[asked])[:, :k])
    assert_allclose(scores, -np.sort(-cosines[asked])[:, :k])


def test_a_bare_id_gives_one_row():
    ids, scores = letters().most_similar("ann", k=3)
    assert ids.tolist() == ["bo", "cy", "di"]
    assert_allclose(scores, [5 / 26**0.5, 0, -1])


@pytest.mark.parametrize(
    "asked", [["ann"], [["ann"]], ("ann",), np.array([["ann"]]), pd.Series(["ann"])]
)
def test_any_container_of_ids(asked):
    assert letters().most_similar(asked, k=1)[0].tolist() == [["bo"]]


@pytest.mark.parametrize(("n_nodes", "k"), [(2, 1), (10, 9), (11, 10), (12, 10)])
def test_the_default_is_ten_or_all_the_others(n_nodes, k):
    assert Table().fit(np.eye(n_nodes)).most_similar(0)[0].shape == (k,)


def test_no_ids_give_no_rows():
    assert letters().most_similar([], k=2)[0].shape == (0, 2)


def test_a_zero_vector_is_like_no_other():
    ids, scores = letters().most_similar("cy", k=3)
    assert ids.tolist() == ["ann", "bo", "di"]
    assert not scores.any()


def test_the_query_is_left_out_among_its_equals():
    ids, scores = Table().fit(np.ones((5, 3))).most_similar(range(5), k=4)
    assert not (ids == np.arange(5)[:, None]).any()
    assert scores.max() <= 1


@pytest.mark.parametrize(
    ("asked", "k", "message"),
    [
        ("ed", 1, "not in the embedding: 'ed'"),
        ("ann", 0, "from 1 to 3"),
        ("ann", 4, "from 1 to 3"),
        ("ann", 1.5, "integer"),
        ([True, False, True, True], 1, r"graph.ids\(mask\)"),
        (np.ones((2, 2)), 1, "must be node ids"),
    ],
)
def test_refusals(asked, k, message):
    with pytest.raises(ValueError, match=message):
        letters().most_similar(asked, k)


def test_memory_is_not_quadratic(monkeypatch):
    monkeypatch.setattr("skgraph._base.similar._BLOCK_PAIRS", 2**16)
    table = Table().fit(np.random.default_rng(0).normal(size=(3000, 4)))
    tracemalloc.start()
    table.most_similar(np.arange(3000), k=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000**2


def test_spectral_embedding_with_tuples_for_ids():
    graph = Graph.from_networkx(nx.grid_2d_graph(5, 6))
    model = SpectralEmbedding(graph=graph, n_components=6)
    with pytest.raises(NotFittedError):
        model.most_similar((0, 0))
    ids, _ = model.fit(graph.ids()).most_similar((0, 0), k=2)
    assert set(ids) == {(0, 1), (1, 0)}
    assert model.most_similar([(0, 0), (4, 5)], k=2)[0].shape == (2, 2)
