"""Correct and smooth (Huang et al., 2021): spreading errors, and then labels."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from skgraph._io.storage import stored_part
from skgraph._validation.targets import Targets
from skgraph.graph import Graph
from skgraph.graph._operators import mean_operator
from skgraph.graph._recognition import has_most, some_edges
from skgraph.graph._types.node_sets import NodeSet
from skgraph.nn._ops.sparse import SparseMatrix, on_device, propagate

_STRENGTH = 0.8
_TOLERANCE = 1e-3
# An error counts half at a node whose walks end on a label this often, over 1 - alpha.
_DOUBT = 0.1


@stored_part
@dataclass(frozen=True, eq=False)
class Smoother:
    """The known outputs of some nodes, and how far they spread."""

    nodes: pd.Index
    outputs: np.ndarray
    """A row for each, with NaN for missing values."""
    weights: np.ndarray
    """How much each counts, where other nodes count 1."""
    strength: float
    edges: pd.DataFrame | None = None
    """Some edges by which to know the graph again; format 1 stored none."""
    is_optional: bool = False
    """Whether ``"auto"`` chose it, so that the network may do without."""
    is_active: bool = True

    @classmethod
    def of(
        cls, known: Targets, n_outputs: int, strength: Any, is_optional: bool
    ) -> Self:
        """Merge the repeats among the targets."""
        graph, rows, values = known.samples.graph, known.samples.rows, known.values
        if values.ndim == 1:
            values = values[:, None] == np.arange(n_outputs)
        means = pd.DataFrame(values).groupby(rows).mean()
        weights = np.bincount(rows, known.weights)[means.index]
        own = graph._node_set(known.samples.node_type)
        return cls(
            own.ids[means.index - own.start],
            means.to_numpy(np.float32),
            (weights / weights.mean()).clip(1e-12),
            _STRENGTH if strength == 1 else float(strength),
            some_edges(graph),
            is_optional,
        )

    def moved_to(self, graph: Graph) -> Self:
        """The outputs count on a later state of their graph, and on no other."""
        is_active = has_most(graph, self.edges)
        if not (is_active or self.is_optional):
            raise ValueError(
                "correct_and_smooth spreads the known targets of the fitted graph, and "
                "the new one lacks most of its edges. Fit the model there instead: "
                "clone(model).set_params(graph=new_graph).fit(X, y)."
            )
        return replace(self, is_active=is_active)

    def __call__(
        self,
        graph: Graph,
        own: NodeSet,
        direction: str,
        predicted: np.ndarray,
        smooth: bool,
    ) -> np.ndarray:
        """Correct what is predicted for one type; with ``smooth``, average it too."""
        rows, alpha = own.ids.get_indexer(self.nodes), self.strength
        rows, truth, weights = (
            a[rows >= 0] for a in (rows, self.outputs, self.weights)
        )
        operator = mean_operator(graph, direction, True)
        spread = partial(_spread, on_device(operator, torch.device("cpu")), own, alpha)
        is_known = np.zeros(predicted.shape, dtype=bool)
        is_known[rows] = ~np.isnan(truth)
        known = np.zeros_like(predicted)
        known[rows] = np.nan_to_num(truth)

        counts = np.ones_like(predicted)
        counts[rows] = weights[:, None]

        # Each node takes the mean error of the labels near it, damped if those are far.
        errors = spread(counts * np.where(is_known, known - predicted, 0))
        nearness = spread(counts * is_known) + (1 - alpha) * _DOUBT
        corrected = np.where(is_known, known, predicted + errors / nearness)
        if not smooth:
            return corrected
        return spread(counts * corrected.clip(0, 1)) / spread(counts)


def _spread(
    operator: SparseMatrix, own: NodeSet, alpha: float, values: np.ndarray
) -> np.ndarray:
    """Average over walks that go on with probability ``alpha`` at each step."""
    x = torch.zeros((operator.shape[0], values.shape[1]), dtype=torch.float32)
    x[own.start : own.stop] = torch.tensor(values)
    restart = (1 - alpha) * x
    for _ in range(int(np.log(_TOLERANCE) / np.log(alpha)) + 1):
        x = propagate(operator, x, factor=alpha, plus=restart)
    return x[own.start : own.stop].numpy()
