"""Every estimator's own docstring lists its parameters, which have real types."""

import inspect
import re

import pytest
from numpydoc.docscrape import NumpyDocString

import skgraph

CLASSES = [getattr(skgraph, name) for name in skgraph.__all__]
ESTIMATORS = [kind for kind in CLASSES if hasattr(kind, "fit")]
each = pytest.mark.parametrize("kind", ESTIMATORS, ids=lambda kind: kind.__name__)


@each
def test_the_docstring_lists_each_parameter(kind):
    entries = NumpyDocString(inspect.getdoc(kind))["Parameters"]
    listed = [name for entry in entries for name in entry.name.split(", ")]
    parameters = list(inspect.signature(kind).parameters)
    assert sorted(listed) == sorted(parameters)
    if "graph" in parameters and kind is not skgraph.EdgeEmbedder:
        assert listed[0] == parameters[0] == "graph"


@each
def test_no_public_signature_says_any(kind):
    names = [name for name in dir(kind) if not name.startswith("_")]
    methods = [inspect.getattr_static(kind, name) for name in names]
    ours = [m for m in methods if getattr(m, "__module__", "").startswith("skgraph")]
    signatures = [str(inspect.signature(f)) for f in [kind, *filter(callable, ours)]]
    assert [text for text in signatures if re.search(r"\bAny\b(?![,\]]\S)", text)] == []


def test_a_classifier_has_few_classes_of_ours():
    bases = skgraph.GCNClassifier.__mro__
    assert sum(base.__module__.startswith("skgraph") for base in bases) <= 7
