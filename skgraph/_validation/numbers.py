"""The target encoder of regressors."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import r2_score

from skgraph._io.storage import stored_part
from skgraph._validation.outputs import check_columns, column_names, read_outputs
from skgraph._validation.samples import Samples
from skgraph._validation.targets import Targets


@stored_part
@dataclass(eq=False)
class NumberEncoder:
    """Standardises each column of ``y``, and gives predictions its unit back."""

    offset: Any = None
    scale: Any = None
    """0 for a constant column, which is then predicted as it is."""
    is_flat: bool = True
    names: list[Any] | None = None
    task: ClassVar[str] = "numbers"

    @property
    def output_names(self) -> list[Any]:
        return self.names or list(range(len(self.offset)))

    @property
    def attributes(self) -> dict[str, Any]:
        """The estimator's public attributes."""
        return {"n_outputs_": len(self.offset)}

    def fit(
        self, samples: Samples, y: Any, sample_weight: Any, fitted: Self | None = None
    ) -> Targets:
        """Learn the units, which a warm start takes from the ``fitted`` encoder."""
        weights = samples.weights(sample_weight)
        if fitted:
            vars(self).update(vars(fitted))
        else:
            self._learn_units(y, read_outputs(y, samples, "y"), weights)
        return self.transform(samples, y, "y", weights)

    def transform(
        self, samples: Samples, y: Any, name: str, weights: Any = None
    ) -> Targets:
        """Encode targets in the learned units."""
        values = self.standardize(self._table(samples, y, name))
        weights = samples.weights(None) if weights is None else weights
        return Targets.known(samples, values.astype(np.float32), weights).weighted()

    def standardize(self, values: np.ndarray) -> np.ndarray:
        """Undo `decode`."""
        centred = values.reshape(len(values), -1) - self.offset
        return centred / np.where(self.scale > 0, self.scale, np.inf)

    def loss_settings(self, training: Targets) -> dict[str, Any]:
        """Return the arguments of the criterion."""
        return {}

    def activate(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Return predictions in the unit and the shape of ``y``."""
        values = outputs * self.scale + self.offset
        return values[:, 0] if self.is_flat else values

    def explained(self, outputs: Any, column: int) -> Any:
        """Return one output in the unit of ``y``, from a tensor for one sample."""
        return outputs[column] * float(self.scale[column])

    def score(
        self, samples: Samples, y: Any, predicted: np.ndarray, sample_weight: Any
    ) -> float:
        """Return R² on the values that ``y`` has, averaged over its columns."""
        columns = (
            self._table(samples, y, "y").T,
            predicted.reshape(len(predicted), -1).T,
        )
        weights, scores = samples.weights(sample_weight), []
        for truth, guess in zip(*columns, strict=True):
            if (rows := ~np.isnan(truth)).any():
                scores.append(
                    r2_score(truth[rows], guess[rows], sample_weight=weights[rows])
                )
        return float(np.mean(scores))

    def _table(self, samples: Samples, y: Any, name: str) -> np.ndarray:
        values = read_outputs(y, samples, name)
        check_columns(y, values, self.names, len(self.offset), name)
        return values.reshape(len(values), -1)

    def _learn_units(self, y: Any, values: np.ndarray, weights: np.ndarray) -> None:
        self.is_flat, self.names = values.ndim == 1, column_names(y)
        values = values.reshape(len(values), -1)[weights > 0]
        if len(empty := np.flatnonzero(np.isnan(values).all(axis=0))):
            raise ValueError(
                f"Column {empty[0]} of y has no value in any row with a weight above "
                "zero. Drop the column, or give it some."
            )
        varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
        self.offset = np.nanmean(values, axis=0)
        self.scale = np.nanstd(values, axis=0) * varies
