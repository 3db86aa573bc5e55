"""Ranking predictions on validation labels, and choosing which ones to average."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import average_precision_score, get_scorer, roc_auc_score

from skgraph._validation.targets import Targets

_N_PICKS = 8
# On fewer labels, a count of right answers is mostly luck.
_TELLING_LABELS = 200


@dataclass(eq=False)
class Judge:
    """Scores class probabilities for the rows of ``targets``."""

    targets: Targets
    classes: np.ndarray
    scoring: Any

    @property
    def is_telling(self) -> bool:
        """Whether there are enough labels for a score to tell networks apart."""
        return len(self.targets.values) >= _TELLING_LABELS

    def __call__(self, chances: np.ndarray) -> tuple[float, float]:
        """Return what ranks predictions: the first number, and on a tie the second."""
        score, likelihood = self.score(chances), -self.log_loss(chances)
        if self.is_telling or self.scoring is not None:
            return score, likelihood
        return likelihood, score

    def blend(self, candidates: list[np.ndarray], sure: set[int]) -> np.ndarray:
        """Weigh predictions by greedy selection with repeats (Caruana et al., 2004).

        Those at the places ``sure`` are picked first.
        """
        counts, stacked = np.zeros(len(candidates)), np.stack(candidates)
        counts[list(sure)] = 1
        while counts.sum() < _N_PICKS:
            total = np.tensordot(counts, stacked, axes=1)
            results = [self((total + one) / (counts.sum() + 1)) for one in candidates]
            counts[results.index(max(results))] += 1
        return counts / counts.sum()

    def log_loss(self, chances: np.ndarray) -> float:
        values = self.targets.values
        if values.ndim == 1:
            losses = -np.log(chances[np.arange(len(values)), values] + 1e-7)
        else:
            losses = -np.nanmean(np.log(1 - abs(values - chances) + 1e-7), axis=1)
        return float(np.average(losses, weights=self.targets.weights))

    def score(self, chances: np.ndarray) -> float:
        values, weights = self.targets.values, self.targets.weights
        if self.scoring is not None:
            return self._ask_scorer(chances)
        if values.ndim == 2:
            truth, chances = values[~np.isnan(values)], chances[~np.isnan(values)]
            return float(truth.any() and average_precision_score(truth, chances))
        if len(self.classes) == 2 and values.min() < values.max():
            return float(roc_auc_score(values, chances[:, 1], sample_weight=weights))
        return float(np.average(chances.argmax(axis=1) == values, weights=weights))

    def _ask_scorer(self, chances: np.ndarray) -> float:
        values, weights = self.targets.values, self.targets.weights
        y = self.classes[values] if values.ndim == 1 else values
        rows = ~np.isnan(values).reshape(len(values), -1).any(axis=1)  # complete ones
        options = {"sample_weight": weights[rows]} if np.ptp(weights) else {}
        answers = _Answers(self.classes, values.ndim == 2)
        try:
            scorer = get_scorer(self.scoring)
            return float(scorer(answers, chances[rows], y[rows], **options))
        except ValueError as error:
            raise ValueError(
                f"scoring={self.scoring!r} cannot score the validation labels: {error} "
                "They may lack a class: pass X_val and y_val, or use scoring=None."
            ) from error


class _Answers(ClassifierMixin, BaseEstimator):
    """A classifier whose ``X`` is its probabilities, for scorers to call."""

    def __init__(self, classes: np.ndarray, is_multilabel: bool) -> None:
        self.classes_, self.is_multilabel = classes, is_multilabel

    def __repr__(self) -> str:
        return "AutoNodeClassifier"

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return X

    def predict(self, X: np.ndarray) -> np.ndarray:
        return 1 * (X > 0.5) if self.is_multilabel else self.classes_[X.argmax(axis=1)]
