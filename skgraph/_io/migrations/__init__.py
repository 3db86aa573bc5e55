"""Turning the state that an earlier release stored into today's.

Each file has the steps for one family of estimators, or for their parts. A step takes
the name of the public class and its attributes in one format, and returns them in the
next. It gives every new parameter the value under which the model predicts as it did.
"""

from typing import Any

from skgraph._io.migrations import (
    features,
    links,
    networks,
    nodes,
    parts,
    signals,
)

FORMAT_VERSION = 4

_STEPS = {
    1: [family.from_format_1 for family in (networks, nodes, signals, parts)],
    2: [family.from_format_2 for family in (parts, networks, nodes, features, links)],
    3: [networks.from_format_3],
}


def require_known(version: int) -> None:
    """Refuse a format of a later release."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This object was stored in format {version}, and this release of skgraph "
            f"reads formats up to {FORMAT_VERSION}. Upgrade skgraph."
        )


def migrate(kind: type, state: dict[str, Any], version: int) -> dict[str, Any]:
    """Return today's attributes for an object that was stored in this format."""
    for older in range(version, FORMAT_VERSION):
        for step in _STEPS[older]:
            state = step(_public_name(kind), state)
    return state


def _public_name(kind: type) -> str:
    """Return the name of the class, or of ours from which a user derived it."""
    ours = (base for base in kind.__mro__ if base.__module__.split(".")[0] == "skgraph")
    return next(ours).__name__
