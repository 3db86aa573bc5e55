"""A fit that is started again goes on from its checkpoint, and from no other."""

import copy
import json
import os
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from argparse import Namespace
from functools import partial
from logging import getLogger
from queue import Queue

import joblib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from skorch import callbacks
from skorch.callbacks import Callback, LRScheduler

from skgraph import (
    ChebNetClassifier,
    ChebNetSignalClassifier,
    GCNClassifier,
    GNNClassifier,
    GNNRegressor,
    Graph,
    GraphClassifier,
    LinkPredictor,
    NeighborsGraph,
    SAGEClassifier,
    SAGEEmbedder,
    split_edges,
)
from skgraph._training.checkpoint import file as _checkpoint
from skgraph._training.checkpoint.fingerprint import fingerprint
from skgraph.datasets import make_block_model
from tests.comparisons import assert_same_fit
from tests.stored import checkpoint

DATA = make_block_model(200, n_features=8, random_state=0)
GRAPH, Y = DATA.graph, DATA.target
IDS = GRAPH.ids()
TRAIN = {"X": IDS[:80], "y": Y[:80]}
VALID = {"X_val": IDS[80:], "y_val": Y[80:]}
CONTRARY = {"X_val": IDS[:80], "y_val": (Y[:80] + 1) % 4}  # the first epoch is best


class Killed(Exception):
    pass


class Killer(Callback):
    """Ends a fit within epoch ``at``, and notes the epochs that ran."""

    at, epochs = None, None

    def on_batch_end(self, net, **kwargs):
        if len(net.history) == Killer.at:
            raise Killed
        Killer.epochs.add(len(net.history))


class Counter(Callback):
    def initialize(self):
        self.seen_ = {"count": np.zeros(1), 7: (np.float32(0.1), None)}

    def on_epoch_end(self, net, **kwargs):
        self.seen_["count"] += 1
        net.history.record("count", self.seen_["count"][0] + self.seen_[7][0])


class Noisy(torch.nn.Module):
    def __init__(self, n_inputs, n_outputs):
        super().__init__()
        self.linear = torch.nn.Linear(n_inputs, n_outputs)

    def forward(self, x, edge_index, edge_attr):
        return self.linear(torch.nn.functional.dropout(x, 0.5, self.training))


@pytest.fixture(autouse=True)
def _write_every_epoch(monkeypatch):
    monkeypatch.setattr(_checkpoint, "_WORK_PER_WRITE", -1)
    monkeypatch.setattr("os.fsync", lambda file: None)
    Killer.at, Killer.epochs = None, set()


def build(kind=GCNClassifier, callbacks=(), **params):
    usual = {"max_epochs": 7, "random_state": 0, "device": "cpu"}
    usual |= {} if kind is GraphClassifier else {"graph": GRAPH}
    return kind(**usual | params, callbacks=[*callbacks, Killer()])


def kill(model, data=TRAIN, at=4):
    Killer.at = at
    with pytest.raises(Killed):
        model.fit(**data)
    Killer.at = None


def epochs_of(model, data=TRAIN):
    Killer.epochs = set()
    model.fit(**data)
    return sorted(Killer.epochs)


def links():
    graph, pairs, y = split_edges(GRAPH, random_state=0)
    return build(LinkPredictor, graph=graph), {"X_val": pairs, "y_val": y}


def whole_graphs():
    graphs = [kind(n) for n in range(5, 11) for kind in (nx.path_graph, nx.wheel_graph)]
    return build(GraphClassifier, batch_size=4), {"X": graphs, "y": [0, 1] * 6}


def signals():
    small = {"n_filters": 2, "hidden_units": 4, "order": 2, "batch_size": 4}
    model = build(ChebNetSignalClassifier, **small, early_stopping=True)
    return model, {"X": GRAPH.features.T, "y": [0, 1] * 4}


def with_callbacks(*given):
    return lambda: (build(batch_size=32, callbacks=given), TRAIN | VALID)


