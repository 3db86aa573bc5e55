"""Faults that users have met in other graph libraries, tried on every estimator."""

import pickle
import random

import joblib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier
from torch_geometric.data import Data

import skgraph
from skgraph import Graph, with_graph
from tests.graphs import AWKWARD, adjacency_of, containers, dense
from tests.registry import REGISTRY, each, fit_on, output, ring, with_features

RING = ring()
NO_DROPOUT = {"dropout": 0, "input_dropout": 0, "attention_dropout": 0}

# Random draws follow the positions of the nodes: the walks, samples and hidden links
# of the first three, the clusters of the fourth, and the held-out nodes of the last.
DRAWS_BY_POSITION = {
    "Node2Vec",
    "SAGEEmbedder",
    "LinkPredictor",
    "ChebNetSignalClassifier",
    "AutoNodeClassifier",
    "AutoNodeRegressor",
}
POLYNOMIALS = (
    "ChebNetClassifier",
    "SGCClassifier",
    "GraphFilter",
    "GraphWaveletTransform",
)
NEEDS_EDGES = {"Node2Vec", "FactorizationEmbedding", "EdgeEmbedder"}
NEEDS_EDGES |= {"SpectralEmbedding", "SpectralClustering"}
MOVES_BY_ID = NEEDS_EDGES | {"LabelSpreading"}
CAN_MOVE = {
    *MOVES_BY_ID,
    *(e.name for e in REGISTRY if e.has("explain")),
    "SAGEEmbedder",
    "LinkPredictor",
    "GraphFilter",
    "GraphWaveletTransform",
    "GraphDictionaryLearner",
    "NeighborhoodFeatures",
    "PairFeatures",
}


def known(entry, params):
    return {name: value for name, value in params.items() if entry.has(name)}


def shuffled(graph, seed):
    return graph.subgraph(np.random.default_rng(seed).permutation(graph.nodes))


def takes_a_bare_graph(entry):
    return "samples" not in entry.settings


def test_every_public_estimator_is_in_the_registry():
    public = {
        name for name in skgraph.__all__ if hasattr(getattr(skgraph, name), "fit")
    }
    assert {entry.name for entry in REGISTRY} == public


def refusal(entry, graph):
    """Return what the refusal of an awkward graph says, or None if it must work."""
    is_tiny = graph in ("one edge", "one directed edge")
    if graph == "one node" and entry.name in ("LinkPredictor", "EdgeEmbedder"):
        return "itself"
    if graph in ("no edges", "one node") and entry.name in NEEDS_EDGES:
        return "No edge joins|below the number of nodes"
    if entry.name == "LinkPredictor" and (
        is_tiny or graph in ("no edges", "loop on a triangle")
    ):
        return "needs some of each"
    has_classes = entry.samples == "nodes" and entry.has("predict_proba")
    if has_classes and graph == "one node" and entry.name != "WaveletDomainAdapter":
        return "only one class"
    if entry.name.startswith("Auto") and (
        is_tiny if has_classes else graph == "one node"
    ):
        return "needs labels to hold out"
    return None


@each()
def test_awkward_graphs_give_finite_rows_or_a_clear_refusal(entry):
    for name, adjacency in (AWKWARD | {"one node": np.zeros((1, 1))}).items():
        if message := refusal(entry, name):
            with pytest.raises(ValueError, match=message):
                entry.fit(with_features(adjacency))
            continue
        model, X = entry.fit(with_features(adjacency))
        found = output(model, X)
        if entry.name.endswith("Features"):  # NaN is an aggregate of nothing
            is_aggregate = ["(" in column for column in model.get_feature_names_out()]
            found = np.where(np.isnan(found) & is_aggregate, 0, found)
        assert (len(found), np.isfinite(found).all()) == (len(X), True), name
        if is_classifier(model):
            assert_allclose(found.sum(axis=1), 1, atol=1e-5, err_msg=name)


@each(takes_a_bare_graph)
def test_every_form_of_a_graph_gives_the_same_result(entry):
    adjacency = np.triu(dense(nx.grid_2d_graph(2, 4)))  # each edge in one direction
    edges = np.argwhere(adjacency)
    forms = containers(adjacency) | {
        "edges": Graph.from_edges(edges[::-1], nodes=range(8), directed=True),
        "pyg": Data(edge_index=torch.tensor(edges.T), num_nodes=8),
        "frame": pd.DataFrame(adjacency),
        **{f: sparse.coo_array(adjacency).asformat(f) for f in ("bsr", "dia", "dok")},
    }
    if entry.samples == "graphs":
        del forms["list"]  # a list among graphs could be a batch of them
    expected = entry.result(Graph(adjacency))
    for name, form in forms.items():
        assert_array_equal(entry.result(form), expected, err_msg=name)


