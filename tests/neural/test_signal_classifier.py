import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch.callbacks import Callback, Checkpoint, LRScheduler
from threadpoolctl import threadpool_limits
from torch.testing import assert_close
from torch_geometric.nn import ChebConv
from torch_geometric.utils import from_scipy_sparse_matrix

from skgraph import ChebNetSignalClassifier, Graph, NeighborsGraph, with_graph
from skgraph.datasets import make_grid
from skgraph.nn._ops.coarsening import Level, pyramid, with_spectrum
from skgraph.nn.conv.signal import SignalConv
from skgraph.nn.models.inputs import SignalBatch
from tests.graphs import AWKWARD, random_adjacency

GRID = make_grid(8, n_neighbors=8).graph
DIGITS, LABELS = load_digits(return_X_y=True)
X, Y, NEW, NEW_Y = DIGITS[:300], LABELS[:300], DIGITS[300:500], LABELS[300:500]
SMALL = {"order": 3, "n_filters": (8, 16), "pool_size": 2, "hidden_units": 32}


def model(**params):
    defaults = {"graph": GRID, "max_epochs": 3, "random_state": 0, "device": "cpu"}
    return ChebNetSignalClassifier(**SMALL | defaults | params)


def pooled(out, clusters):
    rows = [out[clusters == c].amax(dim=0) for c in range(clusters.max() + 1)]
    return torch.stack(rows).relu()


