"""Orthogonal matching pursuit on atoms of unit length, one signal after another.

A signal's code is a row of ``chosen`` and one of ``weights``; both come as zeros.
The Gram matrix of the chosen atoms is kept as its Cholesky factor.
"""

import numpy as np

from skgraph._compiled.jit import inline, kernel

# A pursuit ends once no atom matches the residual by this share of the first match,
NEGLIGIBLE = 1e-10
# or the best atom has only this squared length outside the span of those before it.
DEPENDENT = 1e-12


@kernel
def pursue_by_gram(
    gram: np.ndarray, matches: np.ndarray, chosen: np.ndarray, weights: np.ndarray
) -> None:
    """Code signals from ``matches``, their products with all atoms.

    This is the batch form of Rubinstein, Zibulevsky and Elad (2008).
    """
    n_steps, n_atoms = chosen.shape[1], len(gram)
    factor, along = np.empty((n_steps, n_steps)), np.empty(n_steps)
    left = np.empty(n_atoms)
    for signal in range(len(matches)):
        best = strongest(matches[signal])
        match = matches[signal, best]
        floor = NEGLIGIBLE * abs(match)
        for step in range(n_steps):
            for before in range(step):
                factor[step, before] = gram[best, chosen[signal, before]]
            if abs(match) <= floor or not extend(factor, step, gram[best, best]):
                break
            chosen[signal, step], along[step] = best, match / factor[step, step]
            back_substitute(factor, along, step + 1, weights[signal])
            if step + 1 == n_steps:
                break
            atom, weight = chosen[signal, 0], weights[signal, 0]
            for other in range(n_atoms):
                left[other] = matches[signal, other] - weight * gram[atom, other]
            for before in range(1, step + 1):
                atom, weight = chosen[signal, before], weights[signal, before]
                for other in range(n_atoms):
                    left[other] -= weight * gram[atom, other]
            best = strongest(left)
            match = left[best]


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
    high, best = np.int64(2**63 - 1) - low, 0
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
