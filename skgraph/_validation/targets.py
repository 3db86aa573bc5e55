"""The nodes whose outputs are known."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_class_weight

from skgraph._base.labels import check_label_weights
from skgraph._base.nodes import Nodes


@dataclass(frozen=True)
class Targets:
    """Nodes with their known outputs, and how much each counts in the loss."""

    nodes: Nodes
    values: np.ndarray
    """A class code for each row, or a row of floats with NaN for the gaps."""
    weights: np.ndarray
    places: np.ndarray
    """Which rows of ``X`` these are."""

    @classmethod
    def known(cls, nodes: Nodes, values: np.ndarray, weights: np.ndarray) -> "Targets":
        """Take the rows of ``X`` that have an output."""
        has_one = values >= 0 if values.ndim == 1 else ~np.isnan(values).all(axis=1)
        return cls(nodes, values, weights, np.arange(len(values)))[has_one]

    def __getitem__(self, keep: np.ndarray) -> "Targets":
        nodes = replace(self.nodes, rows=self.nodes.rows[keep], ids=None, index=None)
        return Targets(nodes, self.values[keep], self.weights[keep], self.places[keep])

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.nodes.rows, self.values, self.weights

    def weighted(self, factors: np.ndarray | float = 1.0) -> "Targets":
        """Multiply the weights, and leave out the rows that then count for nothing."""
        weights = self.weights * factors
        check_label_weights(weights)
        return replace(self, weights=weights)[weights > 0]

    def class_factors(self, class_weight: Any, classes: np.ndarray) -> np.ndarray:
        """Return what ``class_weight`` comes to for each class, given these rows."""
        if class_weight != "balanced":
            labels = classes[self.values]
            return compute_class_weight(class_weight, classes=classes, y=labels)
        totals = np.bincount(self.values, self.weights, len(classes))
        return 1 / np.where(totals > 0, totals, np.inf)

    def by_node(self, n_outputs: int) -> tuple[pd.Index, np.ndarray, np.ndarray]:
        """Merge repeats: return ids, their rows of outputs, and weights around 1."""
        values, rows = self.values, self.nodes.rows
        if values.ndim == 1:
            values = values[:, None] == np.arange(n_outputs)
        means = pd.DataFrame(values).groupby(rows).mean()
        weights = np.bincount(rows, self.weights)[means.index]
        ids = self.nodes.graph.nodes[means.index]
        return ids, means.to_numpy(np.float32), (weights / weights.mean()).clip(1e-12)

    def hold_out(self, fraction: float, seed: int) -> np.ndarray:
        """Mark a share of each class's nodes, if any, leaving each at least one."""
        rows, values = self.nodes.rows, self.values
        nodes, first = np.unique(rows, return_index=True)
        classes = values[first] if values.ndim == 1 else np.zeros(len(nodes))
        generator, chosen = np.random.default_rng(seed), []
        for code in np.unique(classes):
            members = generator.permutation(nodes[classes == code])
            count = max(round(fraction * len(members)), 1)
            chosen.append(members[: min(count, len(members) - 1)])
        is_held_out = np.isin(rows, np.concatenate(chosen))
        if not is_held_out.any():
            raise ValueError(
                "Validation needs labels to hold out, but no class has two. Pass X_val "
                "and y_val, or use an estimator with early_stopping=False."
            )
        return is_held_out
