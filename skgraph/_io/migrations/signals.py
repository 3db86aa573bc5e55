"""Migrations of the estimators whose samples are signals."""

from typing import Any

# For each estimator, its new parameters and its new fitted attributes.
_ADDED_IN_FORMAT_2: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "GraphFilter": ({"device": "cpu"}, {}),
    "GraphFourierTransform": ({}, {}),
    "GraphWaveletTransform": (
        {"device": "cpu", "scale_weights": False, "shrinkage": "fixed"},
        {},
    ),
    "GraphImputer": ({"scale_weights": False}, {"_fences": None, "_weighting": None}),
    "GraphDictionaryLearner": (
        {"scale_weights": False, "fill": "code"},
        {"_fences": None, "_weighting": None, "_shares": None},
    ),
    "ChebNetSignalClassifier": ({"scale_weights": False}, {"_bounds": None}),
}


def from_format_1(name: str, state: dict[str, Any]) -> dict[str, Any]:
    if name not in _ADDED_IN_FORMAT_2:
        return state
    parameters, attributes = _ADDED_IN_FORMAT_2[name]
    if "_columns" in state:  # fitted on signals, of which it took bare arrays
        state = attributes | {"_knows_columns": True} | state
    return parameters | state
