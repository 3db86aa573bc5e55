"""Negative sampling: random nodes, and random pairs of nodes that have no edge."""

import numpy as np


def noise_distribution(frequencies: np.ndarray) -> np.ndarray:
    """Return word2vec's unnormalised probabilities, from degrees or visit counts."""
    return frequencies**0.75


def pair_keys(pairs: np.ndarray) -> np.ndarray:
    """Number the unordered pairs 0, 1, 2, ...: {0, 1}, {0, 2}, {1, 2}, {0, 3}, ..."""
    low, high = np.minimum(*pairs.T), np.maximum(*pairs.T).astype(np.int64)
    return high * (high - 1) // 2 + low


def sample_non_edges(
    n_nodes: int, edge_keys: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw distinct pairs uniformly, other than those with these sorted `pair_keys`.

    The pairs, and the two ends of each, come in random order.
    """
    # Drawing ranks among the non-edges needs no rejection, however few they are.
    n_non_edges = n_nodes * (n_nodes - 1) // 2 - len(edge_keys)
    ranks = np.sort(rng.choice(n_non_edges, count, replace=False, shuffle=False))
    non_edges_before = edge_keys - np.arange(len(edge_keys))
    keys = ranks + non_edges_before.searchsorted(ranks, side="right")
    starts = np.arange(n_nodes, dtype=np.int64).cumsum()
    rows = starts.searchsorted(keys, side="right")
    pairs = np.column_stack([keys - starts[rows - 1], rows])[rng.permutation(count)]
    return np.where(rng.random((count, 1)) < 0.5, pairs, pairs[:, ::-1])
