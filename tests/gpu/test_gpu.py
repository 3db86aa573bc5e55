import gc
import pickle
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from skorch.callbacks import Callback
from torch.testing import assert_close
from torch_geometric.nn import GATv2Conv

from skgraph import GNNClassifier, Graph, GraphWaveletTransform
from skgraph._gpu import transfer
from skgraph.nn import SparseMatrix, propagate
from skgraph.nn.conv.catalogue import CONVS
from tests.graphs import communities, random_adjacency

pytestmark = pytest.mark.gpu

GRAPH, Y = communities()
IDS = GRAPH.ids()
WORDS = np.random.default_rng(0).random((150, 300)) < 0.01
WORDS[np.arange(150), Y] = True
GRAPHS = {"dense": GRAPH, "sparse": Graph(GRAPH.adjacency, features=WORDS)}


def fit(graph=GRAPH, **params):
    model = GNNClassifier(graph=graph, max_epochs=30, random_state=0, **params)
    return model.fit(IDS[:50], Y[:50], X_val=IDS[50:80], y_val=Y[50:80])


def test_the_product_and_its_gradient_agree_with_the_cpu():
    results = []
    for device in "cpu", "cuda":
        matrix = SparseMatrix.from_scipy(random_adjacency(50, 0, directed=True), device)
        x = torch.linspace(-1, 1, 350, device=device).view(50, 7).requires_grad_()
        out = propagate(matrix, x, factor=2, plus=x)
        results.append((out, *torch.autograd.grad(out.sin().sum(), x)))
    assert_close(*results, check_device=False, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("conv", CONVS)
@pytest.mark.parametrize("name", GRAPHS)
def test_training_agrees_with_the_cpu(conv, name):
    options = {"conv": conv, "dropout": 0.0, "self_term": True, "norm": "layer"}
    cpu, gpu = (fit(GRAPHS[name], device=d, **options) for d in ("cpu", "cuda"))
    assert_allclose(gpu.predict_proba(IDS), cpu.predict_proba(IDS), atol=1e-2)


@pytest.mark.parametrize("name", GRAPHS)
def test_auto_takes_the_gpu_and_leaves_its_generator_alone(name):
    state = torch.cuda.get_rng_state()
    model = fit(GRAPHS[name], input_dropout=0.2)
    assert next(model.net_.module_.parameters()).is_cuda
    assert model.score(IDS[80:], Y[80:]) > 0.8
    assert torch.equal(torch.cuda.get_rng_state(), state)


def test_a_model_from_the_gpu_loads_without_one(monkeypatch):
    model = fit()
    expected, stored = model.predict_proba(IDS), pickle.dumps(model)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    loaded = pickle.loads(stored)
    assert next(loaded.net_.module_.parameters()).is_cpu
    assert_allclose(loaded.predict_proba(IDS), expected, atol=1e-4)


def test_a_pyg_layer_repeats_on_the_gpu_and_leaves_its_generator_alone():
    state, conv = torch.cuda.get_rng_state(), partial(GATv2Conv, dropout=0.3)
    first, second = (fit(conv=conv).predict_proba(IDS) for _ in range(2))
    assert_allclose(first, second, atol=1e-2)
    assert torch.equal(torch.cuda.get_rng_state(), state)


@pytest.mark.parametrize("conv", CONVS)
@pytest.mark.parametrize("name", GRAPHS)
def test_a_cuda_graph_gives_the_ordinary_result(conv, name, monkeypatch):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(
        torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph))
    )
    options = {"conv": conv, "input_dropout": 0.2, "norm": "batch"}
    ordinary = fit(GRAPHS[name], callbacks=[Callback()], **options)
    assert not replays
    replayed = fit(GRAPHS[name], **options)
    assert len(replays) == 26
    assert_allclose(replayed.predict_proba(IDS), ordinary.predict_proba(IDS), atol=1e-2)


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
@pytest.mark.parametrize("conv", ["gcn", "sage", "gat"])
@pytest.mark.parametrize("batch_size", [None, 16])
def test_no_step_waits_for_the_gpu(conv, batch_size):
    class Guard(Callback):
        def on_epoch_begin(self, net, **kwargs):
            torch.cuda.set_sync_debug_mode("error")

        def on_epoch_end(self, net, **kwargs):
            self.n_epochs = len(net.history)

    def read_numbers(scalars):
        torch.cuda.set_sync_debug_mode("default")
        return transfer.read_numbers(scalars)

    guard = Guard()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skgraph._training.callbacks.read_numbers", read_numbers)
        try:
            fit(conv=conv, batch_size=batch_size, callbacks=[guard])
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert guard.n_epochs == 30


@pytest.mark.parametrize("conv", ["gcn", "sage"])
def test_sampled_training_agrees_with_the_cpu(conv):
    options = {"conv": conv, "dropout": 0.0, "batch_size": 16, "fanout": 3}
    cpu, gpu = (fit(device=device, **options) for device in ("cpu", "cuda"))
    assert_allclose(gpu.predict_proba(IDS), cpu.predict_proba(IDS), atol=1e-2)


def test_a_prediction_in_parts_agrees_with_the_whole(monkeypatch):
    model = fit()
    expected = model.predict_proba(IDS)
    monkeypatch.setattr("skgraph._training.loaders.batcher.memory_of", lambda _: 10**5)
    assert_allclose(model.predict_proba(IDS), expected, atol=1e-4)


def test_cuda_graphs_leave_no_memory_behind():
    used = []
    for _ in range(6):
        fit()
        gc.collect()
        used.append(torch.cuda.memory_allocated())
    assert used[-1] <= used[1] + 2**20


def test_a_fit_under_the_callers_stream_gives_the_usual_result():
    with torch.cuda.stream(torch.cuda.Stream()):
        found = fit(batch_size=16, n_jobs=2).predict_proba(IDS)
    assert_allclose(found, fit(batch_size=16).predict_proba(IDS), atol=1e-2)


@pytest.mark.parametrize("conv", CONVS)
def test_mixed_precision_keeps_the_accuracy(conv):
    full, mixed = (fit(conv=conv, mixed_precision=flag) for flag in (False, True))
    assert mixed.score(IDS[80:], Y[80:]) > full.score(IDS[80:], Y[80:]) - 0.05


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_wavelets_agree_with_the_cpu(dtype):
    signals = np.random.default_rng(0).normal(size=(7, 150)).astype(dtype)
    cpu, gpu = (
        GraphWaveletTransform(graph=GRAPH, order=30, device=device).fit(signals)
        for device in ("cpu", "cuda")
    )
    bands, limit = gpu.transform(signals), 1000 * np.finfo(dtype).eps
    assert_allclose(bands, cpu.transform(signals), atol=limit)
    assert_allclose(gpu.inverse_transform(bands), signals, atol=limit)