def assert_same_with_gradients(ours, theirs, inputs):
    results = [
        (out, *torch.autograd.grad(out.sin().sum(), inputs)) for out in (ours, theirs)
    ]
    assert_close(*results, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("path", [None, "torch_path", "tiny_blocks"])
@pytest.mark.parametrize("in_basis", [False, True])
@pytest.mark.parametrize(("n_inputs", "order"), [(1, 6), (3, 0), (3, 1), (16, 5)])
def test_a_layer_agrees_with_pyg(request, path, in_basis, n_inputs, order):
    if path:
        request.getfixturevalue(path)
    adjacency = random_adjacency(30, 0, density=0.05)
    (arrays,) = pyramid(Graph(adjacency), [4], 0)
    level = Level(with_spectrum(arrays) if in_basis else arrays, torch.device("cpu"))
    generator = torch.Generator().manual_seed(0)
    layer = SignalConv(n_inputs, 7, order + 1, False, generator)
    layer.bias.data.normal_(generator=generator)
    x = torch.randn(30, 40, n_inputs, generator=generator, requires_grad=True)
    weights = {f"lins.{k}.weight": w.T for k, w in enumerate(layer.weight)}
    edges, strengths = from_scipy_sparse_matrix(adjacency)
    theirs = torch.func.functional_call(
        ChebConv(n_inputs, 7, order + 1),
        weights | {"bias": layer.bias},
        (x.transpose(0, 1), edges, strengths.float()),
    )
    theirs = pooled(theirs.transpose(0, 1), arrays["clusters"])
    assert_same_with_gradients(layer(x, level), theirs, [x, *layer.parameters()])


@pytest.mark.parametrize("conv", ["chebyshev", "spectral"])
def test_the_network_agrees_with_dense_algebra(conv):
    weights = random_adjacency(40, 1).toarray()
    signals = np.random.default_rng(0).normal(size=(20, 40, 2)) * [1, 50] + [3, -9]
    fitted = model(graph=weights, conv=conv, order=(2, 9), pool_size=(4, 2))
    fitted.set_params(scale_weights=False).fit(signals, np.arange(20) % 3)
    learned = fitted.net_.weights()
    x = (signals - signals.mean(axis=(0, 1))) / signals.std(axis=(0, 1))
    for depth, clusters in enumerate(fitted.clusters_):
        links = weights - np.diag(weights.diagonal())
        roots = np.sqrt(links.sum(axis=1)).clip(1e-9)
        operator = -links / roots / roots[:, None]
        values, basis = np.linalg.eigh(operator)
        gains = learned[f"layers.{depth}.weight"]
        if conv == "chebyshev":
            gains = np.polynomial.chebyshev.chebval(values, gains).transpose(2, 0, 1)
        else:  # eigenvectors are not unique
            basis = fitted._levels[depth]["basis"]
            assert_allclose(operator @ basis, basis * values, atol=1e-5)
        x = basis @ np.einsum("snc,ncf->snf", basis.T @ x, gains)
        x = (x + learned[f"layers.{depth}.bias"]).clip(0)
        members = np.eye(clusters.max() + 1)[clusters]
        x = np.stack([x[:, column > 0].max(axis=1) for column in members.T], axis=1)
        weights = members.T @ weights @ members
    x = x.reshape(20, -1) @ learned["layers.2.weight"] + learned["layers.2.bias"]
    x = np.exp(x.clip(0) @ learned["layers.3.weight"] + learned["layers.3.bias"])
    assert_allclose(fitted.predict_proba(signals), x / x.sum(1)[:, None], atol=1e-4)


@pytest.mark.parametrize("conv", ["chebyshev", "spectral"])
def test_it_learns_digits(conv):
    fitted = model(conv=conv, max_epochs=20, batch_size=50, lr=0.01).fit(X, Y)
    assert fitted.score(NEW, NEW_Y) > 0.8


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_graphs(name):
    y = np.arange(40) % 2
    signals = np.random.default_rng(0).normal(y[:, None], 0.1, (40, len(AWKWARD[name])))
    fitted = model(graph=AWKWARD[name], pool_size=4, max_epochs=20, lr=0.01)
    assert fitted.fit(signals, y).score(signals, y) == 1


def test_by_default_a_tiny_graph_keeps_its_nodes_apart():
    signals, y = np.eye(2).repeat(20, axis=0), np.repeat([0, 1], 20)
    fitted = model(graph=AWKWARD["one edge"], pool_size="auto", max_epochs=20, lr=0.01)
    assert fitted.fit(signals, y).score(signals, y) == 1
    first, second = model(pool_size="auto", max_epochs=1).fit(X, Y).clusters_
    assert np.bincount(first).max() == np.bincount(second).max() == 4


def test_every_form_of_x_gives_the_same_model():
    names = [f"p{i}" for i in range(64)]
    graph, frame = Graph(GRID.adjacency, nodes=names), pd.DataFrame(X, columns=names)
    expected = model().fit(X, Y).predict_proba(X)
    forms = X[:, :, None], X.astype("u1"), X.tolist(), sparse.csr_array(X), X * 8 + 1e9
    for form in *forms, frame[names[::-1]]:
        nodes = graph if hasattr(form, "columns") else graph.adjacency
        probabilities = model(graph=nodes).fit(form, Y).predict_proba(form)
        assert_allclose(probabilities, expected, atol=1e-4)


@pytest.mark.parametrize("graph", [GRID, NeighborsGraph(4)])
def test_a_later_channel_can_hold_the_class(graph):
    noise = np.random.default_rng(0).normal(size=(500, 64))
    signals = np.dstack([noise, np.full_like(noise, 0.1), DIGITS[:500] / 1e6])
    # The default network, since the score of the small one swings with the seed.
    settings = {"max_epochs": 20, "batch_size": 50, "random_state": 0, "device": "cpu"}
    fitted = ChebNetSignalClassifier(graph=graph, **settings)
    assert fitted.fit(signals[:300], Y).score(signals[300:], NEW_Y) > 0.7


@pytest.mark.usefixtures("tiny_blocks")
def test_a_seed_fixes_all_on_any_threads_and_spares_the_global_state():
    before = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    one, two = (model(n_jobs=n, input_dropout=0.1).fit(X, Y) for n in (1, 2))
    assert_array_equal(one.predict_proba(NEW), two.predict_proba(NEW))
    assert torch.equal(torch.get_rng_state(), before[0])
    assert_array_equal(np.random.get_state()[1], before[1])  # noqa: NPY002


def test_a_signal_alone_gets_what_it_gets_among_others(monkeypatch):
    fitted = model().fit(X, Y)
    together = fitted.predict_proba(NEW[:9])
    monkeypatch.setattr("skgraph.nn.models.signal._CHUNK", 1)
    assert_allclose(fitted.predict_proba(NEW[:9]), together, atol=1e-6)


def test_weights_act_like_repeats():
    counts = np.arange(300) % 3
    exact = {"dropout": 0.0, "batch_size": 999, "scale_signals": False}
    weighted = model(**exact).fit(X / 16, Y, sample_weight=counts)
    repeated = model(**exact).fit(X.repeat(counts, axis=0) / 16, Y.repeat(counts))
    assert_allclose(
        *(m.predict_proba(NEW / 16) for m in (weighted, repeated)), atol=1e-3
    )


@pytest.mark.parametrize("class_weight", ["balanced", {False: 1 / 3, True: 1}])
def test_class_weights_are_sample_weights(class_weight):
    y = np.arange(300) < 75
    by_class = model(class_weight=class_weight).fit(X, y)
    by_sample = model().fit(X, y, sample_weight=1 + 2 * y)
    assert_allclose(by_class.predict_proba(X), by_sample.predict_proba(X), atol=1e-4)


def test_early_stopping_goes_back_to_the_best_epoch():
    wrong = (NEW_Y + 1) % 10
    fitted = model(max_epochs=50, patience=2).fit(X, Y, X_val=NEW, y_val=wrong)
    assert fitted.n_iter_ == fitted.best_epoch_ + 2 < 50
    loss = log_loss(wrong, fitted.predict_proba(NEW))
    assert loss == pytest.approx(min(fitted.history_[:, "valid_loss"]), rel=1e-4)


def test_early_stopping_can_hold_signals_out():
    batches = model(early_stopping=True).fit(X, Y).history_[-1, "batches"]
    assert batches[-1]["valid_batch_size"] == 30
    assert sum(batch["train_batch_size"] for batch in batches[:-1]) == 270


def test_warm_start_continues():
    whole = model(schedule="constant", max_epochs=4).fit(X, Y)
    halves = model(schedule="constant", max_epochs=2, warm_start=True).fit(X, Y)
    assert_array_equal(halves.fit(X, Y).predict_proba(NEW), whole.predict_proba(NEW))
    for change in {"order": 1}, {"pool_size": 4}, {"conv": "spectral"}:
        with pytest.raises(ValueError, match="warm_start"):
            pickle.loads(pickle.dumps(halves)).set_params(**change).fit(X, Y)
    with pytest.raises(ValueError, match="warm_start"):
        halves.set_params(graph=make_grid(8).graph).fit(X, Y)


def test_the_rate_makes_one_cycle():
    rates = []

    class Watch(Callback):
        def on_grad_computed(self, net, **kwargs):
            rates.append(net.optimizer_.param_groups[0]["lr"])

    model(callbacks=[Watch()], max_epochs=10, lr=0.01).fit(X, Y)
    assert np.argmax(rates) == 3
    assert max(rates) == pytest.approx(0.01, rel=0.01)
    assert rates[-1] < 1e-4


def test_a_scheduler_among_the_callbacks_replaces_the_cycle():
    halving = [("schedule", LRScheduler("StepLR", step_size=1, gamma=0.5))]
    fitted = model(callbacks=halving, lr=0.01).fit(X, Y)
    assert_allclose(fitted.history_[:, "event_lr"], [0.01, 0.005, 0.0025])
    with pytest.raises(ValueError, match="would override"):
        fitted.set_params(schedule="one_cycle").fit(X, Y)


def test_a_checkpoint_can_pickle_the_net(tmp_path):
    saver = Checkpoint(dirname=tmp_path, f_pickle="net.pkl")
    fitted = model(callbacks=[saver], max_epochs=1).fit(X, Y, X_val=NEW, y_val=NEW_Y)
    net = pickle.loads((tmp_path / "net.pkl").read_bytes())
    assert_close(net.weights(), fitted.net_.weights())


def test_free_filters_do_not_depend_on_the_threads_of_blas():
    grid, probabilities = make_grid(18, n_neighbors=8).graph, []
    signals = np.random.default_rng(0).normal(size=(20, 18 * 18))
    for count in 1, 2:  # a parallel search lowers it
        with threadpool_limits(count, "blas"):
            fitted = model(graph=grid, conv="spectral").fit(signals, Y[:20])
            probabilities.append(fitted.predict_proba(signals))
    assert_array_equal(*probabilities)


def test_the_units_of_channels_do_not_choose_the_neighbours():
    signals = np.random.default_rng(0).normal(size=(30, 20, 2))
    one, two = (
        model(graph=NeighborsGraph(4)).fit(signals * units, Y[:30]).graph_.adjacency
        for units in ([1, 1], [1, 1024])
    )
    assert_allclose(one.toarray(), two.toarray(), atol=1e-6)


@pytest.mark.parametrize(
    "y",
    [
        ("a", np.nan, "b") * 100,
        [-1, None, 7] * 100,
        np.tile([0, np.nan, 1], 100),
        pd.Series([3, None, 4] * 100, dtype="Int64"),
        pd.Series([False, None, True] * 100, dtype="boolean"),
    ],
)
def test_signals_without_a_label_are_left_out(y):
    known, given = np.arange(300) % 3 != 1, np.tile([y[0], y[2]], 100)
    fitted, expected = model().fit(X, y), model().fit(X[known], given)
    assert_array_equal(fitted.predict_proba(NEW), expected.predict_proba(NEW))
    assert fitted.classes_.tolist() == [y[0], y[2]]
    assert isinstance(fitted.classes_.tolist()[0], type(given.tolist()[0]))
    assert fitted.score(X, y) == np.mean(expected.predict(X[known]) == given)


def test_a_scaler_that_puts_out_frames_keeps_columns_with_their_nodes():
    names = [f"p{i}" for i in range(64)]
    graph, frame = Graph(GRID.adjacency, nodes=names), pd.DataFrame(X, columns=names)
    scaler = StandardScaler().set_output(transform="pandas")
    pipe = make_pipeline(scaler, model(graph=graph))
    probabilities = [
        pipe.fit(f, Y).predict_proba(f) for f in (frame, frame[names[::-1]])
    ]
    assert_allclose(*probabilities, atol=1e-4)


def test_a_chunk_allows_for_the_terms_of_many_channels():
    wide = model(graph=make_grid(33).graph, order=24, n_filters=1, max_epochs=1)
    wide.fit(np.random.default_rng(0).normal(size=(2, 33 * 33, 8)), [0, 1])
    batch = SignalBatch(np.zeros((100, 33 * 33, 8), np.float32), wide._on_device())
    assert next(wide.net_.module_.chunks(batch)).signals.size * 25 <= 2**22


def test_ctrl_c_leaves_no_model():
    class Interrupt(Callback):
        def on_batch_end(self, net, **kwargs):
            raise KeyboardInterrupt

    stopped = model(callbacks=[Interrupt()])
    with pytest.raises(KeyboardInterrupt):
        stopped.fit(X, Y)
    assert not hasattr(stopped, "net_")


def test_the_shape_is_searchable():
    grid = {"order": [0, (1, 2)], "pool_size": [1, (4, 2)], "hidden_units": [()]}
    search = GridSearchCV(model(), grid, cv=2, error_score="raise").fit(X, Y)
    assert len(set(search.cv_results_["mean_test_score"])) > 2


def test_a_stored_model_needs_no_new_eigenvectors(monkeypatch):
    fitted = model(conv="spectral").fit(X, Y)
    monkeypatch.delattr(np.linalg, "eigh")
    loaded = pickle.loads(pickle.dumps(fitted))
    assert_array_equal(loaded.predict_proba(NEW), fitted.predict_proba(NEW))


@pytest.mark.parametrize(
    ("params", "signals", "y", "message"),
    [
        ({"pool_size": 3}, X, Y, "1, 2, 4, 8"),
        ({"pool_size": (2, 2, 2)}, X, Y, "one for each"),
        ({"n_filters": ()}, X, Y, "n_filters is empty"),
        ({"hidden_units": (8, 0.5)}, X, Y, "must hold integers"),
        ({"hidden_units": 10**12}, X, Y, "GB of memory.*leaves 1. of 64 nodes"),
        ({}, X.reshape(-1, 8, 8), Y, "reshape"),
        ({}, X.T, Y, "X.T"),
        ({}, X, Y[:64], "64 labels for 300 signals"),
        ({}, X, [None, np.nan] * 150, "No row of y has a label"),
        ({}, X, Y * 0, "one class"),
        ({}, np.ma.masked_equal(X, 0), Y, "masked"),
        ({"scale_signals": False}, X * 1e100, Y, "too large"),
        (
            {"conv": "spectral", "graph": sparse.eye_array(5001)},
            np.eye(2, 5001),
            [0, 1],
            "up to 5,000 nodes",
        ),
    ],
)
def test_refusals_at_fit(params, signals, y, message):
    with pytest.raises(ValueError, match=message):
        model(**params).fit(signals, y)


def test_other_refusals():
    fitted = model().fit(X, Y)
    with pytest.raises(ValueError, match="2 channel"):
        fitted.predict(np.dstack([X, X]))
    with pytest.raises(ValueError, match="shape of one signal"):
        model().fit(np.dstack([X, X]), Y).predict(np.ones((64, 2)))
    with pytest.raises(ValueError, match="cannot move"):
        with_graph(fitted, make_grid(8).graph)
    with pytest.raises(ValueError, match="y_val has classes"):
        fitted.fit(X, Y, X_val=NEW, y_val=NEW_Y + 1)
    with pytest.raises(ValueError, match="go together"):
        fitted.fit(X, Y, X_val=NEW)


@pytest.mark.gpu
@pytest.mark.parametrize("conv", ["chebyshev", "spectral"])
def test_training_on_a_gpu_agrees_with_the_cpu(conv):
    cpu, gpu = (model(conv=conv, dropout=0.0, device=d) for d in ("cpu", "cuda"))
    probabilities = (one.fit(X, Y).predict_proba(NEW) for one in (cpu, gpu))
    assert_allclose(*probabilities, atol=1e-2)