EMBEDDER = {"n_components": 8, "hidden_units": 8, "batch_size": 64}
CASES = {
    "one batch": lambda: (build(consistency=1, input_dropout=0.1), TRAIN),
    "sampled": lambda: (build(SAGEClassifier, batch_size=16, norm="batch"), TRAIN),
    "best before the kill": lambda: (build(patience=4), TRAIN | CONTRARY),
    "chebyshev": lambda: (build(ChebNetClassifier, early_stopping=True), TRAIN),
    "own layer": lambda: (build(GNNClassifier, conv=Noisy), TRAIN),
    "numbers": lambda: (build(GNNRegressor), {"X": IDS, "y": GRAPH.features[:, 0]}),
    "walks": lambda: (build(SAGEEmbedder, **EMBEDDER, supervised_weight=1), TRAIN),
    "decorrelation": lambda: (
        build(SAGEEmbedder, **EMBEDDER, objective="decorrelation"),
        TRAIN,
    ),
    "links": links,
    "whole graphs": whole_graphs,
    "signals": signals,
    "milestones": with_callbacks(LRScheduler("MultiStepLR", milestones=[2, 5])),
    "lambda": with_callbacks(LRScheduler("LambdaLR", lr_lambda=lambda e: 0.9**e)),
    "restarts": with_callbacks(LRScheduler()),
    "plateau": with_callbacks(
        LRScheduler("ReduceLROnPlateau", mode="max", patience=1, monitor="train_loss")
    ),
    "one cycle": with_callbacks(
        LRScheduler(
            torch.optim.lr_scheduler.OneCycleLR,
            max_lr=0.1,
            total_steps=21,
            step_every="batch",
        )
    ),
    "own stopper": with_callbacks(
        callbacks.EarlyStopping("train_loss", 4, lower_is_better=False, load_best=True)
    ),
    "scores": with_callbacks(callbacks.EpochScoring("accuracy"), Counter()),
    "frozen": with_callbacks(callbacks.Freezer("layers.0.*")),
}


@pytest.mark.parametrize("case", CASES)
def test_a_resumed_fit_equals_an_uninterrupted_one(case, tmp_path):
    expected, data = CASES[case]()
    model = copy.deepcopy(expected).set_params(checkpoint=tmp_path)
    epochs = epochs_of(expected, data)
    kill(copy.deepcopy(model), data, at=3)
    kill(copy.deepcopy(model), data, at=4)
    for left in epochs[3:], []:  # a finished fit is only read
        again = copy.deepcopy(model)
        assert epochs_of(again, data) == left
        assert_same_fit(again, expected)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("graph", [GRAPH, NeighborsGraph()], ids=["ids", "table"])
def test_without_a_seed_it_resumes_and_the_next_fit_is_a_new_draw(graph, tmp_path):
    data = TRAIN if graph is GRAPH else {"X": GRAPH.features, "y": Y}
    projection, first, twin = (
        GaussianRandomProjection(4),
        tmp_path / "a",
        tmp_path / "b",
    )
    model = build(graph=graph, preprocessor=projection, random_state=None)
    kill(model.set_params(checkpoint=first), data)
    (file,) = first.glob("*.npz")
    twin.mkdir()
    (twin / file.name).write_bytes(file.read_bytes())
    other = clone(model).set_params(checkpoint=twin)
    kill(other, data, at=6)
    assert epochs_of(model, data) == [4, 5, 6, 7]
    assert epochs_of(other, data) == [6, 7]
    assert_same_fit(model, other)
    assert model.preprocessor is projection
    assert projection.random_state is None
    assert not list(first.glob("*.npz"))
    assert epochs_of(other, data)[0] == 1
    assert other.history_[0, "train_loss"] != model.history_[0, "train_loss"]


def test_warm_start_adds_epochs_to_a_finished_fit(tmp_path):
    expected = build(warm_start=True).fit(**TRAIN).fit(**TRAIN)
    kill(build(checkpoint=tmp_path, warm_start=True).fit(**TRAIN), at=10)
    model = build(checkpoint=tmp_path, warm_start=True)
    assert epochs_of(model) == []
    assert epochs_of(model) == [10, 11, 12, 13, 14]
    assert_same_fit(model, expected)


