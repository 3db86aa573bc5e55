"""The ``explain`` method of the node networks and of the self-tuning estimators."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skgraph._base.estimator import check_fitted
from skgraph._typing import MatrixLike
from skgraph.graph._convert.ids import examples
from skgraph.neural._explanation.effects import Effects, blend
from skgraph.neural._explanation.network import network_effects
from skgraph.neural._explanation.question import Question
from skgraph.neural._explanation.results import Explanation, Explanations
from skgraph.neural._explanation.tabular import tabular_effects


def explain(
    self: BaseEstimator,
    node: Hashable | MatrixLike = None,
    X: MatrixLike | None = None,
    *,
    target: Hashable = None,
) -> Explanation | Explanations:
    """Return the neighbours and columns that moved the predictions for some nodes.

    The effects add up to the prediction minus the base value. All three are in logits
    for classifiers, and in the unit of ``y`` for regressors.

    Parameters
    ----------
    node : node id, list of ids, or timed rows, optional
        Under `NeighborsGraph`, numbers of rows of ``X``. The default is all nodes, or
        a fixed random sample of 200 if there are more.
    X : DataFrame or matrix, optional
        The features as for ``predict``, if the graph has none; by default the training
        rows. Without ``node``, any ``X``, from whose rows the sample is taken.
    target : class, label or column of ``y``, optional
        What to explain. The default is each node's most probable class or label, or a
        regressor's first output. For a list of nodes and two classes, it is the second.

    Returns
    -------
    Explanation or Explanations
        The first for one bare id or ``X.iloc[i]``, with ``neighbors`` and ``features``.
        The second is a sequence of those, with tables and the columns' ``importance``.
    """
    check_fitted(self)
    question = Question.of(self, node, X)
    members, weights = _members(self)
    columns = _columns(self, question, target)
    parts = [_effects(member, question, columns) for member in members]
    are_logits, names = self._targets.task != "numbers", self._targets.output_names
    found = [
        Explanation.of(
            blend(row, weights, are_logits), place, names[column], are_logits
        )
        for place, column, *row in zip(question.places, columns, *parts, strict=True)
    ]
    return found[0] if question.is_bare else Explanations(found)


def _members(model: Any) -> tuple[Any, np.ndarray]:
    """Return the models whose outputs are averaged, and their shares."""
    if not hasattr(model, "estimators_"):
        return [model], np.ones(1)
    members, weights = model._active_members()
    return members, np.divide(weights, sum(weights))


def _effects(member: Any, question: Question, columns: np.ndarray) -> list[Effects]:
    method = network_effects if hasattr(member, "net_") else tabular_effects
    return method(member, question, columns)


def _columns(model: Any, question: Question, target: Any) -> np.ndarray:
    """Return the output to explain for each row."""
    names, task, n_rows = (
        model._targets.output_names,
        model._targets.task,
        len(question),
    )
    if target is not None:
        if target not in names:
            raise ValueError(f"target={target!r} is none of {examples(names, 8)}.")
        return np.full(n_rows, names.index(target))
    if task == "numbers":
        return np.full(n_rows, 0)
    if task == "classes" and len(names) == 2 and not question.is_bare:
        return np.full(n_rows, 1)
    if hasattr(model, "net_"):
        return model._predict_nodes(question.nodes).argmax(axis=1)
    return question.ask(model._predict).argmax(axis=1)
