"""Ranking predictions on validation labels, and choosing which ones to average."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import average_precision_score, get_scorer, roc_auc_score

from skgraph.neural._targets import Targets

_N_PICKS = 8
# On fewer labels the ranking is mostly luck, so the best three all take part.
_TELLING_LABELS = 200


@dataclass(eq=False)
class Judge:
    """Scores class probabilities for the rows of ``targets``."""

    targets: Targets
    classes: np.ndarray
    scoring: Any

    def __call__(self, chances: np.ndarray) -> tuple[float, float]:
        """Return the score and, to break ties, the log-likelihood."""
        values, weights = self.targets.values, self.targets.weights
        if values.ndim == 1:
            right = chances[np.arange(len(values)), values]
            likelihoods = np.log(right + 1e-7)
        else:
            likelihoods = np.nanmean(np.log(1 - abs(values - chances) + 1e-7), axis=1)
        return self._score(chances), float(np.average(likelihoods, weights=weights))

    def blend(self, ranked: list[np.ndarray]) -> np.ndarray:
        """Weigh predictions by greedy selection with repeats (Caruana et al., 2004)."""
        counts = np.zeros(len(ranked))
        counts[: 1 if len(self.targets.values) >= _TELLING_LABELS else 3] = 1
        stacked = np.stack(ranked)
        while counts.sum() < _N_PICKS:
            total = np.tensordot(counts, stacked, axes=1)
            results = [self((total + one) / (counts.sum() + 1)) for one in ranked]
            counts[results.index(max(results))] += 1
        return counts / counts.sum()

    def _score(self, chances: np.ndarray) -> float:
        values, weights = self.targets.values, self.targets.weights
        if self.scoring is not None:
            y = self.classes[values] if values.ndim == 1 else values
            answers = _Answers(self.classes, values.ndim == 2)
            return float(get_scorer(self.scoring)(answers, chances, y))
        if values.ndim == 2:
            is_known = ~np.isnan(values)
            return float(average_precision_score(values[is_known], chances[is_known]))
        if len(self.classes) == 2 and values.min() < values.max():
            return float(roc_auc_score(values, chances[:, 1], sample_weight=weights))
        return float(np.average(chances.argmax(axis=1) == values, weights=weights))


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
