"""Finding the nodes whose vectors point the same way as a given node's."""

from collections.abc import Hashable
from numbers import Integral

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from skgraph._base.estimator import check_fitted
from skgraph._memory import require_memory
from skgraph._typing import NodeIds
from skgraph.graph._convert.ids import locate_some

# Cosines are held for this many pairs of nodes at a time.
_BLOCK_PAIRS = 2**23


class MostSimilarMixin:
    """Gives ``most_similar`` to an estimator that defines `_node_vectors`."""

    def _node_vectors(self) -> tuple[pd.Index, np.ndarray]:
        """Return the ids and the vectors of all nodes that the estimator knows."""
        raise NotImplementedError

    def most_similar(
        self, nodes: NodeIds | Hashable, k: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find the ``k`` other nodes whose vectors are nearest to each node's.

        The measure is the cosine, which is 0 if either vector is zero.

        Parameters
        ----------
        nodes : node id or array-like of node ids
            The nodes to ask about. Under `NeighborsGraph`, ids are the numbers of
            the training rows.
        k : int, optional
            How many nodes to return for each: by default 10, or all the others if
            there are fewer.

        Returns
        -------
        ids : ndarray of shape (n_queries, k), or (k,) for one bare id
            The most similar nodes, best first.
        scores : ndarray of the same shape
            Their cosines.
        """
        check_fitted(self)
        known, vectors = self._node_vectors()
        remedy = "To include them, fit again with a graph and an X that hold them."
        if hasattr(self, "nodes_") and self.nodes_.nlevels == 1:
            remedy += " To leave them out, pass [i for i in ids if i in model.nodes_]."
        rows = locate_some(nodes, known, "nodes", "the embedding", remedy)
        usual = min(len(known) - 1, 10)
        k = usual if k is None else k
        if not isinstance(k, Integral) or not 1 <= k < len(known):
            raise ValueError(
                f"k={k!r} must be an integer from 1 to {len(known) - 1}, the number of "
                f"other nodes. Pass k={usual}, for instance."
            )
        require_memory(
            24 * rows.size * int(k),
            f"A list of {k:,} similar nodes for each of {rows.size:,}",
            "Lower k, or ask about fewer nodes at a time.",
        )
        found, scores = _best_cosines(vectors, rows.ravel(), k)
        shape = (*rows.shape, k)
        return known.to_numpy()[found].reshape(shape), scores.reshape(shape)


def _best_cosines(
    vectors: np.ndarray, rows: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    scales = 1 / np.where(norms > 0, norms, 1)
    found = np.empty((len(rows), k), dtype=np.intp)
    scores = np.empty(found.shape, dtype=scales.dtype)
    size = max(_BLOCK_PAIRS // len(vectors), 8)
    for batch in gen_batches(len(rows), size) if len(rows) else ():
        asked = rows[batch]
        cosines = (vectors[asked] * scales[asked, None]) @ vectors.T
        cosines *= scales
        cosines[np.arange(len(asked)), asked] = -np.inf
        found[batch], scores[batch] = largest(cosines, k)
    return found, scores.clip(-1, 1)


def largest(values: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns of each row's ``k`` largest values, best first, and those."""
    best = np.sort(np.argpartition(values, -k)[:, -k:])
    values = np.take_along_axis(values, best, axis=1)
    order = np.argsort(-values, kind="stable")
    return np.take_along_axis(best, order, 1), np.take_along_axis(values, order, 1)
