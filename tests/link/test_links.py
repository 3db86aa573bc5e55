import pickle
import tracemalloc
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks as checks

from benchmarks.data import load as load_data
from skgraph import (
    EdgeEmbedder,
    Graph,
    GraphFilter,
    LinkPredictor,
    SAGEEmbedder,
    SpectralEmbedding,
    split_edges,
    with_graph,
)
from skgraph._training.net import GraphNet
from skgraph._training.tasks import LinkNet
from skgraph.link._pair_features import GAINS, ScaledPairFeatures
from skgraph.nn.conv.catalogue import CONVS
from skgraph.nn.models.link import _dots_gradient, pair_dots
from tests.graphs import AWKWARD, random_adjacency
from tests.stored.read import load

SPACE = nx.random_geometric_graph(150, 0.15, seed=0)
ADJACENCY = nx.to_scipy_sparse_array(SPACE)
PLACES = np.array([place for _, place in SPACE.nodes("pos")])
GRAPH, PAIRS, Y = split_edges(Graph(ADJACENCY, features=PLACES), random_state=0)
BARE = Graph(GRAPH.adjacency)
EDGE = np.column_stack(GRAPH.adjacency.nonzero())[:1]


def predictor(graph=GRAPH, **params):
    return LinkPredictor(graph=graph, **{"max_epochs": 30, "random_state": 0} | params)


def embedder(graph=BARE, **params):
    return EdgeEmbedder(SpectralEmbedding(n_components=6), graph=graph, **params)


def auc(model, pairs=PAIRS, y=Y):
    return roc_auc_score(y, model.predict_proba(pairs)[:, 1])


@cache
def fitted():
    return predictor().fit(PAIRS[:100], Y[:100])


@given(st.integers(0, 1000), st.booleans())
def test_pair_features_equal_dense_sums_on_the_graph_without_the_pair(seed, directed):
    edges = random_adjacency(12, seed, 0.25, directed).toarray()
    features = np.random.default_rng(seed).random((12, 5), dtype=np.float32)
    pairs = np.argwhere(~np.eye(12, dtype=bool))
    pair_features = ScaledPairFeatures(Graph(edges), features, directed, 1.0)
    found = pair_features.of(pairs)
    assert_allclose(pair_features.of(pairs, grouped=True), found, atol=1e-5)
    unit_rows = features / np.linalg.norm(features, axis=1, keepdims=True)
    for (a, b), row in zip(pairs, found, strict=True):
        A = edges * (1 - np.eye(12))
        A[a, b] = A[b, a] = 0
        W = np.maximum(A, A.T)
        strengths = W.sum(axis=1).clip(1e-9)
        shared, damped = W[a] * W[b], W / strengths
        sums = [shared.sum(), shared @ (1 / np.log1p(strengths))]
        sums += [shared @ (1 / strengths), W[a] @ W @ W[b], damped[a] @ damped @ W[b]]
        degrees = [A[a].sum(), A[:, b].sum(), A[:, a].sum(), A[b].sum()]
        degrees = degrees if directed else sorted(degrees[:2])
        cosine = 5 * unit_rows[a] @ unit_rows[b]
        expected = [*np.log1p(sums * GAINS), cosine, *np.log1p(degrees) - 1]
        assert_allclose(row, expected, atol=1e-5)


