"""Who in scikit-learn is calling, for the two things that it does not pass on.

A pipeline tells a step nothing of the names that an earlier one dropped, and the
notebook diagram asks for output names as any user would.
"""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any


@dataclass
class Route:
    """How the data came to a step."""

    X: Any = None
    """What the outermost pipeline was given."""
    steps: list[Any] = field(default_factory=list)
    """The steps that it has gone through since."""
    wrapper: Any = None
    """A union, search or ensemble on the way, which may have picked columns."""


def route_to(step: Any) -> Route:
    """Follow the pipelines that are now calling a step outwards."""
    route, wrapper = Route(), None
    for frame in _frames_of("sklearn."):
        variables = frame.f_locals
        owner: Any = variables.get("self")
        if variables.get("cloned_transformer") is step:  # under Pipeline(memory=)
            step = variables["transformer"]
        if owner is not step and hasattr(owner, "steps"):
            steps = [one for _, one in owner.steps]
            if step not in steps:
                break
            route.steps[:0] = _flattened(steps[: steps.index(step)])
            route.wrapper, step = wrapper, owner
        elif owner is not step and hasattr(owner, "fit"):
            wrapper = step = owner
        if owner is step and hasattr(owner, "steps"):
            route.X = variables.get("X")
    return route


def is_drawing_a_diagram() -> bool:
    """Tell whether the call comes from the picture of an estimator in a notebook."""
    return any(_frames_of("sklearn.utils._repr_html"))


def _flattened(steps: list[Any]) -> Iterator[Any]:
    for step in steps:
        if hasattr(step, "steps"):
            yield from _flattened([one for _, one in step.steps])
        elif step not in (None, "passthrough"):
            yield step


def _frames_of(package: str) -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__", "").startswith(package):
            yield frame
