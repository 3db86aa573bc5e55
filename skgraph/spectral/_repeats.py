"""Sparing a search the same embedding in every fold.

An embedding of a given graph does not depend on which nodes a fold lists. From the
second fit in a row with equal settings, it is kept for as long as the graph lives, so
a single fit holds nothing back.
"""

from collections.abc import Callable
from copy import deepcopy
from numbers import Number
from typing import Any, TypeVar

from skgraph.graph._cache import kept_for

_Result = TypeVar("_Result")


def unless_repeated(
    model: Any,
    compute: Callable[[], _Result],
    is_worth_keeping: Callable[[_Result], bool] = lambda result: True,
) -> _Result:
    """Return ``compute()``, which depends on the model's parameters and graph alone."""
    settings = model.get_params(deep=False) | {"graph": None}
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
