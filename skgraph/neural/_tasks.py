"""What a network that predicts ``y`` asks of its task: classes, or numbers."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from skgraph._base.labels import read_weights
from skgraph._base.nodes import Nodes
from skgraph._validation.targets import Targets
from skgraph.neural._stopping import StopsEarly


class Supervised(StopsEarly):
    """A network on nodes or on graphs. `Classification` or `Regression` goes first."""

    def _given_targets(
        self, nodes: Nodes, y: Any, sample_weight: Any = None, name: str = "y"
    ) -> Targets:
        """Return the rows that count. ``name`` is "y" for those trained on."""
        return self._read_targets(y, nodes, read_weights(sample_weight, nodes), name)

    def _read_targets(
        self, y: Any, nodes: Nodes, weights: np.ndarray, name: str
    ) -> Targets:
        raise NotImplementedError

    def _output_names(self) -> list[Hashable]:
        raise NotImplementedError

    def _explained(self, output: Any, column: int) -> Any:
        """Return the number that an explanation shares out, from a row's output."""
        raise NotImplementedError

    def _link(self, outputs: np.ndarray) -> np.ndarray:
        """Turn the network's outputs into predictions."""
        return outputs

    def _net_settings(self, training: Targets) -> dict[str, Any]:
        return {}
