"""The samples whose outputs are known."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skgraph._validation.samples import Nodes

_SURVEYED_ROWS = 2048  # each timed row brings a subgraph of its own


@dataclass(frozen=True)
class Targets:
    """Samples with their known outputs, and how much each counts in the loss."""

    samples: Any
    values: np.ndarray
    """A class code for each row, or a row of floats with NaN for missing values."""
    weights: np.ndarray
    places: np.ndarray
    """Which rows of ``X`` these are."""

    @classmethod
    def known(cls, samples: Any, values: np.ndarray, weights: np.ndarray) -> Self:
        """Take the rows of ``X`` that have an output."""
        has_one = values >= 0 if values.ndim == 1 else ~np.isnan(values).all(axis=1)
        return cls(samples, values, weights, np.arange(len(values)))[has_one]

    def __getitem__(self, keep: np.ndarray) -> Self:
        return type(self)(*(part[keep] for part in vars(self).values()))

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.samples.rows, self.values, self.weights

    @property
    def on_nodes(self) -> tuple[np.ndarray, ...]:
        """The positions and values of labelled nodes, or nothing."""
        is_on_nodes = isinstance(self.samples, Nodes) and len(self.values)
        return (self.samples.rows, self.values) if is_on_nodes else ()

    @property
    def surveyed(self) -> Self:
        """Those to learn encodings from: all, or some timed rows, with the latest."""
        times = self.samples.times
        if times is None or len(times) <= _SURVEYED_ROWS:
            return self
        sample = np.random.default_rng(0).choice(len(times), _SURVEYED_ROWS, False)
        return self[np.union1d(sample, times.argmax())]

    def weighted(self, factors: np.ndarray | float = 1.0) -> Self:
        """Multiply the weights, and leave out the rows that then count for nothing."""
        weights = self.weights * factors
        check_label_weights(weights)
        return replace(self, weights=weights)[weights > 0]

    def hold_out(self, fraction: float, seed: int) -> np.ndarray:
        """Mark a share of each class's samples, if any, leaving each at least one.

        Of timed rows, mark the latest. Rows of one instant stay together, unless all
        are of one.
        """
        if (times := self.samples.times) is not None and times.min() < times.max():
            return _latest(times, fraction)
        rows, values = self.samples.rows, self.values
        distinct, first = np.unique(rows, return_index=True)
        classes = values[first] if values.ndim == 1 else np.zeros(len(distinct))
        generator, chosen = np.random.default_rng(seed), []
        for code in np.unique(classes):
            members = generator.permutation(distinct[classes == code])
            count = max(round(fraction * len(members)), 1)
            chosen.append(members[: min(count, len(members) - 1)])
        is_held_out = np.isin(rows, np.concatenate(chosen))
        if not is_held_out.any():
            raise ValueError(
                "Validation needs labels to hold out, but there is only one sample, or "
                "one of each class. Pass X_val and y_val, or use an estimator with "
                "early_stopping=False."
            )
        return is_held_out


def _latest(times: np.ndarray, fraction: float) -> np.ndarray:
    instants, counts = np.unique(times, return_counts=True)
    shares = counts[::-1].cumsum()[:-1] / len(times)
    return times >= instants[-1 - abs(shares - fraction).argmin()]


def check_label_weights(weights: np.ndarray) -> None:
    """Refuse weights under which the labelled rows can teach nothing."""
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError(
            "sample_weight is zero for every labelled row, or a class weight is "
            "unusable. Weights must be finite, not negative, and some above zero."
        )
