"""Orthogonal matching pursuit on atoms of unit length, one signal after another.

A signal's code is a row of ``chosen`` and one of ``weights``; both come as zeros.
The Gram matrix of the chosen atoms is kept as its Cholesky factor.
"""

from typing import Any

import numba
import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import inline, kernel

# A pursuit ends once no atom matches the residual by this share of the first match,
NEGLIGIBLE = 1e-10
# or the best atom has only this squared length outside the span of those before it.
DEPENDENT = 1e-12

_ROUGH_EPS = 2.0**-23
WIDTH = 64


@kernel
def unit_rows(signals: np.ndarray, out: np.ndarray, lengths: np.ndarray) -> None:
    """Set ``out`` to the signals at unit length, which float32 can hold."""
    for signal in range(len(signals)):
        lengths[signal] = np.sqrt(dot(signals, signal, signals, signal, out.shape[1]))
        factor = 1 / lengths[signal] if lengths[signal] else 0.0
        for node in range(out.shape[1]):
            out[signal, node] = factor * signals[signal, node]


@kernel
def pursue_by_gram(
    atoms: np.ndarray,
    gram: np.ndarray,
    signals: np.ndarray,
    lengths: np.ndarray,
    matches: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Code signals from ``matches``, the products of their `unit_rows` with all atoms.

    This is the batch form of Rubinstein, Zibulevsky and Elad (2008). ``gram`` and
    ``matches`` are float32, which halves the time. They only draw up a shortlist of
    the atoms within round-off of the best, so the codes are those of float64. Both are
    padded with zeros to a multiple of `WIDTH` columns.
    """
    n_steps, (n_atoms, n_nodes) = chosen.shape[1], atoms.shape
    factor, along = np.empty((n_steps, n_steps)), np.empty(n_steps)
    left, exact = np.empty((1, gram.shape[1]), np.float32), np.empty(n_atoms)
    residual, rough = np.empty((1, n_nodes)), np.empty(n_steps, np.float32)
    for signal in range(len(signals)):
        picks, code, size = chosen[signal], weights[signal], 1.0
        for step in range(n_steps if lengths[signal] else 0):
            _add_rows(matches, signal, gram, picks, rough, step, left)
            best, limit = _leader(left[0], _ROUGH_EPS * (n_nodes + step + 4) * size)
            if best < 0:
                for node in range(n_nodes):
                    residual[0, node] = signals[signal, node]
                for before in range(step):
                    for node in range(n_nodes):
                        residual[0, node] -= code[before] * atoms[picks[before], node]
                for atom in range(n_atoms):
                    exact[atom] = 0
                    if abs(left[0, atom]) >= limit:
                        exact[atom] = dot(atoms, atom, residual, 0, n_nodes)
                best = strongest(exact)
            for before in range(step):
                factor[step, before] = dot(atoms, best, atoms, picks[before], n_nodes)
            is_independent = extend(factor, step, 1.0)
            match = dot(atoms, best, signals, signal, n_nodes)
            for before in range(step):
                match -= factor[step, before] * along[before]
            if not step:
                floor = NEGLIGIBLE * abs(match)
            if abs(match) <= floor or not is_independent:
                break
            picks[step], along[step], size = best, match / factor[step, step], 1.0
            back_substitute(factor, along, step + 1, code)
            for before in range(step + 1):
                rough[before] = -code[before] / lengths[signal]
                size += float(abs(rough[before]))


@inline
def _add_rows(
    first: np.ndarray,
    row: int,
    table: np.ndarray,
    picks: np.ndarray,
    factors: np.ndarray,
    n_picks: int,
    out: np.ndarray,
) -> None:
    """Set ``out[0]`` to ``first[row] + factors[:n_picks] @ table[picks[:n_picks]]``."""
    zero = simd.zeros(out, WIDTH)
    for column in range(0, out.shape[1], WIDTH):
        total = simd.load(first, row, column, WIDTH, zero)
        for i in range(np.uint64(n_picks)):
            other = simd.load(table, picks[i], column, WIDTH, zero)
            total = simd.multiply_add(factors[i], other, total)
        simd.store(out, 0, column, WIDTH, total)


@inline
def _leader(values: np.ndarray, margin: float) -> tuple[Any, Any]:
    """Return where the largest magnitude is, and that magnitude less the margin.

    The place is -1 if another magnitude is within the margin.
    """
    top = np.int32(0)
    for i in range(len(values)):
        top = max(top, np.float32(abs(values[i])).view(np.int32))
    limit = np.float32(np.int32(top).view(np.float32) - margin)
    count, place = np.int32(0), np.int32(0)
    for i in range(len(values)):
        is_near = abs(values[i]) >= limit
        count = np.int32(count + is_near)
        place = np.int32(place + is_near * i)
    return place if count == 1 else -1, limit


@numba.njit(fastmath={"reassoc", "contract"}, forceinline=True)
def dot(first: np.ndarray, i: int, second: np.ndarray, j: int, size: int) -> float:
    """Return ``first[i, :size] @ second[j, :size]``, summed in any order."""
    total = 0.0
    for k in range(size):
        total += first[i, k] * second[j, k]
    return total


@kernel
def strongest_of_rows(matches: np.ndarray) -> np.ndarray:
    """Return `strongest` for each row."""
    best = np.empty(len(matches), np.int64)
    for row in range(len(matches)):
        best[row] = strongest(matches[row])
    return best


@inline
def strongest(values: np.ndarray) -> int:
    """Return where the largest magnitude is; the first, if they tie to ten digits.

    Magnitudes sort as their bits do. With the position in the last bits, the search
    is a maximum of integers, which the compiler vectorises.
    """
    low = (1 << 18) - 1
    while low < len(values):
        low = 2 * low + 1
    high = np.int64(2**63 - 1) - low
    best: Any = 0
    for i in range(len(values)):
        bits = np.float64(values[i]).view(np.int64)
        best = max(best, (bits & high) | (low - i))
    return low - (best & low)


@inline
def extend(factor: np.ndarray, row: int, square: float) -> bool:
    """Turn a row of products with earlier atoms into a row of the Cholesky factor.

    ``square`` is the atom's squared length. Return whether it is independent.
    """
    for column in range(row):
        total = factor[row, column]
        for k in range(column):
            total -= factor[row, k] * factor[column, k]
        factor[row, column] = total = total / factor[column, column]
        square -= total * total
    factor[row, row] = np.sqrt(max(square, DEPENDENT))
    return square > DEPENDENT


@inline
def back_substitute(
    factor: np.ndarray, given: np.ndarray, size: int, out: np.ndarray
) -> None:
    """Solve ``factor.T @ out = given`` on the first ``size`` rows."""
    for row in range(size):
        out[row] = given[row]
    for row in range(size - 1, -1, -1):
        out[row] = value = out[row] / factor[row, row]
        for column in range(row):
            out[column] -= value * factor[row, column]
