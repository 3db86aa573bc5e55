"""Imputation on large graphs: smoothness, and a few patterns that signals share."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skgraph.dictionary._imputation.field import Field
from skgraph.dictionary._imputation.missing import (
    PRIOR_READINGS,
    Holdout,
    folds,
    is_better,
    moments,
)
from skgraph.dictionary._offsets import node_levels
from skgraph.graph import Graph
from skgraph.graph._laplacians import degrees, laplacian

_CHOICES: dict[str, list[Any]] = {
    "stiffness": [-0.45, -0.3, 0.0, 1.0, 4.0, 16.0],
    "leak": [0.001, 0.01, 0.05, 0.2, 1.0, 5.0, 50.0],
    "inertia": [0.0, 0.5, 2.0, 8.0, 32.0],
}
_RANKS = 0, 4, 8, 16, 32, 64
_TUNING_ENTRIES = 400_000
_LEAST_GAIN = 0.3
_USUAL_INERTIA = 2.0
_CAUTIOUS_LEAK = 1.0  # imputes half way to the neighbours


@dataclass(kw_only=True)
class SparseModel(Field):
    """A `Field` for the deviations from ``means``, times ``gains``."""

    MOST_ROUNDS: ClassVar[int] = 52

    means: np.ndarray
    gains: np.ndarray

    @classmethod
    def learn(
        cls,
        graph: Graph,
        signals: np.ndarray,
        held: Holdout,
        in_time: bool,
        rng: np.random.Generator,
        tick: Callable[[], object],
    ) -> tuple[Self, np.ndarray]:
        """Return the model, and the errors on ``held`` before it saw those readings."""
        model = cls._start(graph, held)._tuned(graph, held, in_time)
        if in_time and not len(held.values):
            model = replace(model, inertia=_USUAL_INERTIA)
        tick()
        x, missing = model._columns(held.rest)
        mixes = rng.standard_normal((len(signals), 0), np.float32)
        errors = model._errors(x, held, slice(None))
        most = int(min(x.shape) * (1 - missing.mean()) / 2) if len(errors) else 0
        for rank in sorted({min(rank, most) for rank in _RANKS}):
            shape = len(signals), rank - mixes.shape[1]
            mixes = np.hstack([mixes, rng.standard_normal(shape, np.float32)])
            before, old_errors = model, errors
            for n_done in range(8):
                last = errors @ errors
                model, mixes = model._refitted(graph, x, missing, mixes)
                errors = model._errors(x, held, slice(None))
                tick()
                if n_done and errors @ errors >= 0.96 * last:
                    break
            if rank and errors @ errors >= 0.97 * (old_errors @ old_errors):
                break
            if rank and not before.shares.size:
                model = model._tuned(graph, held, in_time)
        if not is_better(errors, old_errors):
            x += ((model.means - before.means) * model.gains).astype(x.dtype)[:, None]
            model, errors = before, old_errors
            mixes = mixes[:, mixes.shape[1] - len(model.shares) :]
        missing[held.nodes, held.rows] = False
        shown = (held.values - model.means[held.nodes]) * model.gains[held.nodes]
        x[held.nodes, held.rows] = shown
        for _ in range(3):
            model, mixes = model._refitted(graph, x, missing, mixes)
            tick()
        return model, errors

    def fill(self, graph: Graph, signals: np.ndarray) -> np.ndarray:
        """Estimate every missing value; the other entries are only about right."""
        x, missing = self._columns(signals)
        if not self.solve(graph, x, missing, max_steps=3000):
            message = "Some missing values are far from all readings, and so are rough."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return x.T / self.gains + self.means

    @classmethod
    def _start(cls, graph: Graph, held: Holdout) -> Self:
        """Choose among `_starts` on readings that they have not seen."""
        starts = cls._starts(graph, held.rest)
        if len(held.values):
            trials = [(starts, held)]
        elif len(held.rest) == 1:
            return starts[0]
        else:  # readings are few, so each is held out in its turn
            trials = [(cls._starts(graph, f.rest), f) for f in folds(held.rest)]
        if not trials:  # too few to show that neighbours are alike
            return starts[-1]
        errors = np.hstack([[m._trial(graph, f) for m in ms] for ms, f in trials])
        return starts[np.argmin(np.square(errors).sum(axis=1))]

    @classmethod
    def _starts(cls, graph: Graph, signals: np.ndarray) -> list[Self]:
        """Return models whose nodes have less and less in common."""
        means, variances, _ = moments(signals)
        levels = node_levels(signals, graph)
        means = np.where(np.isnan(signals).all(axis=0), levels, means)
        degree = degrees(graph)
        roots = np.sqrt(degree / (degree.mean() or 1) + (degree == 0))
        # Dividing by the root of a degree near 0 would turn noise into huge values.
        roots, none = roots.clip(_LEAST_GAIN), np.empty((len(means), 0))
        alike = cls(means=levels, gains=roots, patterns=none, shares=none[0])
        scaled = replace(alike, gains=roots / np.sqrt(variances))
        own = replace(scaled, means=means)
        cautious = [replace(model, leak=_CAUTIOUS_LEAK) for model in (alike, own)]
        return [alike, scaled, own, *cautious]

    def _tuned(self, graph: Graph, held: Holdout, in_time: bool) -> Self:
        """Walk along each list of choices for as long as that helps."""
        model, errors = self, self._trial(graph, held)
        for name in ["inertia"] * in_time + ["leak", "stiffness"]:
            choices = _CHOICES[name]
            place = choices.index(getattr(model, name))
            for values in choices[place + 1 :], choices[:place][::-1]:
                before = model
                for change in ({name: value} for value in values):
                    trial = replace(model, **change)
                    others = trial._trial(graph, held)
                    if not is_better(others, errors):
                        break
                    model, errors = trial, others
                if model is not before:
                    break
        return model

    def _trial(self, graph: Graph, held: Holdout) -> np.ndarray:
        """Return the errors on the held-out readings of a stretch of rows."""
        n_rows = max(_TUNING_ENTRIES // len(self.means), 16)
        middle = held.rows[len(held.rows) // 2] if len(held.rows) else 0
        start = max(middle - n_rows // 2, 0)
        rows = slice(start, start + n_rows)
        x, missing = self._columns(held.rest[rows])
        self.solve(graph, x, missing, max_steps=40, tol=3e-3)
        return self._errors(x, held, rows)

    def _errors(self, x: np.ndarray, held: Holdout, rows: slice) -> np.ndarray:
        columns = held.rows - (rows.start or 0)
        kept = (columns >= 0) & (columns < x.shape[1])
        nodes = held.nodes[kept]
        values = x[nodes, columns[kept]] / self.gains[nodes] + self.means[nodes]
        return (values - held.values[kept]) / held.units[kept]

    def _refitted(
        self, graph: Graph, x: np.ndarray, missing: np.ndarray, mixes: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Improve the imputed ``x`` in place, and then the means and the patterns.

        These are principal components of the signals as whitened by the graph.
        ``mixes`` carries the signals' shares in them from one call to the next.
        """
        self.solve(graph, x, missing, max_steps=5)
        # The mean of a few readings is worse than the level that the node has.
        shift = x.mean(axis=1) * ((~missing).sum(axis=1) >= PRIOR_READINGS)
        x -= shift[:, None]
        means = self.means + shift / self.gains
        patterns, shares = self.patterns, self.shares
        if rank := mixes.shape[1]:
            pulls = self.smoothness(laplacian(graph, "normalized"), x.dtype)(x)
            for _ in range(2):
                mixes = np.linalg.qr(x.T @ (pulls @ mixes))[0]
            powers, turn = np.linalg.eigh((x @ mixes).T @ (pulls @ mixes))
            mixes, powers = mixes @ turn, powers.clip(1e-20)
            # Imputed values hold no noise, so the readings alone must stand for it.
            left = max(np.einsum("ij,ij->j", x, pulls).sum() - powers.sum(), 0)
            noise = left / (min(x.shape) - rank) / max(1 - missing.mean(), 1e-3)
            shares = 1 - max(noise, 3e-4 * powers[-1], 1e-12) / powers
            kept = np.flatnonzero(shares > 0)[::-1]
            patterns, shares = x @ mixes[:, kept], shares[kept]
        return replace(self, means=means, patterns=patterns, shares=shares), mixes

    def _columns(self, signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x = np.empty(signals.shape[::-1], np.float32)
        np.subtract(signals.T, self.means[:, None], out=x)
        missing = np.isnan(x)
        x[missing] = 0
        x *= self.gains.astype(x.dtype)[:, None]
        return x, missing
