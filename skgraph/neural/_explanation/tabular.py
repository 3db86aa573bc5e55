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
    names = origins.names(question.nodes.graph)
    for place, prediction, start, row in zip(
        question.places, *ends, by_input, strict=True
    ):
        effects = adding_up(row, prediction - start)
        by_node = partial(origins.by_node, place, effects)
        found.append(Effects(prediction, start, by_node, pd.Series(effects, names)))
    return found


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
