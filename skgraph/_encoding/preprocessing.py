"""Running a user's ``preprocessor`` on the features of all nodes."""

import copy
from typing import Any

import pandas as pd
from sklearn.base import clone

from skgraph._base.estimator import GraphEstimator, graph_steps
from skgraph._validation.forms import LentGraph
from skgraph.graph import Graph, NeighborsGraph, as_graph
from skgraph.graph._convert.tables import Table, as_table


def fit_preprocessor(
    preprocessor: Any, graph: Graph, given: Graph
) -> tuple[Any, Table]:
    """Fit a copy on the features of ``graph``, and return it with their new form.

    Steps of ours follow their owner from graph to graph, so they name either no
    graph or the ``given`` one, of which ``graph`` may be a part.
    """
    if graph.features is None:
        raise ValueError(
            "There is a preprocessor, but no features for it to work on. Use "
            "graph=Graph(adjacency, features=X), or preprocessor=None."
        )
    preprocessor = clone(preprocessor)
    steps, bare = _following_steps(preprocessor), _bare(graph)
    lent = object.__new__(LentGraph)
    vars(lent).update(vars(bare))
    for step in steps:
        if step.graph is not None and (
            as_graph(step.graph)._fingerprint != given._fingerprint
        ):
            raise ValueError(
                f"{type(step).__name__} in the preprocessor has another graph than "
                "the estimator. Leave out its graph=, or apply it beforehand and put "
                "the result on the graph: Graph(adjacency, features=result)."
            )
        step.graph = lent
    features = preprocessor.fit_transform(_input(graph, steps))
    for step in _following_steps(preprocessor):  # now with the clones that were fitted
        parser = getattr(step, "_parser", None)
        for holder, name in (step, "graph"), (step, "graph_"), (parser, "graph"):
            if isinstance(getattr(holder, name, None), LentGraph):
                setattr(holder, name, bare)
    return preprocessor, as_table(features, "The preprocessor's output")


def apply_preprocessor(preprocessor: Any, graph: Graph) -> Table:
    """Transform the features of ``graph``, which may differ from the one at fit."""
    steps = _following_steps(preprocessor)
    if any(step.graph._fingerprint != graph._fingerprint for step in steps):
        preprocessor = copy.deepcopy(preprocessor)
        for step in _following_steps(preprocessor):
            if step.__sklearn_is_fitted__():
                _move(step, _bare(graph))
    features = preprocessor.transform(_input(graph, steps))
    return as_table(features, "The preprocessor's output")


def needs_graph(preprocessor: Any) -> bool:
    """Tell whether a preprocessor has steps that work on their owner's graph."""
    return bool(_following_steps(preprocessor))


def why_bound_to_graph(preprocessor: Any) -> str | None:
    """Name a step of a fitted preprocessor that cannot follow to another graph."""
    for step in _following_steps(preprocessor):
        if step.__sklearn_is_fitted__() and (reason := step._why_bound_to_graph()):
            return f"its preprocessor holds {type(step).__name__}, and {reason}"
    return None


def _move(step: GraphEstimator, graph: Graph) -> None:
    if reason := step._why_bound_to_graph():
        raise ValueError(
            f"{type(step).__name__} in the preprocessor cannot take in new nodes, "
            f"since {reason}. Put the features on the graph and pass node ids as X."
        )
    step._move_to(graph)


def _following_steps(preprocessor: Any) -> list[GraphEstimator]:
    steps = graph_steps(preprocessor)
    return [step for step in steps if not isinstance(step.graph, NeighborsGraph)]


def _bare(graph: Graph) -> Graph:
    """Strip the graph so that steps read the features in the matrix form."""
    nodes = pd.RangeIndex(graph.n_nodes, name="node")
    return graph._replace(features=None, nodes=nodes)


def _input(graph: Graph, steps: list[GraphEstimator]) -> Any:
    features = graph.features
    if steps and isinstance(features, pd.DataFrame):
        return features.reset_index(drop=True)
    return features