@each(takes_a_bare_graph)
def test_a_bad_weight_is_refused_by_its_edge(entry):
    model, X, y = entry.task(RING.adjacency)
    for weight in -5, np.nan, np.inf:
        broken = RING.adjacency.toarray()
        broken[2, 3] = weight
        with pytest.raises(ValueError, match=f"edge 2 -> 3 has weight {weight}"):
            fit_on(broken, model, X, y)


@each(lambda entry: entry.name != "PairFeatures")  # which shows them in their own unit
def test_weights_count_and_their_unit_does_not(entry):
    plain, scaled, unweighted = (
        entry.result(with_features(adjacency, nodes=RING.nodes))
        for adjacency in (RING.adjacency, 7 * RING.adjacency, RING.adjacency > 0)
    )
    if entry.name != "SpectralClustering":  # the same two clusters
        assert abs(plain - unweighted).max() > 1e-4
    # As in scikit-learn, a spectral embedding is divided by the roots of the degrees.
    factor = {"SpectralEmbedding": 7**0.5, "EdgeEmbedder": 7}.get(entry.name, 1)
    assert_allclose(factor * scaled, plain, atol=1e-3)


@each(lambda entry: entry.has("self_loops") and entry.samples != "graphs")
def test_the_switch_for_self_loops_takes_effect(entry):
    on, off = (entry.result(RING, self_loops=loops) for loops in (True, False))
    assert abs(on - off).max() > 1e-4


@each()
def test_the_names_of_the_nodes_do_not_matter(entry):
    expected = entry.result(RING)
    numbers = np.random.default_rng(0).permutation(12) * 10 + 10
    edges = nx.to_dict_of_dicts(nx.from_scipy_sparse_array(RING.adjacency))
    network = nx.relabel_nodes(nx.Graph(edges), dict(enumerate(numbers.tolist())))
    features = pd.DataFrame(RING.features, index=numbers).sort_index()
    renamed = Graph.from_networkx(network, features=features)
    assert_allclose(entry.result(renamed), expected, atol=1e-5)


@each(lambda entry: entry.name not in DRAWS_BY_POSITION)
def test_the_order_of_the_nodes_does_not_matter(entry):
    # Dropout draws by position. Adam magnifies the round-off under a batch norm.
    params = known(entry, NO_DROPOUT | {"norm": None})
    for seed in range(3):
        graph = ring(seed)
        expected = entry.result(graph, **params)
        found = entry.result(shuffled(graph, seed), graph.nodes, **params)
        assert_allclose(found, expected, atol=1e-5)


@each(lambda entry: entry.samples == "graphs")
def test_a_fitted_model_of_graphs_ignores_their_order_and_their_company(entry):
    model, _ = entry.fit(RING)
    graphs = [with_features(AWKWARD["last node isolated"]), RING]
    alone = [output(model, [shuffled(graph, 0)]) for graph in graphs]
    assert_allclose(output(model, graphs), np.concatenate(alone), atol=1e-5)


@each()
def test_with_graph_leaves_nothing_stale_or_refuses_by_name(entry):
    model, X = entry.fit(RING)
    expected = output(model, X)
    if entry.name not in CAN_MOVE:
        with pytest.raises(ValueError, match=f"cannot move.*{entry.name}"):
            with_graph(model, RING)
        return
    # Whatever its random draws were, a fitted model follows the nodes to their places.
    other = shuffled(RING, 0)
    found = output(with_graph(model, other), X)
    assert_allclose(found, expected, atol=1e-5)
    other = with_features(dense(nx.star_graph(11)), nodes=RING.nodes)
    if entry.name in MOVES_BY_ID:
        with pytest.raises(ValueError, match="lacks those nodes or most of their"):
            with_graph(model, other)
        return
    star = with_graph(model, other)
    assert np.nanmax(abs(output(star, X) - expected)) > 1e-4
    assert_array_equal(output(model, X), expected)


def untidy(matrix):
    """Return a matrix that SciPy would tidy in place: unsorted, and stored twice."""
    tidy = sparse.csr_array(matrix)
    rows = [np.arange(*tidy.indptr[[i, i + 1]])[::-1] for i in range(tidy.shape[0])]
    order = np.concatenate([np.tile(row, 2) for row in rows])
    arrays = tidy.data[order], tidy.indices[order], 2 * tidy.indptr
    return sparse.csr_array(arrays, shape=tidy.shape)


