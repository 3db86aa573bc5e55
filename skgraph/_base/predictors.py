"""``predict`` and ``score``, from an estimator's sample parser and target encoder."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from skgraph._typing import ArrayLike, MatrixLike


class Classifier(ClassifierMixin):
    """For an estimator with ``predict_proba``."""

    classes_: np.ndarray
    _parser: Any
    _targets: Any

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the most probable class of each row, or 0 or 1 for each label."""
        probabilities = self.predict_proba(X)
        return self._targets.decode(probabilities)

    def score(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the share of the labelled rows of ``X`` whose labels are all right."""
        return _score(self, X, y, sample_weight)


class Regressor(MultiOutputMixin, RegressorMixin):
    """For an estimator whose ``_predict`` gives standardised numbers."""

    _parser: Any
    _targets: Any

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return a number for each row of ``X``, or a row of them if ``y`` had rows."""
        outputs = self._predict(X)
        return self._targets.decode(outputs)

    def score(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return R² on the values that ``y`` has, averaged over its columns."""
        return _score(self, X, y, sample_weight)


def _score(model: Classifier | Regressor, X: Any, y: Any, sample_weight: Any) -> float:
    predicted = model.predict(X)
    samples = model._parser.locate(model, X, len(predicted))
    return model._targets.score(samples, y, predicted, sample_weight)
