"""``python dev.py gpu``, on the CPU and at a tiny size."""

import json
from importlib import import_module

import pytest
import torch

from benchmarks.harness import limits, pages, records, runner
from benchmarks.neural import gpu_speed


@pytest.fixture
def results(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "RESULTS", tmp_path)
    monkeypatch.setattr(pages, "PAGES", tmp_path)
    return tmp_path


def test_without_a_gpu_nothing_is_written(results):
    with pytest.raises(SystemExit, match="no CUDA GPU"):
        gpu_speed.main()
    assert not [*results.iterdir()]


@pytest.mark.filterwarnings("ignore:Sparse (CSR tensor|invariant)")
def test_all_parts_run_and_are_recorded(results, monkeypatch):
    def here(seconds, function, *args):
        """Spare each race the start of an interpreter."""
        if function is gpu_speed.run_tests:
            return limits.within(seconds, function, *args)
        function((found := []).append, *args)
        return found, None

    (results / "test_two.py").write_text(
        f"import pytest\npytestmark = pytest.mark.{'gpu'}\n"
        "def test_right(): pass\ndef test_wrong(): assert False\n"
    )
    monkeypatch.setattr(gpu_speed, "within", here)
    monkeypatch.setattr(torch.nn.Module, "compile", lambda *args, **kwargs: None)
    for name in "recompile_limit", "suppress_errors":  # the compiled peers set these
        config = pytest.importorskip("torch._dynamo").config
        monkeypatch.setattr(config, name, getattr(config, name, None), raising=False)
    check = gpu_speed.GpuCheck([(200, 2, 8)], 2, (1, 4), results, "cpu")
    runner.run(check)

    tables = json.loads((results / "gpu.json").read_text("utf-8"))["tables"]
    assert tables["Tests"] == [{"passed": "1", "failed": "1", "skipped": "0"}]
    assert [row["part"].split("::")[1] for row in tables["Faults"]] == ["test_wrong"]
    names = [racer.name for racer in gpu_speed.RACERS]
    raced = [row["set-up"] for row in tables["Time to a validation accuracy"]]
    assert raced == names + [name for name in names if "by hand" not in name]
    assert [row["columns"] for row in tables["One sparse product"]] == ["1", "4"]


def test_a_part_that_hangs_or_dies_is_left_behind(tmp_path, monkeypatch):
    (tmp_path / "parts.py").write_text(
        "import os, time\n"
        "def hang(send): time.sleep(600)\n"
        "def die(send): send(1); os._exit(1)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    parts = import_module("parts")
    assert limits.within(1, parts.hang) == ([], "stopped after 1 s")
    assert limits.within(120, parts.die) == ([1], "failed")
    assert sum([*gpu_speed.LIMITS.values(), *gpu_speed.RACERS.values()]) < 570
