"""The names of the columns that go into a transformer, and that come out."""

from typing import Any, NamedTuple, Self

import numpy as np

from skgraph.features._metapaths import column_name
from skgraph.features._relations import Path


class Column(NamedTuple):
    """The name of an output, and where it comes from."""

    name: str
    function: str = "own"
    path: tuple[str, ...] = ()
    """The names of the relations, from the described node outwards."""
    kind: str = "node"
    """``"node"`` or ``"edge"`` for a feature; or ``"label"`` or ``"structure"``."""
    owner: str | None = None
    """The node type or the relation whose table has the feature."""
    source: Any = None
    """The user's column in that table, if it is one alone."""

    def along(self, function: str, path: Path) -> Self:
        """Return an aggregate of this column over the nodes at the end of a path."""
        names = tuple(step if isinstance(step, str) else step.name for step in path)
        name = column_name(function, *path, self.name)
        return self._replace(name=name, function=function, path=names + self.path)


def distinct(names: list[str]) -> np.ndarray:
    """Add underscores to repeats, as where the user has a column called degree."""
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name += "_"
        seen[name] = None
    return np.array(list(seen), dtype=object)


def check_input_names(model: Any, given: Any) -> None:
    """Refuse other ``input_features`` than the columns of ``X`` at fit."""
    if given is None:
        return
    known = vars(model).get("feature_names_in_")
    if known is not None and not np.array_equal(known, given):
        raise ValueError(
            "input_features is not equal to feature_names_in_. Leave it out."
        )
    count = vars(model).get("n_features_in_", 1)  # ids are no features
    if len(given) != count:
        raise ValueError(
            "input_features should have length equal to number of features "
            f"({count}), got {len(given)}. Leave it out."
        )
