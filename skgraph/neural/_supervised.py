"""Training a network on nodes with known outputs."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted
from skorch.callbacks import EarlyStopping

from skgraph._base.nodes import Nodes
from skgraph._base.sklearn_private import Interval
from skgraph.neural._estimator import AUTO, COUNT, NetworkEstimator
from skgraph.nn._data import labelled

_FULL_BATCH_EPOCHS = 200
_SAMPLED_STEPS = 2000


@dataclass(frozen=True)
class Targets:
    """Nodes with their known outputs, and how much each counts in the loss."""

    nodes: Nodes
    values: np.ndarray
    weights: np.ndarray

    def __getitem__(self, keep: np.ndarray) -> "Targets":
        nodes = Nodes(self.nodes.graph, self.nodes.rows[keep], self.nodes.direction)
        return Targets(nodes, self.values[keep], self.weights[keep])

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.nodes.rows, self.values, self.weights


@dataclass(kw_only=True, repr=False, eq=False)
class SupervisedNetwork(NetworkEstimator):
    """A network whose last layer predicts ``y``. `GNNClassifier` has the docs."""

    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    patience: int = 50

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NetworkEstimator._parameter_constraints,
        "early_stopping": ["boolean", AUTO],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "patience": [COUNT],
    }

    def transform(self, X: Any) -> np.ndarray:
        """Return the last hidden layer for each row of ``X``.

        A network of one layer has no hidden one, and returns its output.

        Returns
        -------
        ndarray of shape (n_rows, hidden_units), float32
        """
        check_is_fitted(self)
        n_layers = len(self._architecture["widths"]) - 1
        return self._forward(self._read_nodes(X, reset=False), max(n_layers - 1, 1))

    @property
    def _n_features_out(self) -> int:
        return self._architecture["widths"][1]

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._forward(self._read_nodes(X, reset=False))

    def _train(
        self, training: Targets, validation: Targets | None, n_outputs: int
    ) -> None:
        """Build the net and train it."""
        nodes, is_fresh = training.nodes, not self._is_resuming()
        features = self._training_features(nodes.graph)
        stopper = EarlyStopping(
            patience=self.patience, threshold=0, load_best=True, sink=_say_nothing
        )
        stops = validation is not None and bool(self.early_stopping)
        with self._training():
            self._build_net(
                self._describe(features.shape[1], n_outputs),
                self._auto_decay(len(pd.unique(nodes.rows)), n_outputs),
                [("patience", stopper)] * stops,
            )
            network = self.net_.module_
            if is_fresh and network.is_linear:  # convex: a random start only delays
                for parameter in network.parameters():
                    torch.nn.init.zeros_(parameter)

            # Batch normalisation takes its statistics from all nodes.
            prune = not network.mixes_rows
            batcher = self._batcher(nodes, features, training=True)
            rows = nodes.rows if prune else None
            sampling = self._choose_sampling(batcher, features, rows)
            held_out = None
            if validation is not None:
                other = validation.nodes.graph
                seen = features if other is nodes.graph else self._features(other)
                checker = self._batcher(validation.nodes, seen)
                held_out = labelled(checker, *validation.arrays, sampling)
            data = labelled(batcher, *training.arrays, sampling, prune=prune)
            epochs = np.clip(_SAMPLED_STEPS // data.n_steps, 3, _FULL_BATCH_EPOCHS)
            self._run(data, held_out, int(epochs))
        self.best_epoch_ = stopper.best_epoch_ if stops else None

    def _auto_decay(self, n_labels: int, n_outputs: int) -> float:
        # A prior that labels outweigh as they grow in number. With few labels or
        # many classes, one that strong would drive all weights to zero.
        decay = min(0.5 / n_labels, 5e-5 * n_labels, 0.03 / n_outputs)
        needs_large_weights = self._learns_nodes or self.n_layers == 1
        return decay / 10 if needs_large_weights else decay


def _say_nothing(message: str) -> None:
    """Take the messages of skorch's early stopping, which would break the bar."""
