"""Negative sampling: random nodes, and random pairs of nodes that have no edge."""

import numpy as np
from scipy import sparse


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
    keys = sample_others(n_nodes * (n_nodes - 1) // 2, edge_keys, count, rng)
    starts = np.arange(n_nodes, dtype=np.int64).cumsum()
    rows = starts.searchsorted(keys, side="right")
    pairs = np.column_stack([keys - starts[rows - 1], rows])[rng.permutation(count)]
    return np.where(rng.random((count, 1)) < 0.5, pairs, pairs[:, ::-1])


def sample_others(
    n_keys: int, taken: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw distinct numbers below ``n_keys``, other than some sorted ones; sorted."""
    # Drawing ranks among the others needs no rejection, however few they are.
    ranks = rng.choice(n_keys - len(taken), count, replace=False, shuffle=False)
    ranks.sort()
    others_before = taken - np.arange(len(taken))
    return ranks + others_before.searchsorted(ranks, side="right")


def sample_walks(
    weights: sparse.csr_array, n_steps: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw walks of two or three steps on a symmetric graph, a row of nodes each.

    A walk's probability is the product of its weights, over the strengths of its inner
    nodes and over the sum of all weights.
    """
    indptr, indices = weights.indptr, weights.indices
    before = np.concatenate([[0], weights.data.cumsum()])
    is_even = not np.ptp(weights.data)

    def draw(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        if is_even:
            return rng.integers(start, stop)
        found = before.searchsorted(rng.uniform(before[start], before[stop]), "right")
        return (found - 1).clip(start, stop - 1)

    def step(nodes: np.ndarray) -> np.ndarray:
        return indices[draw(indptr[nodes], indptr[nodes + 1])]

    edges = np.sort(draw(np.zeros(count, np.int64), np.full(count, weights.nnz)))
    inner = indptr.searchsorted(edges, "right") - 1, indices[edges]
    last = [step(inner[1])] if n_steps == 3 else []
    return np.column_stack([step(inner[0]), *inner, *last]).astype(np.int64)
