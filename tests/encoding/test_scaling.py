"""Short cuts that large graphs take give the results of the long way round."""

import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

from skgraph import (
    FactorizationEmbedding,
    Graph,
    GraphDictionaryLearner,
    GraphFilter,
    GraphWaveletTransform,
    LabelSpreading,
    Node2Vec,
    SpectralEmbedding,
    WaveletDomainAdapter,
)
from skgraph._linalg.chebyshev import ChebyshevFilters
from skgraph._linalg.layout import by_rings
from skgraph.datasets import make_block_model, make_sensor_network
from skgraph.graph._cache import kept_for
from skgraph.graph._laplacians import LAPLACIANS
from skgraph.graph._samplers.k_hop import k_hop

SENSORS = make_sensor_network(600, random_state=0).graph
# The last node is isolated.
WEIGHTS = sparse.block_diag([SENSORS.adjacency, [[0.0]]], "csr")
FEATURES = np.random.default_rng(0).normal(size=(601, 3))
SIDES = (SENSORS.coords[:, 0] > 0.5).astype(int)


def spy(monkeypatch, owner, name):
    """Return a list that gets the arguments of each call of a method."""
    calls, method = [], getattr(owner, name)

    def record(self, *args):
        calls.append(args)
        return method(self, *args)

    monkeypatch.setattr(owner, name, record)
    return calls


@pytest.mark.parametrize("n_hops", [0, 1, 4])
def test_a_neighbourhood_holds_the_nodes_within_its_hops(n_hops):
    edges = sparse.csr_array(sparse.triu(WEIGHTS))
    hops = sparse.csgraph.shortest_path(edges, unweighted=True, indices=[5, 600])
    near = k_hop(edges, [5, 600, 5], n_hops)
    assert_array_equal(np.sort(near.nodes), np.flatnonzero(hops.min(0) <= n_hops))
    assert_array_equal(near.places([600, 5]), [1, 0])


@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize("laplacian", sorted(LAPLACIANS))
@pytest.mark.parametrize("table", [np.float32, sparse.csr_array, pd.DataFrame])
def test_a_few_nodes_are_filtered_from_their_neighbourhood(
    table, laplacian, order, monkeypatch
):
    options = {"samples": "nodes", "laplacian": laplacian, "order": order}
    for size in 600, 601:
        graph = Graph(WEIGHTS[:size, :size], features=table(FEATURES[:size]))
        model = GraphWaveletTransform(graph=graph, **options)
        whole, few = model.fit_transform(graph.ids()), [size - 1, 7, 300, 7]
        calls = spy(monkeypatch, ChebyshevFilters, "analyze")
        assert_array_equal(model.transform(few), whole[few])
        assert len(calls[0][0]) < 200
        monkeypatch.undo()


def test_a_node_that_aggregates_from_most_of_the_graph_is_filtered_with_it(monkeypatch):
    graph = make_block_model(600, n_features=3, random_state=0).graph
    model = GraphFilter(graph=graph, samples="nodes")
    whole = model.fit_transform(graph.ids())
    calls = spy(monkeypatch, ChebyshevFilters, "analyze")
    assert_array_equal(model.transform([3]), whole[[3]])
    assert len(calls[0][0]) == 600


def test_reordering_the_nodes_changes_no_bit(monkeypatch):
    def results():
        graph, X = Graph(WEIGHTS), FEATURES.T
        wavelets = GraphWaveletTransform(graph=graph, order=70)
        shuffled = pd.DataFrame(X).sample(frac=1, axis=1, random_state=0)
        bands = wavelets.fit_transform(shuffled)
        learner = GraphDictionaryLearner(graph=graph, kernel=[np.cos], max_iter=1)
        return bands, wavelets.inverse_transform(bands), learner.fit_transform(X)

    assert by_rings(WEIGHTS) is None
    plain = results()
    monkeypatch.setattr("skgraph._linalg.layout._CACHED_NODES", 50)
    assert_array_equal(np.sort(order := by_rings(WEIGHTS)), range(601))
    assert by_rings(WEIGHTS[order][:, order]) is None
    assert by_rings(make_block_model(600, random_state=0).graph.adjacency) is None
    for ours, expected in zip(results(), plain, strict=True):
        assert_array_equal(ours, expected)


