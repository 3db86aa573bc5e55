"""Targets as the problems of one column that scikit-learn's models take."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skgraph._validation.targets import Targets

_IMPOSSIBLE = -15.0  # the logit of a class that no training row has


@dataclass(frozen=True)
class Problem:
    """One column of classes or of numbers, and the outputs that a model of it gives."""

    outputs: np.ndarray
    has_classes: bool
    training: tuple[Any, ...]
    """X, y and weights of mean 1."""
    validation: tuple[Any, ...]
    """The same, or nothing."""

    @property
    def classes(self) -> np.ndarray:
        return np.unique(self.training[1]).astype(np.intp)

    @property
    def is_constant(self) -> bool:
        return len(np.unique(self.training[1])) < 2

    @property
    def learned_outputs(self) -> np.ndarray:
        """Those that a model has a column for. Of two classes, that is the second."""
        if len(self.outputs) == 1:
            return self.outputs
        return self.classes[1:] if len(self.classes) == 2 else self.classes

    @property
    def constants(self) -> np.ndarray:
        """The outputs, as far as a model does not learn them."""
        if len(self.outputs) > 1:
            return np.where(np.isin(self.outputs, self.classes), 0, _IMPOSSIBLE)
        value = self.training[1][:1].sum()
        return (1 - 2 * value) * _IMPOSSIBLE if self.has_classes else value


def problems_of(
    task: str, n_outputs: int, *sets: tuple[np.ndarray, Targets]
) -> list[Problem]:
    """Return a problem for the classes, or for each label or number.

    ``sets`` are the features and targets for training, and perhaps for validation.
    """
    outputs = np.arange(n_outputs)
    problems = []
    for own in [outputs] if task == "classes" else outputs[:, None]:
        parts: list[Any] = []
        for x, targets in sets:
            y = targets.values if task == "classes" else targets.values[:, own[0]]
            keep = (
                np.isin(y, parts[0][1]) if parts and task != "numbers" else ~np.isnan(y)
            )
            weights = targets.weights[keep]
            rows = x if keep.all() else x[keep]
            parts.append((rows, y[keep], weights * len(weights) / (weights.sum() or 1)))
        validation = parts[1] if len(parts) > 1 and len(parts[1][1]) else ()
        problems.append(Problem(own, task != "numbers", parts[0], validation))
    return problems
