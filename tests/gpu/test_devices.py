"""The GPU's code without a GPU: on the CPU for its values, on meta for its moves."""

import gc
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from skorch.callbacks import Callback, LRScheduler
from torch_geometric.nn import GraphConv

import skgraph
from skgraph import GNNClassifier, Graph
from skgraph._gpu import devices, product, transfer
from skgraph._linalg import chebyshev_gpu as _chebyshev_gpu
from skgraph._training import callbacks as _callbacks
from skgraph.graph._cache import clear_cache, kept_for
from skgraph.nn.conv.catalogue import CONVS
from skgraph.nn.models.node import Network
from tests.devices import OneDevice, TapeRecorder
from tests.graphs import communities, random_adjacency

CPU = torch.device("cpu")
GRAPH, Y = communities()
IDS = GRAPH.ids()
WORDS = sparse.csr_array(np.random.default_rng(0).random((150, 300)) < 0.02)
GRAPHS = {"dense": GRAPH, "sparse": Graph(GRAPH.adjacency, features=WORDS)}
VARIANTS = [{"conv": conv} for conv in CONVS] + [
    {"conv": "sage", "aggregator": "max"},
    {"norm": "batch", "self_term": True},
    {"graph": GRAPHS["sparse"], "conv": "chebyshev"},
    {"graph": Graph(GRAPH.adjacency)},
]
EDGEWISE = [{"conv": conv} for conv in ("rgcn", "gine", "nnconv", "spline")]
ON_THE_HOST = [{"conv": "sage", "aggregator": "lstm"}, {"conv": GraphConv}]


def named(params):
    return "-".join(getattr(v, "__name__", str(v)[:32]) for v in params.values())


def model(**params):
    usual = {"graph": GRAPH, "max_epochs": 8, "hidden_units": 8, "input_dropout": 0.2}
    return GNNClassifier(**usual | {"device": "cpu"} | params, random_state=0)


def fit(**params):
    return model(**params).fit(IDS[:50], Y[:50])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("density", [0, 0.05, 0.6])
def test_bags_multiply_like_scipy(density, dtype, monkeypatch):
    monkeypatch.setattr(product, "MAX_BAG", 4)
    rng = np.random.default_rng(0)
    values = rng.random((40, 30)) * (rng.random((40, 30)) < density)
    values[[0, 17, -1]] = 0
    matrix, x = sparse.csr_array(values), rng.random((30, 5)).astype(dtype)
    out = product.Bags(matrix, CPU).multiply(*map(torch.tensor, (matrix.data, x)))
    assert_allclose(out, matrix @ x, rtol=10 * np.finfo(dtype).eps)


@pytest.fixture
def tapes(monkeypatch, torch_path):
    monkeypatch.setattr("skgraph._training.cuda_graph.Recorder", TapeRecorder)
    monkeypatch.setattr(TapeRecorder, "tapes", [])
    return TapeRecorder.tapes


@pytest.mark.parametrize(
    "params",
    [
        *(params for params in VARIANTS if params not in EDGEWISE),
        {"graph": GRAPHS["sparse"], "consistency": 1, "max_epochs": 57},
        {"early_stopping": True, "patience": 3, "max_epochs": 40, "lr": 0.3},
    ],
    ids=named,
)
def test_a_replayed_fit_equals_an_ordinary_one(params, tapes):
    replayed = fit(**params)
    ordinary = fit(**params, callbacks=[Callback()])
    assert len(tapes) == 1
    assert replayed.history_[:, "train_loss"] == ordinary.history_[:, "train_loss"]
    assert_array_equal(replayed.predict_proba(IDS), ordinary.predict_proba(IDS))


@pytest.mark.parametrize(
    "params",
    [
        *ON_THE_HOST,
        *EDGEWISE,
        {"batch_size": 16},
        {"callbacks": [LRScheduler("ExponentialLR", gamma=0.5)]},
    ],
    ids=["lstm", "pyg", *map(named, EDGEWISE), "sampled", "scheduled"],
)
def test_steps_that_need_the_host_are_not_recorded(params, tapes):
    assert fit(**params).n_iter_ == 8
    assert tapes == []


