"""The loop that all families share: code the signals, then improve the kernels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from skgraph._progress import ProgressBar
from skgraph.dictionary._codes.atoms import Atoms
from skgraph.dictionary._codes.lasso import Lasso
from skgraph.dictionary._codes.omp import Pursuit, few_rows
from skgraph.dictionary._kernels.family import Family, Kernels, atoms_of
from skgraph.dictionary._kernels.problem import Problem
from skgraph.dictionary._offsets import squared_error

# Greedy codes can raise the objective for a while, so one bad round ends nothing.
_PATIENCE = 3
_TUNING_PERIOD = 5


class Result(NamedTuple):
    """The best iterate of a run, and the objective at all of them."""

    kernels: Kernels
    atoms: Atoms
    offsets: np.ndarray
    history: list[float]


@dataclass(frozen=True, kw_only=True)
class Alternation:
    """A fit to ``signals``, in which NaN is a missing value.

    With many missing values the cheapest way to match the readings is a spike on each,
    which says nothing of the missing values. So some readings may be held out from the
    coder, and the kernels are then scored by how they fill those in.
    """

    signals: np.ndarray
    held_out: np.ndarray | None
    family: Family
    coder: Pursuit | Lasso
    levels: Callable[[np.ndarray], np.ndarray]
    """Maps what the atoms leave unexplained to the offset of each node."""
    scale: float
    max_iter: int
    tol: float

    def run(
        self, starts: list[Kernels], offsets: np.ndarray, bar: ProgressBar
    ) -> Result:
        """Go on from the best of some starts; ``bar`` counts the signals coded."""
        family, coder, n_signals = self.family, self.coder, len(self.signals)
        kernels, history = starts[0], list[float]()
        if len(starts) > 1:
            kernels = starts[np.argmin(self.trials(starts, offsets))]
        atoms = atoms_of(kernels, family.space)
        codes, fresh = sparse.csr_array((n_signals, len(atoms))), 0
        while True:
            if self.held_out is not None and not len(history) % _TUNING_PERIOD:
                coder = coder.tuned(atoms, self.signals, offsets)
            codes = coder.code(atoms, self._shown(offsets), bar.update, codes)
            rest = atoms.combine(codes)
            np.subtract(self.signals, rest, out=rest)
            penalty = family.regularization * family.penalty(kernels)
            history.append(float(self._loss(rest, offsets, codes) + penalty))
            bar.set_postfix(objective=f"{history[-1]:.4g}", refresh=False)
            if history[-1] == min(history):
                best = Result(kernels, atoms, offsets, history)
            if len(history) == self.max_iter:
                return best
            new: Kernels | None = None
            if self._gains(history[fresh:-_PATIENCE], history[-_PATIENCE:]):
                offsets = self.levels(rest)
                new = family.improve(kernels, self._problem(atoms, codes, offsets))
            elif self._gains(history[:fresh], history[fresh:]):
                bands = codes.indices // family.space.n_nodes
                uses = np.bincount(bands, minlength=len(kernels))
                new, fresh = family.reassign(kernels, uses), len(history)
            if new is None:
                bar.update((self.max_iter - len(history)) * n_signals)
                return best
            if new is not kernels:
                kernels, atoms = new, atoms_of(new, family.space)

    def trials(self, starts: list[Kernels], offsets: np.ndarray) -> list[float]:
        """Return the objective at each start, on a few of the signals."""
        trial = self._on_few_signals()
        with ProgressBar(disable=True) as silent:
            return [trial.run([start], offsets, silent).history[0] for start in starts]

    def _on_few_signals(self) -> Self:
        """Return a fit of one round that is quick whatever the number of signals."""
        rows, held_out = few_rows(self.signals), self.held_out
        if held_out is not None:
            held_out = held_out[rows] if held_out[rows].any() else None
        return replace(self, signals=self.signals[rows], held_out=held_out, max_iter=1)

    def _shown(self, offsets: np.ndarray) -> np.ndarray:
        centred = self.signals - offsets
        if self.held_out is not None:
            centred[self.held_out] = np.nan
        return centred

    def _loss(
        self, rest: np.ndarray, offsets: np.ndarray, codes: sparse.csr_array
    ) -> float:
        if self.held_out is not None:
            return np.mean((rest - offsets)[self.held_out] ** 2) / self.scale**2
        total = squared_error(rest, offsets) + self.coder.price(codes)
        return total / self._energy(rest)

    def _problem(
        self, atoms: Atoms, codes: sparse.csr_array, offsets: np.ndarray
    ) -> Problem:
        centred, alpha = self.signals - offsets, 0.0
        if self.held_out is None:
            alpha = self.coder.alpha if isinstance(self.coder, Lasso) else 0.0
        elif self.family.needs_few_readings:
            centred[~self.held_out] = np.nan
        return Problem(atoms, codes, centred, self._energy(centred), alpha)

    def _energy(self, values: np.ndarray) -> float:
        return self.scale**2 * max(values.size - np.isnan(values).sum(), 1)

    def _gains(self, earlier: list[float], later: list[float]) -> bool:
        return not (earlier and self.tol) or min(later) < (1 - self.tol) * min(earlier)


def hold_out(signals: np.ndarray, share: float | str) -> np.ndarray | None:
    """Mark a share of the readings, if any; "auto" takes some if X has NaN."""
    is_seen = ~np.isnan(signals)
    if isinstance(share, str):
        share = 0.25 if is_seen.mean() <= 0.95 else 0.0
    if not share:
        return None
    draws = np.random.default_rng(0).random(signals.shape, np.float32)
    held_out = is_seen & (draws < share)
    return held_out if held_out.any() else None