def test_classifiers_on_reordered_nodes_give_the_same_scores(monkeypatch):
    def results():
        graph, ids = Graph(SENSORS.adjacency), SENSORS.ids()
        source = {"source_graph": graph, "source_labels": SIDES, "pairs": [(0, 0)]}
        for model in LabelSpreading(), WaveletDomainAdapter(**source, tol=1e-11):
            model.set_params(graph=graph).fit(ids[:20], SIDES[:20])
            yield model.predict_proba(ids)

    plain = list(results())
    monkeypatch.setattr("skgraph._linalg.layout._CACHED_NODES", 50)
    both = sparse.block_diag([SENSORS.adjacency] * 2, "csr")
    assert set(by_rings(both)[:2] // SENSORS.n_nodes) == {0, 1}
    assert_allclose(list(results()), plain, atol=1e-7)


def test_the_adapter_predicts_a_node_as_among_all_even_if_stored_without_its_level():
    ids = SENSORS.ids()
    given = {"source_graph": SENSORS, "source_labels": SIDES, "pairs": [(0, 0), (1, 1)]}
    model = WaveletDomainAdapter(graph=SENSORS, **given).fit(ids[:20], SIDES[:20])
    stored = pickle.loads(pickle.dumps(model))
    stored._sharpening = None
    for each in model, stored:
        assert_allclose(each.predict_proba([77]), model.predict_proba(ids)[[77]])


def test_known_rows_of_a_frame_are_looked_up(monkeypatch):
    frame = pd.DataFrame(SENSORS.coords, SENSORS.nodes, ["x", "y"])
    model = SpectralEmbedding(graph=SENSORS).fit(frame[:590])
    whole, calls = model.transform(frame), spy(monkeypatch, Graph, "subgraph")
    assert_array_equal(model.transform(frame.loc[[9, 4]]), whole[[9, 4]])
    assert not calls
    with pytest.raises(ValueError, match="feature names"):
        model.transform(frame.loc[[9]].rename(columns={"x": "z"}))
    with pytest.raises(ValueError, match="was fitted on"):
        model.fit(frame).transform(frame.reset_index(drop=True))


EMBEDDERS = [
    (SpectralEmbedding(), "_solve"),
    (FactorizationEmbedding(n_components=4), "_embed"),
    (Node2Vec(n_components=4, n_walks=1, walk_length=5, random_state=0), "_embed"),
]


@pytest.mark.parametrize(("embedder", "method"), EMBEDDERS)
def test_folds_share_an_embedding(embedder, method, monkeypatch):
    graph, ids = Graph(SENSORS.adjacency), SENSORS.ids()
    model = clone(embedder).set_params(graph=graph)
    calls = spy(monkeypatch, type(embedder), method)
    shared = cross_val_predict(make_pipeline(model, RidgeClassifier()), ids, SIDES)
    assert len(calls) == 2
    fresh = clone(model).set_params(graph=SENSORS.adjacency)
    expected = cross_val_predict(make_pipeline(fresh, RidgeClassifier()), ids, SIDES)
    assert_array_equal(shared, expected)

    model.fit(ids).embedding_[:] = 0
    assert_array_equal(model.fit_transform(ids), fresh.fit_transform(ids))
    assert vars(model).keys() == vars(fresh).keys()
    assert model.set_params(n_components=3).fit_transform(ids).shape == (600, 3)


def test_only_repeated_seeded_fits_are_kept_and_they_go_with_the_graph(monkeypatch):
    graph, calls = Graph(SENSORS.adjacency), spy(monkeypatch, Node2Vec, "_embed")
    model = clone(EMBEDDERS[2][0]).set_params(graph=graph).fit([0])
    assert kept_for(graph)[Node2Vec][1] is None
    for _ in range(3):
        model.set_params(random_state=np.random.RandomState(0)).fit([0])
    assert len(calls) == 4
    alive = weakref.ref(graph)
    del graph, model
    gc.collect()
    assert alive() is None


def test_every_fit_that_does_not_converge_warns():
    model = SpectralEmbedding(graph=SENSORS, solver="chebyshev", max_iter=1)
    for _ in range(3):
        with pytest.warns(ConvergenceWarning):
            model.fit([0])
