"""Columns for a numeric target: a linear model, corrected by its residuals nearby.

Trees cannot subtract what the neighbours' features explain from their labels; these
columns do it for them (Jia and Benson, 2020). There is one model for each fold of the
ids, fitted without that fold. A node's columns all come from its own fold's model.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from skgraph._compiled.threads import limit_blas
from skgraph._io.storage import stored_part
from skgraph.features._labels import KnownLabels, id_keys
from skgraph.features._names import Column
from skgraph.features._relations import Path
from skgraph.features._walks import Walks

Inputs = Callable[[np.ndarray], np.ndarray]
"""Returns the inputs of the linear model for the nodes at some positions."""

_N_FOLDS = 5
_PENALTY = 10.0
_MOST_DEVIATIONS = 4
_MOST_ROWS = 50_000
_CHUNK = 4096


@stored_part
@dataclass(frozen=True, eq=False)
class LinearTrend:
    """Ridge regressions on standardised inputs, whose outliers are clipped."""

    offset: np.ndarray
    scale: np.ndarray
    coefficients: np.ndarray
    """A column for each fold."""
    intercepts: np.ndarray

    @classmethod
    def learn(cls, all_ids: pd.Index, labels: KnownLabels, inputs: Inputs) -> Self:
        """Fit to the labels. ``inputs`` takes positions among ``all_ids``."""
        every = slice(None, None, -(-len(labels.nodes) // _MOST_ROWS))
        ids, y = labels.nodes[every], labels.values[every, 0]
        x = inputs(all_ids.get_indexer(ids)).astype(np.float64)
        folds = _folds(id_keys(ids))
        masked = np.ma.masked_invalid(x)
        offset, spread = masked.mean(axis=0).filled(0), masked.std(axis=0).filled(0)
        # The means of a constant column differ by round-off.
        scale = np.where(spread > 1e-6 * np.abs(offset), spread, np.inf)
        trend = cls(offset, scale, np.zeros((len(scale), _N_FOLDS)), np.zeros(_N_FOLDS))
        x, penalty = trend._standardized(x), _PENALTY * np.eye(len(scale))
        with limit_blas(1):
            for fold in range(_N_FOLDS):
                if (rows := folds != fold).any():
                    center = x[rows].mean(axis=0)
                    z = x[rows] - center
                    found = np.linalg.solve(z.T @ z + penalty, z.T @ y[rows])
                    trend.coefficients[:, fold] = found
                    trend.intercepts[fold] = y[rows].mean() - center @ found
        return trend

    @staticmethod
    def describe(output: str, paths: list[Path]) -> list[Column]:
        """Return the names and origins of the `columns`."""
        return [Column(f"linear({output})", "linear", kind="label")] + [
            Column(output, kind="label").along(function, path)
            for function in ("residual", "corrected")
            for path in paths
        ]

    def columns(self, walks: Walks, labels: KnownLabels, inputs: Inputs) -> np.ndarray:
        """Return a row for each node of the type."""
        nodes = np.arange(len(walks.ids))
        predicted = np.empty((len(nodes), _N_FOLDS))
        with limit_blas(1):
            for chunk in gen_batches(len(nodes), _CHUNK):
                x = self._standardized(inputs(nodes[chunk]))
                predicted[chunk] = x @ self.coefficients + self.intercepts
        # Labels that the graph lacks get the last node's residual, and go unused.
        errors = labels.values - predicted[walks.ids.get_indexer(labels.nodes)]
        means = replace(labels, values=errors).means(walks)
        own = nodes, _folds(id_keys(walks.ids))
        linear = predicted[own][:, None].astype(np.float32)
        residuals = np.column_stack([linear[:, :0], *(block[own] for block in means)])
        return np.hstack([linear, residuals, linear + residuals])

    def _standardized(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # an infinite input over an infinite scale
            x = (x - self.offset) / self.scale
        return np.where(np.isnan(x), 0, x.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS))


def _folds(keys: np.ndarray) -> np.ndarray:
    return (keys >> np.uint64(32)).astype(np.int64) % _N_FOLDS
