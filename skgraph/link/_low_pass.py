"""The score that an ideal low-pass filter gives a pair, as in GF-CF (Shen et al. 2021).

With ``N = U S V'`` the edges over the roots of both degrees, the score at rank k is
``U S V'`` cut to k singular values, times those roots again. A model that reads several
ranks can weigh the bands between them, and so learns the filter's response.
"""

from functools import partial

import numpy as np
from scipy import sparse

from skgraph._compiled.jit import frozen
from skgraph._compiled.linalg.product import COST
from skgraph._compiled.nn.ranking import RANKS, dots_by_rank
from skgraph._compiled.threads import map_blocks
from skgraph._linalg.product import multiply
from skgraph._linalg.svd import PowerSeries, truncated_svd

N_COLUMNS = len(RANKS)
_MAX_FLOATS = 2**27
_N_ITER = 4
_KEPT = 1e-4
_GAIN = 30  # stored models rely on it


def low_pass_factors(
    weights: sparse.csr_array, sides: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """Return a row for each node, whose products across the sides are the scores."""
    n_nodes, (fewer, more) = weights.shape[0], sorted(sides, key=len)
    most = min(len(fewer) // 2, _MAX_FLOATS // n_nodes)
    rank = max(rank for rank in RANKS if rank <= max(most, RANKS[0]))
    edges = weights[more][:, fewer]
    roots = [np.sqrt(edges.sum(axis=axis))[:, None] for axis in (1, 0)]
    left, right = (sparse.diags_array(1 / r.ravel().clip(1e-15)) for r in roots)
    scaled = sparse.csr_array(left @ edges @ right, dtype=np.float32)
    scaled.resize(len(more), len(more))
    series, rng = PowerSeries(scaled, np.ones(1)), np.random.default_rng(0)
    # No singular value exceeds 1, and their squares add up to those of the entries.
    # That bounds the last wanted one, which no run of products may shrink to round-off.
    least = np.clip((np.square(scaled.data).sum() - rank) / len(fewer), _KEPT**1.5, 0.5)
    n_at_once = int(2 * np.log(_KEPT) / np.log(least))
    values, vectors = truncated_svd(series, rank, _N_ITER, rng, n_at_once=n_at_once)
    others = multiply(series.transposed().matrix, vectors)[: len(fewer)]
    factors = np.zeros((n_nodes, rank), np.float32)
    others *= (roots[1] / np.where(values, values, 1)).astype("f4")
    vectors *= roots[0].astype("f4")
    factors[fewer], factors[more] = others, vectors
    return factors


def low_pass_columns(factors: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return each pair's score at each of the ranks, on a logarithmic scale."""
    out = np.empty((len(pairs), N_COLUMNS), np.float32)
    task = partial(dots_by_rank, frozen(factors), frozen(pairs, np.int64), out)
    map_blocks(task, len(pairs), len(pairs) * factors.shape[1] * COST)
    out *= _GAIN
    return np.arcsinh(out, out=out)
