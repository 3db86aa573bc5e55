"""What the imputer's models share: held-out readings, and moments."""

from typing import Any

import numpy as np

_HELD_SHARE, _MOST_HELD = 0.1, 50_000
# Choices made on fewer would be a lottery, so none are held out then.
_FEWEST_HELD = 20
# With this many readings beyond each node's first, relations count half.
_DOUBTFUL_READINGS = 10

# A node's variance is drawn to the usual one as if by this many readings.
PRIOR_READINGS = 12
# That usual variance counts as no further off than this factor.
_SPREAD = 3
# Where no node is seen to vary, as in one signal, most is left to the means.
_UNSEEN_VARIANCE = 0.03


class Holdout:
    """Some readings, hidden from ``rest`` so that they can score a model."""

    def __init__(self, signals: np.ndarray, places: np.ndarray) -> None:
        self.places = np.sort(places)
        self.values, self.rest = signals.flat[self.places], signals.copy()
        self.rest.flat[self.places] = np.nan
        self.rows, self.nodes = np.divmod(self.places, signals.shape[1])
        # Errors count relative to each node's spread, or the largest unit would decide.
        self.units = np.sqrt(moments(signals)[1])[self.nodes]

    def errors(self, filled: np.ndarray) -> np.ndarray:
        """Return the error on each hidden reading."""
        return (filled[self.rows, self.nodes] - self.values) / self.units


def hold_out(signals: np.ndarray, rng: np.random.Generator) -> Holdout:
    """Hide a tenth of the readings, or none if that would be too few."""
    known = np.flatnonzero(~np.isnan(signals))
    size = min(int(_HELD_SHARE * len(known)), _MOST_HELD)
    size = size if size >= _FEWEST_HELD else 0
    return Holdout(signals, rng.choice(known, size, replace=False))


def folds(signals: np.ndarray) -> list[Holdout]:
    """Hide each reading once, unless there are too few to choose by."""
    known = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(signals)))
    n_folds = round(1 / _HELD_SHARE) if len(known) >= _FEWEST_HELD else 0
    return [Holdout(signals, known[fold::n_folds]) for fold in range(n_folds)]


def is_better(errors: np.ndarray, than: np.ndarray, margin: float = 1.0) -> bool:
    """Tell whether squared errors fell by more than ``margin`` standard errors."""
    gains = than**2 - errors**2
    if len(gains) < 2:
        return False
    return bool(gains.sum() > margin * gains.std() * len(gains) ** 0.5)


def best_blend(errors: np.ndarray, others: np.ndarray) -> float:
    """Return how far, from 0 to 1, to move from one estimate to another."""
    step = others - errors
    return float(np.clip(-(errors @ step) / (step @ step), 0, 1)) if step.any() else 0.0


def moments(signals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each node's mean, its variance, and the variance that it is drawn to.

    The signals are standardised as a whole, so a node with no reading has mean 0.
    """
    known = ~np.isnan(signals)
    counts = known.sum(axis=0)
    means = signals.sum(axis=0, where=known) / counts.clip(1)
    squares = np.square(signals - means).sum(axis=0, where=known)
    variances = squares / (counts - 1).clip(1)
    varies = np.fmax.reduce(signals) - np.fmin.reduce(signals) > 1e-12
    usual = np.median(variances[varies]) if varies.any() else _UNSEEN_VARIANCE
    # A node far from the others has units of its own, and must keep them.
    near = np.clip(usual, variances / _SPREAD, variances * _SPREAD)
    anchors = np.where(varies & (counts > 3), near, usual)
    return means, drawn_to(anchors, variances, (counts - 1).clip(0)), anchors


def independence(counts: np.ndarray) -> float:
    """Return the share of each node's variance that must stay its own.

    A few readings always fit some relation between the nodes, by chance. The first
    of each node is spent on its mean.
    """
    spare = (counts - 1).clip(0).sum()
    return float(1 / (1 + (spare / _DOUBTFUL_READINGS) ** 2))


def drawn_to(
    anchors: Any, values: np.ndarray, counts: np.ndarray, pull: int = PRIOR_READINGS
) -> np.ndarray:
    """Average estimates from ``counts`` readings with what was expected of them."""
    return (counts * values + pull * anchors) / (counts + pull)
