"""The linear part of a regression, for targets in proportion to heavy-tailed inputs.

Scaling damps large values and message passing normalises degrees, so a network follows
such targets poorly. It learns the residuals of this sparse linear model instead.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._encoding.inputs import NodeInputs
from skgraph._encoding.scaling import learn_scaling, scaled
from skgraph._io.storage import stored_part
from skgraph._validation.samples import Nodes
from skgraph._validation.targets import Targets
from skgraph.graph._operators import mean_operator, sum_operator

_MIN_ROWS, _MAX_ROWS = 30, 4096
_MAX_FEATURES = 256
_MAX_TERMS = 8
_MARGIN = 0.8  # of the error on damped inputs
_ONES = -1  # stands for a constant feature, whose sums are degrees


@stored_part
@dataclass(frozen=True, eq=False)
class Trend:
    """A linear model on a few unscaled features, their aggregates, and degrees."""

    terms: dict[str, np.ndarray]
    """The columns that each aggregation is applied to."""
    coefficients: np.ndarray
    intercepts: np.ndarray
    residual_scales: np.ndarray

    @classmethod
    def learn(
        cls, training: Targets, inputs: NodeInputs, uses_graph: bool
    ) -> Self | None:
        """Return the model, or None where it would not help."""
        columns = inputs.numbers
        if columns is None:
            columns = np.arange(inputs.features.shape[1])
        has_units = "unit" in inputs.scaling or inputs.blocks is not None
        if not has_units or len(columns) > _MAX_FEATURES:
            columns = columns[:0]
        terms = {"own": columns}
        if uses_graph:
            terms |= {"mean": columns, "sum": np.append(columns, _ONES)}
            if training.samples.graph._facts["weighted"]:
                terms["weighted sum"] = terms["sum"]
        distinct = np.unique(training.samples.rows, return_index=True)[1]
        sample = training[np.random.default_rng(0).permutation(distinct)[:_MAX_ROWS]]
        design = _design(terms, sample.samples, inputs)
        if len(design) < _MIN_ROWS or not design.size:
            return None
        damped: Any = scaled(
            design, np.arange(len(design)), **learn_scaling(design, True)
        )
        damped = damped.toarray() if sparse.issparse(damped) else damped
        fits = [_fit(design, damped, y) for y in sample.values.T.astype(np.float64)]
        slopes, intercepts, scales = map(np.array, zip(*fits, strict=True))
        if not (is_used := slopes.any(axis=0)).any():
            return None
        masks = np.split(is_used, np.cumsum([len(c) for c in terms.values()]))
        used = {
            a: c[m] for (a, c), m in zip(terms.items(), masks, strict=False) if m.any()
        }
        return cls(used, slopes.T[is_used], intercepts, scales)

    def residuals(self, targets: Targets, inputs: NodeInputs) -> Targets:
        """Return what the model leaves of the targets, standardised."""
        values = targets.values - self.plus(0, targets.samples, inputs)
        return replace(
            targets, values=(values / self.residual_scales).astype(np.float32)
        )

    def plus(self, residuals: Any, nodes: Nodes, inputs: NodeInputs) -> np.ndarray:
        """Return the model's outputs with a network's residuals added."""
        linear = (
            _design(self.terms, nodes, inputs) @ self.coefficients + self.intercepts
        )
        return linear + residuals * self.residual_scales

    def effects(self, node: Nodes, inputs: NodeInputs, output: int) -> sparse.csr_array:
        """Return how far each feature of each node moves an output."""
        effects = sparse.csr_array(inputs.features.shape)
        slopes = iter(self.coefficients[:, output])
        for aggregation, columns in self.terms.items():
            weights = _weights(aggregation, node, inputs)
            sources = weights.indices
            for column, slope in zip(columns, slopes, strict=False):
                if column != _ONES:
                    values = _values(inputs, sources, np.array([column]))[:, 0]
                    if inputs.blocks is None:
                        values -= inputs.scaling["offset"][column]
                    places = sources, np.full_like(sources, column)
                    entries = slope * weights.data * values, places
                    effects += sparse.csr_array(entries, shape=effects.shape)
        return effects


def _design(
    terms: dict[str, np.ndarray], nodes: Nodes, inputs: NodeInputs
) -> np.ndarray:
    """Return each aggregation of its columns, concatenated."""
    parts = []
    for aggregation, columns in terms.items():
        weights = _weights(aggregation, nodes, inputs)
        places, sources = pd.factorize(weights.indices)
        arrays = weights.data, places, weights.indptr
        compact = sparse.csr_array(arrays, shape=(len(nodes.rows), len(sources)))
        parts.append(compact @ _values(inputs, sources, columns))
    return np.hstack(parts)


def _weights(aggregation: str, nodes: Nodes, inputs: NodeInputs) -> sparse.csr_array:
    """Return the weight that each of these nodes gives to each node's features."""
    graph, rows = nodes.graph, nodes.rows
    if aggregation == "own":
        parts = np.ones(len(rows)), rows, np.arange(len(rows) + 1)
        return sparse.csr_array(parts, shape=(len(rows), graph.n_nodes))
    if aggregation == "mean":
        return mean_operator(inputs.graph, nodes.direction, False)[rows]
    weights = sum_operator(graph, nodes.direction, False)[rows]
    return weights if aggregation == "weighted sum" else weights.sign()


def _values(inputs: NodeInputs, nodes: np.ndarray, columns: np.ndarray) -> np.ndarray:
    values = np.ones((len(nodes), len(columns)))
    values[:, columns != _ONES] = inputs.unscaled(nodes, columns[columns != _ONES])
    return values


def _fit(x: np.ndarray, damped: np.ndarray, y: np.ndarray) -> tuple[Any, float, float]:
    """Return the slopes, the intercept and the residuals' scale for one output."""
    slopes, known = np.zeros(x.shape[1]), ~np.isnan(y)
    if known.sum() < _MIN_ROWS:
        return slopes, 0.0, 1.0
    x, y = x[known], y[known]
    chosen, error = _forward_selection(x, y)
    if not chosen or error >= _MARGIN * _forward_selection(damped[known], y)[1]:
        return slopes, 0.0, 1.0
    x = x[:, chosen]
    slopes[chosen] = np.linalg.lstsq((x - x.mean(0)) / x.std(0), y)[0] / x.std(0)
    residuals = y - x @ slopes[chosen]
    return slopes, residuals.mean(), max(residuals.std(), 1e-6)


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
