"""Codes with an L1 penalty: exact on small graphs, and by FISTA on large ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from skgraph._compiled.dictionary.lasso import lasso
from skgraph._compiled.jit import frozen
from skgraph._compiled.threads import map_blocks
from skgraph.dictionary._codes.atoms import Atoms, zero_filled
from skgraph.dictionary._codes.omp import Progress

_MAX_EXACT_NODES = 400
# FISTA stops once no atom's match is off its optimal value by this share of alpha.
_TOL = 1e-2
_MAX_STEPS = 1000
_WARM_STEPS = 30


@dataclass(frozen=True)
class Lasso:
    """Codes that minimise ``|error|² / 2 + alpha |code|₁``. Methods as `Pursuit`."""

    alpha: float

    def code(
        self,
        atoms: Atoms,
        signals: np.ndarray,
        progress: Progress,
        start: sparse.csr_array | None = None,
    ) -> sparse.csr_array:
        """Given ``start``, the codes for the last kernels, FISTA only improves them."""
        blocks = []
        for rows in atoms.blocks(len(signals), 4 * len(atoms.scales)):
            if atoms.space.n_nodes <= _MAX_EXACT_NODES:
                codes = self._exactly(atoms.matrix, signals[rows])
            elif start is None:
                zeros = np.zeros((rows.stop - rows.start, len(atoms)))
                codes = self._fista(atoms, signals[rows], zeros, _MAX_STEPS)
            else:
                last = start[rows].toarray()
                codes = self._fista(atoms, signals[rows], last, _WARM_STEPS)
            blocks.append(sparse.csr_array(codes))
            progress(len(codes))
        return sparse.vstack(blocks, format="csr")

    def tuned(self, atoms: Atoms, signals: np.ndarray, offsets: np.ndarray) -> Self:
        return self

    def price(self, codes: sparse.csr_array) -> float:
        return 2 * self.alpha * np.abs(codes.data).sum()

    def _exactly(self, matrix: np.ndarray, signals: np.ndarray) -> np.ndarray:
        codes = np.zeros((len(signals), len(matrix)))
        both, signals = (frozen(matrix), frozen(matrix.T)), frozen(signals)

        def task(start: int, stop: int) -> None:
            lasso(*both, signals[start:stop], float(self.alpha), codes[start:stop])

        map_blocks(task, len(signals), 8 * signals.size * matrix.size)
        return codes

    def _fista(
        self, atoms: Atoms, signals: np.ndarray, out: np.ndarray, n_steps: int
    ) -> np.ndarray:
        """Run Beck and Teboulle's method, restarting each signal's momentum apart."""
        steps = _step_sizes(atoms)
        limits, codes = self.alpha * steps, out * (steps > 0)
        ahead, ages = codes.copy(), np.zeros((len(out), 1))
        rows, inverse = np.arange(len(out)), 1 / np.where(steps > 0, steps, np.inf)
        for _ in range(n_steps):
            new = atoms.correlate(zero_filled(signals - atoms.combine(ahead)))
            new *= steps
            new += ahead
            new -= new.clip(-limits, limits)
            ahead -= new
            ahead *= inverse  # now the gradient, the penalty's included
            codes -= new
            is_done = np.maximum(ahead.max(1), -ahead.min(1)) <= _TOL * self.alpha
            ages = (ages + 1) * (np.vecdot(ahead, codes) >= 0)[:, None]
            codes *= -ages / (ages + 3)
            codes += new
            ahead, codes = codes, new
            if is_done.any():
                out[rows[is_done]] = codes[is_done]
                state = rows, signals, codes, ahead, ages
                rows, signals, codes, ahead, ages = (a[~is_done] for a in state)
                if not len(rows):
                    break
        out[rows] = codes
        return out


def _step_sizes(atoms: Atoms) -> np.ndarray:
    """Return a safe step for each atom, which is short for the wide ones.

    With each kernel scaled to a peak of 1, the norm of the whole dictionary is the
    largest sum of their squares.
    """
    gains = np.abs(atoms.space.gains(atoms.functions))
    peaks = gains.max(axis=1, keepdims=True)
    gains /= np.where(peaks > 0, peaks, 1)
    curvature = (gains**2).sum(axis=0).max() * (atoms.scales * peaks).ravel() ** 2
    return 1 / np.where(curvature > 0, curvature, np.inf)
