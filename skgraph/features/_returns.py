"""Short walks that end where they began."""

import numpy as np
from scipy import sparse

from skgraph.graph import Graph
from skgraph.graph._blocks import cut
from skgraph.graph._cache import kept_for
from skgraph.graph._operators import loopless_weights, normalized, transitions
from skgraph.graph._triangles import triangles

_WALKS_AT_ONCE = 2**22


def triangle_counts(graph: Graph, direction: str) -> np.ndarray:
    """Return them without regard to directions; any ``direction`` finds them all."""
    return _cycles(graph, direction)[0]


def return_probabilities(graph: Graph, *directions: str) -> np.ndarray:
    """Return them for any two steps, or for three in one direction."""
    if len(set(directions)) == 1:
        return _cycles(graph, directions[0])[len(directions) - 1]
    kept, key = kept_for(graph), (return_probabilities, directions)
    if (found := kept.get(key)) is None:
        out, back = (
            transitions(loopless_weights(graph, way), np.float64) for way in directions
        )
        found = kept[key] = out.multiply(back.T) @ np.ones(graph.n_nodes)
    return found


def returns_along(steps: list[sparse.csr_array], rows: np.ndarray) -> np.ndarray:
    """Return the diagonal of a product of two to four matrices, at ``rows`` alone.

    The walks from a node and those to it meet halfway, a block of nodes at a time.
    """
    halves, found = _halves(steps), np.zeros(steps[0].shape[0])
    costs = sum(_walks_from(half)[rows] for half in halves)
    for start, stop in cut(np.append(0, np.cumsum(costs)), _WALKS_AT_ONCE):
        block = rows[start:stop]
        out, back = (h[0][block] @ h[1] if h[1:] else h[0][block] for h in halves)
        found[block] = out.multiply(back).sum(axis=1)
    return found


def cost_of_returns(steps: list[sparse.csr_array]) -> float:
    """Return how many walks `returns_along` follows for all rows."""
    return _n_walks(_halves(steps)) if len(steps) > 2 else 0


def _halves(steps: list[sparse.csr_array]) -> list[list[sparse.csr_array]]:
    """Return the first steps, and the others in reverse, parted where that is cheap."""
    back = [step.T.tocsr() for step in steps[:0:-1]]
    middles = {len(steps) // 2, (len(steps) + 1) // 2}
    return min(([steps[:i], back[: len(steps) - i]] for i in middles), key=_n_walks)


def _n_walks(halves: list[list[sparse.csr_array]]) -> float:
    return sum(_walks_from(half).sum() for half in halves)


def _walks_from(steps: list[sparse.csr_array]) -> np.ndarray:
    counts = np.diff(steps[-1].indptr).astype(np.float64)
    if len(steps) == 1:
        return counts
    totals = np.append(0, np.cumsum(counts[steps[0].indices]))
    return np.diff(totals[steps[0].indptr])


def _cycles(graph: Graph, direction: str) -> tuple[np.ndarray, ...]:
    """Return the triangles, and the probabilities after two steps and after three."""
    kept, key = kept_for(graph), (_cycles, direction)
    if (found := kept.get(key)) is not None:
        return found
    weights = loopless_weights(graph, direction)
    if direction == "both" or not graph.directed:
        # Round a cycle, the roots of the degrees multiply to what the degrees do.
        matrix = normalized(weights, np.float64)
        forward = backward = matrix.data
    else:
        steps = transitions(weights, np.float64)
        both_ways = steps + 1j * steps.T
        matrix = both_ways.real.copy()
        forward, backward = matrix.data, both_ways.data.imag
    counts, after_three = triangles(matrix, forward, backward)
    matrix.data *= backward
    found = kept[key] = counts, matrix @ np.ones(graph.n_nodes), after_three
    return found