def test_other_data_or_parameters_leave_a_checkpoint_alone(tmp_path):
    kill(build(checkpoint=tmp_path))
    (file,) = tmp_path.iterdir()
    before, features = file.read_bytes(), GRAPH.features.copy()
    features[-1, -1] += 1
    others = [
        ({"lr": 0.02}, {}),
        ({"max_epochs": 8}, {}),
        ({"random_state": 1}, {}),
        ({"random_state": np.random.RandomState(1)}, {}),
        ({"random_state": np.random.RandomState(2)}, {}),
        ({"preprocessor": StandardScaler()}, {}),
        ({"graph": Graph(GRAPH.adjacency, features=features)}, {}),
        ({"graph": Graph(2 * GRAPH.adjacency, features=GRAPH.features)}, {}),
        ({"callbacks": [callbacks.GradientNormClipping(1)]}, {}),
        ({"callbacks": [callbacks.GradientNormClipping(2)]}, {}),
        ({}, {"y": Y[1:81]}),
        ({}, {"X": IDS[1:81]}),
        ({}, {"sample_weight": np.arange(80)}),
        ({}, VALID),
    ]
    for params, data in others:
        assert epochs_of(build(checkpoint=tmp_path, **params), TRAIN | data)[0] == 1
    assert file.read_bytes() == before
    assert epochs_of(build(checkpoint=str(tmp_path), n_jobs=2)) == [4, 5, 6, 7]


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_search_has_a_file_for_each_fit_and_repeats_none(n_jobs, tmp_path):
    def scores(**params):
        search = GridSearchCV(build(**params), {"max_epochs": [2, 5]}, cv=2)
        with joblib.parallel_config("threading", n_jobs=n_jobs):
            return search.fit(**TRAIN).cv_results_["mean_test_score"]

    expected = scores()
    assert_array_equal(scores(checkpoint=tmp_path), expected)
    assert len(list(tmp_path.iterdir())) == 5
    Killer.at = 1
    assert_array_equal(scores(checkpoint=tmp_path), expected)


