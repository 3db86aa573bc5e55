"""The base of estimators on signals that train no network."""

from typing import Any

import numpy as np

from skgraph._base.estimator import GraphEstimator
from skgraph._validation.signals import SignalParser


class SignalEstimator(GraphEstimator):
    """An estimator for which a row of ``X`` is a signal: one value for each node."""

    def _read_signals(self, X: Any, *, reset: bool) -> np.ndarray:
        """See `SignalParser.values`. ``reset`` fixes the graph, at fit."""
        if reset:
            self._parser = SignalParser.of(self.graph)
        return self._parser.values(self, X, reset=reset)
