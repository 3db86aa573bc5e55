"""Orthogonal matching pursuit: three routes to the same codes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy import sparse

from skgraph._compiled.dictionary import local, omp
from skgraph._compiled.jit import empty, frozen
from skgraph._compiled.threads import limit_blas, map_blocks
from skgraph._memory import require_memory
from skgraph.dictionary._codes.atoms import Atoms
from skgraph.dictionary._codes.spaces import Eigenbasis, Series

# A missing value counts as a reading of 0 with this weight. Otherwise atoms that the
# readings hardly see would get huge coefficients, and impute huge values.
_MISSING_TRUST = 0.01
_CAUTIONS = 1.0, 0.1, _MISSING_TRUST
_TUNING_SHARE = 0.2
_FEW_SIGNALS, _FEW_READINGS = 256, 10**6

_MAX_GRAM_ATOMS = 8192
_MAX_LOCAL_REACH = 0.25
_CACHED_BYTES = 2**19
_BOOSTED_ROOM = 4

Progress = Callable[[int], object]


@dataclass(frozen=True)
class Pursuit:
    """Codes of at most ``n_nonzero`` atoms.

    Atoms compete by their match with the readings, divided by a length in which the
    missing values weigh ``caution``. Near 0, an atom is found even if its peak is at a
    missing value, which suits signals that are truly sparse. On others that invents
    peaks.
    """

    n_nonzero: int
    caution: float = 1.0

    def code(
        self,
        atoms: Atoms,
        signals: np.ndarray,
        progress: Progress,
        start: sparse.csr_array | None = None,
    ) -> sparse.csr_array:
        """Return a row of codes for each signal, in which NaN is a missing value."""
        n_signals, n_nodes = signals.shape
        shape = n_signals, min(self.n_nonzero, n_nodes)
        chosen, weights = np.zeros(shape, np.int64), np.zeros(shape)
        route, depth = _route(atoms, signals, shape[1], self.caution)
        # Boosts take a pass through all atoms for each block, however few its rows.
        room = _BOOSTED_ROOM if self.caution < 1 and np.isnan(signals.min()) else 1
        for rows in atoms.blocks(n_signals, depth, room):
            route(signals[rows], chosen[rows], weights[rows])
            progress(rows.stop - rows.start)
        indptr = np.arange(0, chosen.size + 1, shape[1])
        parts = weights.ravel(), chosen.ravel(), indptr
        codes = sparse.csr_array(parts, shape=(n_signals, len(atoms)))
        codes.eliminate_zeros()
        codes.sort_indices()
        return codes

    def tuned(self, atoms: Atoms, signals: np.ndarray, offsets: np.ndarray) -> Self:
        """Return the coder whose caution best fills in readings of some signals."""
        sample = signals[few_rows(signals)] - offsets
        # Drawn for readings alone: a caller's NaNs may come from this very seed.
        is_hidden = ~np.isnan(sample)
        draws = np.random.default_rng(0).random(is_hidden.sum())
        is_hidden[is_hidden.copy()] = draws < _TUNING_SHARE
        shown = np.where(is_hidden, np.nan, sample)

        def error(coder: Self) -> float:
            filled = atoms.combine(coder.code(atoms, shown, int))
            return np.sum((filled - sample)[is_hidden] ** 2)

        return min((replace(self, caution=value) for value in _CAUTIONS), key=error)

    def price(self, codes: sparse.csr_array) -> float:
        """Return what the codes add to the objective."""
        return 0.0


def few_rows(signals: np.ndarray) -> slice:
    """Return evenly spaced rows that are enough to choose among a few settings."""
    count = min(max(_FEW_READINGS // signals.shape[1], 8), _FEW_SIGNALS)
    return slice(None, None, -(-len(signals) // count))


def _route(
    atoms: Atoms, signals: np.ndarray, n_steps: int, caution: float
) -> tuple[Callable[..., None], int]:
    """Return a function that codes a block, and the signals it keeps for each row."""
    space = atoms.space
    n_hops = 2 * (atoms.functions.shape[1] - 1)  # between two atoms that overlap
    reach = space.reach(n_hops) if isinstance(space, Series) else 1.0
    require_memory(
        8 * 8 * n_steps * (min(reach / _MAX_LOCAL_REACH, 1) * space.n_nodes + n_steps),
        f"A pursuit of {n_steps:,} atoms on {space.n_nodes:,} nodes",
        "Lower n_nonzero_coefs, or use algorithm='lasso'.",
    )
    if isinstance(space, Series) and reach <= _MAX_LOCAL_REACH:
        return partial(_locally, atoms, space, caution), 0
    pays_off = len(atoms) <= min(len(signals) * n_steps, _MAX_GRAM_ATOMS)
    if isinstance(space, Eigenbasis) and pays_off and not np.isnan(signals.min()):
        height = len(atoms) + -len(atoms) % omp.WIDTH
        rough = np.zeros((height, space.n_nodes), np.float32)
        rough[: len(atoms)] = atoms.matrix
        gram = np.matmul(rough, rough.T, out=empty((height, height), np.float32))
        return partial(_by_gram, atoms.matrix, rough, gram), 0
    return partial(_by_residuals, atoms, caution), 2 * n_steps


def _by_gram(
    matrix: np.ndarray,
    rough: np.ndarray,
    gram: np.ndarray,
    signals: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Serve many whole signals on a small graph."""
    size = max(_CACHED_BYTES // (4 * len(matrix)), 128)

    def task(start: int, stop: int) -> None:
        for first in range(start, stop, size):
            rows = slice(first, min(first + size, stop))
            block = frozen(signals[rows])
            units, lengths = np.empty(block.shape, np.float32), np.empty(len(block))
            omp.unit_rows(block, units, lengths)
            given = block, lengths, units @ rough.T
            omp.pursue_by_gram(matrix, gram, *given, chosen[rows], weights[rows])

    work = len(signals) * len(matrix) * (matrix.shape[1] + 4 * chosen.shape[1] ** 2)
    with limit_blas(1):
        map_blocks(task, len(signals), work // 2, size)


def _locally(
    atoms: Atoms,
    space: Series,
    caution: float,
    signals: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Serve atoms that each cover a small part of a large graph."""
    filled, trust, boosts = _read_missing(atoms, signals, caution)
    matches = atoms.correlate(filled)
    fixed = space.operator, frozen(atoms.functions), frozen(atoms.scales)

    def task(start: int, stop: int) -> None:
        arrays = (
            array[start:stop] for array in (matches, trust, boosts, chosen, weights)
        )
        local.pursue_locally(*fixed, *arrays)

    map_blocks(task, len(signals), 16 * chosen.size * len(atoms))


def _by_residuals(
    atoms: Atoms,
    caution: float,
    signals: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Serve any case, by filtering all residuals together at each step."""
    (n_signals, n_steps), rows = chosen.shape, np.arange(len(chosen))
    residuals, trust, boosts = _read_missing(atoms, signals, caution)
    roots = np.sqrt(trust)
    basis = np.empty((n_signals, n_steps, signals.shape[1]))
    factor = np.tile(np.eye(n_steps), (n_signals, 1, 1))
    along, is_open = np.zeros(chosen.shape), np.ones(n_signals, bool)
    for step in range(n_steps):
        matches = atoms.correlate(roots * residuals)
        if boosts.size:
            matches *= boosts
        chosen[:, step] = best = omp.strongest_of_rows(matches)
        match = matches[rows, best]
        if not step:
            floor = omp.NEGLIGIBLE * np.abs(match)
        atom, earlier = roots * atoms.pick(best), basis[:, :step]
        shared = earlier @ atom[..., None]
        atom -= (shared.mT @ earlier)[:, 0]
        square = np.vecdot(atom, atom)
        is_open &= (np.abs(match) > floor) & (square > omp.DEPENDENT)
        if not is_open.any():
            break
        length = np.sqrt(np.where(is_open, square, 1))
        factor[:, :step, step], factor[:, step, step] = shared[..., 0], length
        basis[:, step] = atom * (is_open / length)[:, None]
        along[:, step] = np.vecdot(basis[:, step], residuals)
        residuals -= along[:, step, None] * basis[:, step]
    weights[:] = np.linalg.solve(factor, along[..., None])[..., 0]


def _read_missing(
    atoms: Atoms, signals: np.ndarray, caution: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the signals with 0 for NaN, each entry's weight, and boosts.

    A boost multiplies an atom's match. There are no columns of them if all are 1.
    """
    is_missing, lengths = np.isnan(signals), None
    if caution < 1 and is_missing.any():
        lengths = atoms.weighted_lengths(np.where(is_missing, caution, 1.0))
    boosts = np.empty((len(signals), 0))
    if lengths is not None:
        lengths[lengths == 0] = 1
        boosts = np.reciprocal(lengths, out=lengths)
        boosts[~is_missing.any(axis=1)] = 1
    trust = np.where(is_missing, _MISSING_TRUST, 1.0)
    return np.where(is_missing, 0, signals), trust, boosts
