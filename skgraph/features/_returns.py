"""How likely a short walk is to end where it began."""

import numpy as np

from skgraph._compiled.graph.structure import weigh_triangles
from skgraph._compiled.jit import frozen
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._operators import loopless_weights, normalized, transitions
from skgraph.graph._structure import upward_edges


def return_probabilities(graph: Graph, *directions: str) -> np.ndarray:
    """Return them for any two steps, or for three in one direction."""
    kept, key = kept_for(graph), (return_probabilities, directions)
    if (found := kept.get(key)) is None:
        compute = _after_two if len(directions) == 2 else _after_three
        found = kept[key] = compute(graph, *directions)
    return found


def _after_two(graph: Graph, first: str, second: str) -> np.ndarray:
    weights = loopless_weights(graph, first)
    if _is_symmetric(graph, first, second):
        halves = normalized(weights, np.float64)
        halves.data **= 2
        return halves @ np.ones(graph.n_nodes)
    back = transitions(loopless_weights(graph, second), np.float64)
    return transitions(weights, np.float64).multiply(back.T) @ np.ones(graph.n_nodes)


def _after_three(graph: Graph, direction: str, *_: str) -> np.ndarray:
    weights = loopless_weights(graph, direction)
    if _is_symmetric(graph, direction):
        is_upward, indptr, indices, runs = upward_edges(weights)
        # Round a cycle, the roots of the degrees multiply to what the degrees do.
        forward = backward = normalized(weights, np.float64).data[is_upward]
    else:
        steps = transitions(weights, np.float64)
        both_ways = steps + 1j * steps.T
        is_upward, indptr, indices, runs = upward_edges(both_ways)
        forward, backward = both_ways.real.data, both_ways.imag.data
        forward, backward = forward[is_upward], backward[is_upward]
    totals = np.zeros(graph.n_nodes)
    for run in runs:
        weigh_triangles(
            indptr, indices, frozen(forward), frozen(backward), totals, *run
        )
    return totals


def _is_symmetric(graph: Graph, *directions: str) -> bool:
    return not graph.directed or set(directions) == {"both"}
