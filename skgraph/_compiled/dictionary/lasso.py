"""The lasso by feature-sign search (Lee et al., 2007), for small dense dictionaries.

Neighbouring atoms of a graph are nearly parallel, which makes coordinate descent
crawl. An active-set method ends at the exact solution whatever their angles.
"""

import numpy as np

from skgraph._compiled.dictionary.omp import back_substitute, dot, extend, strongest
from skgraph._compiled.jit import inline, kernel

# An atom enters if it matches the residual by this much more than alpha.
_SLACK = 1 + 1e-7


@kernel
def lasso(
    atoms: np.ndarray,
    by_node: np.ndarray,
    signals: np.ndarray,
    alpha: float,
    out: np.ndarray,
) -> None:
    """Minimise ``|signal - code @ atoms|² / 2 + alpha |code|₁`` on entries not NaN.

    ``by_node`` is the transpose of ``atoms``. ``out`` comes as zeros.
    """
    n_atoms, n_nodes = atoms.shape
    size = n_nodes + 1
    factor, rows = np.empty((size, size)), np.empty((size, n_nodes))
    active, signs = np.empty(size, np.int64), np.empty(size)
    weights, along, target = np.empty(size), np.empty(size), np.empty(size)
    matches, seen = np.empty(n_atoms), np.empty(n_nodes, np.int64)
    readings, residual = np.empty((1, n_nodes)), np.empty(n_nodes)
    for signal in range(len(signals)):
        width = count = 0
        for node in range(n_nodes):
            if not np.isnan(signals[signal, node]):
                readings[0, width] = residual[width] = signals[signal, node]
                seen[width], width = node, width + 1
        for _ in range(20 * size):
            matches[:] = 0
            for i in range(width):
                node, value = seen[i], residual[i]
                for atom in range(n_atoms):
                    matches[atom] += value * by_node[node, atom]
            for k in range(count):
                matches[active[k]] = 0
            best = strongest(matches)
            if abs(matches[best]) <= _SLACK * alpha or count == size:
                break
            active[count], signs[count] = best, np.sign(matches[best])
            weights[count] = 0
            for i in range(width):
                rows[count, i] = atoms[best, seen[i]]
            stale, count = count, count + 1
            while count:
                for k in range(stale, count):
                    for before in range(k):
                        factor[k, before] = dot(rows, k, rows, before, width)
                    # A dependent atom gets a tiny pivot, and so pushes another out.
                    extend(factor, k, dot(rows, k, rows, k, width))
                    total = dot(rows, k, readings, 0, width) - alpha * signs[k]
                    for before in range(k):
                        total -= factor[k, before] * along[before]
                    along[k] = total / factor[k, k]
                back_substitute(factor, along, count, target)
                stale = _advance(weights, target, signs, count)
                if stale < 0:
                    break
                count -= 1
                for k in range(stale, count):
                    active[k], signs[k] = active[k + 1], signs[k + 1]
                    weights[k] = weights[k + 1]
                    for i in range(width):
                        rows[k, i] = rows[k + 1, i]
            for i in range(width):
                residual[i] = readings[0, i]
            for k in range(count):
                weight = weights[k]
                for i in range(width):
                    residual[i] -= weight * rows[k, i]
        for k in range(count):
            out[signal, active[k]] = weights[k]


@inline
def _advance(
    weights: np.ndarray, target: np.ndarray, signs: np.ndarray, count: int
) -> int:
    """Move towards the target until a weight reaches 0. Return which, or -1."""
    share, blocked = 1.0, -1
    for k in range(count):
        if target[k] * signs[k] < 0:
            reach = weights[k] / (weights[k] - target[k])
            if reach <= share:
                share, blocked = reach, k
    for k in range(count):
        weights[k] += share * (target[k] - weights[k])
    return blocked
