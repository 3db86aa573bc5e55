"""Ranking predictions on validation targets, and choosing which ones to average."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from skgraph._validation.scoring import score_outputs
from skgraph._validation.targets import Targets

_N_PICKS, _N_PICKS_BY_LOSS = 8, 20
# On fewer labels, a count of right answers is mostly luck.
_ENOUGH_LABELS = 200
# The best probabilities are also the best for these, and a loss is less noisy.
_SERVED_BY_LOSS = (
    "average_precision",
    "roc_auc",
    "neg_log_loss",
    "neg_brier_score",
    "r2",
)


@dataclass(eq=False)
class Scorer:
    """Scores probabilities, or standardised numbers, for the rows of ``targets``."""

    targets: Targets
    encoder: Any
    scoring: Any

    @property
    def is_reliable(self) -> bool:
        """Whether there are enough labels for a score to tell models apart."""
        return len(self.targets.values) >= _ENOUGH_LABELS

    def __call__(self, outputs: np.ndarray) -> tuple[float, float]:
        """Return what ranks predictions: the first number, and on a tie the second."""
        score, fit = self.score(outputs), -self.loss(outputs)
        goes_by_score = self.is_reliable or self.scoring is not None
        return (score, fit) if goes_by_score else (fit, score)

    def is_progress(self, outputs: np.ndarray, best: np.ndarray) -> bool:
        """Tell whether one model's outputs are better than its best so far."""
        # A network that grows overconfident may still get better at ranking.
        is_auc = self.scoring in (None, "roc_auc") and self.encoder.task == "classes"
        if self._is_served_by_loss and not (is_auc and self.is_reliable):
            return self.loss(outputs) < self.loss(best)
        return self(outputs) > self(best)

    def trails(self, own: np.ndarray, leader: np.ndarray, margin: float) -> bool:
        """Tell whether rows' errors exceed a leader's by so many standard errors."""
        if self.scoring not in (None, "accuracy", *_SERVED_BY_LOSS):
            return False  # errors do not tell who leads by that score
        shares, excess = self.targets.weights / self.targets.weights.sum(), own - leader
        mean = shares @ excess
        return bool(mean > margin * np.linalg.norm(shares * (excess - mean)))

    def errors(self, outputs: np.ndarray) -> np.ndarray:
        """Return each row's loss, or under a score like accuracy 1 if it is wrong."""
        counts = self.encoder.task == "classes" and not self._is_served_by_loss
        if counts and self.is_reliable:
            return 1.0 * (outputs.argmax(axis=1) != self.targets.values)
        return self.losses(outputs)

    def blend(self, candidates: list[np.ndarray], sure: set[int]) -> np.ndarray:
        """Weigh predictions by greedy selection with repeats (Caruana et al., 2004).

        Those at the places ``sure`` are picked first. The first is the best, and no
        pick takes the loss of the mean above its loss if another would not.
        """
        counts, stacked = np.zeros(len(candidates)), np.stack(candidates)
        counts[list(sure)], limit = 1, self.loss(candidates[0])

        def merit(outputs: np.ndarray) -> tuple[float, ...]:
            loss = self.loss(outputs)
            if self._is_served_by_loss:
                return (-loss,)
            return -max(loss, limit), *self(outputs)

        n_picks = _N_PICKS_BY_LOSS if self._is_served_by_loss else _N_PICKS
        while counts.sum() < n_picks:
            total = np.tensordot(counts, stacked, axes=1)
            merits = [merit((total + one) / (counts.sum() + 1)) for one in candidates]
            counts[merits.index(max(merits))] += 1
        return counts / counts.sum()

    def loss(self, outputs: np.ndarray) -> float:
        """Return the log-loss, or for numbers the squared error."""
        return float(np.average(self.losses(outputs), weights=self.targets.weights))

    def losses(self, outputs: np.ndarray) -> np.ndarray:
        """Return the loss of each row."""
        values, task = self.targets.values, self.encoder.task
        if task == "classes":
            return -np.log(outputs[np.arange(len(values)), values] + 1e-7)
        if task == "labels":
            return -np.nanmean(np.log(1 - abs(values - outputs) + 1e-7), axis=1)
        return np.nanmean(np.square(values - outputs), axis=1)

    def score(self, outputs: np.ndarray) -> float:
        values, weights = self.targets.values, self.targets.weights
        task = self.encoder.task
        if self.scoring is not None:
            return score_outputs(self.scoring, self.encoder, self.targets, outputs)
        if task == "numbers":
            means = np.ma.masked_invalid(values).mean(axis=0).filled(0)
            return 1 - self.loss(outputs) / (self.loss(means) or 1)
        if task == "labels":
            truth, outputs = values[~np.isnan(values)], outputs[~np.isnan(values)]
            return float(truth.any() and average_precision_score(truth, outputs))
        if outputs.shape[1] == 2 and values.min() < values.max():
            return float(roc_auc_score(values, outputs[:, 1], sample_weight=weights))
        return float(np.average(outputs.argmax(axis=1) == values, weights=weights))

    @property
    def _is_served_by_loss(self) -> bool:
        if self.scoring is None:  # all but accuracy
            return self.encoder.task != "classes" or len(self.encoder.classes) == 2
        return self.scoring in _SERVED_BY_LOSS
