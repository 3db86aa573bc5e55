"""Format 1 held every attribute on the estimator. Format 2 groups them into parts."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Part(NamedTuple):
    """A parser, an encoder or the like, before it is rebuilt."""

    name: str
    state: dict[str, Any]


def from_format_1(name: str, state: dict[str, Any]) -> dict[str, Any]:
    state = dict(state)
    if name == "NeighborsGraph":
        return state | {"columns": None}
    if state.get("form_") == "ids" and state.get("_on_nodes", True):
        state.pop("n_features_in_", None)
    if state.get("_on_nodes"):
        table = _table_encoder(np.zeros(len(state["_names"])))
        state["_signals"] = Part("NodeSignals", {"table": table})
    if name == "AutoNodeClassifier" and "estimators_" in state:
        first = state["estimators_"][0]
        for old in "_direction", "_marker", "_is_multilabel", "_y_names":
            state.pop(old, None)
        return state | {
            "best_estimator_": first,
            "_parser": first._parser,
            "_targets": first._targets,
        }
    is_network = "_weights" in state
    if is_network:
        state["_features"] = _feature_encoder(name, state)
    if targets := _target_encoder(name, state):
        state["_targets"] = targets
    if parser := _parser(name, state):
        state["_parser"] = parser
    if "_smoothing" in state and name != "SAGEEmbedder":
        state["_smoother"], state["_trend"] = _smoother(state), None
    return state


def _take(state: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: state.pop(f"_{name}") for name in names}


def _parser(name: str, state: dict[str, Any]) -> Part | None:
    if "_n_edge_features" in state:
        fields = _take(state, "direction", "columns", "n_edge_features")
        is_custom = not isinstance(state["_architecture"]["conv"], str)
        return Part("GraphParser", fields | {"keeps_edge_features": is_custom})
    if "_new_links" in state:
        return Part(
            "PairParser", _take(state, "direction") | {"graph": state["graph_"]}
        )
    # A filter that was fitted on nodes and then on signals holds the traces of both.
    if "_links_columns" in state and not state.get("_on_nodes"):
        fields = _take(state, "links_columns", "columns", "knows_columns")
        fields["graph"] = state["graph_"]
        if name == "ChebNetSignalClassifier":
            return Part("ChannelParser", fields | {"n_channels": state["n_channels_"]})
        return Part("SignalParser", fields)
    if "_training_rows" in state:
        fields = _take(state, "direction", "neighbors", "training_rows")
        encoder = state.get("_features", state.get("_signals"))
        fields["encoder"] = encoder if fields["neighbors"] else None
        return Part(
            "NodeParser", fields | {"graph": state["graph_"], "form": state["form_"]}
        )
    return None


def _feature_encoder(name: str, state: dict[str, Any]) -> Part:
    if name == "ChebNetSignalClassifier":
        return Part("ChannelScaler", _take(state, "means", "scales", "bounds"))
    fields = _take(state, "learns_nodes", "scaling")
    fields |= {"preprocessor": state["preprocessor_"], "weighting": None}
    return Part("FeatureEncoder", fields | {"table": _table_of(state, fields)})


def _table_of(state: dict[str, Any], encoder: dict[str, Any]) -> Part | None:
    """Format 1 took complete numbers alone, and knew medians if it scaled them."""
    if "_n_edge_features" in state:
        has_features = state["_columns"] is not None
    else:
        is_on_graph = state.get("form_", "ids") == "ids"
        has_features = not is_on_graph or state["graph_"].features is not None
    if not has_features:
        return None
    zeros, names = np.zeros(state["_architecture"]["widths"][0]), None
    if state.get("form_") == "table" and encoder["preprocessor"] is None:
        names = state.get("feature_names_in_")
    return _table_encoder(zeros + encoder["scaling"].get("offset", 0), names)


def _table_encoder(medians: np.ndarray, names: Any = None) -> Part:
    names = None if names is None else pd.Index(names)
    columns = {"n_columns": len(medians), "columns": names, "rules": {}}
    fields = {"medians": medians, "indicated": np.arange(0)}
    return Part("TableEncoder", fields | {"columns": Part("ColumnEncoder", columns)})


def _target_encoder(name: str, state: dict[str, Any]) -> Part | None:
    if "_y_scale" in state:
        fields = {
            n: state.pop(f"_y_{n}") for n in ("offset", "scale", "is_flat", "names")
        }
        return Part("NumberEncoder", fields)
    if name == "SAGEEmbedder" and "_weights" in state:
        return Part("OptionalLabels", {})
    if "classes_" not in state:
        return None
    if name == "LinkPredictor":
        return Part("LinkEncoder", {"classes": state["classes_"]})
    state.pop("_class_weights", None)
    fields = {
        "unlabeled": state.get("unlabeled"),
        "classes": state["classes_"],
        "marker": state.pop("_marker", None),
        "is_multilabel": state.pop("_is_multilabel", False),
        "names": state.pop("_y_names", None),
    }
    return Part("ClassEncoder", fields)


def _smoother(state: dict[str, Any]) -> Part | None:
    strength = state.pop("_smoothing")
    known = {n: state.pop(f"_known_{n}") for n in ("nodes", "outputs", "weights")}
    return Part("Smoother", known | {"strength": strength}) if strength else None


NEW_GRAPH_PARTS = dict.fromkeys(["node_sets", "relations", "clock", "reading"])
"""What graphs gained in format 3, and in version 2 of their file."""


def from_format_2(name: str, state: dict[str, Any]) -> dict[str, Any]:
    if name == "Graph":
        return NEW_GRAPH_PARTS | state
    parser = state.get("_parser")
    if isinstance(parser, Part) and parser.name == "NodeParser":
        return state | {
            "_parser": Part(parser.name, parser.state | {"node_type": None})
        }
    return state
