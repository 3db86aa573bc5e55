"""The linear part of a regression, for targets in proportion to heavy-tailed inputs.

Scaling damps large values and message passing normalises degrees, so a network follows
such targets poorly. It learns the residuals of this sparse linear model instead.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._encoding.scaling import Matrix, learn_scaling, scaled
from skgraph.graph import Graph
from skgraph.graph._operators import mean_operator, sum_operator
from skgraph.graph._weighting import reweighted

_MIN_ROWS, _MAX_ROWS = 30, 4096
_MAX_FEATURES = 256
_MAX_TERMS = 8
_MARGIN = 0.8  # of the error on damped inputs
_ONES = -1  # stands for a constant feature, whose sums are degrees


@dataclass(frozen=True)
class Inputs:
    """A graph and its features before scaling."""

    graph: Graph
    direction: str
    weighting: dict[str, float] | None
    features: Matrix

    def weights(self, aggregation: str, rows: np.ndarray) -> sparse.csr_array:
        """Return the weight that each of these nodes gives to each node's features."""
        graph, direction = self.graph, self.direction
        if aggregation == "own":
            parts = np.ones(len(rows)), rows, np.arange(len(rows) + 1)
            return sparse.csr_array(parts, shape=(len(rows), graph.n_nodes))
        if aggregation == "mean":
            return mean_operator(reweighted(graph, self.weighting), direction, False)[
                rows
            ]
        weights = sum_operator(graph, direction, False)[rows]
        return weights if aggregation == "weighted sum" else weights.sign()

    def values(self, nodes: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return some features of some nodes."""
        values = np.ones((len(nodes), len(columns)))
        part: Any = self.features[np.ix_(nodes, columns[columns != _ONES])]
        values[:, columns != _ONES] = part.toarray() if sparse.issparse(part) else part
        return values

    def design(self, terms: dict[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
        """Return each aggregation of its columns, concatenated."""
        parts = []
        for aggregation, columns in terms.items():
            weights = self.weights(aggregation, rows)
            places, nodes = pd.factorize(weights.indices)
            arrays = weights.data, places, weights.indptr
            compact = sparse.csr_array(arrays, shape=(len(rows), len(nodes)))
            parts.append(compact @ self.values(nodes, columns))
        return np.hstack(parts)


def learn_trend(
    inputs: Inputs, rows: np.ndarray, y: np.ndarray, is_damped: bool, uses_graph: bool
) -> dict[str, Any] | None:
    """Return the stored form of the model, or None where it would not help."""
    width = inputs.features.shape[1]
    columns = np.arange(width if is_damped and width <= _MAX_FEATURES else 0)
    terms = {"own": columns}
    if uses_graph:
        terms |= {"mean": columns, "sum": np.append(columns, _ONES)}
        if inputs.graph._facts["weighted"]:
            terms["weighted sum"] = terms["sum"]
    sample = np.unique(rows, return_index=True)[1]
    sample = np.random.default_rng(0).permutation(sample)[:_MAX_ROWS]
    design = inputs.design(terms, rows[sample])
    if len(sample) < _MIN_ROWS or not design.size:
        return None
    damped: Any = scaled(design, np.arange(len(design)), **learn_scaling(design, True))
    damped = damped.toarray() if sparse.issparse(damped) else damped
    coefficients = np.zeros((design.shape[1], y.shape[1]))
    intercepts, scales = np.zeros(y.shape[1]), np.ones(y.shape[1])
    for output, target in enumerate(y[sample].T.astype(np.float64)):
        known = ~np.isnan(target)
        if known.sum() < _MIN_ROWS:
            continue
        x, target = design[known], target[known]
        chosen, error = _forward_selection(x, target)
        if chosen and error < _MARGIN * _forward_selection(damped[known], target)[1]:
            x = x[:, chosen]
            slopes = np.linalg.lstsq((x - x.mean(0)) / x.std(0), target)[0] / x.std(0)
            coefficients[chosen, output] = slopes
            residuals = target - x @ slopes
            intercepts[output] = residuals.mean()
            scales[output] = max(residuals.std(), 1e-6)
    is_used = coefficients.any(axis=1)
    if not is_used.any():
        return None
    masks = np.split(is_used, np.cumsum([len(c) for c in terms.values()]))
    used = {a: c[mask] for (a, c), mask in zip(terms.items(), masks, strict=False)}
    return {
        "terms": {name: columns for name, columns in used.items() if len(columns)},
        "coefficients": coefficients[is_used],
        "intercepts": intercepts,
        "residual_scales": scales,
    }


def trend_at(trend: dict[str, Any], inputs: Inputs, rows: np.ndarray) -> np.ndarray:
    """Return the linear model's outputs for some nodes."""
    design = inputs.design(trend["terms"], rows)
    return design @ trend["coefficients"] + trend["intercepts"]


def trend_effects(
    trend: dict[str, Any], inputs: Inputs, row: int, output: int, usual: np.ndarray
) -> sparse.csr_array:
    """Return how far each feature of each node moves an output, against the usual."""
    effects = sparse.csr_array(inputs.features.shape)
    slopes = iter(trend["coefficients"][:, output])
    for aggregation, columns in trend["terms"].items():
        weights = inputs.weights(aggregation, np.array([row]))
        nodes = weights.indices
        for column, slope in zip(columns, slopes, strict=False):
            if column != _ONES:
                values = inputs.values(nodes, np.array([column]))[:, 0] - usual[column]
                entries = (
                    slope * weights.data * values,
                    (nodes, np.full_like(nodes, column)),
                )
                effects += sparse.csr_array(entries, shape=effects.shape)
    return effects


def _forward_selection(x: np.ndarray, y: np.ndarray) -> tuple[list[int], float]:
    """Add columns while they cut the leave-one-out error; return them, and that."""
    n_rows, n_columns = x.shape
    sizes = np.linalg.norm(x, axis=0)
    x = (x - x.mean(axis=0, dtype=np.float64)) / np.where(sizes, sizes, 1)
    residuals, leverages = y - y.mean(), np.full(n_rows, 1 / n_rows)
    chosen: list[int] = []
    error = np.mean(residuals**2)
    # The best of so many columns of noise gains about this much.
    needed = 1 - max(0.02, 3 * np.log(1 + n_columns) / n_rows)
    while len(chosen) < _MAX_TERMS and error > 1e-10:
        norms = np.linalg.norm(x, axis=0)
        best = int(
            np.argmax(abs(residuals @ x) / np.where(norms > 1e-5, norms, np.inf))
        )
        if norms[best] <= 1e-5:
            break
        unit = x[:, best] / norms[best]
        left, leverages = residuals - unit * (unit @ residuals), leverages + unit**2
        new_error = np.mean((left / (1 - leverages).clip(1e-9)) ** 2)
        if new_error > needed * error:
            break
        chosen.append(best)
        residuals, error = left, new_error
        x -= np.outer(unit, unit @ x)
    return chosen, float(error)
