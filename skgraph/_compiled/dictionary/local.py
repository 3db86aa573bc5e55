"""Polynomials of a symmetric Laplacian on signals that are zero almost everywhere.

The work follows the nodes that a signal reaches, not the size of the graph. Loops are
spelled out, since array expressions would triple the time to compile them. The
``operator`` is the Laplacian as CSR arrays, then 2 / (the top of its spectrum).
A ``patch`` holds the nodes reached so far, for each node of the graph its place among
those (-1 between calls), and a row of Chebyshev terms for each place.
"""

from typing import Any

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.dictionary.omp import (
    NEGLIGIBLE,
    back_substitute,
    extend,
    strongest,
)
from skgraph._compiled.jit import inline, kernel

_WIDTH = 32


@kernel
def diagonals(operator: Any, out: np.ndarray, centres: np.ndarray) -> None:
    """Set ``out[i, k]`` to entry (i, i) of term k, up to an even degree, for some i."""
    order = out.shape[1] // 2
    patch = _new_patch(len(out), order)
    terms, sums = patch[2], np.empty(2 * order + 1)
    for node in centres:
        count = _spread(operator, patch, _add(patch, 0, node, 1.0))
        for k in range(len(sums)):
            sums[k] = 0
        for place in range(count):
            sums[0] += terms[place, 0] ** 2
            for k in range(1, order + 1):
                sums[2 * k - 1] += terms[place, k] * terms[place, k - 1]
                sums[2 * k] += terms[place, k] ** 2
        for k in range(2 * order + 1):  # T_(a + b) = 2 T_a T_b - T_(a - b)
            out[node, k] = 2 * sums[k] - sums[k % 2]


@kernel
def weighted_squares(
    operator: Any,
    series: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
    centres: np.ndarray,
) -> None:
    """Set ``out[i, b]`` to ``g_b(L)[i] ** 2 @ weights``, for each band and some i."""
    patch = _new_patch(len(weights), series.shape[1] - 1)
    (nodes, _, terms), squares = patch, np.empty(len(weights))
    zero, n_signals = simd.zeros(weights, _WIDTH), weights.shape[1]
    for centre in centres:
        count = _spread(operator, patch, _add(patch, 0, centre, 1.0))
        for band in range(len(series)):
            for place in range(count):
                squares[place] = _mix(series, band, terms, place) ** 2
            for first in range(0, n_signals, _WIDTH):
                width, total = min(n_signals - first, _WIDTH), zero
                for place in range(count):
                    row = simd.load(weights, nodes[place], first, width, zero)
                    total = simd.multiply_add(squares[place], row, total)
                simd.store(out[centre], band, first, width, total)


@kernel
def pursue_locally(
    operator: Any,
    series: np.ndarray,
    scales: np.ndarray,
    matches: np.ndarray,
    trust: np.ndarray,
    boosts: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Code signals as `pursue_by_gram` does, overwriting ``matches``.

    Atom ``band * n_nodes + node`` is ``scales[band, node]`` times a column of that
    band's polynomial. ``trust`` weighs each signal's squared error node by node.
    An atom's match counts ``boosts`` times in the choice, unless that has no columns.
    """
    (n_bands, n_nodes), n_steps = scales.shape, chosen.shape[1]
    patch = _new_patch(n_nodes, series.shape[1] - 1)
    nodes, _, terms = patch
    factor, along = np.empty((n_steps, n_steps)), np.zeros(n_steps)
    change, newest = np.empty(n_steps), np.zeros(n_nodes)
    for signal in range(len(matches)):
        left, trusted, boost = matches[signal], trust[signal], boosts[signal]
        for atom in range(len(boost)):
            left[atom] *= boost[atom]
        atoms = [(np.empty(0, np.int32), np.empty(0)) for _ in range(0)]
        for step in range(n_steps):
            best = strongest(left)
            if not step:
                floor = NEGLIGIBLE * abs(left[best])
            if abs(left[best]) <= floor:
                break
            band, centre = divmod(best, n_nodes)
            count = _add(patch, 0, centre, scales[band, centre])
            count = _spread(operator, patch, count)
            support, values = np.empty(count, np.int32), np.empty(count)
            for place in range(count):
                support[place] = node = nodes[place]
                values[place] = _mix(series, band, terms, place)
                newest[node] = values[place] * trusted[node]
            atoms.append((support, values))
            for before in range(step + 1):
                factor[step, before] = _overlap(atoms[before], newest)
            for place in range(count):
                newest[support[place]] = 0
            if not extend(factor, step, factor[step, step]):
                break
            chosen[signal, step] = best
            match = left[best] / boost[best] if len(boost) else left[best]
            along[step] = match / factor[step, step]
            back_substitute(factor, along, step + 1, change)
            along[step], count = 0, 0
            for before in range(step + 1):
                weights[signal, before] += change[before]
            if step + 1 == n_steps:
                break
            for before in range(step + 1):
                if change[before]:  # only atoms that overlap the new one move
                    support, values = atoms[before]
                    for place in range(len(support)):
                        amount = change[before] * values[place]
                        node = support[place]
                        count = _add(patch, count, node, amount * trusted[node])
            for place in range(_spread(operator, patch, count)):
                for band in range(n_bands):
                    lost = scales[band, nodes[place]] * _mix(series, band, terms, place)
                    atom = band * n_nodes + nodes[place]
                    left[atom] -= lost * boost[atom] if len(boost) else lost


@inline
def _new_patch(n_nodes: int, order: int) -> Any:
    places = np.full(n_nodes, -1, np.int32)
    return np.empty(n_nodes, np.int32), places, np.empty((n_nodes, order + 1))


@inline
def _add(patch: Any, count: int, node: int, amount: float) -> int:
    """Add to a node's first term, and return the new number of places."""
    nodes, places, terms = patch
    if places[node] < 0:
        nodes[count], places[node] = node, count
        for k in range(terms.shape[1]):
            terms[count, k] = 0
        count += 1
    terms[places[node], 0] += amount
    return count


@kernel
def _spread(operator: Any, patch: Any, count: int) -> int:
    """Fill in all terms from the first, and return the new number of places."""
    (indptr, indices, values, scale), (nodes, places, terms) = operator, patch
    for k in range(1, terms.shape[1]):
        for place in range(count):
            node, term = nodes[place], min(k, 2) * terms[place, k - 1]
            terms[place, k] -= term + (terms[place, k - 2] if k > 1 else 0.0)
            term *= scale
            for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
                other = np.uint64(indices[entry])
                if places[other] < 0:
                    nodes[count], places[other] = other, count
                    for j in range(terms.shape[1]):
                        terms[count, j] = 0
                    count += 1
                terms[np.uint64(places[other]), k] += term * values[entry]
    for place in range(count):
        places[nodes[place]] = -1
    return count


@inline
def _mix(series: np.ndarray, band: int, terms: np.ndarray, place: int) -> float:
    total = 0.0
    for k in range(series.shape[1]):
        total += series[band, k] * terms[place, k]
    return total


@inline
def _overlap(atom: Any, signal: np.ndarray) -> float:
    (support, values), total = atom, 0.0
    for place in range(len(support)):
        total += values[place] * signal[support[place]]
    return total
