"""Logistic and ridge regression on features that may be missing or heavy-tailed."""

from dataclasses import dataclass, replace
from time import monotonic
from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error

from skgraph._encoding.scaling import learn_scaling, scaled
from skgraph._io.storage import stored_part
from skgraph.neural._auto.problems import Problem

_LARGEST = 1e30  # beyond this, scaling may overflow in float32


@stored_part
@dataclass(frozen=True, eq=False)
class LinearModel:
    """Gives logits, or standardised numbers."""

    medians: np.ndarray
    scaling: dict[str, Any]
    weights: np.ndarray
    """A row for each feature, and last the intercepts."""
    params: dict[str, Any]
    """What fits the same model again, without a validation set."""
    n_iter = 1

    @classmethod
    def fit(
        cls,
        problems: list[Problem],
        n_outputs: int,
        params: dict[str, Any],
        until: float,
    ) -> Self:
        """Fit each problem under the one of its penalties that validates best."""
        x = max((problem.training[0] for problem in problems), key=len)
        x = x.clip(-_LARGEST, _LARGEST)
        medians = np.ma.median(np.ma.masked_invalid(x), axis=0).filled(0)
        scaling = learn_scaling(np.where(np.isnan(x), medians, x), True)
        weights, chosen = np.zeros((x.shape[1] + 1, n_outputs)), []
        model = cls(medians, scaling | {"keep_sparse": False}, weights, params)
        choices = np.broadcast_to(
            params["penalties"], (len(problems), len(params["penalties"][0]))
        )
        for problem, penalties in zip(problems, choices, strict=True):
            weights[-1, problem.outputs], penalty = problem.constants, penalties[0]
            if not problem.is_constant:
                weights[:, problem.learned_outputs], penalty = model._solve(
                    problem, penalties, until
                )
            chosen.append([float(penalty)])
        return replace(model, params={"penalties": chosen})

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._design(x) @ self.weights

    def _design(self, x: np.ndarray) -> np.ndarray:
        filled = np.where(np.isnan(x), self.medians, x.clip(-_LARGEST, _LARGEST))
        columns = scaled(filled, np.arange(len(x)), **self.scaling)
        return np.column_stack([columns, np.ones(len(x))])

    def _solve(self, problem: Problem, penalties: np.ndarray, until: float) -> Any:
        """Go from strong penalties to weak ones, while the validation loss falls."""
        model = (
            LogisticRegression(solver="newton-cg", tol=1e-3)
            if problem.has_classes
            else Ridge()
        )
        (x, y, weights), found = problem.training, []
        x = self._design(x)[:, :-1]
        for penalty in penalties:
            if monotonic() > until:
                raise TimeoutError
            model.fit(x, y, weights / penalty)
            coefficients = np.vstack([np.atleast_2d(model.coef_).T, model.intercept_])
            found.append(
                (self._loss(model, *problem.validation), coefficients, penalty)
            )
            if len(found) > 1 and found[-1][0] >= found[-2][0]:
                break
        return min(found, key=lambda entry: entry[0])[1:]

    def _loss(
        self, model: Any, x: Any = None, y: Any = None, weights: Any = None
    ) -> float:
        if x is None:
            return 0.0
        x = self._design(x)[:, :-1]
        if isinstance(model, Ridge):
            return mean_squared_error(y, model.predict(x), sample_weight=weights)
        return log_loss(
            y, model.predict_proba(x), sample_weight=weights, labels=model.classes_
        )
