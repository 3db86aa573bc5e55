"""Every private name of scikit-learn that skgraph uses."""

from typing import Any

from sklearn.utils._param_validation import (
    HasMethods,
    Interval,
    StrOptions,
    validate_parameter_constraints,
)
from sklearn.utils.validation import _check_sample_weight as check_sample_weight

__all__ = [
    "HasMethods",
    "Interval",
    "StrOptions",
    "boosted_trees",
    "check_sample_weight",
    "search_tree",
    "validate_parameter_constraints",
]


def search_tree(search: Any) -> Any:
    """Return the k-d tree or ball tree of a fitted ``NearestNeighbors``, or None."""
    return getattr(search, "_tree", None)


def boosted_trees(model: Any) -> tuple[Any, list[list[Any]]]:
    """Return a HistGradientBoosting's offsets, and each round's arrays of nodes."""
    rounds = [[tree.nodes for tree in trees] for trees in model._predictors]
    return model._baseline_prediction.ravel(), rounds