def test_a_failed_recording_leaves_the_fit_as_it_would_be(tapes, monkeypatch):
    def fail(self, step, record=TapeRecorder.record):
        record(self, step)
        raise RuntimeError("operation not permitted when stream is capturing")

    expected = fit(callbacks=[Callback()]).predict_proba(IDS)
    monkeypatch.setattr(TapeRecorder, "record", fail)
    with pytest.warns(UserWarning, match="cannot be recorded"):
        assert_array_equal(fit().predict_proba(IDS), expected)


@pytest.mark.parametrize("fault", ["idle", "stale", "nan", "error"])
def test_a_cuda_graph_that_disagrees_gives_way(fault, tapes, monkeypatch):
    def record(self, step, record=TapeRecorder.record):
        replay, outputs = record(self, step)

        def wrong():
            if fault == "stale":  # an operation is missing
                calls = tapes[-1].calls
                calls[:] = [call for call in calls if "adam" not in str(call[0])]
            if fault != "idle":
                replay()
            if fault == "nan":
                outputs["loss"].fill_(np.nan)
            if fault == "error":
                raise RuntimeError("CUDA error: invalid argument")

        return wrong, outputs

    expected = fit(callbacks=[Callback()], norm="batch").predict_proba(IDS)
    monkeypatch.setattr(TapeRecorder, "record", record)
    with pytest.warns(UserWarning, match="as a CUDA graph") as caught:
        assert_array_equal(fit(norm="batch").predict_proba(IDS), expected)
    assert len(caught) == 1


@pytest.fixture
def meta(monkeypatch):
    """Meta tensors have no values: reading one on the host raises, unless by this."""

    def read_numbers(scalars):
        mode.reads += bool(scalars)
        return [1.0] * len(scalars)

    monkeypatch.setattr(_callbacks, "read_numbers", read_numbers)
    for name in (
        "nn._ops.dropout",
        "_training.cuda_graph",
    ):  # the meta device has no generator
        monkeypatch.setattr(f"skgraph.{name}.draw_scales", lambda out, *_: out)
    clear_cache()
    with OneDevice() as mode:
        mode.reads = 0
        yield mode
    clear_cache()


@pytest.mark.parametrize("batch_size", [None, 16])
@pytest.mark.parametrize("params", VARIANTS + ON_THE_HOST, ids=named)
def test_training_stays_on_the_device_and_waits_once(params, batch_size, meta):
    fitted = fit(**params, batch_size=batch_size, max_epochs=2, device="meta", n_jobs=1)
    assert next(fitted.net_.module_.parameters()).is_meta
    assert fitted.history_[:, "train_loss"] == [1, 1]
    assert meta.reads == 1


def other_fits():
    rng, pieces = (
        np.random.default_rng(0),
        [GRAPH.subgraph(IDS[i::6]) for i in range(6)],
    )
    yield skgraph.GNNRegressor(graph=GRAPH, consistency=1), IDS, Y
    yield skgraph.GCNClassifier(graph=GRAPH), IDS, np.eye(3)[Y]
    for batch_size in None, 64:
        yield skgraph.SAGEEmbedder(graph=GRAPH, batch_size=batch_size), IDS, Y
    yield skgraph.GraphClassifier(readout="mean"), pieces, [0, 1] * 3
    yield skgraph.ChebNetSignalClassifier(graph=GRAPH), rng.random((6, 150)), [0, 1] * 3


@pytest.mark.parametrize(
    "case", [*other_fits()], ids=lambda case: type(case[0]).__name__
)
def test_other_estimators_stay_on_the_device(case, meta):
    estimator, X, y = case
    clone(estimator).set_params(device="meta", max_epochs=2, n_jobs=1).fit(X, y)
    assert 1 <= meta.reads <= 3  # a schedule of the learning rate reads each epoch


