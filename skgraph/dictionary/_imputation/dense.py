"""Imputation from a full covariance, from similar rows, and from nearby times."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
from sklearn.neighbors import NearestNeighbors

from skgraph._compiled.forking import fork_safe_openmp
from skgraph.dictionary._imputation.em import Estimate, conditioned
from skgraph.dictionary._imputation.missing import Holdout, best_blend, is_better
from skgraph.dictionary._imputation.prior import inverse
from skgraph.dictionary._imputation.time import (
    fill_in_time,
    flat_spectra,
    learn_spectra,
    towards_lines,
)
from skgraph.graph import Graph

_USUAL_STRENGTH = 64.0
_MOST_EXAMPLES, _N_SIMILAR = 2000, 24


@dataclass
class DenseModel:
    """A Gaussian over the nodes, and corrections with a weight for each."""

    MOST_ROUNDS: ClassVar[int] = 63

    units: np.ndarray
    means: np.ndarray
    precision: np.ndarray
    examples: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    examples_weight: float = 0.0
    basis: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    spectra: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    time_weight: float = 0.0
    lines_weight: float = 0.0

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

        def run(estimate: Estimate, strength: float, n_rounds: int) -> np.ndarray:
            for _ in range(n_rounds):
                filled = estimate.step(held.rest, strength)
                tick()
            return held.errors(filled)

        estimate, strength = Estimate(graph, held.rest), _USUAL_STRENGTH
        # The prior alone comes first: nodes with few readings keep what it tells them.
        run(estimate, np.inf, 3)
        errors = run(estimate, strength, 6)
        factors = [1 / 4, 4.0]
        for _ in range(4):
            forks = {factor: estimate.fork() for factor in factors}
            trials = {f: run(fork, strength * f, 3) for f, fork in forks.items()}
            best = min(trials, key=lambda factor: trials[factor] @ trials[factor])
            if not is_better(trials[best], errors):
                break
            estimate, errors, factors = forks[best], trials[best], [best]
            strength *= best

        trial = cls._of(estimate, held.rest, rng)
        errors = trial._weigh_corrections(held, in_time, rng, tick)
        filled = estimate.step(signals, strength)
        n_missing = np.isnan(signals).sum()
        for _ in range(25):
            old, filled = filled, estimate.step(signals, strength)
            tick()
            change = np.square((filled - old) / estimate.units).sum()
            if change * len(errors) <= 1e-4 * n_missing * (errors @ errors):
                break
        model = cls._of(estimate, signals, rng)
        model.examples_weight = trial.examples_weight
        model.lines_weight = trial.lines_weight
        if trial.time_weight:
            model.basis, model.time_weight = trial.basis, trial.time_weight
            rows = model._expect(signals)
            model.spectra = learn_spectra(
                *rows, trial.basis, trial.spectra, 4, rng, tick
            )
        return model, errors

    def fill(self, graph: Graph, signals: np.ndarray) -> np.ndarray:
        """Estimate every missing value; the other entries are only about right."""
        centred, missing = self._expect(signals)
        filled = centred
        if self.examples_weight:
            filled = centred + self.examples_weight * self._nudges(centred, missing)
        if self.time_weight:
            timed = fill_in_time(centred, missing, self.basis, self.spectra)
            filled = filled + self.time_weight * (timed - filled)
        if self.lines_weight:
            filled = filled + self.lines_weight * towards_lines(filled, missing)
        return self._restore(filled)

    @classmethod
    def _of(
        cls, estimate: Estimate, signals: np.ndarray, rng: np.random.Generator
    ) -> Self:
        model = cls(estimate.units, estimate.means, inverse(estimate.covariance))
        rows = np.flatnonzero(~np.isnan(signals).all(axis=1))
        chosen = rng.permutation(rows)[:_MOST_EXAMPLES]
        model.examples = model._expect(signals[chosen])[0]
        return model

    def _weigh_corrections(
        self,
        held: Holdout,
        in_time: bool,
        rng: np.random.Generator,
        tick: Callable[[], object],
    ) -> np.ndarray:
        centred, missing = self._expect(held.rest)
        filled = centred.copy()

        def add(correction: np.ndarray, *, needs_proof: bool = False) -> float:
            old = held.errors(self._restore(filled))
            new = held.errors(self._restore(filled + correction))
            weight = best_blend(old, new)
            if needs_proof and not is_better(old + weight * (new - old), old, 2):
                return 0.0
            filled[:] += weight * correction
            return weight

        self.examples_weight = add(self._nudges(centred, missing))
        if in_time and len(centred) > 1:
            # In common units, lively nodes fall in other components than quiet ones.
            sizes = (self.units / np.median(self.units)).clip(0.1, 10)[:, None]
            values, vectors = np.linalg.eigh(self.precision / sizes / sizes.T)
            self.basis = sizes * vectors
            flat = flat_spectra(len(centred), 1 / values)
            self.spectra = learn_spectra(
                centred, missing, self.basis, flat, 10, rng, tick
            )
            timed = fill_in_time(centred, missing, self.basis, self.spectra)
            # With no readings held out, the caller's word on time must do.
            self.time_weight = add(timed - filled) if len(held.values) else 1.0
            self.lines_weight = add(towards_lines(filled, missing), needs_proof=True)
        return held.errors(self._restore(filled))

    def _expect(self, signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        missing, centred = np.isnan(signals), signals / self.units - self.means
        return conditioned(centred, missing, self.precision)[0], missing

    def _restore(self, centred: np.ndarray) -> np.ndarray:
        return (centred + self.means) * self.units

    def _nudges(self, centred: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """Return the error of the Gaussian on these entries of similar rows."""
        n_similar = min(_N_SIMILAR, len(self.examples))
        search = NearestNeighbors(n_neighbors=n_similar, algorithm="brute")
        with fork_safe_openmp():
            distances, similar = search.fit(self.examples).kneighbors(centred)
        weights = (distances[:, -1:] - distances) ** 2
        # A row seen at fit finds itself, and has nothing to learn there.
        weights[distances <= 1e-5 * np.linalg.norm(centred, axis=1)[:, None]] = 0
        weights[missing.all(axis=1)] = 0
        weights /= weights.sum(axis=1, keepdims=True) + 1e-12
        typical = np.zeros_like(centred)
        for weight, rows in zip(weights.T, similar.T, strict=True):
            typical += weight[:, None] * self.examples[rows]
        return typical - conditioned(typical, missing, self.precision)[0]
