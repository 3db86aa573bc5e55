"""``device="auto"`` beside mocks of a GPU that is broken, full or shared."""

import copy
import gc
import multiprocessing
import os
import pickle
import subprocess
import sys
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.utils._python_dispatch import TorchDispatchMode

import skgraph
from skgraph import GNNClassifier, GraphFilter
from skgraph._gpu import devices, fallback, memory, product, self_test
from skgraph._training import cuda_graph, distributed
from skgraph.nn._ops.index import Index
from tests.devices import NoAtomics, tensors_in
from tests.graphs import communities
from tests.registry import each, output, ring

CPU, META, GPU = map(torch.device, ("cpu", "meta", "cuda:0"))
GRAPH, Y = communities()
IDS, SIGNALS = GRAPH.ids(), np.random.default_rng(0).random((6, 150))


def fit(**params):
    usual = {"graph": GRAPH, "max_epochs": 2, "hidden_units": 8, "random_state": 0}
    return GNNClassifier(**usual | params).fit(IDS[:50], Y[:50])


@pytest.fixture
def gpu(monkeypatch):
    """torch reports a GPU, and nothing is known of it yet."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Mock")
    monkeypatch.setattr(devices, "_failures", {})
    monkeypatch.setattr(devices, "_test_once", cache(devices._test_once.__wrapped__))
    monkeypatch.setattr(devices, "own_gpu", lambda: CPU)


@pytest.mark.parametrize("first", range(3))
def test_a_gpu_without_kernels_costs_one_warning(first, gpu, monkeypatch):
    expected = fit(device="cpu")
    stored = pickle.dumps(copy.copy(expected).set_params(device="auto"))
    upload = Mock(side_effect=RuntimeError("CUDA error: no kernel image\nand so on"))
    monkeypatch.setattr(self_test, "upload", upload)
    smooth = GraphFilter(graph=GRAPH, order=5, device="auto")
    jobs = [fit, lambda: pickle.loads(stored), lambda: smooth.fit_transform(SIGNALS)]
    with pytest.warns(UserWarning, match="takes the CPU.*no kernel image. Pass"):
        jobs[first]()
    *models, smoothed = (job() for job in jobs)
    for model in models:
        assert_array_equal(model.predict_proba(IDS), expected.predict_proba(IDS))
    assert_array_equal(smoothed, smooth.set_params(device="cpu").fit_transform(SIGNALS))
    assert upload.call_count == 1


@pytest.mark.parametrize(("name", "n_rows"), [("forward", 8), ("backward", 2048)])
def test_a_wrong_product_is_noticed(name, n_rows, gpu, monkeypatch, capsys):
    def wrong(self, *args, multiply=product.Bags.multiply):
        return multiply(self, *args) * (1 + (self.n_rows == n_rows))

    monkeypatch.setattr(product.Bags, "multiply", wrong)
    skgraph.show_versions()
    assert f"sparse {name} product differs" in capsys.readouterr().out
    monkeypatch.setattr(torch, "empty", lambda *_, device: Mock(device=GPU))
    monkeypatch.setattr(self_test, "upload", lambda x, _: torch.tensor(x))
    monkeypatch.setattr(product, "upload", lambda x, *_: torch.tensor(x).long())
    with pytest.raises(ValueError, match=f"'cuda' is not available: its sparse {name}"):
        devices.choose_device("cuda")


def test_show_versions_names_the_libraries_and_the_device(gpu, capsys):
    skgraph.show_versions()
    shown = capsys.readouterr().out
    assert f"skgraph: {skgraph.__version__}\n" in shown
    assert f"numpy: {np.__version__}\n" in shown
    assert shown.endswith("because: Mock passed the self-test\n")


def test_a_forked_child_does_not_trust_its_parents_test(gpu, monkeypatch):
    assert "passed" in devices.auto_device()[1]
    error = RuntimeError("Cannot re-initialize CUDA in forked subprocess.")
    monkeypatch.setattr(self_test, "upload", Mock(side_effect=error))
    assert "passed" in devices.auto_device()[1]
    monkeypatch.setattr(devices, "os", Mock(getpid=lambda: -1))
    with pytest.warns(UserWarning, match="forked subprocess"):
        assert devices.choose_device("auto") == CPU


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_inherits_a_model_on_the_cpu():
    model = fit()
    expected, net = model.predict_proba(IDS), model.net_
    net.device = GPU  # whatever goes there now fails
    fallback.survives_fork(model)

    def predict():
        assert_array_equal(model.predict_proba(IDS), expected)

    child = multiprocessing.get_context("fork").Process(target=predict, daemon=True)
    child.start()
    child.join(120)
    net.device = CPU
    assert child.exitcode == 0
    assert model.net_ is net


class FullCard(TorchDispatchMode):
    """The meta device, with room for nothing."""

    def __init__(self, error):
        super().__init__()
        self.error = error

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        out = op(*args, **kwargs or {})
        if any(tensor.is_meta and tensor.numel() for tensor in tensors_in(out)):
            raise copy.copy(self.error)
        return out


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError("full"), RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")],
    ids=["allocator", "cublas"],
)
def test_a_full_gpu_ends_on_the_cpu(error, gpu, monkeypatch):
    expected = fit()
    smooth = GraphFilter(graph=GRAPH, order=5, device="auto")
    smoothed, stored = smooth.fit_transform(SIGNALS), pickle.dumps(expected)
    monkeypatch.setattr(devices, "auto_device", lambda: (META, ""))

    def warned(job, *args):
        with FullCard(error), pytest.warns(UserWarning, match="on the CPU") as caught:
            result = job(*args)
        assert len(caught) == 1
        return result

    for model in warned(fit), warned(pickle.loads, stored):
        assert_array_equal(model.predict_proba(IDS), expected.predict_proba(IDS))
    assert_array_equal(warned(smooth.fit_transform, SIGNALS), smoothed)
    with FullCard(error), pytest.raises(type(error)):
        fit(device="meta")

    model.net_.evaluation_step = Mock(side_effect=error)
    assert_array_equal(warned(model.predict_proba, IDS), expected.predict_proba(IDS))
    with pytest.raises(type(error)):
        model.set_params(device="cuda").predict(IDS)


@each(lambda entry: entry.has("device") and entry.has("hidden_units"))
def test_every_network_predicts_on_the_cpu_if_it_must(entry, gpu):
    model, X = entry.fit(ring(), device="cpu")
    expected = output(model, X)
    for part in model.net_.module_.modules():
        part.forward = part.score = Mock(side_effect=torch.OutOfMemoryError("full"))
    with pytest.warns(UserWarning, match="on the CPU"):
        assert_array_equal(output(model.set_params(device="auto"), X), expected)


class Largest(TorchDispatchMode):
    n_bytes = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        out = op(*args, **kwargs or {})
        self.n_bytes = max([self.n_bytes, *(t.nbytes for t in tensors_in((args, out)))])
        return out


@pytest.mark.parametrize("conv", ["gcn", "gat"])
def test_features_larger_than_the_card_go_in_parts(conv, torch_path, monkeypatch):
    data = skgraph.datasets.make_block_model(
        3000, n_features=200, mean_degree=4, random_state=0
    )
    ids, y, card = data.graph.ids(), data.target, data.graph.features.nbytes // 2

    def run():
        model = GNNClassifier(graph=data.graph, conv=conv, hidden_units=8, max_epochs=1)
        model.set_params(batch_size=16, fanout=3, random_state=0, dropout=0.0)
        with Largest() as largest:
            model.fit(ids[:32], y[:32], X_val=ids[1000:], y_val=y[1000:])
            found = model.predict_proba(ids)
        return largest.n_bytes, found, model.history_[-1, "valid_loss"]

    whole = run()
    for name in "_training.loaders.batcher", "_training.loaders.nodes", "_gpu.transfer":
        monkeypatch.setattr(f"skgraph.{name}.memory_of", lambda _: card)
    parts = run()
    assert parts[0] < card / 4 < card < whole[0]
    for found, expected in zip(parts[1:], whole[1:], strict=True):
        assert_allclose(found, expected, atol=1e-4)


def test_a_new_worker_takes_the_gpu_of_the_one_it_replaces(monkeypatch, tmp_path):
    def start(pid):
        monkeypatch.setattr(memory, "os", Mock(getpid=lambda: pid, getenv={}.get))
        return memory.own_gpu().index

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    assert start(0) == 1  # no worker
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(memory, "_slot", cache(memory._slot.__wrapped__))
    monkeypatch.setattr(memory, "_pool", lambda: 7)
    assert [start(1), start(2), start(1)] == [0, 1, 0]
    for gone, new, index in (2, 3, 1), (1, 4, 0):
        memory._slot(7, gone)[1].release()  # as the end of its process does
        assert start(new) == index


def test_joblibs_workers_share_what_is_free():
    code = """
