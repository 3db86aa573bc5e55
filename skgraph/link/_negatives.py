"""The non-edges of training: uniform ones, and hard ones at the ends of short walks.

Nearly all uniform non-edges are far apart, and teach little about the top of a ranking.
The probability of drawing a pair is known from its sums over paths. Adding its log to
the logit, as in noise-contrastive estimation, gives the logit against uniform pairs.
"""

import numpy as np
from scipy import sparse

from skgraph._compiled.nn.pairs import HUB
from skgraph.graph._samplers.negatives import sample_walks
from skgraph.link._links import Links, are_linked
from skgraph.link._pair_features import GAINS

# For each number of steps, the pair feature whose sum is a walk's probability.
_COLUMNS = {2: 2, 3: 4}
_WALK_SHARE = 0.6
_SAME_SIDE_SHARE = 0.05


def sample_negatives(
    links: Links,
    weights: sparse.csr_array,
    count: int,
    is_hard: bool,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw about ``count`` non-edges, in random order, and tell their density.

    That is relative to uniform ones: a constant, and a factor for each kind of walk.
    """
    # Two steps cross no bipartite graph.
    is_even = links.sides is None or len(links.graph.edge_types) > 1
    n_draws = int(is_hard * _WALK_SHARE * count / (1 + is_even))
    n_walks = {2: is_even * n_draws, 3: n_draws}
    parts = [links.sample_non_edges(count - sum(n_walks.values()), rng)]
    for n_steps, n_draws in n_walks.items():
        pairs = _walk_ends(links, weights, n_steps, n_draws, rng)
        parts.append(links.like_edges(pairs[links.can_join(pairs)], rng))
    per_walk = 2 * links.n_non_edges / weights.sum()
    noise = np.array([len(parts[0]), *(per_walk * n for n in n_walks.values())])
    if links.sides and not links.relation.is_bipartite:
        # Without types a user may ask about two nodes of one side.
        n_draws = int(_SAME_SIDE_SHARE * count)
        near = _walk_ends(links, weights, 2, n_draws, rng)
        pairs = np.concatenate([near, rng.choice(links.nodes, (n_draws, 2))])
        first, second = links.roles[pairs].T
        parts.append(pairs[(first == second) & (first >= 0) & np.not_equal(*pairs.T)])
    pairs = np.concatenate(parts)
    return pairs[rng.permutation(len(pairs))], noise / len(pairs)


def log_density(pair_features: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return how much more often than a uniform one each pair is drawn, as a log."""
    density = np.full(len(pair_features), noise[0], np.float32)
    for column, factor in zip(_COLUMNS.values(), noise[1:], strict=True):
        density += np.expm1(pair_features[:, column]) * float(factor / GAINS[column])
    return np.log(density)


def _walk_ends(
    links: Links,
    weights: sparse.csr_array,
    n_steps: int,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the unlinked ends of the walks that the pair features count as paths."""
    walks = sample_walks(weights, n_steps, count, rng)
    is_path = (walks[:, :-2] != walks[:, 2:]).all(axis=1)
    if n_steps == 3:
        is_path &= (np.diff(weights.indptr)[walks[:, 1:3]] <= HUB).all(axis=1)
    pairs = walks[is_path][:, [0, -1]]
    return pairs[~are_linked(pairs, links.graph, links.relation.edge_type)]
