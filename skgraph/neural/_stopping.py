"""Validation sets, and stopping early on them."""

from contextlib import AbstractContextManager
from numbers import Real
from typing import Any

from skorch.callbacks import EarlyStopping

from skgraph._compat.sklearn import Interval
from skgraph._training.loaders.batches import Batches
from skgraph._validation.constraints import COUNT
from skgraph._validation.targets import Targets
from skgraph.neural._base import AUTO, NetHolder

STOPPING_CONSTRAINTS: dict[str, Any] = {
    "early_stopping": ["boolean", AUTO],
    "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
    "patience": [COUNT],
}
_STOPPER = "patience"  # its name among the net's callbacks


class StopsEarly(NetHolder):
    """An estimator whose ``fit`` takes ``X_val``. `GNNClassifier` has the docs."""

    early_stopping: bool | str = "auto"  # also where it is no parameter
    validation_fraction: float
    patience: int

    def _fitting(
        self, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any
    ) -> AbstractContextManager[None]:
        """Return the block in which a fit on these arguments runs."""
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together. Pass both, or neither.")
        return self._as_job(X, y, sample_weight, X_val, y_val)

    def _hold_out(self, given: Targets) -> tuple[Targets, Targets | None]:
        """Return the training and the validation rows of a fit without ``X_val``."""
        if not self.early_stopping or self.early_stopping == "auto":
            return given, None
        is_held_out = given.hold_out(self.validation_fraction, self._seed)
        return given[~is_held_out], given[is_held_out]

    def _stoppers(self, validation: object) -> list[tuple[str, EarlyStopping]]:
        """Return the callback, if any, that goes back to the best epoch."""
        if validation is None or not self.early_stopping:
            return []
        stopper = EarlyStopping(
            patience=self.patience, threshold=0, load_best=True, sink=_say_nothing
        )
        return [(_STOPPER, stopper)]

    def _run(self, training: Batches, validation: Batches | None, auto: int) -> None:
        super()._run(training, validation, auto)
        self.best_epoch_ = None
        if validation is not None and self.early_stopping:
            self.best_epoch_ = dict(self.net_.callbacks_)[_STOPPER].best_epoch_


def _say_nothing(message: str) -> None:
    """Take the messages of skorch's early stopping, which would break the bar."""
