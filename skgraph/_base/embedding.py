"""The base of embedders whose result is a table of vectors."""

from collections.abc import Callable
from copy import deepcopy
from numbers import Number
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from skgraph._base.estimator import check_fitted
from skgraph._base.lookup import NodeLookup
from skgraph._base.similar import MostSimilarMixin
from skgraph._typing import MatrixLike
from skgraph.graph._cache import kept_for

_Result = TypeVar("_Result")


class NodeEmbedding(
    MostSimilarMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, NodeLookup
):
    """A transformer whose ``fit`` leaves a vector per node in ``embedding_``."""

    embedding_: np.ndarray

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Return the vectors of the rows of ``X``: (n_samples, n_components)."""
        check_fitted(self)
        return self._look_up(X, self.embedding_, default=0.0)

    def _node_vectors(self) -> tuple[pd.Index, np.ndarray]:
        own = self.graph_._node_set(self._parser.node_type)
        if len(self.graph_.node_types) == 1:
            return self.nodes_, self.embedding_
        return own.ids, self.embedding_[own.start : own.stop]

    def _place_nodes(self) -> None:
        self.embedding_ = self._carry_over(self.embedding_, 0.0)

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]


def unless_repeated(
    model: Any,
    compute: Callable[[], _Result],
    is_worth_keeping: Callable[[_Result], bool] = lambda result: True,
) -> _Result:
    """Return ``compute()``, which depends on the model's parameters and graph alone.

    That spares a search the same embedding in every fold. From the second fit in a row
    with equal settings it is kept while the graph lives, so one fit holds nothing back.
    """
    settings = model.get_params(deep=False) | {"graph": None, "node_type": None}
    # Unlike a RandomState, these mean the same on each call.
    are_plain = all(isinstance(v, Number | str | None) for v in settings.values())
    is_whole = model.form_ in ("ids", "matrix")
    if not (are_plain and is_whole) or model.random_state is None:
        return compute()
    # By class: the last settings, and their result or None.
    fits: dict[Any, Any] = kept_for(model.graph_)
    last_settings, result = fits.get(type(model), (None, None))
    if settings != last_settings:
        fits[type(model)] = settings, None
        return compute()
    if result is None:
        result = compute()
        fits[type(model)] = settings, result if is_worth_keeping(result) else None
    return deepcopy(result)
