"""What a network makes of numbers, whether its rows are nodes or graphs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score

from skgraph._base.labels import read_weights
from skgraph._base.nodes import NodeEstimator, Nodes
from skgraph._training.net import RegressorNet
from skgraph._validation.outputs import check_columns, column_names, read_outputs
from skgraph._validation.targets import Targets


class Regression(MultiOutputMixin, RegressorMixin, NodeEstimator):
    """Gives a `Supervised` network standardised numbers to predict."""

    _is_resuming: Callable[[], bool]
    _predictions: Callable[[Any], np.ndarray]
    _net_class = RegressorNet

    def predict(self, X: Any) -> np.ndarray:
        """Return a number for each row of ``X``, or a row of them if ``y`` had rows."""
        values = self._predictions(X) * self._y_scale + self._y_offset
        return values[:, 0] if self._y_is_flat else values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² on the values that ``y`` has, averaged over its columns."""
        predicted = self.predict(X)
        nodes = self._scored_nodes(X, len(predicted))
        columns = (
            self._read_table_y(y, nodes, "y").T,
            predicted.reshape(len(predicted), -1).T,
        )
        weights, scores = read_weights(sample_weight, nodes), []
        for truth, guess in zip(*columns, strict=True):
            if (rows := ~np.isnan(truth)).any():
                scores.append(
                    r2_score(truth[rows], guess[rows], sample_weight=weights[rows])
                )
        return float(np.mean(scores))

    def _read_targets(
        self, y: Any, nodes: Nodes, weights: np.ndarray, name: str
    ) -> Targets:
        if name == "y" and not self._is_resuming():
            self._learn_units(y, read_outputs(y, nodes, name), weights)
        values = self._read_table_y(y, nodes, name) - self._y_offset
        values /= np.where(self._y_scale > 0, self._y_scale, np.inf)
        return Targets.known(nodes, values.astype(np.float32), weights).weighted()

    def _read_table_y(self, y: Any, nodes: Nodes, name: str) -> np.ndarray:
        values = read_outputs(y, nodes, name)
        check_columns(y, values, self._y_names, self.n_outputs_, name)
        return values.reshape(len(values), -1)

    def _learn_units(self, y: Any, values: np.ndarray, weights: np.ndarray) -> None:
        self._y_is_flat = values.ndim == 1
        self._y_names = column_names(y)
        values = values.reshape(len(values), -1)
        self.n_outputs_ = values.shape[1]
        values = values[weights > 0]
        if len(empty := np.flatnonzero(np.isnan(values).all(axis=0))):
            raise ValueError(
                f"Column {empty[0]} of y has no value in any row with a weight above "
                "zero. Drop the column, or give it some."
            )
        self._y_offset = np.nanmean(values, axis=0)
        varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
        self._y_scale = (
            np.nanstd(values, axis=0) * varies
        )  # a constant is kept as it is

    def _output_names(self) -> list[Any]:
        return self._y_names or list(range(self.n_outputs_))

    def _explained(self, output: Any, column: int) -> Any:
        return output[column] * float(self._y_scale[column])
