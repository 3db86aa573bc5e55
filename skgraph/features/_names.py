"""The names of the columns that go into a transformer, and that come out."""

from typing import Any

import numpy as np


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
