"""The base of transformers whose signals may have gaps."""

from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from skgraph._base.signals import SignalEstimator


class ReadingsTransformer(TransformerMixin, SignalEstimator):
    """A transformer for which NaN, or a masked entry, is a missing reading."""

    def _read_signals(self, X: Any, *, reset: bool, name: str = "X") -> np.ndarray:
        # netCDF files give masked arrays, with a code such as -999 under the mask.
        if isinstance(X, np.ma.MaskedArray):
            X = np.where(X.mask, np.nan, X.data)
        return super()._read_signals(X, reset=reset, name=name)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