def contents(value):
    if isinstance(value, list):
        return [contents(item) for item in value]
    if sparse.issparse(value):
        value = value.data, value.indices, value.indptr
    return joblib.hash(value.copy() if isinstance(value, pd.DataFrame) else value)


@each()
def test_inputs_are_never_changed(entry):
    adjacency = untidy(RING.adjacency)
    model, X, y = entry.task(adjacency)
    variants = [X] if takes_a_bare_graph(entry) else []
    if entry.samples == "nodes":
        variants += [np.array(RING.features), untidy(RING.features.astype("f4"))]
        variants += [pd.DataFrame(np.array(RING.features)).rename_axis("node")]
    elif entry.samples == "signals":
        whole = (3 * X.fillna(1).to_numpy()).astype("i1")
        variants += [X.to_numpy(copy=True), X.to_numpy("f4", copy=True), untidy(whole)]
    for rows in variants:
        before = contents([adjacency, rows, y])
        output(model.fit(rows, y), rows)
        assert contents([adjacency, rows, y]) == before


@each(lambda entry: entry.samples == "nodes")
def test_ids_a_frame_and_a_matrix_give_the_same_result(entry):
    graph = with_features(RING.adjacency)
    expected = entry.result(graph)
    model, _, y = entry.task(graph.adjacency)
    frame = pd.DataFrame(graph.features, index=graph.nodes)
    for X in graph.features, sparse.coo_matrix(graph.features), frame:
        assert_allclose(output(model.fit(X, y), X), expected, atol=1e-5)


def global_states():
    states = random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()  # noqa: NPY002
    return joblib.hash(states)


@each()
def test_a_seed_fixes_the_result_and_a_second_fit_starts_afresh(entry):
    before, expected = global_states(), entry.result(RING)
    model, X = entry.fit(ring(1, n_nodes=9))
    output(model, X)
    fresh, X, y = entry.task(RING)
    assert_array_equal(
        output(model.set_params(**fresh.get_params()).fit(X, y), X), expected
    )
    assert global_states() == before


@each(lambda entry: entry.samples == "nodes" and entry.has("predict_proba"))
def test_labels_in_one_of_two_components(entry):
    graph = with_features(
        sparse.block_diag([RING.adjacency, adjacency_of(3, [(0, 1)])])
    )
    model, X, y = entry.task(graph)
    probabilities = model.fit(X[:12], y[:12]).predict_proba(X)
    assert probabilities.min() >= 0
    assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)


@each(lambda entry: entry.samples == "nodes")
def test_a_hub_gets_one_row_whatever_is_asked_with_it(entry):
    params = known(entry, {"fanout": 2, "batch_size": 4})
    model, X = entry.fit(with_features(AWKWARD["star"]), **params)
    hub = output(model, X)[0]
    assert_allclose(output(model, [0, 5, 0])[::2], [hub, hub], atol=1e-6)


@each(lambda entry: entry.name in POLYNOMIALS and entry.samples == "nodes")
def test_order_two_reaches_exactly_two_hops(entry):
    path = with_features(dense(nx.path_graph(6)))
    model, X = entry.fit(path, order=2, **known(entry, {"n_layers": 1}))
    features = path.features + 3 * np.eye(6, 1)
    moved = with_graph(model, Graph(path.adjacency, features=features))
    is_reached = abs(output(moved, X) - output(model, X)).max(axis=1) > 1e-7
    assert is_reached.tolist() == [True] * 3 + [False] * 3


@each(lambda entry: entry.has("device"))
def test_a_model_from_a_device_that_is_not_here_predicts_the_same(entry):
    model, X = entry.fit(RING, device="cpu")
    expected = output(model, X)
    for network in [model, *getattr(model, "estimators_", ())]:
        network.device = "cuda:99"
    assert_array_equal(output(pickle.loads(pickle.dumps(model)), X), expected)


@each(lambda entry: entry.samples in ("signals", "graphs") and entry.has("predict"))
def test_errors_about_labels_name_the_kind_of_sample(entry):
    model, X, y = entry.task(RING)
    for labels in [y * np.nan, y[:2], y * 0][: 2 + is_classifier(model)]:
        with pytest.raises(ValueError, match=f"{entry.samples}|No row") as caught:
            model.fit(X, labels)
        assert "node" not in str(caught.value).replace("not for each node", "")
