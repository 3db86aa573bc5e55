"""What one model's output for one row is made of, and the mean of several models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logsumexp


@dataclass(frozen=True, eq=False)
class Effects:
    """Two ways to share out ``prediction - base``. An index may have repeats."""

    prediction: float
    base: float
    by_node: Callable[[], pd.Series]
    """By position in the graph, on demand. It lacks what belongs to no single node."""
    by_column: pd.Series


def adding_up(effects: np.ndarray, total: float) -> np.ndarray:
    """Share out the error of a quadrature, in proportion to the effects' sizes."""
    sizes = abs(effects)
    return effects + (total - effects.sum()) * sizes / (sizes.sum() or 1)


def blend(parts: Sequence[Effects], weights: np.ndarray, are_logits: bool) -> Effects:
    """Return the effects on a weighted mean: of probabilities, if these are logits.

    Each model's effects are scaled by the slope of the logistic function between its
    base value and its prediction, and their mean is scaled back in the same way.
    """
    if len(parts) == 1:
        return parts[0]
    ends = np.array([(part.prediction, part.base) for part in parts])
    mean, factors = weights @ ends, weights
    if are_logits:
        yes, no = (logsumexp(log_expit(z), 0, weights[:, None]) for z in (ends, -ends))
        mean = yes - no
        factors = weights * _slope(*ends.T) / _slope(*mean)
    pairs = list(zip(parts, factors, strict=True))
    return Effects(
        mean[0],
        mean[1],
        partial(_by_node, pairs),
        pd.concat([factor * part.by_column for part, factor in pairs]),
    )


def _by_node(pairs: list[tuple[Effects, float]]) -> pd.Series:
    return pd.concat([factor * part.by_node() for part, factor in pairs])


def _slope(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return (expit(a) - expit(b)) / (a - b), also where they are close or large."""
    gap = np.maximum(abs(a - b), 1e-12)
    slope = expit(np.maximum(a, b)) * expit(-np.minimum(a, b)) * -np.expm1(-gap) / gap
    return np.maximum(slope, 1e-300)