from unittest.mock import patch
from joblib import Parallel, delayed

def budget(n_gpus):
    import torch
    from skgraph._gpu.memory import memory_of
    with patch.multiple(
        torch.cuda, mem_get_info=lambda _: (500, 9000), memory_reserved=lambda _: 100,
        device_count=lambda: n_gpus,
    ):
        return memory_of(torch.device("cuda", n_gpus - 1))

print(*Parallel(2)(delayed(budget)(n) for n in (1, 2)), budget(1))
"""
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [
        b"300",
        b"600",
        b"600",
    ]


@pytest.mark.parametrize("values", [[2, 0, 2, 2, 4], [3, 1], []])
def test_an_index_gathers_and_sums_like_a_matrix(values, torch_path):
    index, matrix = Index(np.array(values, int), 5, CPU), torch.eye(5).double()[values]
    for function, dense in (index.gather, matrix), (index.sum, matrix.T):
        x = torch.arange(3.0 * dense.shape[1]).double().view(-1, 3).requires_grad_()
        torch.testing.assert_close(function(x), dense @ x)
        assert not values or torch.autograd.gradgradcheck(function, x)
        assert not values or torch.autograd.gradcheck(function, x)


def fits_with_repeats():
    for name in "gat", "agnn":
        yield name, GNNClassifier(graph=GRAPH, conv=name), IDS, Y
    for name in "max", "lstm":
        yield name, GNNClassifier(graph=GRAPH, conv="sage", aggregator=name), IDS, Y
    yield "consistency", GNNClassifier(graph=GRAPH, consistency=1), IDS[:50], Y[:50]
    pieces = [GRAPH.subgraph(IDS[i::6]) for i in range(6)]
    for name in "sum", "mean", "max":
        yield f"{name}-readout", skgraph.GraphClassifier(readout=name), pieces, Y[:6]
    for size in None, 64:
        model = skgraph.SAGEEmbedder(graph=GRAPH, objective="walk", batch_size=size)
        yield f"walks-{size}", model, IDS, None
    graph, pairs, y = skgraph.split_edges(GRAPH, random_state=0)
    yield "links", skgraph.LinkPredictor(graph=graph), pairs, y
    yield "signals", skgraph.ChebNetSignalClassifier(graph=GRAPH), SIGNALS, [0, 1] * 3


@pytest.mark.parametrize("case", [*fits_with_repeats()], ids=lambda case: case[0])
def test_no_sum_depends_on_the_order_of_atomics(case, torch_path):
    _, model, X, y = case
    with NoAtomics():
        assert model.set_params(max_epochs=2, n_jobs=1).fit(X, y).n_iter_ == 2


@pytest.mark.gpu
@pytest.mark.parametrize("case", [*fits_with_repeats()], ids=lambda case: case[0])
def test_one_seed_gives_one_result_on_the_gpu(case):
    _, model, X, y = case
    model.set_params(max_epochs=10, random_state=0, device="cuda")
    np.testing.assert_equal(*(model.fit(X, y).net_.weights() for _ in range(2)))


def test_the_check_for_atomics_sees_autograds():
    x = torch.ones(2, 1, requires_grad=True)
    with NoAtomics(), pytest.raises(AssertionError, match="index_add"):
        (x.index_select(0, torch.tensor([1, 1])) / 3).sum().backward()


def test_cuda_graphs_share_a_stream_and_collect_no_garbage(monkeypatch):
    cuda = Mock(current_device=lambda: 0)
    monkeypatch.setattr(torch, "cuda", cuda)
    monkeypatch.setattr(gc, "collect", cuda.collect)
    fresh = cache(cuda_graph._side_stream.__wrapped__)
    monkeypatch.setattr(cuda_graph, "_side_stream", fresh)
    for _ in range(2):
        recorder = cuda_graph.Recorder()
        replay, _ = recorder.record(cuda.step)
        replay()
        recorder.close()
    calls = [name.split(".")[-1] for name, *_ in cuda.mock_calls]
    each = "synchronize empty_cache CUDAGraph capture_begin step capture_end replay"
    assert calls == ["Stream", *2 * [*each.split(), "synchronize"]]


@pytest.mark.parametrize("has_nccl", [False, True])
@pytest.mark.parametrize("fails", [False, True])
def test_an_error_aborts_an_nccl_group(has_nccl, fails, monkeypatch):
    dist = Mock(get_world_size=lambda: 2, is_nccl_available=lambda: has_nccl)
    monkeypatch.setattr(distributed, "dist", dist)
    monkeypatch.setattr(distributed, "_local_gpu", lambda: (-1, True))
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    c10d = torch.distributed.distributed_c10d
    monkeypatch.setattr(c10d, "_abort_process_group", dist.abort)
    with pytest.raises(KeyError) if fails else nullcontext(), distributed.joined(True):
        if fails:
            raise KeyError
    aborts = has_nccl and fails
    assert dist.abort.call_count == aborts
    assert dist.destroy_process_group.call_count == (not aborts)


def test_all_processes_take_the_cpu_if_one_must(monkeypatch):
    def gather(values, own, group):
        values[1] = False, False

    dist = Mock(get_world_size=lambda: 2, all_gather_object=gather)
    monkeypatch.setattr(distributed, "dist", dist)
    monkeypatch.setattr(distributed, "_local_gpu", lambda: (GPU, True))
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    with distributed.joined(True) as ranks:
        assert ranks.gpu == CPU


@pytest.mark.parametrize(("marks", "n_gpus"), [("", 0), ("not gpu", 0), ("gpu", 1)])
def test_only_gpu_tests_and_their_children_see_a_gpu(marks, n_gpus, tmp_path):
    (tmp_path / "conftest.py").write_text(
        (Path(__file__).parents[1] / "conftest.py").read_text("utf-8"), "utf-8"
    )
    (tmp_path / "torch.py").write_text(
        "import os\nclass cuda:\n"
        "    is_available = lambda: os.environ['CUDA_VISIBLE_DEVICES'] == '0'\n"
    )
    (tmp_path / "test_it.py").write_text(f"""
import subprocess, sys, pytest
def test_plain():
    code = "import torch; assert torch.cuda.is_available() == {n_gpus}"
    subprocess.run([sys.executable, "-c", code], check=True)
@pytest.mark.gpu
def test_marked():
    test_plain()
""")
    command = sys.executable, "-m", "pytest", "-q", "-m", marks
    machine = {"CUDA_VISIBLE_DEVICES": "0", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    shown = subprocess.check_output(command, cwd=tmp_path, env=os.environ | machine)
    assert b"1 passed" in shown
