"""The neighbour sampler, and training on its batches."""

import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from skorch.callbacks import Checkpoint, EpochScoring

from skgraph import GNNClassifier, Graph
from skgraph.graph._operators import chebyshev_operator, gcn_operator
from skgraph.graph._samplers.neighbors import ALL, NeighborSampler, k_hop_mask
from tests.graphs import AWKWARD, communities, dense, random_adjacency

GRAPH, Y = communities()
IDS = GRAPH.ids()
WORDS = Graph(GRAPH.adjacency, features=sparse.csr_array(GRAPH.features > 1.5))
MODELS = {
    "gcn": {"conv": "gcn", "self_term": True},
    "chebyshev": {"conv": "chebyshev"},
    "one hop": {"conv": "chebyshev", "order": 1},
    **{a: {"conv": "sage", "aggregator": a} for a in ("mean", "max", "lstm")},
}


def samples(operator, row, fanout, n_draws, **options):
    sampler, target = NeighborSampler(operator), np.array([row])
    hops = (
        sampler.sample(target, [fanout], seed, from_all=True, **options)[1][0]
        for seed in range(n_draws)
    )
    return np.vstack([hop.toarray() for hop in hops])


def one_row(weights, row=0):
    matrix = np.zeros((len(weights),) * 2, np.float32)
    matrix[row] = weights
    return sparse.csr_array(matrix)


def fit(graph=GRAPH, sample_weight=None, **params):
    params = {"hidden_units": 8, "max_epochs": 4, "random_state": 0} | params
    return GNNClassifier(graph=graph, **params).fit(IDS[:60], Y[:60], sample_weight)


def test_every_subset_of_equal_neighbours_is_equally_likely():
    drawn = samples(one_row([1, 1, 9, 1, 1, 1, 1], row=2), 2, 3, 2000)
    assert (drawn[:, 2] == 9).all()  # the loop is kept besides
    others = np.delete(drawn, 2, axis=1)
    assert (np.sort(others) == [0, 0, 0, 2, 2, 2]).all()
    counts = np.unique(others, axis=0, return_counts=True)[1]
    assert len(counts) == 20
    assert stats.chisquare(counts).pvalue > 0.01


@pytest.mark.parametrize("sign", [1, -1])
def test_weighted_neighbours_are_drawn_in_proportion(sign):
    weights = np.array([0, 1, 2, 3, 0.5, 12, 1.5])
    drawn = sign * samples(one_row(sign * weights), 0, 3, 2000)
    probabilities = np.minimum(3 * weights / weights.sum(), 1)
    assert_allclose((drawn > 0).mean(axis=0), probabilities, atol=0.03)
    assert_allclose(drawn.mean(axis=0), weights, atol=0.2)
    assert_allclose(drawn.sum(axis=1), weights.sum(), rtol=1e-5)


def test_edge_dropout_keeps_the_loop_and_the_sum():
    drawn = samples(one_row([1, 2, 3, 4]), 0, ALL, 1000, edge_dropout=0.3)
    assert_allclose((drawn > 0).mean(axis=0), [1, 0.7, 0.7, 0.7], atol=0.04)
    assert_allclose(drawn.sum(axis=1), 10, rtol=1e-5)


@given(st.integers(0, 99), st.lists(st.integers(1, 4), min_size=1, max_size=3))
def test_a_sample_is_a_part_of_the_graph_with_its_row_sums(seed, fanouts):
    graph = Graph(random_adjacency(40, seed, 0.15, directed=True))
    operator = [gcn_operator(graph, "in", True), chebyshev_operator(graph, "out")]
    operator, targets = operator[seed % 2], np.array([7, 3, 20])
    sampler = NeighborSampler(operator)
    nodes, hops = sampler.sample(targets, fanouts, seed)
    assert_array_equal(nodes[:3], targets)
    assert len(set(nodes)) == len(nodes)
    assert k_hop_mask(operator, targets, len(fanouts))[nodes].all()
    first, whole = hops[0].toarray(), operator.toarray()[nodes[: hops[0].shape[0]]]
    assert not first[whole[:, nodes] == 0].any()
    assert_allclose(first.sum(axis=1), whole.sum(axis=1), rtol=1e-5)
    np.fill_diagonal(first, 0)
    assert np.count_nonzero(first[:3], axis=1).max() <= fanouts[0]

    again = sampler.sample(targets, fanouts, seed, from_all=True)[1]
    assert_array_equal(again[0].toarray()[:, nodes], hops[0].toarray())


@pytest.mark.parametrize("graph", [GRAPH, WORDS], ids=["dense", "sparse"])
@pytest.mark.parametrize("rate", [0, 0.3])
@pytest.mark.parametrize("name", [name for name in MODELS if name != "lstm"])
def test_full_fanout_equals_full_batch(name, rate, graph):
    params = {"input_dropout": rate, "sample_weight": np.arange(60), **MODELS[name]}
    exact = fit(graph, batch_size=None, **params)
    sampled = fit(graph, batch_size=60, fanout=-1, **params)
    assert_allclose(sampled.predict_proba(IDS), exact.predict_proba(IDS), atol=1e-5)


