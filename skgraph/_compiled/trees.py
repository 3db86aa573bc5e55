"""The prediction of an ensemble of decision trees."""

import numpy as np

from skgraph._compiled.jit import kernel

COST = 200  # of one tree for one row, in multiply-adds of a dense product


@kernel
def add_leaves(
    roots: np.ndarray,
    links: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Add the leaf that each of these rows reaches in each tree to that tree's output.

    A root is (node, output). A row of ``links`` is (feature, left, right, the child for
    a missing value), with feature -1 in a leaf. ``values`` holds a threshold or a leaf.
    """
    for tree in range(len(roots)):
        for row in range(start, stop):
            node = roots[tree, 0]
            while links[node, 0] >= 0:
                value = x[row, links[node, 0]]
                side = 3 if np.isnan(value) else 1 + (value > values[node])
                node = links[node, side]
            out[row, roots[tree, 1]] += values[node]
