"""Asking a scikit-learn scorer about outputs that are already computed."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from skgraph._validation.targets import Targets


def score_outputs(
    scoring: Any, encoder: Any, targets: Targets, outputs: np.ndarray
) -> float:
    """Score probabilities, or standardised numbers, in the user's classes and units.

    ``encoder`` is the target encoder. Rows that lack one of several outputs are left
    out. Sample weights count, and as in scikit-learn class weights do not.
    """
    values, weights = targets.values, targets.weights
    model: Any
    if not hasattr(encoder, "classes"):
        model, y = _Regressor(encoder), encoder.decode(values)
    elif encoder.task == "labels":
        model, y = _Classifier(encoder), np.nan_to_num(values).astype(np.int64)
    else:
        codes = values.astype(np.intp)
        model, y = _Classifier(encoder), encoder.classes[codes]
        if encoder.task == "classes" and encoder.class_factors is not None:
            weights = weights / encoder.class_factors[codes]
    rows = ~np.isnan(values).reshape(len(values), -1).any(axis=1)
    options = {"sample_weight": weights[rows]} if np.ptp(weights) else {}
    scorer = get_scorer(scoring)
    try:
        score = float(scorer(model, outputs[rows], y[rows], **options))
        if np.isnan(score):
            raise ValueError("The score is NaN.")
    except (ValueError, AttributeError) as error:
        raise ValueError(
            f"scoring={scoring!r} cannot score the validation set: {error} If that "
            "lacks a class, pass X_val and y_val. If the positive class is not 1, use "
            "make_scorer(..., pos_label=...). Or pass scoring=None."
        ) from error
    return score


class _Classifier(ClassifierMixin, BaseEstimator):
    """A classifier whose ``X`` is its probabilities, for scorers to call."""

    def __init__(self, encoder: Any) -> None:
        self.encoder, self.classes_ = encoder, encoder.classes
        if encoder.task == "labels":  # or two labels would pass for two classes
            self.classes_ = [np.arange(2)] * len(encoder.classes)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return X

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.encoder.decode(X)


class _Regressor(RegressorMixin, BaseEstimator):
    """A regressor whose ``X`` is its standardised predictions."""

    def __init__(self, encoder: Any) -> None:
        self.encoder = encoder

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.encoder.decode(X)
