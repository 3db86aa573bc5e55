"""What ``y`` means for a classifier of signals."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from skgraph._base.signals import SignalEstimator
from skgraph._compat.sklearn import check_sample_weight
from skgraph._validation.classes import (
    as_labels,
    encode,
    find_classes,
    has_label,
    narrowed,
)
from skgraph._validation.samples import SignalRows


class SignalClassifier(ClassifierMixin, SignalEstimator):
    """A classifier of signals. Subclasses provide ``fit`` and ``predict_proba``."""

    classes_: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each signal."""
        chances = self.predict_proba(X)
        return self.classes_[chances.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the labelled signals whose class is predicted."""
        predicted = self.predict(X)
        truth, labelled = _given(y, self._rows(len(predicted)), "y")
        weights = check_sample_weight(sample_weight, labelled)[labelled]
        return accuracy_score(truth, predicted[labelled], sample_weight=weights)

    def _rows(self, n_signals: int) -> SignalRows:
        return SignalRows(self.graph_, np.arange(n_signals), "both")

    def _read_labels(
        self, y: Any, rows: SignalRows, *, reset: bool, name: str
    ) -> np.ndarray:
        """Return each signal's index into ``classes_``, or -1 if it has no label."""
        given, labelled = _given(y, rows, name)
        if reset:
            self.classes_ = find_classes(given, rows.noun)
        return encode(given, labelled, self.classes_, rows.noun, name)


def _given(y: Any, rows: SignalRows, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels that there are, and a mask of their signals."""
    labels = as_labels(y, rows, name)
    labelled = has_label(labels, None)
    if not labelled.any():
        raise ValueError(f"{name} holds only gaps, such as NaN. Label some signals.")
    return narrowed(labels[labelled]), labelled
