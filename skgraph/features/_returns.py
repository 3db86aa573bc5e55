"""Short walks that end where they began."""

import numpy as np

from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._operators import loopless_weights, normalized, transitions
from skgraph.graph._triangles import triangles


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
