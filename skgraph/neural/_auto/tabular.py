"""A model on neighbourhood features, as a member of an ensemble."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from skgraph._compiled.forking import fork_safe_openmp
from skgraph._compiled.threads import limit_threads, n_threads
from skgraph._io.storage import stored_part
from skgraph._validation.targets import Targets
from skgraph.features import NeighborhoodFeatures
from skgraph.neural._auto.linear import LinearModel
from skgraph.neural._auto.problems import problems_of
from skgraph.neural._auto.trees import BoostedTrees

MODELS: dict[str, Any] = {"trees": BoostedTrees, "linear": LinearModel}
_TARGET_TYPES = {
    "classes": "multiclass",
    "labels": "multilabel",
    "numbers": "continuous",
}


@dataclass(frozen=True, eq=False)
class Table:
    """The neighbourhood features of the training rows, and what made them."""

    features: NeighborhoodFeatures
    x: np.ndarray
    targets: Targets

    @classmethod
    def of(
        cls,
        unfitted: NeighborhoodFeatures,
        X: Any,
        n_rows: int,
        targets: Targets,
        task: str,
    ) -> Self:
        """Of the ``n_rows`` rows of ``X``, only the targets lend their labels."""
        y = np.full((n_rows, *targets.values.shape[1:]), np.nan)
        y[targets.places] = targets.values
        features = clone(unfitted).set_params(target_type=_TARGET_TYPES[task])
        features.set_output(transform="default")
        return cls(features, features.fit_transform(X, y)[targets.places], targets)


@stored_part
@dataclass(frozen=True, eq=False)
class TabularModel:
    """Boosted trees or a linear model, behind `NeighborhoodFeatures`."""

    features: NeighborhoodFeatures
    model: BoostedTrees | LinearModel
    encoder: Any

    @classmethod
    def fit(
        cls,
        kind: Any,
        params: dict[str, Any],
        table: Table,
        encoder: Any,
        until: float,
        *validation: tuple[np.ndarray, Targets],
    ) -> Self:
        """Raise `TimeoutError` if that cannot be done ``until`` a time."""
        n_outputs = len(encoder.output_names)
        problems = problems_of(
            encoder.task, n_outputs, (table.x, table.targets), *validation
        )
        with (
            limit_threads(table.features.n_jobs),
            threadpool_limits(n_threads(), "openmp"),
            fork_safe_openmp(),
        ):
            return cls(
                table.features, kind.fit(problems, n_outputs, params, until), encoder
            )

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class or label, in float32."""
        return self._predict(X).astype(np.float32)

    def predict(self, X: Any) -> np.ndarray:
        """Return classes, labels or numbers."""
        return self.encoder.decode(self._predict(X))

    def outputs(self, x: np.ndarray) -> np.ndarray:
        """Return probabilities or standardised numbers, given the features."""
        with limit_threads(self.features.n_jobs):
            return self.encoder.activate(self.model(x))

    def _predict(self, X: Any) -> np.ndarray:
        return self.outputs(self.features.transform(X))

    def __repr__(self) -> str:
        return f"{type(self.model).__name__} on {self.features!r}"