def test_bad_files_are_refused_and_kept(tmp_path):
    kill(build(checkpoint=tmp_path / "other", lr=0.5))
    kill(model := build(checkpoint=tmp_path))
    (file,), (other,) = tmp_path.glob("*.npz"), tmp_path.glob("other/*")
    good = file.read_bytes()
    with np.load(file, allow_pickle=False) as arrays:
        header, weights = json.loads(arrays["header"].tobytes()), arrays["arr_1"]
    flipped = good.replace(weights.tobytes(), (weights + 1).tobytes())
    for bad in b"", b"text", good[: len(good) // 2], flipped, other.read_bytes():
        file.write_bytes(bad)
        with pytest.raises(ValueError, match=f"{file.name} is damaged"):
            model.fit(**TRAIN)
        assert file.read_bytes() == bad
    text = json.dumps(header | {"version": 99}).encode()
    np.savez(file, header=np.frombuffer(text, np.uint8))
    with pytest.raises(ValueError, match="has format 99.*Upgrade skgraph"):
        model.fit(**TRAIN)
    with pytest.raises(ValueError, match="must name a folder"):
        build(checkpoint=file).fit(**TRAIN)


def test_a_failed_write_leaves_the_earlier_checkpoint(tmp_path, monkeypatch):
    kill(model := build(checkpoint=tmp_path))

    def fail(file):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", fail)
        with pytest.raises(OSError, match="No space"):
            model.fit(**TRAIN)
    assert len(list(tmp_path.iterdir())) == 1
    assert epochs_of(model) == [4, 5, 6, 7]


def shifted(X):
    return X + len(Killer.epochs)


def test_a_preprocessor_that_cannot_be_repeated_is_refused(tmp_path):
    kill(model := build(checkpoint=tmp_path, preprocessor=FunctionTransformer(shifted)))
    with pytest.raises(ValueError, match="cannot resume.*preprocessor's output"):
        model.fit(**TRAIN)


def test_a_callback_whose_state_cannot_be_kept_is_refused(tmp_path):
    class Odd(Callback):
        def initialize(self):
            self.rng_ = np.random.default_rng()

    with pytest.raises(ValueError, match="cannot hold Odd.rng_"):
        build(checkpoint=tmp_path, callbacks=[Odd()]).fit(**TRAIN)


def test_quick_epochs_share_a_write_and_slow_ones_get_their_own(monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(_checkpoint, "perf_counter", lambda: sum(spent))
    for epoch, n_writes in (1, 5), (21, 100):
        spent = []
        saver = _checkpoint.Saver(partial(spent.append, 1))
        for _ in range(100):
            spent.append(epoch)
            saver.on_epoch_end(None)
        assert len(spent) - 100 == n_writes


def test_the_bar_goes_on_and_the_model_needs_no_file(tmp_path, capsys):
    saver = callbacks.Checkpoint(None, dirname=tmp_path / "skorch", f_pickle="net.pkl")
    kill(model := build(checkpoint=tmp_path, callbacks=[saver]))
    model.set_params(verbose=1).fit(**TRAIN)
    assert "7/7" in capsys.readouterr().err
    next(tmp_path.glob("*.npz")).unlink()
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict_proba(IDS), model.predict_proba(IDS))
    assert vars(loaded).keys() == vars(build().fit(**TRAIN)).keys()


def test_fingerprints_tell_values_apart_but_not_copies():
    def scale(factor):
        return lambda x: factor * x

    def values():
        numbers, weighted = np.arange(6.0).reshape(2, 3), nx.path_graph(3)
        weighted[0][1]["weight"] = 2
        frame = pd.DataFrame({"a": ["x", None], "b": pd.Categorical([1, 2])})
        return [
            *(numbers, numbers.T, numbers.ravel(), numbers.astype("f4"), numbers[:0]),
            *(sparse.csr_array(numbers), sparse.coo_array(2 * numbers)),
            *(frame, frame[::-1], frame.set_axis(["a", "c"], axis=1), frame["a"]),
            *(["a", "b"], ["ab"], [["a"], "b"], [1], ["1"], {1: 2}, {1: 3}, {"p", "q"}),
            *(nx.path_graph(3), weighted, torch.ones(2), np.array(["2020"], "M8[D]")),
            *(scale(1), scale(2), lambda x: x, np.log, np.exp, Noisy, Counter),
            *(scale(torch.nn.LeakyReLU(slope)) for slope in (0.1, 0.2)),
            *(callbacks.EpochScoring(get_scorer(n)) for n in ("f1", "f1_macro")),
            *(partial(Noisy, 1), partial(Noisy, 2), StandardScaler(with_mean=False)),
        ]

    marks = [*map(fingerprint, values())]
    assert len(set(marks)) == len(marks)
    assert marks == [*map(fingerprint, values())]
    assert fingerprint(np.asfortranarray(values()[0])) == marks[0]
    with pytest.raises(ValueError, match="cannot read the generator"):
        fingerprint(graph for graph in [GRAPH])


def script(source, **variables):
    """Return the ``value`` of a script that has these global variables."""
    variables["__name__"] = "__main__"
    exec(source, variables)
    return variables["value"]


def layer_of(rate):
    class Layer(Noisy):
        def forward(self, x, edge_index, edge_attr):
            return rate * x

    return Layer


def decay(epoch, rate=0.5):
    return rate**epoch


def with_default(rate):
    decay.__defaults__ = (rate,)
    return decay


LAYER = "class value:\n def forward(self, x): return {} * x"
UNLIKE = {
    "masked labels": lambda n: np.ma.masked_equal([0, 1, 2], n),
    "arguments": lambda n: script("value = lambda: args.n", args=Namespace(n=n)),
    "set": lambda n: script("value = lambda x: x in S", S={n}),
    "tensor": lambda n: script("value = lambda x: x * T", T=torch.tensor(n)),
    "ufunc": lambda n: script("value = lambda x: f(x)", f=[np.sin, np.cos][n]),
    "nested code": lambda n: script("value = lambda X: sum(x * N for x in X)", N=n),
    "edited class": lambda n: script(LAYER.format(n)),
    "variable of a class": lambda n: script(LAYER.format("N"), N=n),
    "local class": layer_of,
    "imported function": with_default,
    "method of a setting": lambda n: script(
        "class C:\n def get(s): return s.n\nc = C()\nc.n = N\nvalue = lambda: c.get()",
        N=n,
    ),
    "cached function": lambda n: script(
        f"import functools\nvalue = functools.cache(lambda: {n})"
    ),
    "repeated function": lambda n: [decay, shifted, [decay, shifted][n]],
    "registry": lambda n: script(f"value = lambda: R[{n}]\nR = {{value: 1}}"),
    "settings": lambda n: LRScheduler(Namespace(n=n)),
}
ALIKE = {
    "order of a dict": lambda n: dict.fromkeys(["ab", "ba"][n], 1),
    "line number": lambda n: script("\n" * n + "value = lambda: [x for x in ()]"),
    "writer of a callback": lambda n: callbacks.TensorBoard(Queue(n)),
    "logger": lambda n: script("value = lambda: log.info(1)", log=getLogger(str(n))),
    "what a callback prints": lambda n: script(
        "class Shown(Base):\n def on_epoch_end(s, net): print(T)\nvalue = Shown()",
        Base=Callback,
        T=n,
    ),
}


@pytest.mark.parametrize("name", UNLIKE | ALIKE)
def test_a_fingerprint_follows_what_can_change_a_fit(name):
    first, again, other = (fingerprint((UNLIKE | ALIKE)[name](n)) for n in (0, 0, 1))
    assert first == again
    assert (first == other) == (name in ALIKE)


MODULE = """
import torch
from skorch.callbacks import Callback
RATE = {}
def helper(x): return RATE * x
def function(x): return helper(x)
class Layer(torch.nn.Module):
    def forward(self, x): return helper(x)
class Scaler(Callback):
    def on_epoch_end(self, net): net.lr *= {}
"""
SCRIPT = """
import dataclasses, enum, functools, importlib, pathlib, sys, cloudpickle, mine, torch
from sklearn.metrics import f1_score, make_scorer
from sklearn.preprocessing import FunctionTransformer
from torch_geometric.nn import GCNConv
from skgraph._training.checkpoint.fingerprint import fingerprint

Kind = enum.Enum("Kind", "a b")
@dataclasses.dataclass
class Settings:
    kind: Kind = Kind.a
    @functools.cached_property
    def names(self): return {"p", "q", "r", "s"}
class Own(torch.nn.Module):
    def __init__(self): super().__init__(); self.settings = Settings()
    def forward(self, x): return torch.relu(x) if x in {"a", "b", "c"} else GCNConv

def marks():
    ours = mine.function, mine.Layer, mine.Scaler(), lambda x: mine.helper(x)
    others = Own, make_scorer(f1_score), functools.partial(torch.nn.functional.elu)
    return map(fingerprint, [*ours, *others, FunctionTransformer(lambda x: x)])

print(*marks())
cloudpickle.dumps([Kind.a, mine.Layer(), mine.Scaler()])  # this marks classes
print(*marks())
pathlib.Path(mine.__file__).write_text(sys.argv[1])
print(*marks())
importlib.reload(mine)
print(*marks())
"""


def test_code_is_the_same_in_two_runs_until_an_edit_is_loaded(tmp_path):
    def run(seed):
        (tmp_path / "mine.py").write_text(MODULE.format(1, 1))
        command = [sys.executable, "-B", tmp_path / "run.py", MODULE.format(22, 22)]
        environment = os.environ | {"PYTHONHASHSEED": seed}
        output = subprocess.check_output(command, text=True, env=environment)
        return [line.split() for line in output.splitlines()]

    (tmp_path / "run.py").write_text(SCRIPT)
    first, pickled, edited, loaded = marks = run("1")
    assert run("2") == marks
    assert first == pickled == edited
    assert list(map(str.__eq__, first, loaded)) == [False] * 4 + [True] * 4


def test_code_that_uses_what_cannot_be_read_is_refused():
    with pytest.raises(ValueError, match="cannot read the generator.*code uses"):
        fingerprint(script("value = lambda: next(G)", G=(n for n in range(2))))


def test_a_fit_without_a_seed_takes_no_file_from_one_under_way(tmp_path, monkeypatch):
    def fit_a_twin(self, net, **kwargs):
        if len(net.history) == 3:
            monkeypatch.setattr(Callback, "on_epoch_end", usual)
            twin.fit(**TRAIN)

    usual = Callback.on_epoch_end  # an edit to Killer would make another fit
    model, twin = (build(checkpoint=tmp_path, random_state=None) for _ in range(2))
    monkeypatch.setattr(Callback, "on_epoch_end", fit_a_twin)
    model.fit(**TRAIN)
    assert twin.history_[0, "train_loss"] != model.history_[0, "train_loss"]
    assert not list(tmp_path.glob("*.npz"))


def test_a_checkpoint_of_format_1_resumes(tmp_path, monkeypatch):
    shutil.copytree(checkpoint.FOLDER, tmp_path, dirs_exist_ok=True)
    (file,) = tmp_path.glob("SAGE*")
    stored, kind = _checkpoint.read(file)["net"]["history"], checkpoint.SAGEClassifier
    # As if a later release had one more parameter.
    usual = kind.get_params
    monkeypatch.setattr(kind, "novelty", 3, raising=False)
    monkeypatch.setattr(
        kind,
        "get_params",
        lambda self, deep=True: usual(self, deep) | {"novelty": self.novelty},
    )
    monkeypatch.setattr(kind, "_validate_params", lambda self: None)
    resumed = checkpoint.fit(tmp_path)
    assert resumed.history_[:2] == stored  # with the durations of that time
    assert_allclose(resumed.history_[:, "valid_loss"], checkpoint.LOSSES, rtol=1e-4)


@pytest.mark.parametrize("params", [{}, {"self_term": False, "scale_weights": False}])
def test_a_fit_of_format_1_ends_under_the_defaults_that_it_began_with(params, tmp_path):
    shutil.copytree(checkpoint.FOLDER, tmp_path, dirs_exist_ok=True)
    for _ in range(2):  # the second time it is finished
        resumed = checkpoint.fit_weighted(tmp_path, **params)
        losses = resumed.history_[:, "train_loss"]
        assert_allclose(losses, checkpoint.WEIGHTED_LOSSES, rtol=1e-4)
    assert resumed.self_term == params.get("self_term", "auto")


@pytest.mark.parametrize(
    ("folder", "fit", "losses"),
    [
        (checkpoint.SECOND_FOLDER, checkpoint.fit_weighted, checkpoint.SECOND_LOSSES),
        (checkpoint.GRAPH_FOLDER, checkpoint.fit_graphs, checkpoint.GRAPH_LOSSES),
        (checkpoint.THIRD_FOLDER, checkpoint.fit_typed, checkpoint.THIRD_LOSSES),
        (
            checkpoint.EMBEDDER_FOLDER,
            checkpoint.fit_embedder,
            checkpoint.EMBEDDER_LOSSES,
        ),
        (checkpoint.FOURTH_FOLDER, checkpoint.fit_embedder, checkpoint.FOURTH_LOSSES),
    ],
    ids=["2", "2-graphs", "3", "3-embedder", "4"],
)
def test_a_checkpoint_of_a_later_format_resumes(folder, fit, losses, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (file,) = tmp_path.glob("*.npz")
    stored = _checkpoint.read(file)["net"]["history"]
    resumed = fit(tmp_path)
    assert resumed.history_[:1] == stored  # with the duration of that time
    assert_allclose(resumed.history_[:, "train_loss"], losses, rtol=1e-4)


def test_summed_weights_have_the_fingerprint_that_format_3_gave_them():
    edges = {"source": [0, 0, 0, 1], "target": [1, 1, 1, 2], "at": [1.0, 2, 3, 4]}
    edges["weight"] = [0.1, 0.2, 0.3, 1]  # whose sum depends on their order
    graph = Graph.from_edges(pd.DataFrame(edges), time="at")
    assert fingerprint(graph).startswith("0cc2ecfc")


def test_a_default_that_has_changed_is_refused(tmp_path, monkeypatch):
    kill(build(checkpoint=tmp_path))
    monkeypatch.setattr(GCNClassifier, "lr", 0.5)
    with pytest.raises(ValueError, match="cannot resume.*default of lr"):
        build(checkpoint=tmp_path, lr=0.5).fit(**TRAIN)


@pytest.mark.parametrize("order", "CF")
def test_a_fingerprint_does_not_copy_mapped_features(order, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((2**13, 2**10), np.float32, order))
    features = np.load(tmp_path / "x.npy", mmap_mode="r")
    graph = Graph(sparse.eye_array(2**13))._replace(features=features)
    tracemalloc.start()
    fingerprint(graph)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes / 4


def test_an_ordinary_fit_takes_no_fingerprint(monkeypatch):
    monkeypatch.setattr("skgraph._training.run.fingerprint", None)
    assert build(distributed=True).fit(**TRAIN).n_iter_ == 7
