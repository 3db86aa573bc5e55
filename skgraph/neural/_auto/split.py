"""Parting the targets of a fit into those that train and those that choose."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from skgraph._validation.outputs import shape_of
from skgraph._validation.targets import Targets
from skgraph.graph._convert.tables import as_frame, as_table, take_rows


@dataclass(frozen=True, eq=False)
class Split:
    """The targets, and the forms in which members take them."""

    given: Targets
    training: Targets
    validation: Targets
    weights: np.ndarray
    """For each row of ``X``; 0 where it validates."""
    asked: Any
    """The ``X`` whose predictions are validated."""
    rows: Any
    """Which of those predictions are for the validation targets."""

    @classmethod
    def of(
        cls,
        owner: Any,
        given: Targets,
        weights: np.ndarray,
        X: Any,
        held_out: tuple[Any, Any],
        seed: int,
    ) -> Self:
        """Take ``X_val`` and ``y_val``, or else hold some of the targets out."""
        (X_val, y_val), form = held_out, owner.form_
        if X_val is None:
            is_held_out = given.hold_out(owner.validation_fraction, seed)
            validation, asked = given[is_held_out], X
        else:
            others = owner._parser.locate(owner, X_val, shape_of(y_val)[0])
            validation, asked = owner._targets.transform(others, y_val, "y_val"), X_val
            is_held_out = np.zeros(len(given.places), bool)
            if form != "table":
                is_held_out = _among(given, validation)
        weights = weights.copy()
        weights[given.places[is_held_out]] = 0
        rows: Any = validation.places
        if form in ("ids", "table"):  # the other rows would only cost time
            asked, rows = _take(asked, validation, form), slice(None)
        return cls(given, given[~is_held_out], validation, weights, asked, rows)


def _among(given: Targets, validation: Targets) -> np.ndarray:
    """Mark the targets that also validate: the same node, at the same time if any."""
    ours, theirs = given.samples, validation.samples
    is_shared = np.isin(ours.rows, theirs.rows)
    if ours.times is not None and theirs.times is not None:
        keys = [pd.MultiIndex.from_arrays([s.rows, s.times]) for s in (ours, theirs)]
        is_shared = keys[0].isin(keys[1])
    if is_shared.all():
        raise ValueError(
            "Every labelled node of X is also in X_val, whose targets only choose. "
            "Pass other nodes as X_val, or leave it out."
        )
    return is_shared


def _take(X: Any, targets: Targets, form: str) -> Any:
    nodes = targets.samples
    if form == "table":
        return take_rows(as_table(X, "X"), targets.places)
    if nodes.times is not None:
        return as_frame(X).iloc[targets.places]
    own = nodes.graph._node_set(nodes.node_type)
    return nodes.graph.ids(node_type=own.name)[nodes.rows - own.start]