def test_one_pair_needs_no_memory_for_each_node():
    n_nodes = 5000
    path = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(n_nodes, n_nodes))
    model = predictor(Graph(path), max_epochs=1, n_folds=2, n_components=8).fit()
    model.embedding_.flags.writeable = False  # as joblib maps it
    pairs = np.column_stack([np.arange(n_nodes - 2), np.arange(2, n_nodes)])
    expected = model.decision_function(pairs)
    tracemalloc.start()
    try:
        found = [model.decision_function(pairs[[row]])[0] for row in (7, 7, 8)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_allclose(found, expected[[7, 7, 8]], atol=1e-5)
    assert peak < 16 * n_nodes


def test_a_hub_is_a_shared_neighbour_but_no_step_of_a_longer_path():
    graph = nx.star_graph(2000)
    graph.add_edges_from([(1, 2), (2, 3)])
    pair_features = ScaledPairFeatures(Graph.from_networkx(graph), None, False, 1.0)
    for pair in (1, 3), (3, 1), (0, 1), (1, 0):
        sums = np.expm1(pair_features.of(np.array([pair]), grouped=True)[0, :5]) / GAINS
        assert_allclose(sums[[0, 3]], [1, 1] if 0 in pair else [2, 0], atol=1e-5)


@pytest.mark.parametrize("width", [1, 32, 45])
def test_pair_products_and_their_gradient_equal_torchs(width):
    x = torch.linspace(-1, 1, 7 * width).view(7, width).requires_grad_()
    pairs = np.random.default_rng(0).integers(7, size=(20, 2))
    expected = (x[pairs[:, 0]] * x[pairs[:, 1]]).sum(dim=1)
    torch.testing.assert_close(pair_dots(x.detach(), pairs), expected)
    upstream = expected.detach().cos()
    (gradient,) = torch.autograd.grad(expected, x, upstream)
    torch.testing.assert_close(_dots_gradient(x, pairs, upstream.numpy()), gradient)


@pytest.fixture
def steps(monkeypatch):
    """Collect the input and the target of each training step."""
    seen, train = [], LinkNet.train_step
    monkeypatch.setattr(
        LinkNet, "train_step", lambda *a: seen.append(a[1]) or train(*a)
    )
    return seen


@pytest.mark.parametrize("directed", [False, True])
def test_the_compiled_step_has_autograds_loss_and_gradients(steps, directed):
    edges = sparse.triu(ADJACENCY) if directed else ADJACENCY
    net = predictor(Graph(edges, features=PLACES), max_epochs=5).fit().net_
    results = []
    for step in LinkNet.train_step_single, GraphNet.train_step_single:
        net.optimizer_.zero_grad()
        results.append(
            [step(net, steps[0]), *(p.grad for p in net.module_.parameters())]
        )
    torch.testing.assert_close(*results)


def test_each_link_is_learned_while_absent_from_messages_and_stand_ins(steps):
    learned = set()
    predictor(BARE, max_epochs=5).fit(PAIRS, Y)
    for batch, y in steps:
        links = batch.pairs[y.numpy() == 1]
        learned |= set(map(frozenset, links.tolist()))
        for matrix in batch.nodes.blocks[0].hops[0], batch.nodes.features:
            passed = matrix.csr.matrix.toarray()
            assert not (passed + passed.T)[*links.T].any()
    assert learned == set(map(frozenset, SPACE.edges))


@pytest.mark.parametrize("kind", ["bare", "features", "directed", "embedder"])
def test_cross_validation_finds_nothing_in_a_random_graph(kind):
    whole = nx.gnm_random_graph(300, 2000, seed=0, directed=kind == "directed")
    noise = np.random.default_rng(0).normal(size=(300, 20))
    whole = Graph.from_networkx(whole, features=noise if kind == "features" else None)
    graph, pairs, y = split_edges(whole, test_size=0.5, random_state=0)
    model = predictor(graph, max_epochs=60)
    if kind == "embedder":
        model = make_pipeline(embedder(graph), StandardScaler(), LogisticRegression())
    scores = cross_val_score(model, pairs, y, scoring="roc_auc", cv=3)
    assert scores.mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("conv", CONVS)
def test_every_layer_learns_links(conv):
    assert auc(predictor(conv=conv, n_layers=2, hidden_units=16).fit()) > 0.9


def test_cora(data_dir):
    data = load_data("cora")
    whole = Graph(data.adjacency, features=data.features)
    graph, pairs, y = split_edges(whole, random_state=0)
    assert auc(LinkPredictor(graph=graph, random_state=0).fit(), pairs, y) > 0.95


def test_fitted_links_count_as_edges_even_if_the_graph_has_none():
    edges = np.column_stack(sparse.triu(GRAPH.adjacency).nonzero())
    model = predictor(np.zeros((150, 150))).fit(edges, np.ones(len(edges), dtype=bool))
    assert_allclose(
        model.predict_proba(PAIRS), predictor(BARE).fit().predict_proba(PAIRS)
    )
    assert model.predict(PAIRS).dtype == bool
    assert auc(model) > 0.95


def test_only_a_directed_graph_tells_the_ends_apart():
    assert_allclose(*(fitted().predict_proba(p) for p in (PAIRS, PAIRS[:, ::-1])), 1e-4)
    rightwards = ADJACENCY.toarray() * np.less.outer(PLACES[:, 0], PLACES[:, 0])
    graph, pairs, y = split_edges(rightwards, random_state=0)
    model, edges = predictor(graph, max_epochs=100).fit(), pairs[y == 1]
    there, back = (model.decision_function(p) for p in (edges, edges[:, ::-1]))
    assert np.mean(there > back) > 0.8
    assert auc(model, pairs, y) > 0.95


def test_weights_count_and_their_unit_does_not():
    weights = random_adjacency(150, 0, density=1) * GRAPH.adjacency
    plain, once, sevenfold = (
        predictor(Graph(w, features=PLACES), conv="sage").fit().predict_proba(PAIRS)
        for w in (GRAPH.adjacency, weights, 7 * weights)
    )
    assert_allclose(once, sevenfold, atol=1e-3)
    assert abs(once - plain).max() > 0.01


def test_loops_have_no_part_in_the_mean_weight():
    looped = Graph(GRAPH.adjacency + 1000 * sparse.eye_array(150), features=PLACES)
    model = predictor(looped, max_epochs=1).fit(PAIRS[:100], Y[:100])
    assert_array_equal(
        model._inputs.pair_features.of(PAIRS), fitted()._inputs.pair_features.of(PAIRS)
    )


def test_swapped_columns_are_refused_where_they_would_reverse_the_pairs():
    frame = pd.DataFrame(PAIRS, columns=["from", "to"])
    swapped, edges = frame[["to", "from"]], Graph(sparse.triu(GRAPH.adjacency))
    model = predictor(edges, max_epochs=1).fit(frame, Y)
    for call in (
        lambda: model.predict(swapped),
        lambda: model.fit(frame[:50], Y[:50], X_val=swapped[50:], y_val=Y[50:]),
        lambda: embedder(operator="concatenate").fit(frame).transform(swapped),
    ):
        with pytest.raises(ValueError, match="order of the ends matters"):
            call()
    assert_array_equal(model.predict(frame), model.predict(PAIRS))
    assert not hasattr(model.fit(), "feature_names_in_")
    symmetric = embedder().fit(frame)
    assert_array_equal(symmetric.transform(swapped), symmetric.transform(frame))


def test_string_ids_in_a_frame():
    names = np.array([f"n{i}" for i in range(150)])[::-1]
    graph = Graph(GRAPH.adjacency, features=PLACES, nodes=names)
    frame = pd.DataFrame(names[PAIRS], columns=["from", "to"])
    model = predictor(graph).fit(frame[:100], pd.Series(Y[:100]))
    assert_array_equal(model.predict_proba(frame), fitted().predict_proba(PAIRS))
    assert_array_equal(model.recommend(names[3])[0], names[fitted().recommend(3)[0]])


def test_containers_of_pairs():
    expected, frame = fitted().predict_proba(PAIRS), pl.DataFrame(PAIRS, orient="row")
    for pairs in PAIRS.tolist(), PAIRS.astype("u1"), torch.tensor(PAIRS), frame:
        assert_array_equal(fitted().predict_proba(pairs), expected)
    assert fitted().predict_proba([]).shape == (0, 2)


def test_ids_that_are_tuples():
    graph, pairs, y = split_edges(nx.grid_2d_graph(5, 5), random_state=0)
    model = predictor(graph, max_epochs=2).fit(pairs, y)
    (partner,), (probability,) = model.recommend((0, 0), k=1)
    assert model.predict_proba([((0, 0), partner)])[0, 1] == pytest.approx(
        probability, 1e-4
    )


def test_pairs_without_a_label_or_a_weight_are_left_out():
    labels = np.where(np.arange(len(Y)) < 100, Y, np.nan)
    for model in predictor().fit(PAIRS, labels), predictor().fit(PAIRS, Y, labels >= 0):
        assert_array_equal(model.embedding_, fitted().embedding_)
    assert fitted().score(PAIRS, labels) == fitted().score(PAIRS[:100], Y[:100])


def test_weights_share_out_each_class_half_of_the_loss(steps):
    weights = np.arange(2, len(Y) + 2)
    predictor(max_epochs=5).fit(PAIRS, Y, weights)
    found = []
    for batch, y in steps:
        for shares in batch.weights[y == 0], batch.weights[y == 1]:
            assert shares.sum().item() == pytest.approx(0.5, abs=1e-5)
            found += (shares / shares.min()).round().tolist()
    assert sorted(w for w in found if w > 1) == weights.tolist()


def test_recommend_equals_ranking_all_new_pairs(monkeypatch):
    monkeypatch.setattr("skgraph.link._recommend._BLOCK_PAIRS", 400)
    known = GRAPH.adjacency.toarray() + np.eye(150)
    known[*PAIRS[:100][Y[:100] == 1].T] = 1
    asked = PAIRS[:100][Y[:100] == 1, 0][:5]
    for node, ids, scores in zip(asked, *fitted().recommend(asked, 7), strict=True):
        others = np.flatnonzero((known + known.T)[node] == 0)
        probabilities = fitted().predict_proba([(node, other) for other in others])[
            :, 1
        ]
        assert_array_equal(ids, others[np.argsort(-probabilities)[:7]])
        assert_allclose(scores, np.sort(probabilities)[::-1][:7], atol=1e-5)
    assert fitted().recommend([], 3)[0].shape == (0, 3)
    with pytest.raises(ValueError, match="nodes left to link to"):
        fitted().recommend(0, 149)


def test_recommend_needs_far_less_memory_than_a_byte_for_each_pair(monkeypatch):
    monkeypatch.setattr("skgraph.link._recommend._BLOCK_PAIRS", 1)
    ring = Graph.from_edges(np.c_[:4000, 1:4001])
    model = predictor(ring, max_epochs=1).fit()
    model.recommend(0)  # compiles
    tracemalloc.start()
    model.recommend(range(300))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * 4000


def test_a_graph_that_lacks_one_edge():
    graph = nx.complete_graph(8)
    graph.remove_edge(0, 1)
    model = predictor(graph, max_epochs=6).fit()
    assert model.recommend([0, 1])[0].tolist() == [[1], [0]]
    with pytest.raises(ValueError, match=r"is 0 for \[2\]. Leave it out"):
        model.recommend([0, 2])


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_graphs(name):
    model = predictor(AWKWARD[name], max_epochs=6, allow_edges=True)
    if name in ("one edge", "one directed edge", "no edges", "loop on a triangle"):
        with pytest.raises(ValueError, match="learning needs some of each"):
            model.fit()
    else:
        probabilities = model.fit().predict_proba([(0, 1), (0, 2), (2, 1)])
        assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("make", [predictor, embedder])
@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (np.vstack([PAIRS[:1], EDGE]), "already joined"),
        (PAIRS[[0, 0]], "repeat or mirror"),
        ([PAIRS[0], PAIRS[0, ::-1]], "repeat or mirror"),
        ([(0, 0), (1, 1)], "node to itself"),
        ([(0, 999), (0, 998)], "not in the graph"),
        ([(0, None), (1, 2)], "have no id"),
        (PAIRS[:2] / 1, "no node ids"),
        (PAIRS.T, r"shape \(n_pairs, 2\)"),
        ([0, 1], r"shape \(n_pairs, 2\)"),
        ([(0, 1), 2], r"shape \(n_pairs, 2\)"),
    ],
)
def test_bad_pairs(make, pairs, message):
    with pytest.raises(ValueError, match=message):
        make().fit(pairs, [0, 1])


