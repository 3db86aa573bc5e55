"""Turning a class with typed fields into a documented, public estimator."""

import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

from skgraph._io.storage import public
from skgraph.neural._parameters import CONSTRAINTS, DESCRIPTIONS, SHARED_ATTRIBUTES
from skgraph.nn.conv.catalogue import CONVS

_Class = TypeVar("_Class", bound=type)
_ENTRY = re.compile(r"^(\w+)(.*)\n((?:    .*\n)*)", re.MULTILINE)
_HEADING = re.compile(r"^(\w+)\n-+\n", re.MULTILINE)


@dataclass_transform(kw_only_default=True, eq_default=False)
def with_parameters(kind: _Class) -> _Class:
    """Make the fields of a base class keyword-only parameters."""
    made: Any = dataclass(kw_only=True, repr=False, eq=False)(kind)
    made._sections = _sections(inspect.cleandoc(made.__doc__) + "\n")
    return made


@dataclass_transform(kw_only_default=True, eq_default=False)
def estimator(kind: _Class) -> _Class:
    """Do as `with_parameters`, and complete the constraints and the docstring.

    Those of a parameter come from `_parameters`, unless the class or a base has its
    own: in ``_constraints``, and under Parameters. Under Attributes, a bare name
    stands for the shared entry.
    """
    made: Any = with_parameters(kind)
    signature = inspect.signature(made.__init__)
    first, *parameters = signature.parameters.values()
    # The class's own parameters follow those that give the model its shape.
    place = {name: i for i, name in enumerate(CONSTRAINTS)}
    parameters.sort(key=lambda one: place.get(one.name, place["n_components"] + 0.5))
    made.__init__.__signature__ = signature.replace(parameters=[first, *parameters])

    constraints, entries = dict(CONSTRAINTS), _entries(DESCRIPTIONS)
    attributes: dict[str, tuple[str, str]] = {}
    for base in reversed(made.__mro__):
        constraints |= vars(base).get("_constraints", {})
        sections = vars(base).get("_sections", {})
        entries |= _entries(sections.get("Parameters", ""))
        attributes = _entries(sections.get("Attributes", "")) or attributes
    made._parameter_constraints = {
        one.name: constraints[one.name] for one in parameters
    }

    shared = _entries(SHARED_ATTRIBUTES)
    listed = {
        "Parameters": "".join(
            _parameter(one, *entries[one.name]) for one in parameters
        ),
        "Attributes": "".join(
            "{}{}\n{}".format(name, *(entry if entry[1] else shared[name]))
            for name, entry in attributes.items()
        ),
        "Examples": made._sections.get("Examples"),
    }
    parts = [
        f"{title}\n{'-' * len(title)}\n{text}" for title, text in listed.items() if text
    ]
    text = "\n".join([made._sections[""].rstrip() + "\n", *parts])
    made.__doc__ = textwrap.indent(text, "    ").lstrip()
    return public(made)


def with_layer(conv: str, **fixed: Any) -> Callable[[_Class], _Class]:
    """Take ``conv``, the parameters of other layers and ``fixed`` out of a subclass.

    They stay as class attributes. This goes below ``@estimator``.
    """
    unused = {name for _, names in CONVS.values() for name in names}
    unused -= set(CONVS[conv][1])

    def decorate(kind: _Class) -> _Class:
        values = {name: getattr(kind, name) for name in unused} | fixed | {"conv": conv}
        for name, value in values.items():
            kind.__annotations__[name] = Any
            setattr(kind, name, field(default=value, init=False))
        return kind

    return decorate


def _sections(docstring: str) -> dict[str, str]:
    parts = ["", *_HEADING.split(docstring)]
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _entries(section: str) -> dict[str, tuple[str, str]]:
    return {name: (kind, text) for name, kind, text in _ENTRY.findall(section)}


def _parameter(parameter: inspect.Parameter, kind: str, text: str) -> str:
    default = repr(parameter.default).replace("'", '"')
    return f"{parameter.name}{kind}, default={default}\n{text}"
