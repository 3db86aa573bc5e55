"""The effects on boosted trees or a linear model behind `NeighborhoodFeatures`."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from skgraph._compiled.threads import limit_threads
from skgraph.neural._explanation.effects import Effects, adding_up
from skgraph.neural._explanation.origins import Origins
from skgraph.neural._explanation.question import Question
from skgraph.neural._explanation.shapley import LinearShapley, TreeShapley

_N_POINTS = 32
_NOISE = 0.1  # of the variance of y; a smaller change tells little about a slope


def tabular_effects(
    member: Any, question: Question, columns: np.ndarray
) -> list[Effects]:
    """Explain one output for each row, of a `TabularModel`."""
    model, encoder, features = member.model, member.encoder, member.features
    x = question.ask(features.transform)
    shapley = TreeShapley.of(model) if hasattr(model, "roots") else LinearShapley(model)
    with limit_threads(features.n_jobs):
        outputs, base = model(x), np.tile(shapley.base, (len(x), 1))
        by_input = shapley(x, _slopes(encoder, base, outputs, columns))
    ends = (_explained(encoder, values, columns) for values in (outputs, base))
    origins, found = Origins(features), []
    if features._static and features._static.trend:
        _pass_back(features._static, origins, x, by_input, question.nodes.node_type)
    names = origins.names(question.nodes.graph)
    for place, prediction, start, row in zip(
        question.places, *ends, by_input, strict=True
    ):
        effects = adding_up(row, prediction - start)
        by_node = partial(origins.by_node, place, effects)
        found.append(Effects(prediction, start, by_node, pd.Series(effects, names)))
    return found


def _pass_back(
    static: Any, origins: Origins, x: np.ndarray, effects: np.ndarray, node_type: Any
) -> None:
    """Hand the effects of the columns of a `LinearTrend` on to the inputs of that."""
    trend, blocks = static.trend, static._blocks(node_type)
    starts = np.cumsum([0, *(len(block.columns) for block in blocks)])
    # Of each block it reads the means, and last the degrees, which are left out here.
    pairs = zip(starts, blocks, strict=False)
    inputs = np.concatenate([start + np.arange(len(b.inputs)) for start, b in pairs])
    values = np.full((len(x), len(trend.scale)), np.nan)
    values[:, : len(inputs)] = x[:, inputs]
    terms = (trend._standardized(values) * trend.coefficients.mean(1))[:, : len(inputs)]
    functions = np.array([column.function for column in origins.columns])
    linear, noise = (
        x[:, functions == "linear"][:, 0],
        _NOISE * static.labels.values.var(),
    )
    for k in np.flatnonzero(np.isin(functions, ["linear", "corrected"])):
        residuals = np.nan_to_num(x[:, k] - linear)
        for row, parts in zip(effects, np.c_[terms, residuals], strict=True):
            slope = row[k] * parts.sum() / (parts.sum() ** 2 + noise or 1)
            shares = adding_up(slope * parts, row[k])[:-1]
            row[inputs] += shares
            row[k] -= shares.sum()


def _explained(encoder: Any, outputs: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return each row's chosen output, in logits or in the unit of ``y``."""
    is_chosen = columns[:, None] == np.arange(outputs.shape[1])
    chosen = outputs[is_chosen]
    if encoder.task == "numbers":
        return chosen * encoder.scale[columns] + encoder.offset[columns]
    if encoder.task == "labels":
        return chosen
    return chosen - logsumexp(np.where(is_chosen, -np.inf, outputs), axis=1)


def _slopes(
    encoder: Any, start: np.ndarray, end: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Return the mean gradient of `_explained` between two outputs for each row."""
    is_chosen = columns[:, None] == np.arange(end.shape[1])
    if encoder.task != "classes":
        return is_chosen * (encoder.scale if encoder.task == "numbers" else 1.0)
    slopes = is_chosen.astype(np.float64)
    for share in (np.arange(_N_POINTS) + 0.5) / _N_POINTS:
        others = np.where(is_chosen, -np.inf, start + share * (end - start))
        slopes -= softmax(others, axis=1) / _N_POINTS
    return slopes
