"""The base of transformers whose signals may have missing values."""

from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, check_random_state

from skgraph._base.signals import SignalEstimator


class ReadingsTransformer(TransformerMixin, SignalEstimator):
    """A transformer for which NaN, or a masked entry, is a missing reading."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def own_random_state(seed: Any) -> np.random.RandomState:
    """Do as `check_random_state`, but leave the global stream alone for None."""
    return np.random.RandomState() if seed is None else check_random_state(seed)