def test_other_refusals():
    smoothing = GraphFilter(samples="nodes")
    for message, call in {
        "already joined": lambda: fitted().predict(EDGE[:, ::-1]),
        "requires y": lambda: predictor().fit(PAIRS),
        "it holds -1": lambda: predictor().fit(PAIRS, 2 * Y - 1),
        "inconsistent": lambda: predictor().fit(PAIRS, Y[1:]),
        "in X_val repeat": lambda: predictor().fit(PAIRS, Y, None, PAIRS[:4], Y[:4]),
        "label 0": lambda: predictor(allow_edges=True).fit(EDGE, [0]),
        "reads the graph": predictor(preprocessor=smoothing).fit,
        "need a given graph": predictor(None).fit,
        "GB of memory": predictor(n_components=10**10).fit,
        "different graphs": EdgeEmbedder(SAGEEmbedder(graph=ADJACENCY), graph=BARE).fit,
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_validation_pairs_stop_training():
    model = predictor(max_epochs=200, patience=3).fit(X_val=PAIRS, y_val=1 - Y)
    assert model.n_iter_ == model.best_epoch_ + 3 < 200


def test_warm_start_continues():
    model = predictor(max_epochs=15, warm_start=True)
    model.fit(PAIRS[:100], Y[:100]).fit(PAIRS[:100], Y[:100])
    assert_allclose(model.embedding_, fitted().embedding_, atol=1e-5)


def test_threads_change_nothing_and_global_state_stays(tiny_blocks):
    before = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    one, two = (predictor(n_jobs=n, max_epochs=5).fit() for n in (1, 2))
    assert_array_equal(one.predict_proba(PAIRS), two.predict_proba(PAIRS))
    assert torch.equal(before[0], torch.get_rng_state())
    assert_array_equal(before[1], np.random.get_state()[1])  # noqa: NPY002


def test_the_path_of_other_devices_agrees(request):
    expected = fitted().predict_proba(PAIRS)
    request.getfixturevalue("torch_path")
    found = predictor().fit(PAIRS[:100], Y[:100]).predict_proba(PAIRS)
    assert_allclose(found, expected, atol=1e-3)


@pytest.mark.gpu
def test_a_gpu_agrees_with_the_cpu():
    cpu, gpu = (predictor(device=device).fit() for device in ("cpu", "cuda"))
    assert_allclose(gpu.predict_proba(PAIRS), cpu.predict_proba(PAIRS), atol=1e-2)
    assert_allclose(gpu.recommend(0)[1], cpu.recommend(0)[1], atol=1e-2)


def test_pickles_name_only_public_classes():
    for model, method in (fitted(), "predict_proba"), (embedder().fit(), "transform"):
        loaded = load(pickle.dumps(model))
        assert_array_equal(*(getattr(m, method)(PAIRS) for m in (model, loaded)))


def test_moving_to_a_graph_whose_nodes_come_in_another_order():
    shuffled = GRAPH.subgraph(np.random.default_rng(0).permutation(150))
    nodes = SAGEEmbedder(graph=GRAPH, n_components=4, hidden_units=4, max_epochs=2)
    for model, method in (
        (predictor(), "predict_proba"),
        (EdgeEmbedder(nodes), "transform"),
    ):
        moved = with_graph(model.fit(), shuffled)
        outputs = (getattr(m, method)(PAIRS) for m in (model, moved))
        assert_allclose(*outputs, atol=1e-4)


def test_a_frozen_embedder_that_saw_the_held_out_edges_is_refused():
    graph = SPACE.copy()
    nodes = SpectralEmbedding(graph=graph, n_components=4).fit(BARE.ids())
    graph.remove_edges_from(PAIRS[Y == 1])
    with pytest.raises(ValueError, match="different graphs"):
        EdgeEmbedder(FrozenEstimator(nodes)).fit(PAIRS)


def test_a_frozen_embedder_stays_on_the_new_graph_through_a_refit():
    nodes = SAGEEmbedder(graph=GRAPH, n_components=4, hidden_units=4, max_epochs=2)
    model = EdgeEmbedder(FrozenEstimator(nodes.fit(GRAPH.ids()))).fit()
    moved = with_graph(model, GRAPH.subgraph(range(50)))
    assert_array_equal(clone(moved).fit().embedding_, moved.embedding_)
    assert nodes.graph_ is GRAPH


def test_operators_combine_the_vectors_of_the_ends():
    nodes = SpectralEmbedding(graph=BARE, n_components=6).fit(BARE.ids())
    a, b = nodes.transform(PAIRS[:, 0]), nodes.transform(PAIRS[:, 1])
    for operator, expected in {
        "hadamard": a * b,
        "average": (a + b) / 2,
        "l1": abs(a - b),
        "l2": (a - b) ** 2,
        "dot": np.diag(a @ b.T)[:, None],
        "concatenate": np.c_[a, b],
    }.items():
        model = EdgeEmbedder(FrozenEstimator(nodes), operator=operator)
        frame = model.set_output(transform="pandas").fit_transform(PAIRS)
        assert_allclose(frame, expected, atol=1e-6)


def test_a_search_reaches_the_embedder():
    pipe = make_pipeline(embedder(), StandardScaler(), LogisticRegression())
    grid = {"edgeembedder__embedder__n_components": [1, 12]}
    search = GridSearchCV(pipe, grid, scoring="roc_auc", cv=2).fit(PAIRS, Y)
    assert search.best_estimator_[0].embedding_.shape == (150, 12)
    assert search.best_score_ > 0.9
    assert pipe[0].embedder.graph is None


# scikit-learn's other checks make up tables of floats, which are no pairs of nodes.
@pytest.mark.parametrize("model", [predictor(), embedder()], ids=type)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_estimator_cloneable,
        checks.check_estimator_repr,
        checks.check_no_attributes_set_in_init,
        checks.check_do_not_raise_errors_in_init_or_set_params,
        checks.check_parameters_default_constructible,
        checks.check_get_params_invariance,
        checks.check_set_params,
        checks.check_mixin_order,
        checks.check_valid_tag_types,
        checks.check_estimators_unfitted,
        checks.check_param_validation,
    ],
)
def test_scikit_learns_checks(model, check):
    check(type(model).__name__, clone(model))