def test_the_loss_of_an_epoch_is_the_weighted_mean_over_its_batches():
    params = {"lr": 1e-12, "dropout": 0.0, "sample_weight": np.arange(60.0) ** 3}
    exact, sampled = fit(**params), fit(batch_size=7, fanout=-1, **params)
    assert sampled.history_[-1, "train_batch_count"] == 9
    assert_allclose(*(m.history_[:, "train_loss"] for m in (exact, sampled)), 1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_mini_batches_learn(name):
    model = fit(batch_size=20, fanout=3, max_epochs=15, hidden_units=32, **MODELS[name])
    assert model.score(IDS[60:], Y[60:]) > 0.85


@pytest.mark.parametrize("name", MODELS)
def test_an_output_depends_on_no_batch(name):
    star = Graph(dense(nx.star_graph(30)), features=GRAPH.features[:31])
    model = GNNClassifier(graph=star, batch_size=4, fanout=2, max_epochs=2)
    model.set_params(random_state=0, **MODELS[name]).fit(IDS[:31], Y[:31])
    everyone, twice = model.predict_proba(IDS[:31]), model.predict_proba([0, 5, 0])
    assert_array_equal(twice[0], twice[2])
    assert_allclose(twice, everyone[[0, 5, 0]], atol=1e-6)
    model.set_params(batch_size=1, fanout=1)
    assert_array_equal(model.predict_proba(IDS[:31]), everyone)


@pytest.mark.parametrize("name", ["gcn", "max", "lstm"])
def test_threads_and_a_warm_start_change_no_bit(name, tiny_blocks):
    params = {"batch_size": 25, "fanout": [3, 2], **MODELS[name]}
    whole = fit(n_jobs=1, **params)
    halves = fit(n_jobs=3, max_epochs=2, warm_start=True, **params)
    halves.fit(IDS[:60], Y[:60])
    assert_array_equal(halves.predict_proba(IDS), whole.predict_proba(IDS))


@pytest.mark.parametrize("name", MODELS)
def test_the_torch_path_trains_the_same_model(name, request):
    params = {"batch_size": 25, "fanout": 3, "dropout": 0.0, **MODELS[name]}
    compiled = fit(**params).predict_proba(IDS)
    request.getfixturevalue("torch_path")
    assert_allclose(fit(**params).predict_proba(IDS), compiled, atol=1e-4)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_graphs_in_batches_of_one(name, model):
    ids = np.arange(len(AWKWARD[name]))
    params = {"batch_size": 1, "fanout": 1, "max_epochs": 1, "norm": "batch"}
    model = GNNClassifier(graph=AWKWARD[name], **params, **MODELS[model])
    assert_allclose(model.fit(ids, ids % 2).predict_proba(ids).sum(axis=1), 1, 1e-5)


def test_auto_samples_only_if_the_receptive_field_does_not_fit(monkeypatch):
    path = sparse.eye_array(3000, k=1)
    model = GNNClassifier(graph=Graph(path, features=np.eye(3000, 4)), max_epochs=1)
    ids = np.arange(3000)
    assert model.fit(ids, ids % 2).batch_size_ is None
    monkeypatch.setattr("skgraph._training.loaders.sizes.total_memory", lambda: 10**6)
    assert model.fit(ids[:20], ids[:20] % 2).batch_size_ is None
    assert model.fit(ids, ids % 2).batch_size_ == 512
    assert model.history_[0, "train_batch_count"] == 6


def test_automatic_epochs_count_steps(monkeypatch):
    monkeypatch.setattr("skgraph._training.loaders.nodes._SAMPLED_STEPS", 24)
    assert fit(max_epochs="auto", batch_size=10).n_iter_ == 4


def test_validation_callbacks_and_the_bar_work_with_batches(capsys):
    scorers = [
        (str(c), EpochScoring("accuracy", on_train=True, use_caching=c, name=str(c)))
        for c in (True, False)
    ]
    model = fit(batch_size=20, early_stopping=True, callbacks=scorers, verbose=1)
    assert "12/12" in capsys.readouterr().err
    assert model.best_epoch_ == np.argmin(model.history_[:, "valid_loss"]) + 1
    assert min(model.history_[-1, ("True", "False")]) > 0.4


@pytest.mark.parametrize("fanout", [0, [], [5, 0], [2.5], ["all"]])
def test_a_bad_fanout_names_its_remedy(fanout):
    with pytest.raises(ValueError, match="-1 for all"):
        fit(fanout=fanout)


def test_a_checkpoint_can_pickle_a_net_that_samples(tmp_path):
    saver = Checkpoint(dirname=tmp_path, f_pickle="net.pkl")
    model = fit(batch_size=20, early_stopping=True, max_epochs=1, callbacks=[saver])
    net = pickle.loads((tmp_path / "net.pkl").read_bytes())
    np.testing.assert_equal(net.weights(), model.net_.weights())
