"""From a column of labels, some of them missing, to classes and their codes."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from skgraph._validation.samples import Samples
from skgraph.graph._convert.ids import examples


def as_labels(y: Any, samples: Samples, name: str) -> np.ndarray:
    """Return one label for each row of ``X``, with missing ones as they came."""
    samples.check_y(y, name)
    # NumPy would turn the NaN or -1 in a list of strings into one more string.
    if isinstance(y, list | tuple):
        y = np.array(y, dtype=object)
    elif isinstance(y, np.ma.MaskedArray):
        y = np.where(np.ma.getmaskarray(y), np.array(None), y.data)
    elif isinstance(y, pd.Series) and not isinstance(y.dtype, np.dtype):
        y = y.astype(object)
    labels = np.asarray(y)
    if labels.ndim != 1 or not labels.size or labels.dtype.kind == "c":
        labels = column_or_1d(labels, warn=True)
    samples.check_length(labels, name)
    return labels


def has_label(labels: np.ndarray, marker: Any) -> np.ndarray:
    """Mark the labels that are neither missing nor the marker."""
    if labels.dtype.kind in "iu" and (marker is None or isinstance(marker, int)):
        return labels != marker if marker is not None else np.ones(len(labels), bool)
    # A column of text holds a missing value as "", and the marker -1 as "-1".
    markers = [""] if marker is None else ["", marker, str(marker)]
    column = pd.Series(labels, dtype=object if labels.dtype.kind in "OUS" else None)
    return (column.notna() & ~column.isin(markers)).to_numpy()


def narrowed(labels: np.ndarray) -> np.ndarray:
    """Give back their own type to numbers that were objects beside a None."""
    if labels.dtype != object:
        return labels
    return pd.Series(labels, dtype=object).infer_objects().to_numpy()


def find_classes(labels: np.ndarray, noun: str) -> np.ndarray:
    """Return the sorted classes, of which there must be two or more."""
    if labels.dtype == object and pd.api.types.infer_dtype(labels) != "string":
        raise ValueError(
            "Unknown label type: y mixes types or holds objects, as in "
            f"{examples(pd.Series(labels).drop_duplicates(), 5)}. Use only numbers or "
            "only strings, as in y.astype(str). For lists of labels, use "
            "MultiLabelBinarizer from sklearn.preprocessing."
        )
    if (
        labels.dtype.kind in "fc"
        and (np.isinf(labels) | (labels != labels.round())).any()
    ):
        raise ValueError(
            "Unknown label type: y is continuous or infinite, and a classifier needs "
            "classes. Use a regressor, such as GNNRegressor, or bin the values first, "
            "as in pd.qcut(y, 4, labels=False)."
        )
    classes = np.unique(labels)
    if len(classes) < 2:
        raise ValueError(
            f"The labels hold only one class, {examples(classes)}. Label some {noun}s "
            "of at least one more."
        )
    return classes


def encode(
    given: np.ndarray, labelled: np.ndarray, classes: np.ndarray, noun: str, name: str
) -> np.ndarray:
    """Return each row's index into ``classes``, or -1 where it is not ``labelled``."""
    codes = np.full(len(labelled), -1)
    codes[labelled] = pd.Index(classes).get_indexer(given)
    if len(unseen := given[codes[labelled] < 0]):
        raise ValueError(
            f"{name} has classes that the training labels lack: "
            f"{examples(pd.unique(unseen))}. Train on some {noun}s of each class, with "
            "warm_start=False if the model has that option, or keep the rows where "
            f"np.isin({name}, model.classes_)."
        )
    return codes
