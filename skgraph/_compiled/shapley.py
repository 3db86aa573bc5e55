"""The Shapley values of an ensemble of decision trees (TreeSHAP)."""

import numpy as np

from skgraph._compiled.jit import kernel

COST = 1000  # of one node of a tree for one row, in multiply-adds of a dense product


@kernel
def add_shapley_values(
    leaves: np.ndarray,
    outputs: np.ndarray,
    parents: np.ndarray,
    shares: np.ndarray,
    links: np.ndarray,
    values: np.ndarray,
    rules: np.ndarray,
    x: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Add each feature's effect on a weighted sum of the outputs, for these rows.

    ``links`` and ``values`` are as for `add_leaves`. ``shares`` is the part of its
    parent's training rows that a node got. A leaf is reached with probability
    ``prod(known if j is given else unknown)`` over the features j of its path. The
    Shapley value of such a product is the integral of a polynomial, for which
    ``rules[n]`` has the points and weights of Gauss's quadrature with n points.
    """
    most = 2 * len(rules)
    features, slots = np.empty(most, np.intp), np.full(x.shape[1], -1)
    known, unknown, factors = np.empty(most), np.empty(most), np.empty(most)
    for leaf in leaves:
        size, node = 0, leaf
        while parents[node] >= 0:
            feature = links[parents[node], 0]
            if slots[feature] < 0:
                slots[feature], features[size], unknown[size] = size, feature, 1.0
                size += 1
            unknown[slots[feature]] *= shares[node]
            node = parents[node]
        n_points = (size + 1) // 2
        for row in range(start, stop):
            gain = values[leaf] * weights[row, outputs[leaf]]
            if gain == 0:
                continue
            known[:size], node = 1.0, leaf
            while parents[node] >= 0:
                parent = parents[node]
                value = x[row, links[parent, 0]]
                side = 3 if np.isnan(value) else 1 + (value > values[parent])
                if links[parent, side] != node:
                    known[slots[links[parent, 0]]] = 0.0
                node = parent
            for point in range(n_points):
                t, product = rules[n_points, 0, point], gain * rules[n_points, 1, point]
                for j in range(size):
                    factors[j] = unknown[j] + t * (known[j] - unknown[j])
                    product *= factors[j]
                for j in range(size):
                    slope = (known[j] - unknown[j]) / factors[j]
                    out[row, features[j]] += product * slope
        for j in range(size):
            slots[features[j]] = -1
