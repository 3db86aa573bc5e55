"""Compiled loops run whether or not they can be kept on disk."""

import errno
import runpy

import pytest
from numba.core.caching import IndexDataCacheFile

SOURCE = """
from skgraph._compiled.jit import kernel

@kernel
def scale(x):
    return {factor} * x
"""


def full_disk(*args):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """Return a function that writes a loop, unless it is there, and loads it."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    path = tmp_path / "loop.py"

    def load(factor):
        source = SOURCE.format(factor=factor)
        if not path.exists() or path.read_text() != source:
            path.write_text(source)
        return runpy.run_path(str(path), run_name=__name__)["scale"]

    return load


def test_a_loop_is_kept(compiled):
    assert compiled(2)(3) == 6
    again = compiled(2)
    assert (again(3), len(again.stats.cache_hits)) == (6, 1)


@pytest.mark.parametrize("step", ["_save_index", "_save_data"])
def test_a_full_disk_is_no_error_and_revives_no_older_loop(compiled, monkeypatch, step):
    assert compiled(2)(3) == 6
    monkeypatch.setattr(IndexDataCacheFile, step, full_disk)
    assert [compiled(10)(3), compiled(10)(3)] == [30, 30]
