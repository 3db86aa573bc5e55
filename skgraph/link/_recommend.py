"""Finding each node's best new partners, a block of pairs at a time."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from skgraph._base.similar import largest
from skgraph._progress import ProgressBar

_BLOCK_PAIRS = 2**16


def best_partners(
    score: Callable[[np.ndarray], np.ndarray],
    linked: sparse.csr_array,
    rows: np.ndarray,
    k: int,
    verbose: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best nodes not linked to each of ``rows``, and their scores."""
    n_nodes = linked.shape[0]
    found, scores = np.empty((len(rows), k), np.intp), np.empty((len(rows), k))
    size = max(_BLOCK_PAIRS // n_nodes, 1)
    with ProgressBar(total=len(rows), unit="node", disable=not verbose) as bar:
        for start in range(0, len(rows), size):
            block = slice(start, start + size)
            asked = rows[block]
            pairs = np.empty((len(asked), n_nodes, 2), dtype=np.int64)
            pairs[..., 0], pairs[..., 1] = asked[:, None], np.arange(n_nodes)
            values = score(pairs.reshape(-1, 2)).reshape(len(asked), n_nodes)
            values[linked[asked].nonzero()] = -np.inf
            values[np.arange(len(asked)), asked] = -np.inf
            found[block], scores[block] = largest(values, k)
            bar.update(len(asked))
    return found, scores