def test_links_stay_on_the_device_until_their_vectors_are_kept(meta):
    train_graph, pairs, y = skgraph.split_edges(GRAPH, random_state=0)
    links = skgraph.LinkPredictor(graph=train_graph, max_epochs=3, device="meta")
    with pytest.raises(NotImplementedError, match="Cannot copy out of meta"):
        links.fit(pairs, y)
    assert meta.reads == 1


@pytest.mark.parametrize("name", GRAPHS)
def test_graph_and_features_go_to_the_device_once(name, meta):
    options = {"graph": GRAPHS[name], "device": "meta"}
    model(**options).fit(IDS[:50], Y[:50])
    assert max(map(np.prod, meta.uploads)) > GRAPH.adjacency.nnz
    meta.uploads.clear()
    other = model(**options, n_layers=3, max_epochs=30).fit(IDS[50:90], Y[50:90])
    weights = {tuple(p.shape) for p in other.net_.module_.state_dict().values()}
    assert [shape for shape in meta.uploads if shape not in weights | {(0,)}] == [
        (40,)
    ] * 3


def test_what_stays_on_the_device_is_never_another_fits_input(torch_path):
    shifted = Graph(GRAPH.adjacency, features=GRAPH.features[::-1])
    cases = {}, {"scale_features": False}, {"graph": shifted}, {"conv": "sage"}
    cases += {"batch_size": 16}, {"graph": GRAPHS["sparse"], "input_dropout": 0}
    cases += ({"graph": GRAPHS["sparse"]},)
    in_turn = [fit(**params).predict_proba(IDS) for params in cases]
    for params, found in zip(cases, in_turn, strict=True):
        clear_cache()
        assert_array_equal(fit(**params).predict_proba(IDS), found)


def test_what_a_prediction_leaves_on_the_device_can_be_trained_on(torch_path):
    fitted = fit(conv="gat", max_epochs=2)
    clear_cache()
    with torch.inference_mode():
        expected = fitted.transform(IDS)
    assert_array_equal(fit(conv="gat", max_epochs=2).transform(IDS), expected)


def test_the_features_of_a_graph_that_is_gone_leave_the_device(meta):
    for _ in range(2):
        gc.collect()
        fit(graph=pickle.loads(pickle.dumps(GRAPH)), device="meta", max_epochs=1)
    assert len(kept_for(transfer.resident)) == 2  # the operator and one table


@pytest.mark.parametrize("params", VARIANTS[:-2], ids=named)
def test_auto_knows_what_a_device_holds_for_each_edge(params, torch_path, monkeypatch):
    def note(tensor):
        memory = tensor.untyped_storage()
        held[memory.data_ptr()] = memory
        return tensor

    complete = Graph(np.ones((150, 150)), features=GRAPH.features)
    held, options = {}, {"graph": complete, "hidden_units": 128, "max_epochs": 1}
    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        assert fit(**params, **options).batch_size_ is None
    n_bytes = sum(memory.nbytes() for memory in held.values())
    # A quarter of the memory is the limit, so one batch would take twice that.
    monkeypatch.setattr(
        "skgraph._training.loaders.sizes.memory_of", lambda _: 2 * n_bytes
    )
    assert fit(**params, **options).batch_size_ is not None


def test_the_least_recently_used_leaves_a_full_device(monkeypatch):
    monkeypatch.setattr(transfer, "memory_of", lambda device: 8 * 100)
    made = []
    for key, size in zip("abacabdd", [40] * 6 + [101] * 2, strict=True):
        transfer.resident(key, CPU, size, lambda key=key: made.append(key))
    assert "".join(made) == "abcbdd"


