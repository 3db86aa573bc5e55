"""Several processes train one model. `tests/ranks.py` has what they run."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import skgraph
from skgraph._training.distributed import Ranks, _local_gpu
from tests import ranks
from tests.comparisons import assert_same_fit
from tests.ranks import IDS, SAME_STEPS, TRAIN, Y

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="forks and kills")


def launch(*arguments):
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    return subprocess.run(
        [sys.executable, "-m", *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=600,
    ).stdout


def results(folder, job):
    files = sorted(folder.glob(f"{job}-*.pkl"))
    found = [pickle.loads(file.read_bytes()) for file in files]
    return {name: [one[name] for one in found] for name in found[0]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ranks")


@pytest.fixture(scope="module")
def fits(folder):
    address = "--master-addr=127.0.0.1", f"--master-port={ranks.free_port()}"
    torchrun = "torch.distributed.run", "--nproc-per-node=2", *address
    launch(*torchrun, "-m", "tests.ranks", folder, "fits")
    return results(folder, "fits")


@pytest.fixture(scope="module")
def exit_codes(folder):
    lines = map(str.split, launch("tests.ranks", folder, "jobs").splitlines())
    return {words[0]: words[1:] for words in lines if words}


@pytest.fixture(scope="module")
def alone():
    return ranks.same_steps()


def assert_steps_of_one_process(models, expected):
    first, *others = models
    for other in others:
        assert_same_fit(other, first)
    losses = [model.history_[:, "train_loss"] for model in (first, expected)]
    assert_allclose(*losses, rtol=1e-4)
    assert_allclose(first.transform(IDS), expected.transform(IDS), atol=1e-3)


@pytest.mark.parametrize("name", SAME_STEPS)
def test_two_processes_take_the_steps_of_one(name, fits, alone):
    assert_steps_of_one_process([one[name] for one in fits["same_steps"]], alone[name])


def test_three_processes_do_so_in_a_group_of_the_users(exit_codes, folder, alone):
    assert exit_codes["three"] == ["0"] * 3
    found = results(folder, "three")["same_steps"]
    for name, expected in alone.items():
        assert_steps_of_one_process([one[name] for one in found], expected)


@pytest.mark.parametrize(
    "name",
    ["sampled", "unseeded", "attention", "table", "thinned", "continued", "stopped"],
)
def test_all_processes_end_with_one_model(name, fits):
    first, second = fits[name]
    assert_same_fit(first, second)
    assert first.history_ == second.history_
    X = ranks.GRAPH.features[:50] if name == "table" else IDS
    assert_array_equal(first.transform(X), second.transform(X))


def test_each_samples_for_its_share_and_the_accuracy_stays(fits):
    shared, single = fits["sampled"][0], ranks.sampled()
    assert single.history_[0, "batches", :, "train_batch_size"] == [26, 25, 25, 25]
    assert shared.history_[0, "batches", :, "train_batch_size"] == [13, 13, 13, 13]
    assert shared.score(IDS, Y) > single.score(IDS, Y) - 0.02 > 0.85


def test_the_scenarios_stopped_and_continued_as_meant(fits):
    assert fits["stopped"][1].n_iter_ == 3
    assert fits["continued"][1].n_iter_ == 20
    unseeded = fits["unseeded"][1]
    assert unseeded.best_epoch_ >= unseeded.n_iter_ - 2
    assert unseeded.preprocessor.random_state is None


def test_one_process_shows_the_bar(fits):
    first, second = fits["shown"]
    assert "40/40" in first
    assert not second


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("other_labels", "differ in y."),
        ("other_rate", "differ in lr."),
        ("other_preprocessing", "the preprocessor's output differs"),
    ],
)
def test_processes_that_disagree_are_all_refused(name, message, fits):
    for error in fits[name]:
        assert isinstance(error, ValueError)
        assert message in str(error)


def test_without_the_parameter_each_process_has_its_own_model(fits):
    for seed, model in enumerate(fits["apart"]):
        assert_same_fit(model, ranks.model_of(random_state=seed).fit(**TRAIN))


def test_no_process_loads_torchs_compiler(fits):
    assert fits["compiler_is_loaded"] == [False, False]


def test_a_process_that_raises_and_lives_on_ends_the_others_fit(fits):
    first, second = fits["one_raises"]
    assert isinstance(second, ZeroDivisionError)
    assert "lost contact" in str(first)


def test_processes_resume_from_the_file_of_the_first(fits, folder):
    for model in fits["resumed"]:
        assert_same_fit(model, fits["uninterrupted"][0])
    assert len(list(folder.glob("kept-0/*"))) == 1
    assert not (folder / "kept-1").exists()


def test_a_killed_process_ends_this_fit_and_the_next(exit_codes, folder):
    assert exit_codes["killed"] == ["0", "-9"]
    for (error,) in results(folder, "killed").values():
        assert isinstance(error, RuntimeError)
        assert "lost contact" in str(error)


def test_a_fit_resumes_after_sigkill(exit_codes, folder, monkeypatch):
    assert exit_codes["alone"] == ["-9"]
    expected, epochs = ranks.uninterrupted(), set()
    monkeypatch.setattr(ranks.TROUBLE, "epochs", epochs)
    assert_same_fit(ranks.troubled(checkpoint=folder / "killed").fit(**TRAIN), expected)
    assert epochs == {4, 5, 6}


def test_a_lone_process_fits_as_without_the_parameter():
    assert_same_fit(ranks.sampled(), ranks.sampled(distributed=False))


def test_a_parallel_worker_does_not_pass_for_its_parent(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr("multiprocessing.parent_process", object)
    with pytest.raises(ValueError, match="n_jobs=None"):
        ranks.sampled()


def test_processes_share_gpus_if_there_are_too_few(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    for local, index, is_own in (1, 1, True), (2, 0, False):
        monkeypatch.setenv("LOCAL_RANK", str(local))
        assert _local_gpu() == (torch.device("cuda", index), is_own)


def test_processes_share_the_validation(fits, alone):
    assert fits["validated_rows"] == [50, 49]
    shared = fits["same_steps"][1]["mini-batches"].history_
    single = alone["mini-batches"].history_
    assert_allclose(shared[:, "valid_loss"], single[:, "valid_loss"], rtol=1e-4)
    assert shared[:, "valid_acc"] == single[:, "valid_acc"]


def test_an_error_in_sampling_ahead_is_raised_as_it_is(fits):
    first, second = fits["sampling_raises"]
    assert "lost contact" in str(first)
    assert str(second) == "trouble"


def test_shares_cover_the_rows_once_or_else_are_all_of_them():
    for n_rows in range(1, 9):
        shares = [Ranks(rank, 3).own(np.arange(n_rows)) for rank in range(3)]
        assert all(map(len, shares))
        assert set(np.bincount(np.concatenate(shares))) == {1 if n_rows >= 3 else 3}


@pytest.mark.parametrize(
    "name",
    [
        "AutoNodeClassifier",
        "LinkPredictor",
        "GraphRegressor",
        "ChebNetSignalClassifier",
    ],
)
def test_estimators_that_cannot_share_steps_lack_the_parameter(name):
    assert "distributed" not in getattr(skgraph, name)().get_params()
