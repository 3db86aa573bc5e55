"""Conjugate gradients on many columns at once; SciPy's take one at a time."""

from collections.abc import Callable

import numpy as np


def conjugate_gradients(
    system: Callable[[np.ndarray], np.ndarray],
    x: np.ndarray,
    steps: np.ndarray,
    *,
    max_steps: int,
    tol: float = 1e-4,
    target: np.ndarray | float = 0.0,
    jointly: bool = True,
) -> tuple[bool, int]:
    """Change ``x`` until ``system(x)`` is ``target``; return if it is, and the steps.

    ``steps`` is the preconditioner: about the inverse of the system's diagonal. Where
    it is 0, ``x`` stays as it is and the equation need not hold. Unless ``jointly``,
    each column is a problem of its own.
    """

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        sums = np.einsum("ij,ij->j", a, b)
        return sums.sum(keepdims=True) if jointly else sums

    residual = target - (system(x) if x.any() else x)
    direction = steps * residual
    size, spare = dot(residual, direction), np.empty_like(x)
    goal, n_steps = tol**2 * size, 0
    while n_steps < max_steps and (active := size > goal).any():
        n_steps += 1
        image = system(direction)
        length = active * size / np.where(active, dot(direction, image), 1)
        x += np.multiply(direction, length, out=spare)
        residual -= np.multiply(image, length, out=spare)
        old, size = size, dot(residual, np.multiply(steps, residual, out=spare))
        direction *= active * size / np.where(active, old, 1)
        direction += spare
    return bool((size <= goal).all()), n_steps
