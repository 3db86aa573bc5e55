"""What ``y`` means for node classifiers: which rows have a label, and which class."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import column_or_1d

from skgraph._base.nodes import NodeEstimator, Nodes
from skgraph._base.outputs import check_columns, read_indicators
from skgraph._base.sklearn_private import check_sample_weight
from skgraph.graph._ids import examples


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
            self._marker = self._choose_marker(labels)
        labelled = _has_label(labels, self._marker)
        given = _narrowed(labels[labelled])
        if not len(given):
            raise ValueError(f"No row of {name} has a label. Label at least one node.")
        if reset:
            self.classes_ = _classes(given)
        codes = np.full(len(labels), -1)
        codes[labelled] = pd.Index(self.classes_).get_indexer(given)
        unseen = given[codes[labelled] < 0]
        if len(unseen):
            raise ValueError(
                f"{name} has classes that the training labels lack: "
                f"{examples(pd.unique(unseen))}. Train on some nodes of each class, or "
                f"keep the rows where np.isin({name}, y)."
            )
        return codes

    def _choose_marker(self, labels: np.ndarray) -> Any:
        """Return the value that stands for no label, beside NaN and None."""
        if self.unlabeled != "auto":
            return self.unlabeled
        others = labels[_has_label(labels, -1)]
        n_missing = np.count_nonzero(~_has_label(labels, None))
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

    _is_multilabel = False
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
        labelled = _has_label(labels, self._marker)
        if not labelled.any():
            raise ValueError("No row of y has a label. Score on rows that have one.")
        has_minus_one = not _has_label(labels[labelled], -1).all()
        is_in_doubt = self.unlabeled == "auto" and _has_label(self.classes_, -1).all()
        if has_minus_one and is_in_doubt:
            raise ValueError(
                "y holds -1, which is no class of this model. If it means no "
                "label, use score(X[y != -1], y[y != -1]), or fit with unlabeled=-1."
            )
        weights = check_sample_weight(sample_weight, labels)[labelled]
        truth = _narrowed(labels[labelled])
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


def as_labels(y: Any, nodes: Nodes, name: str) -> np.ndarray:
    """Return one label for each row of ``X``, with its gaps as they came."""
    nodes.check_y(y, name)
    # NumPy would turn the NaN or -1 in a list of strings into one more string.
    if isinstance(y, list | tuple):
        y = np.array(y, dtype=object)
    elif isinstance(y, np.ma.MaskedArray):
        y = np.where(np.ma.getmaskarray(y), np.array(None), y.data)
    elif isinstance(y, pd.Series) and not isinstance(y.dtype, np.dtype):
        y = y.astype(object)
    labels = column_or_1d(np.asarray(y), warn=True)
    nodes.check_length(labels, name)
    return labels


def _has_label(labels: np.ndarray, marker: Any) -> np.ndarray:
    # A column of text holds a gap as "", and the marker -1 as "-1".
    markers = [""] if marker is None else ["", marker, str(marker)]
    column = pd.Series(labels, dtype=object if labels.dtype.kind in "OUS" else None)
    return (column.notna() & ~column.isin(markers)).to_numpy()


def _narrowed(labels: np.ndarray) -> np.ndarray:
    """Give back their own type to numbers that were objects beside a None."""
    if labels.dtype != object:
        return labels
    return pd.Series(labels, dtype=object).infer_objects().to_numpy()


def _classes(labels: np.ndarray) -> np.ndarray:
    if labels.dtype == object and pd.api.types.infer_dtype(labels) != "string":
        raise ValueError(
            "Unknown label type: y mixes types or holds objects, as in "
            f"{examples(pd.Series(labels).drop_duplicates(), 5)}. Use only numbers or "
            "only strings, as in y.astype(str). For lists of labels, use "
            "MultiLabelBinarizer from sklearn.preprocessing."
        )
    if (
        labels.dtype.kind in "fc"
        and (np.isinf(labels) | (labels != labels.round())).any()
    ):
        raise ValueError(
            "Unknown label type: y is continuous or infinite, and a classifier needs "
            "classes. Bin the values first, as in pd.qcut(y, 4, labels=False)."
        )
    classes = np.unique(labels)
    if len(classes) < 2:
        raise ValueError(
            f"The labels hold only one class, {examples(classes)}. Label some nodes of "
            "at least one more."
        )
    return classes
