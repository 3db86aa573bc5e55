"""Solving ``F = alpha S F + Y`` to a precision that is relative to each node's scores.

Scores fall by orders of magnitude with the distance from the labels, so a bound on
the norm of the error, as conjugate gradients give, says nothing about far nodes.
"""

from functools import partial

import numpy as np
from scipy import sparse

from skgraph._compiled.jit import empty, frozen
from skgraph._compiled.linalg.product import COST
from skgraph._compiled.linalg.relaxation import relax
from skgraph._compiled.threads import map_blocks
from skgraph._linalg.layout import by_rings_and_length, inverted, pattern, reordered

_STEPS_BETWEEN_CHECKS = 8


def diffuse(
    step: sparse.csr_array,
    seeds: np.ndarray,
    alpha: float,
    *,
    is_symmetric: bool,
    tol: float,
    max_steps: int,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return F, each node's residual relative to its scores, and the steps taken.

    On a symmetric S the steps overshoot (second-order Richardson), which is as fast
    in the long run as Chebyshev's iteration. On others that could diverge.
    """
    order = by_rings_and_length(step)
    step, (n_nodes, n_classes) = reordered(step, order), seeds.shape
    matrix = *pattern(step), frozen(alpha * step.data)
    width = 4 if n_classes <= 4 else 8
    given, scores, older, image = _panels(seeds[order], width, 4)
    work = COST * (step.nnz + 4 * n_nodes) * width

    def advance(x: np.ndarray, weight: float, out: np.ndarray) -> None:
        for panel in zip(given, x, out, strict=True):
            loop = partial(relax, matrix, (0.0,) * width, weight, *panel)
            map_blocks(loop, n_nodes, work)

    weight = 2 / (1 + (1 - alpha**2) ** 0.5) if is_symmetric else 1.0
    rate = alpha * weight / 2 if is_symmetric else alpha
    older[:] = 0
    scores *= weight
    n_steps, n_more = 0, max(int(np.log(tol) / np.log(rate)), 1)
    while n_more:
        n_more = min(n_more, max_steps - n_steps)
        for _ in range(n_more):
            advance(scores, weight, older)
            scores, older = older, scores
        n_steps += n_more
        advance(scores, 1.0, image)
        image -= scores
        residuals = (np.abs(image, out=image) @ np.ones(width)).sum(axis=0)
        totals = (scores @ np.ones(width)).sum(axis=0).clip(np.finfo(float).tiny)
        is_done = n_steps == max_steps or (residuals <= tol * totals).all()
        n_more = 0 if is_done else max(_STEPS_BETWEEN_CHECKS, n_steps // 8)
    places = inverted(order)
    residuals = np.minimum(residuals, totals) / totals
    return np.hstack(list(scores))[places, :n_classes], residuals[places], n_steps


def _panels(table: np.ndarray, width: int, n_copies: int) -> np.ndarray:
    """Return copies of a table, each as (n_panels, n_rows, width), padded with 0."""
    starts = range(0, table.shape[1], width)
    copies = empty((n_copies, len(starts), len(table), width), table.dtype)
    copies[0, -1] = 0
    for panel, start in zip(copies[0], starts, strict=True):
        part = table[:, start : start + width]
        panel[:, : part.shape[1]] = part
    copies[1:] = copies[0]
    return copies
