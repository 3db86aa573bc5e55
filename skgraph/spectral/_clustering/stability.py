"""Judging and improving a partition by its Markov stability (Delvenne et al., 2010).

That is the probability that a random walk ends in the cluster where it began, less
that of two independent nodes sharing one. After a single step it is modularity.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from skgraph._linalg.product import multiply
from skgraph.graph._operators import transitions

_MOST_STEPS = 24
_N_ROUNDS = 3


@dataclass
class Walk:
    """A lazy random walk on symmetric weights without isolated nodes."""

    weights: sparse.csr_array

    @cached_property
    def stationary(self) -> np.ndarray:
        """The share of its time that the walk spends at each node."""
        degrees = self.weights.sum(axis=1)
        return degrees / degrees.sum()

    @cached_property
    def _step(self) -> sparse.csr_array:
        return transitions(self.weights, np.float64)

    def smooth(self, values: np.ndarray, n_steps: int) -> np.ndarray:
        """Return the expected values at the end of a walk from each node."""
        # The first step is never lazy, so that a node's own value does not prevail.
        values, spare = multiply(self._step, values, 0.5 ** (n_steps - 1)), None
        for _ in range(n_steps - 1):
            values, spare = multiply(self._step, values, 1, values, spare), values
        return values

    def horizon(self, vectors: np.ndarray, n_clusters: int) -> int:
        """Return the steps in which the weakest of the clusters fades by half.

        The span of ``vectors`` should hold the clusters.
        """
        roots = np.sqrt(self.stationary)[:, None]
        basis = linalg.qr(roots * vectors, mode="economic")[0]
        rates = linalg.eigvalsh(basis.T @ (roots * self.smooth(basis / roots, 1)))
        gap = max(1 - rates[-n_clusters], 1e-9)
        return int(np.clip(2 * np.log(2) / gap, 1, _MOST_STEPS))

    def normalized_cut(self, labels: np.ndarray) -> float:
        """Sum, over the clusters, the probability that one step leaves them."""
        flows = self._flows(labels, 1)
        volumes = flows.sum(axis=1)
        np.fill_diagonal(flows, 0)
        return float((flows.sum(axis=1) / volumes).sum())

    def refine(self, labels: np.ndarray, n_steps: int) -> tuple[float, np.ndarray]:
        """Move nodes to the clusters that their walks favour; return the stability."""
        best, n_clusters = (-np.inf, labels), labels.max() + 1
        for _ in range(_N_ROUNDS + 1):
            members = indicators(labels)
            excess = self.smooth(members, n_steps) - self.stationary @ members
            stability = self.stationary @ excess[np.arange(len(labels)), labels]
            if stability <= best[0]:
                break
            best, labels = (float(stability), labels), excess.argmax(axis=1)
            if not np.bincount(labels, minlength=n_clusters).all():
                break
        return best

    def merge(self, labels: np.ndarray, n_clusters: int, n_steps: int) -> np.ndarray:
        """Join the two clusters that gain the most stability, until so many remain."""
        flows = self._flows(labels, n_steps)
        return _agglomerate(flows, n_clusters, np.subtract)[labels]

    def link(self, labels: np.ndarray, n_clusters: int) -> np.ndarray:
        """Join clusters by average linkage, which has no regard for their sizes."""
        return _agglomerate(self._flows(labels, 1), n_clusters, np.divide)[labels]

    def _flows(self, labels: np.ndarray, n_steps: int) -> np.ndarray:
        """Return the probability of a walk from each cluster to each."""
        starts = sparse.csr_array((self.stationary, (labels, np.arange(len(labels)))))
        return starts @ self.smooth(indicators(labels), n_steps)


def _agglomerate(flows: np.ndarray, n_clusters: int, compare: np.ufunc) -> np.ndarray:
    """Join the groups whose flow most exceeds chance; return each one's cluster."""
    flows = (flows + flows.T) / 2
    volumes, owners = flows.sum(axis=1).clip(1e-150), np.arange(len(flows))
    np.fill_diagonal(flows, -np.inf)
    gains = compare(flows, np.outer(volumes, volumes))
    for _ in range(len(flows) - n_clusters):
        kept, gone = divmod(gains.argmax(), len(gains))
        owners[owners == gone] = kept
        volumes[kept] += volumes[gone]
        flows[kept] = flows[:, kept] = flows[kept] + flows[gone]
        gains[kept] = gains[:, kept] = compare(flows[kept], volumes[kept] * volumes)
        flows[gone] = flows[:, gone] = gains[gone] = gains[:, gone] = -np.inf
    return np.unique(owners, return_inverse=True)[1]


def indicators(labels: np.ndarray) -> np.ndarray:
    """Return a column of zeros and ones for each cluster."""
    return np.eye(labels.max() + 1)[labels]
