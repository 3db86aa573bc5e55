"""Public classes show their source, though pickles name them by the package."""

import inspect
import pickle
import pickletools
import re

import cloudpickle
import pytest

import skgraph

CLASSES = [
    (module, name)
    for module in (skgraph, skgraph.kernels)
    for name in module.__all__
    if isinstance(getattr(module, name), type)
]


@pytest.mark.parametrize(("module", "name"), CLASSES)
def test_the_source_is_found_and_pickles_name_no_file(module, name):
    oinspect = pytest.importorskip("IPython.core.oinspect")
    cls = getattr(module, name)
    assert f"class {name}" in oinspect.getsource(cls)
    if inspect.unwrap(cls) is not cls:  # later Pythons unwrap no class
        assert f"class {name}" in inspect.getsource(cls)
    if cls.__init__ is not object.__init__:
        _, *parameters = inspect.signature(cls.__init__).parameters
        assert list(inspect.signature(cls).parameters) == parameters
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(cls))]
    assert [word for word in words if isinstance(word, str)] == [module.__name__, name]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("base", [skgraph.LabelSpreading, skgraph.kernels.Kernel])
def test_a_subclass_that_is_pickled_by_value_names_no_file(base, protocol):
    class Mine(base):
        pass

    stored = cloudpickle.dumps(Mine(), protocol)
    assert not re.search(rb"skgraph[\w.]*\._", stored)
    assert isinstance(pickle.loads(stored), base)


def test_subclasses_and_instances_wrap_nothing():
    class Mine(skgraph.NeighborsGraph):
        pass

    assert "class Mine" in inspect.getsource(Mine)
    assert not hasattr(skgraph.NeighborsGraph(), "__wrapped__")
