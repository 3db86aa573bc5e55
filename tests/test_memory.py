"""How much memory there is."""

import os
from types import SimpleNamespace

import pytest

from skgraph import _memory

total_memory = _memory.total_memory.__wrapped__


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    """An empty folder of limits, on a machine of 64 GB that has no sysconf."""
    monkeypatch.delattr(os, "sysconf", raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=64e9))
    monkeypatch.setattr(_memory, "_CGROUP", tmp_path)
    (tmp_path / "memory").mkdir()
    return tmp_path


def test_windows_is_asked_for_its_memory(cgroup):
    assert total_memory() == 64e9


@pytest.mark.parametrize(
    ("name", "limit", "expected"),
    [
        ("memory.max", "2000000000", 2e9),
        ("memory.max", "max", 64e9),
        ("memory/memory.limit_in_bytes", "2000000000", 2e9),
        ("memory/memory.limit_in_bytes", "9223372036854771712", 64e9),
    ],
)
def test_a_container_may_have_less(name, limit, expected, cgroup):
    (cgroup / name).write_text(f"{limit}\n")
    assert total_memory() == expected
