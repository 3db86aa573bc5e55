"""What ``y`` means when it holds numbers, or several labels for each node."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array

from skgraph._compiled.bounds import checked, checked_copy
from skgraph._validation.samples import Samples


def shape_of(y: Any) -> tuple[int, ...]:
    """Return the shape of any container, even of a ragged list."""
    return y.shape if hasattr(y, "shape") else np.asarray(y, dtype=object).shape


def has_several_columns(y: Any) -> bool:
    """Tell whether ``y`` is a table, and not one value for each row."""
    return len(shape := shape_of(y)) == 2 and shape[1] > 1


def column_names(y: Any) -> list[Any] | None:
    """Return the names of the outputs, if ``y`` has any."""
    if isinstance(y, pd.Series):
        return None if y.name is None else [y.name]
    return list(y.columns) if hasattr(y, "columns") else None


def read_outputs(y: Any, samples: Samples, name: str) -> np.ndarray:
    """Return float64 values with a row for each row of ``X``, and NaN where missing."""
    samples.check_y(y, name)
    if sparse.issparse(y):
        y = checked_copy(y, name).toarray()
    elif isinstance(y, np.ma.MaskedArray):
        y = np.ma.filled(y.astype(float), np.nan)
    values: Any = np.asarray(y)
    if values.dtype.kind in "mM":
        raise ValueError(
            f"{name} holds dates or durations. Turn them into numbers, as in "
            "(y - y.min()) / pd.Timedelta(days=1)."
        )
    if values.dtype == object:
        values = np.where(pd.isna(values), np.nan, values)
    try:
        options = {"ensure_2d": False, "ensure_all_finite": "allow-nan"}
        values = check_array(values, dtype=np.float64, input_name=name, **options)
    except ValueError as error:
        raise ValueError(
            f"{name} must hold finite numbers, with NaN or None where there is none: "
            f"{error} Convert it, as with pd.to_numeric(y, errors='coerce')."
        ) from error
    samples.check_length(values, name)
    if np.isnan(values).all():
        raise ValueError(f"No row of {name} has a value. Give at least one.")
    return values


def read_indicators(y: Any, samples: Samples, name: str, marker: Any) -> np.ndarray:
    """Return a column of zeros and ones for each label, and NaN where missing."""
    remedy = (
        f"{name} has several columns, so each must be a label with 0 or 1 in a row, or "
        "NaN where that is unknown. Use MultiLabelBinarizer from sklearn.preprocessing "
        "on lists of labels, unlabeled=-1 if -1 marks missing values, or one model a "
        "column."
    )
    y = checked(y, name)  # or its refusal would pass for one of the values
    try:
        values = read_outputs(y, samples, name)
    except ValueError as error:
        raise ValueError(remedy) if error.__cause__ else error from None
    if not isinstance(marker, str | None):
        values = np.where(values == marker, np.nan, values)
    if not ((values == 0) | (values == 1) | np.isnan(values)).all():
        raise ValueError(remedy)
    return values


def check_columns(
    y: Any, values: np.ndarray, known: Any, count: int, name: str
) -> None:
    """Refuse other outputs than ``count``, or than the ``known`` names, if any."""
    names = column_names(y) if count > 1 else None
    found = values.reshape(len(values), -1).shape[1]
    if found != count or (None not in (names, known) and names != known):
        raise ValueError(
            f"{name} has the outputs {names or found}, but fit saw {known or count}. "
            "Pass the same columns in the same order."
        )
