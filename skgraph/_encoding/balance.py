"""Scaling a table in which categories, text or indicators stand beside numbers."""

from typing import Any

import numpy as np

from skgraph._encoding.pieces import Matrix
from skgraph._encoding.scaling import learn_scaling
from skgraph._encoding.tables import TableEncoder

# Values of at most 1 stay in proportion under arcsinh(x / _UNIT).
_UNIT = 16.0
_DENSE_VARIANCE = 2.0  # as `learn_scaling` gives a dense column
# A category or word in so few rows, by count and by share, is halved.
_RARE_COUNT, _RARE_SHARE = 50, 0.025


def number_outputs(encoder: TableEncoder) -> np.ndarray:
    """Return the positions of the outputs that are no category, word or indicator."""
    return np.flatnonzero(~encoder.columns.is_of("category", "text"))


def learn_balanced_scaling(encoder: TableEncoder, features: Any) -> dict[str, Any]:
    """Return the arguments for `scaled`, under which each column weighs the same.

    Numbers are scaled as they would be alone. A column of categories or text gives
    rows of length 1, however many outputs it has, and gets the weight of one number.
    Its rare outputs are shrunk, since a network would memorise their rows.
    All indicators of missing values together get at most a quarter of the numbers'.
    """
    n_rows, width = features.shape
    offset, unit = np.zeros(width), np.full(width, _UNIT)
    counts = np.asarray((features != 0).sum(axis=0))
    prior = min(_RARE_COUNT, _RARE_SHARE * n_rows)
    gain = unit * np.sqrt(_DENSE_VARIANCE) * counts / (counts + prior)
    if len(numbers := number_outputs(encoder)):
        block: Matrix = features[:, numbers]
        own = learn_scaling(block, True, allows_unit_rows=False)
        offset[numbers], unit[numbers] = own["offset"], own["unit"]
        gain[numbers] = own["gain"]
    if n_indicators := len(encoder.indicated):
        per_row = features[:, width - n_indicators :].sum() / n_rows
        allowed = max(_DENSE_VARIANCE * np.count_nonzero(offset), 1) / 4
        gain[-n_indicators:] = _UNIT * np.sqrt(min(allowed / per_row, 1))
    scaling = learn_scaling(features, False)
    return scaling | {"offset": offset, "unit": unit, "gain": gain}
