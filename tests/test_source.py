"""Public classes show their source, though pickles name them by the package."""

import inspect
import pickle
import pickletools

import pytest

import skgraph

CLASSES = [n for n in skgraph.__all__ if isinstance(getattr(skgraph, n), type)]


@pytest.mark.parametrize("name", CLASSES)
def test_the_source_is_found_and_pickles_name_no_file(name):
    oinspect = pytest.importorskip("IPython.core.oinspect")
    cls = getattr(skgraph, name)
    assert f"class {name}" in oinspect.getsource(cls)
    if inspect.unwrap(cls) is not cls:  # later Pythons unwrap no class
        assert f"class {name}" in inspect.getsource(cls)
    assert (
        list(inspect.signature(cls).parameters)
        == list(inspect.signature(cls.__init__).parameters)[1:]
    )
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(cls))]
    assert [word for word in words if isinstance(word, str)] == ["skgraph", name]


def test_subclasses_and_instances_wrap_nothing():
    class Mine(skgraph.NeighborsGraph):
        pass

    assert "class Mine" in inspect.getsource(Mine)
    assert not hasattr(skgraph.NeighborsGraph(), "__wrapped__")
