"""A request for a few nodes reads their surroundings, and gets the same answer."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import FunctionTransformer

from skgraph import GNNClassifier, Graph, NeighborsGraph, SAGEEmbedder
from skgraph.neural._nodes.inference import Inference
from skgraph.nn.conv.catalogue import CONVS

N_NODES = 400
RNG = np.random.default_rng(0)
LINE = np.column_stack([np.arange(N_NODES) + RNG.random(N_NODES)] * 2)
FRAME = pd.DataFrame(RNG.normal(size=(N_NODES, 3))).rename(index="n{}".format)
Y = np.arange(N_NODES) % 3
BAND = sparse.diags_array(
    RNG.uniform(1, 5, (3, N_NODES)), offsets=[-1, 1, 2], shape=(N_NODES, N_NODES)
)
GRAPH = Graph(BAND, nodes=FRAME.index)
QUICK = {"max_epochs": 2, "hidden_units": 8, "random_state": 0}


@pytest.fixture
def sizes(monkeypatch):
    """Collect the number of nodes of each graph that a network is run on."""
    seen, forward = [], Inference.forward

    def counted(self, nodes, *others):
        seen.append(nodes.graph.n_nodes)
        return forward(self, nodes, *others)

    monkeypatch.setattr(Inference, "forward", counted)
    return seen


@pytest.mark.parametrize("form", ["frame", "table"])
@pytest.mark.parametrize(
    ("kind", "params"),
    [
        *((GNNClassifier, {"conv": conv}) for conv in CONVS),
        (GNNClassifier, {"direction": "in"}),
        (GNNClassifier, {"direction": "out", "conv": "chebyshev"}),
        (GNNClassifier, {"conv": "sage", "aggregator": "lstm"}),
        (SAGEEmbedder, {"n_components": 4, "smoothing": 2}),
    ],
)
def test_the_surroundings_give_the_whole_graphs_answer(
    kind, params, form, sizes, monkeypatch
):
    if form == "frame":  # some nodes are in neither fit nor the request
        is_known = np.arange(N_NODES) % 7 > 0
        model = kind(graph=GRAPH, **QUICK, **params).fit(FRAME[is_known], Y[is_known])
        asked = FRAME.iloc[[210, 5]] + 1
    else:
        model = kind(graph=NeighborsGraph(2), **QUICK, **params).fit(LINE, Y)
        asked = LINE[[210, 5]] + 0.3
    method = getattr(model, "predict_proba", model.transform)
    found = method(asked)
    monkeypatch.setattr("skgraph._validation.surroundings._MAX_SHARE", 0)
    assert_allclose(found, method(asked), rtol=1e-5, atol=1e-7)
    assert sizes[0] < 60 < 300 < sizes[1]


def test_light_edges_around_one_node_bring_no_warning():
    faint = BAND * np.where(np.arange(N_NODES) < 50, 1e-3, 1)
    model = GNNClassifier(graph=Graph(faint, nodes=FRAME.index), **QUICK).fit(FRAME, Y)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_array_equal(model.predict(FRAME[:1]), model.predict(FRAME)[:1])


def test_new_rows_of_a_table_are_preprocessed_once_and_alone():
    counts = []
    double = FunctionTransformer(lambda X: counts.append(len(X)) or 2 * X)
    params = {"graph": NeighborsGraph(2), **QUICK}
    model = GNNClassifier(preprocessor=double, **params).fit(LINE, Y)
    model.predict(LINE[:1])
    counts.clear()
    found = model.predict_proba(LINE[7:9])
    assert counts == [2]
    plain = GNNClassifier(**params).fit(2 * LINE, Y)
    assert_allclose(found, plain.predict_proba(2 * LINE[7:9]), rtol=1e-5)


def test_smoothing_runs_once_for_small_requests_until_the_weights_change(sizes):
    graph = Graph(BAND, features=FRAME.to_numpy())
    model = GNNClassifier(graph=graph, correct_and_smooth=True, **QUICK)
    model.fit(graph.ids()[::5], Y[::5])
    expected = model.predict_proba(graph.ids())
    for node in 3, 4, 3:
        assert_array_equal(model.predict_proba([node])[0], expected[node])
    assert len(sizes) == 2
    with torch.inference_mode():
        loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict_proba([3])[0], expected[3])
    weights = model.net_.module_.state_dict()
    model.net_.module_.load_state_dict({n: torch.neg(w) for n, w in weights.items()})
    assert not np.allclose(model.predict_proba([3]), expected[3])
