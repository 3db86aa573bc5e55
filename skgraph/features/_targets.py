"""What ``y`` holds, and the columns of numbers that stand for it."""

from typing import Any

import numpy as np
import pandas as pd

from skgraph._validation.classes import ClassEncoder
from skgraph._validation.labels import as_labels, has_label, narrowed
from skgraph._validation.outputs import (
    column_names,
    has_several_columns,
    read_indicators,
    read_outputs,
)
from skgraph._validation.samples import Samples
from skgraph.graph._convert.ids import examples

TARGET_TYPES = frozenset({"auto", "binary", "multiclass", "multilabel", "continuous"})

_MOST_COLUMNS = 64
_SURELY_CLASSES = 20


def read_target(
    y: Any, nodes: Samples, target_type: str, unlabeled: Any
) -> tuple[str, list[str], np.ndarray]:
    """Return the type of ``y``, names, and a column for each with NaN for no label."""
    kind = _infer(y, nodes, unlabeled) if target_type == "auto" else target_type
    if kind in ("binary", "multiclass"):
        return _classes(y, nodes, target_type, unlabeled)
    if kind == "multilabel":
        values = read_indicators(y, nodes, "y", unlabeled)
    else:
        values = read_outputs(y, nodes, "y")
        if not isinstance(unlabeled, str | None):
            values = np.where(values == unlabeled, np.nan, values)
    values = values.reshape(len(values), -1)
    width = values.shape[1]
    names = column_names(y) or (
        ["y"] if width == 1 else [f"y{i}" for i in range(width)]
    )
    kept = _commonest(np.sum(np.abs(values) > 0, axis=0))
    return kind, [str(names[i]) for i in kept], values[:, kept]


def _infer(y: Any, nodes: Samples, unlabeled: Any) -> str:
    """Many whole numbers are classes only if they look like codes, unlike prices."""
    if has_several_columns(y):
        values = read_outputs(y, nodes, "y")
        is_flag = np.isin(values, [0, 1]) | np.isnan(values) | (values == unlabeled)
        return "multilabel" if is_flag.all() else "continuous"
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return "multiclass"
    labels = as_labels(_flat(y), nodes, "y")
    labels = narrowed(labels[has_label(labels, None)])
    if labels.dtype.kind not in "iuf":
        return "multiclass"
    distinct, counts = np.unique(labels, return_counts=True)
    if len(distinct) == 1 or (distinct != distinct.round()).any():
        return "continuous"
    if len(distinct) <= _SURELY_CLASSES:
        return "multiclass"
    are_codes = distinct[0] >= -1 and distinct[-1] <= 1.1 * len(distinct)
    return "multiclass" if are_codes and np.median(counts) > 1 else "continuous"


def _classes(
    y: Any, nodes: Samples, target_type: str, unlabeled: Any
) -> tuple[str, list[str], np.ndarray]:
    encoder = ClassEncoder(unlabeled)
    codes, classes = encoder.fit_codes(nodes, _flat(y)), encoder.classes
    if target_type == "binary" and len(classes) > 2:
        raise ValueError(
            f"target_type='binary', but y has {len(classes)} classes: "
            f"{examples(classes)}. Pass target_type='multiclass'."
        )
    if len(classes) == 2 and target_type != "multiclass":
        kind, kept = "binary", np.array([1])
    else:
        kind, kept = "multiclass", _commonest(np.bincount(codes[codes >= 0]))
    name = (column_names(y) or ["y"])[0]
    values = np.where(codes[:, None] < 0, np.nan, codes[:, None] == kept)
    return kind, [f"{name}={label}" for label in classes[kept]], values


def _flat(y: Any) -> Any:
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        return y.iloc[:, 0]
    return y[:, 0] if isinstance(y, np.ndarray) and y.shape[1:] == (1,) else y


def _commonest(counts: np.ndarray) -> np.ndarray:
    return np.sort(np.argsort(-counts, kind="stable")[:_MOST_COLUMNS])
