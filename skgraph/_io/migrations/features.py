"""Migrations of `NeighborhoodFeatures` and of the self-tuning estimators."""

from dataclasses import replace
from typing import Any

from skgraph._io.migrations.parts import Part

_TYPES_AND_TIME = {"node_type": None, "windows": None, "label_delay": None}


def from_format_2(name: str, state: dict[str, Any]) -> dict[str, Any]:
    if name == "NeighborhoodFeatures":
        return _TYPES_AND_TIME | _with_static_columns(dict(state))
    if name in ("AutoNodeClassifier", "AutoNodeRegressor"):
        members: list[Any] = [
            *state.get("estimators_", ()),
            state.get("best_estimator_"),
        ]
        for member in members:
            if smoother := getattr(member, "_smoother", None):
                member._smoother = replace(smoother, is_optional=True)
        return _TYPES_AND_TIME | state
    return state


def _with_static_columns(state: dict[str, Any]) -> dict[str, Any]:
    """Format 2 held all that was learned on the transformer itself."""
    if "graph_" not in state:
        return state
    names = "n_hops relations preprocessor attributes labels weighting edges is_related"
    fields = {name: state.pop(f"_{name}") for name in [*names.split(), "trend"]}
    fields |= {name: state.pop(f"{name}_") for name in ("embedding", "nodes")}
    fields |= {"form": state["form_"], "is_typed": False, "typed": None}
    return state | {"_static": Part("StaticColumns", fields), "_history": None}