@pytest.mark.parametrize("batch_size", [None, 4])
def test_losses_that_are_read_late_make_the_same_history(batch_size, torch_path):
    class Reader(Callback):
        def on_batch_end(self, net, **kwargs):
            assert {"train_loss", "valid_loss"} & set(net.history[-1, "batches", -1])

    histories = []
    for callbacks in None, [Reader()]:
        fitted = model(batch_size=batch_size, early_stopping=False, callbacks=callbacks)
        fitted.set_params(max_epochs=20).fit(IDS[:50], Y[:50], X_val=IDS, y_val=Y)
        histories.append([epoch | {"dur": 0} for epoch in fitted.history_])
    assert histories[0] == histories[1]


def test_divergence_is_an_error_however_late_it_is_read(torch_path):
    with pytest.raises(FloatingPointError, match="diverged"):
        fit(lr=1e30, n_layers=3)


@pytest.mark.parametrize("params", VARIANTS + ON_THE_HOST, ids=named)
def test_mixed_precision_is_close_and_leaves_float32(params, torch_path, monkeypatch):
    monkeypatch.setattr("skgraph.nn._ops.dense.has_bfloat16", lambda device: True)
    full, mixed = (
        fit(**params, max_epochs=3, mixed_precision=flag) for flag in (False, True)
    )
    losses = [fitted.history_[:, "train_loss"] for fitted in (full, mixed)]
    assert_allclose(*losses, rtol=0.03)
    assert losses[0] != losses[1]
    assert {p.dtype for p in mixed.net_.module_.parameters()} == {torch.float32}
    loaded = pickle.loads(pickle.dumps(mixed))
    assert_array_equal(loaded.predict_proba(IDS), mixed.predict_proba(IDS))


def test_small_products_on_the_cpu_stay_float32():
    assert_array_equal(*(fit(mixed_precision=m).transform(IDS) for m in (False, True)))


def test_running_out_of_memory_names_batch_size(monkeypatch):
    def exhaust(*args):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    fitted = fit()
    monkeypatch.setattr(Network, "forward", exhaust)
    with pytest.raises(torch.OutOfMemoryError, match="smaller batch_size"):
        fit()
    with pytest.raises(torch.OutOfMemoryError, match="fewer rows"):
        fitted.predict(IDS)


def test_auto_never_takes_apples_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert devices.choose_device("auto") == CPU


@pytest.mark.parametrize("order", [0, 1, 2, 25])
@pytest.mark.parametrize("laplacian", ["normalized", "combinatorial", "random_walk"])
@pytest.mark.parametrize("samples", ["signals", "nodes"])
def test_wavelets_by_torch_equal_the_compiled(samples, laplacian, order, monkeypatch):
    signals = np.random.default_rng(0).normal(size=(7, 60))
    graph = Graph(random_adjacency(60, 0), features=signals.T)
    X = signals if samples == "signals" else graph.ids()[::-1]
    options = {"samples": samples, "laplacian": laplacian, "order": order}
    usual = skgraph.GraphWaveletTransform(graph=graph, **options).fit(X)
    monkeypatch.setattr(_chebyshev_gpu, "memory_of", lambda device: 200_000)
    monkeypatch.setattr(
        _chebyshev_gpu,
        "on_device",
        lambda filters, name: _chebyshev_gpu.DeviceFilters(**vars(filters), device=CPU),
    )
    by_torch = clone(usual).set_params(device="auto").fit(X)
    bands = usual.transform(X)
    assert_allclose(by_torch.transform(X), bands, atol=1e-12)
    assert_allclose(by_torch.transform(X[:1]), bands[:1], atol=1e-12)
    assert_allclose(*(w.inverse_transform(bands) for w in (by_torch, usual)), atol=1e-9)


def test_a_filter_refuses_a_device_that_is_not_here():
    with pytest.raises(ValueError, match="not available"):
        skgraph.GraphFilter(graph=GRAPH, device="cuda:99").fit(np.ones((2, 150)))


def test_filtering_stays_on_the_device_until_the_result(meta):
    smooth = skgraph.GraphFilter(graph=GRAPH, order=5, device="meta")
    with pytest.raises(NotImplementedError, match="Cannot copy out of meta"):
        smooth.fit_transform(np.ones((2, 150)))
    assert (150, 2) in meta.uploads
