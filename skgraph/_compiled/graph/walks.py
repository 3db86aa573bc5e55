"""Random walks on a CSR matrix with sorted indices.

``edges`` is ``(indptr, indices, shares, table)``. The shares are the weights over their
row's sum and the table is their `alias_table`; both are empty if all weights are equal.

A second-order step multiplies each share by one of ``biases``: that for going *back*,
for a node *near* the previous one (its neighbour), or for one *far* from it.
"""

import numpy as np

from skgraph._compiled.draws import below, draw, random_bits, uniform
from skgraph._compiled.jit import inline, kernel
from skgraph._compiled.simd import prefetch_item

Edges = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
Biases = tuple[float, float, float]

# What one step costs here, in multiply-adds of a dense product.
COST = 400

# This many walks advance in turn, so that their waits for memory overlap: each asks
# for what its step will read before any takes that step.
_ABREAST = 128
_MAX_REJECTIONS = 32


@kernel
def first_order(
    edges: Edges, seed: int, walks: np.ndarray, start: int, stop: int
) -> None:
    """Continue rows ``start:stop`` of ``walks`` from their first column."""
    base = random_bits(seed, 0)
    for first in range(start, stop, _ABREAST):
        rows = range(first, min(first + _ABREAST, stop))
        for step in range(1, walks.shape[1]):
            key = random_bits(base, step)
            for row in rows:
                _prefetch_draw(edges, walks[row, step - 1], random_bits(key, row))
            for row in rows:
                here = walks[row, step - 1]
                walks[row, step] = node = _neighbor(edges, here, random_bits(key, row))
                prefetch_item(edges[0], node)


@kernel
def second_order(
    edges: Edges, biases: Biases, seed: int, walks: np.ndarray, start: int, stop: int
) -> None:
    """Do as `first_order`, with every step after the first one biased."""
    base, indptr = random_bits(seed, 0), edges[0]
    for first in range(start, stop, _ABREAST):
        rows = range(first, min(first + _ABREAST, stop))
        for step in range(1, walks.shape[1]):
            key = random_bits(base, step)
            for row in rows:
                here, bits = walks[row, step - 1], random_bits(key, row)
                _prefetch_draw(edges, here, random_bits(bits, 3))  # the first trial
                low, high = indptr[here], indptr[here + 1] - 1
                for quarter in range(5):  # for further trials, and for `_find`
                    prefetch_item(edges[1], low + ((high - low) * quarter >> 2))
            for row in rows:
                here, bits = walks[row, step - 1], random_bits(key, row)
                if step == 1 or indptr[here + 1] - indptr[here] < 2:
                    node = _neighbor(edges, here, bits)
                else:
                    node = _biased(edges, biases, walks[row, step - 2], here, bits)
                walks[row, step] = node
                prefetch_item(indptr, node)


@inline
def _prefetch_draw(edges: Edges, node: int, bits: np.uint64) -> None:
    indptr, indices, _, table = edges
    entry = indptr[node] + below(bits, indptr[node + 1] - indptr[node])
    prefetch_item(indices, entry)
    if len(table):
        prefetch_item(table, entry)


@inline
def _neighbor(edges: Edges, node: int, bits: np.uint64) -> int:
    indptr, indices, _, table = edges
    start, stop = indptr[node], indptr[node + 1]
    if start == stop:
        return node
    if len(table):
        return indices[draw(bits, table, start, stop)]
    return indices[start + below(bits, stop - start)]


@inline
def _biased(
    edges: Edges, biases: Biases, previous: int, here: int, key: np.uint64
) -> int:
    """Draw by rejection, which is quick unless the likely kinds of step are rare."""
    back, near, far = biases
    low, high = min(near, far), max(near, far)
    # The one edge back gets an area of its own, and so does not raise the ceiling.
    excess = 0.0
    if back > high:
        excess = (back - high) * _share(edges, here, _find(edges, here, previous))
    for trial in range(1, _MAX_REJECTIONS + 1):
        height = uniform(random_bits(key, 2 * trial)) * (high + excess)
        if height >= high:
            return previous
        node = _neighbor(edges, here, random_bits(key, 2 * trial + 1))
        if node == previous:
            if height < back:
                return node
        elif height < low or (_find(edges, previous, node) >= 0) == (near > far):
            return node
    return _by_kind(edges, biases, previous, here, random_bits(key, 0))


@kernel
def _by_kind(
    edges: Edges, biases: Biases, previous: int, here: int, key: np.uint64
) -> int:
    """Draw the kind of step first, in time that follows the smaller of two degrees."""
    back = _share(edges, here, _find(edges, here, previous))
    near = _sum_near(edges, previous, here, np.inf)[0]
    far = 1 - back - near
    if far < 0.125:  # too rare to wait for, and perhaps only round-off
        total = _sum_all(edges, biases, previous, here, np.inf)[0]
        goal = uniform(random_bits(key, 0)) * total
        return _sum_all(edges, biases, previous, here, goal)[1]

    back, near, far = back * biases[0], near * biases[1], far * biases[2]
    goal = uniform(random_bits(key, 0)) * (near + back + far)
    if goal < near:
        return _sum_near(edges, previous, here, goal / biases[1])[1]
    node, trial = previous, 0
    while goal >= near + back and (
        node == previous or _find(edges, previous, node) >= 0
    ):
        trial += 1
        node = _neighbor(edges, here, random_bits(key, trial))
    return node


@kernel
def _sum_near(edges: Edges, previous: int, here: int, goal: float) -> tuple[float, int]:
    """Add the shares of near nodes until past ``goal``; return the sum and the last."""
    indptr, indices = edges[:2]
    is_shorter = (
        indptr[here + 1] - indptr[here] <= indptr[previous + 1] - indptr[previous]
    )
    listed, searched = (here, previous) if is_shorter else (previous, here)
    total, last = 0.0, previous
    for entry in range(indptr[listed], indptr[listed + 1]):
        match = _find(edges, searched, indices[entry])
        if match >= 0 and indices[entry] != previous:
            total += _share(edges, here, entry if is_shorter else match)
            last = indices[entry]
            if total > goal:
                break
    return total, last


@kernel
def _sum_all(
    edges: Edges, biases: Biases, previous: int, here: int, goal: float
) -> tuple[float, int]:
    """Do as `_sum_near` for the biased shares of all neighbours."""
    indptr, indices = edges[:2]
    total, last = 0.0, previous
    for entry in range(indptr[here], indptr[here + 1]):
        last = indices[entry]
        kind = 0 if last == previous else 1 if _find(edges, previous, last) >= 0 else 2
        total += biases[kind] * _share(edges, here, entry)
        if total > goal:
            break
    return total, last


@inline
def _find(edges: Edges, source: int, target: int) -> int:
    """Return the entry of an edge, or -1. The search has no branch to mispredict."""
    indptr, indices = edges[:2]
    entry, count = indptr[source], indptr[source + 1] - indptr[source]
    while count > 1:
        half = count >> 1
        entry += half * (indices[np.uint64(entry + half)] <= target)
        count -= half
    return entry if count and indices[entry] == target else -1


@inline
def _share(edges: Edges, node: int, entry: int) -> float:
    indptr, shares = edges[0], edges[2]
    if entry < 0:
        return 0.0
    return shares[entry] if len(shares) else 1 / (indptr[node + 1] - indptr[node])
