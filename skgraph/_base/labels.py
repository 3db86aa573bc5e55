"""What ``y`` means for node classifiers: which rows have a label, and which class."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from skgraph._base.nodes import NodeEstimator, Nodes
from skgraph._compat.sklearn import check_sample_weight
from skgraph._validation.classes import (
    as_labels,
    encode,
    find_classes,
    has_label,
    narrowed,
)
from skgraph._validation.outputs import check_columns, read_indicators


class LabelReader(NodeEstimator):
    """A node estimator whose ``y`` holds classes."""

    unlabeled: Any = "auto"
    classes_: np.ndarray
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NodeEstimator._parameter_constraints,
        "unlabeled": [str, int, float, np.number, None],
    }

    def _read_labels(
        self, y: Any, nodes: Nodes, *, reset: bool, name: str = "y"
    ) -> np.ndarray:
        """Return each row's index into ``classes_``, or -1 if it has no label."""
        labels = as_labels(y, nodes, name)
        if reset:
            self._is_multilabel, self._marker = False, self._choose_marker(labels)
        labelled = has_label(labels, self._marker)
        given = narrowed(labels[labelled])
        if not len(given):
            raise ValueError(f"No row of {name} has a label. Label some {nodes.noun}s.")
        if reset:
            self.classes_ = find_classes(given, nodes.noun)
        return encode(given, labelled, self.classes_, nodes.noun, name)

    def _choose_marker(self, labels: np.ndarray) -> Any:
        """Return the value that stands for no label, beside NaN and None."""
        if self.unlabeled != "auto":
            return self.unlabeled
        others = labels[has_label(labels, -1)]
        n_missing = np.count_nonzero(~has_label(labels, None))
        if len(others) + n_missing == len(labels):
            return -1 if self.form_ == "matrix" else None
        if len(pd.unique(others)) < 2:
            return None
        if self.form_ == "matrix":
            return None if n_missing else -1
        raise ValueError(
            "y holds -1 beside other classes. It may mean 'no label', but "
            "scikit-learn's scorers would count it as a class. If it means no label, "
            "leave those rows out, fit(X[y != -1], y[y != -1]), or pass unlabeled=-1. "
            "If it is a class, pass unlabeled=None."
        )


class NodeClassifier(ClassifierMixin, LabelReader):
    """A classifier of nodes. Subclasses provide ``fit`` and ``predict_proba``."""

    _is_multilabel: bool
    """Whether ``y`` had a column for each label, perhaps with ``_y_names``."""
    _y_names: list[Any] | None

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row, or 0 or 1 for each label."""
        chances = self.predict_proba(X)
        if self._is_multilabel:
            return (chances > 0.5).astype(np.int64)
        return self.classes_[chances.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the labelled rows of ``X`` whose labels are all right."""
        predicted = self.predict(X)
        nodes = self._scored_nodes(X, len(predicted))
        if self._is_multilabel:
            truth, weights = (
                self._read_indicators(y, nodes, "y"),
                read_weights(sample_weight, nodes),
            )
            is_right = ((truth == predicted) | np.isnan(truth)).all(axis=1)
            return float(
                np.average(is_right, weights=weights * ~np.isnan(truth).all(axis=1))
            )
        labels = as_labels(y, nodes, "y")
        labelled = has_label(labels, self._marker)
        if not labelled.any():
            raise ValueError("No row of y has a label. Score on rows that have one.")
        has_minus_one = not has_label(labels[labelled], -1).all()
        is_in_doubt = self.unlabeled == "auto" and has_label(self.classes_, -1).all()
        if has_minus_one and is_in_doubt:
            raise ValueError(
                "y holds -1, which is no class of this model. If it means no "
                "label, use score(X[y != -1], y[y != -1]), or fit with unlabeled=-1."
            )
        nodes.check_order(sample_weight, "sample_weight")
        weights = check_sample_weight(sample_weight, labels)[labelled]
        truth = narrowed(labels[labelled])
        return accuracy_score(truth, predicted[labelled], sample_weight=weights)

    def _read_indicators(self, y: Any, nodes: Nodes, name: str) -> np.ndarray:
        values = read_indicators(y, nodes, name, self.unlabeled)
        check_columns(y, values, self._y_names, len(self.classes_), name)
        return values


def read_weights(sample_weight: Any, nodes: Nodes) -> np.ndarray:
    """Return a weight for each row of ``X``."""
    nodes.check_order(sample_weight, "sample_weight")
    return check_sample_weight(sample_weight, nodes.rows, ensure_non_negative=True)


def check_label_weights(weights: np.ndarray) -> None:
    """Refuse weights under which the labelled rows can teach nothing."""
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError(
            "sample_weight is zero for every labelled row, or a class weight is "
            "unusable. Weights must be finite, not negative, and some above zero."
        )
