"""Gradient-boosted trees: grown by scikit-learn, and kept as plain arrays."""

from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any, Self

import numpy as np
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

from skgraph._compat.sklearn import boosted_trees
from skgraph._compiled.jit import frozen
from skgraph._compiled.threads import map_blocks
from skgraph._compiled.trees import COST, add_leaves
from skgraph._io.storage import stored_part
from skgraph.features._missing import empty_columns, zero_filled
from skgraph.neural._auto.problems import Problem

_FIRST_ROUNDS = 8  # are timed, to tell how many the time allows
_PATIENCE = 1.0  # rounds without progress, times the learning rate


@stored_part
@dataclass(frozen=True, eq=False)
class BoostedTrees:
    """Sums of leaves: logits, or standardised numbers. `add_leaves` has the layout."""

    roots: np.ndarray
    links: np.ndarray
    values: np.ndarray
    offsets: np.ndarray
    params: dict[str, Any]
    """What grows the same trees again, without a validation set."""
    counts: np.ndarray | None = None
    """The training rows in each node; format 2 stored none."""

    @classmethod
    def fit(
        cls,
        problems: list[Problem],
        n_outputs: int,
        params: dict[str, Any],
        until: float,
    ) -> Self:
        """Grow trees for each problem, with fewer rounds if the time is short."""
        roots, links, values, rounds, n_nodes = [], [], [], [], 0
        offsets, counts = np.zeros(n_outputs), []
        limits = np.broadcast_to(params["max_iter"], len(problems))
        for i, problem in enumerate(problems):
            offsets[problem.outputs] = problem.constants
            rounds.append(1)
            if problem.is_constant:
                continue
            seconds = (until - monotonic()) / (len(problems) - i)
            model = _grow(problem, params | {"max_iter": int(limits[i])}, seconds)
            if problem.validation:
                rounds[i] = max(int(model.validation_score_.argmax()), 1)
            else:
                rounds[i] = model.n_iter_
            outputs = problem.learned_outputs
            offsets[outputs], trees = boosted_trees(model)
            for per_output in trees[: rounds[i]]:
                for output, nodes in zip(outputs, per_output, strict=True):
                    roots.append((n_nodes, output))
                    links.append(_links(nodes, n_nodes))
                    values.append(
                        np.where(
                            nodes["is_leaf"], nodes["value"], nodes["num_threshold"]
                        )
                    )
                    counts.append(nodes["count"])
                    n_nodes += len(nodes)
        return cls(
            np.array(roots, np.int32).reshape(-1, 2),
            np.vstack([np.zeros((0, 4)), *links]).astype(np.int32),
            np.concatenate([[], *values]),
            offsets,
            params | {"max_iter": rounds},
            np.concatenate([[], *counts]).astype(np.int32),
        )

    @property
    def n_iter(self) -> int:
        return max(self.params["max_iter"])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        out = np.tile(self.offsets, (len(x), 1))
        arrays = map(frozen, (self.roots, self.links, self.values, x))
        map_blocks(
            partial(add_leaves, *arrays, out), len(x), COST * len(x) * len(self.roots)
        )
        return out


def _grow(problem: Problem, params: dict[str, Any], seconds: float) -> Any:
    kind = (
        HistGradientBoostingClassifier
        if problem.has_classes
        else HistGradientBoostingRegressor
    )
    patience = round(_PATIENCE / params["learning_rate"])
    model = kind(
        **params, early_stopping=bool(problem.validation), n_iter_no_change=patience
    )
    held_out = dict(
        zip(("X_val", "y_val", "sample_weight_val"), problem.validation, strict=False)
    )
    if seconds <= 0:
        raise TimeoutError
    x, y, weights = problem.training
    if len(empty := empty_columns(x)):  # scikit-learn cannot bin those
        x = zero_filled(x.copy(), empty)
    training = (_binned(x), y, weights) if np.ptp(weights) > 1e-9 else (x, y)
    if seconds < np.inf and model.max_iter > _FIRST_ROUNDS:
        start = monotonic()
        model.set_params(max_iter=_FIRST_ROUNDS).fit(*training, **held_out)
        affordable = int(_FIRST_ROUNDS * (seconds / (monotonic() - start + 1e-6) - 1))
        if affordable <= _FIRST_ROUNDS:
            return model
        model.set_params(max_iter=min(affordable, params["max_iter"]))
    return model.fit(*training, **held_out)


def _binned(x: np.ndarray) -> np.ndarray:
    """Round to quantiles, since scikit-learn takes seconds to find weighted ones."""
    out = x.copy()
    for column in out.T:
        if (known := ~np.isnan(column)).any():
            levels = np.unique(
                np.quantile(column[known], np.linspace(0, 1, 255), method="nearest")
            )
            column[known] = levels[
                np.searchsorted((levels[1:] + levels[:-1]) / 2, column[known])
            ]
    return out


def _links(nodes: np.ndarray, first: int) -> np.ndarray:
    left, right = (first + nodes[side].astype(np.int64) for side in ("left", "right"))
    features = np.where(nodes["is_leaf"], -1, nodes["feature_idx"])
    return np.column_stack(
        [features, left, right, np.where(nodes["missing_go_to_left"], left, right)]
    )
