"""Linear probes that tell, before training, what the graph and the features are worth.

Each probe is a ridge regression on a sample of the labelled nodes, scored by its exact
leave-one-out error.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from skgraph._encoding.pieces import Matrix
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._samplers.neighbors import NeighborSampler
from skgraph.graph._types.node_sets import NodeSet
from skgraph.neural._nodes.ridge import Ridge

MIN_LABELS = 20
_SAMPLE_SIZE, _SLOPE_SAMPLE_SIZE = 512, 1024
_MAX_CLASSES = 32
_MAX_COLUMNS = 2048  # more are hashed onto these
_FANOUT = 10
_HELD_VALUES = 2**23
_MOST_KEPT = 256


_Errors = Callable[["Probes"], np.ndarray]


def _once(errors: _Errors) -> _Errors:
    @wraps(errors)
    def shared(probes: "Probes") -> np.ndarray:
        if errors.__name__ not in probes.found:
            probes.found[errors.__name__] = errors(probes)
        return probes.found[errors.__name__]

    return shared


def recall(graph: Graph, key: bytes) -> dict[str, np.ndarray]:
    """Return the errors that earlier fits on this graph found under this key."""
    kept = kept_for(graph).setdefault(Probes, {})
    if len(kept) >= _MOST_KEPT:
        kept.clear()
    return kept.setdefault(key, {})


@dataclass(eq=False)
class Probes:
    """Each sampled node's squared error, where predicting the mean has 1 on average."""

    operator: Callable[[], sparse.csr_array]
    """Returns the normalised adjacency, with self-loops."""
    features_of: Callable[[np.ndarray], Matrix]
    labelled: np.ndarray
    """The positions of distinct nodes."""
    targets: np.ndarray
    """Their class codes, or rows of floats with NaN for missing values."""
    n_hops: int
    found: dict[str, np.ndarray] = field(default_factory=dict)
    """The errors so far, which equal probes may share."""
    own_type: NodeSet | None = None
    """The type of the labelled nodes, if there are others."""

    @cached_property
    def rows(self) -> np.ndarray:
        """The positions of the sampled nodes."""
        return self.labelled[self._sample]

    @property
    @_once
    def own(self) -> np.ndarray:
        """The errors from a node's own features."""
        return self._own.errors(self._y)

    @property
    @_once
    def aggregated(self) -> np.ndarray:
        """The errors from the features after message passing."""
        return self._aggregated.errors(self._y)

    @property
    @_once
    def both(self) -> np.ndarray:
        """The errors from those two, concatenated."""
        return self._own.joined(self._aggregated).errors(self._y)

    @property
    @_once
    def vote(self) -> np.ndarray:
        """The errors from the mean target of the labelled neighbours."""
        return Ridge.on(self._votes(self.rows)).errors(self._y)

    def slopes_on_vote(
        self, predict: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[float, float]:
        """Regress on the vote a model's predictions, and then the true targets.

        The predictions are for unlabelled nodes, as far as there are any.
        """

        def slope(rows: np.ndarray, values: np.ndarray) -> float:
            votes = self._votes(rows)
            votes -= votes.mean(axis=0)
            return np.vdot(votes, self._encoded(values)) / (np.vdot(votes, votes) or 1)

        rng, n_nodes = np.random.default_rng(0), self.operator().shape[0]
        start, n_nodes = (
            (own.start, own.size) if (own := self.own_type) else (0, n_nodes)
        )
        places = rng.permutation(len(self.labelled))[:_SLOPE_SAMPLE_SIZE]
        others = start + rng.permutation(n_nodes)
        others = others[np.isin(others, self.labelled).argsort(kind="stable")]
        n_others = max(n_nodes - len(self.labelled), _SAMPLE_SIZE // 4)
        others = others[: min(n_others, _SLOPE_SAMPLE_SIZE)]
        predicted = predict(others)
        if self.targets.ndim == 1:
            predicted = predicted.argmax(axis=1)
        return slope(others, predicted), slope(
            self.labelled[places], self.targets[places]
        )

    def _votes(self, rows: np.ndarray) -> np.ndarray:
        """Return the mean target of the labelled neighbours, shrunk to that of all.

        Among several types, a node asks each neighbour for the vote of its others.
        """
        if self.own_type is None:
            totals, counts = self._totals(rows)
            return totals / (counts[:, None] + 0.5)
        edges = self.operator()[rows].tocoo()
        askers, (picks, asked) = rows[edges.row], pd.factorize(edges.col)
        totals, counts = (part[picks] for part in self._totals(asked))
        places = pd.Index(self.labelled).get_indexer(askers)
        is_counted = (places >= 0) & (askers != edges.col)
        totals[is_counted] -= self._encoded(self.targets[places[is_counted]])
        counts = (counts - is_counted).clip(0)
        entries = 1 / (counts + 0.5), (edges.row, np.arange(edges.nnz))
        shares = sparse.csr_array(entries, shape=(len(rows), edges.nnz))
        return shares @ totals / ((shares @ counts)[:, None] + 0.5)

    def _totals(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sum of the labelled neighbours' targets, and their number."""
        edges = self.operator()[rows].tocoo()
        places = pd.Index(self.labelled).get_indexer(edges.col)
        counts = (places >= 0) & (edges.col != rows[edges.row])
        columns, voters = pd.factorize(places[counts])
        entries = np.ones(len(columns)), (edges.row[counts], columns)
        near = sparse.csr_array(entries, shape=(len(rows), len(voters)))
        return near @ self._encoded(self.targets[voters]), near.sum(axis=1)

    @cached_property
    def _sample(self) -> np.ndarray:
        """Classes take turns, so that rare ones count."""
        order = np.random.default_rng(0).permutation(len(self.labelled))
        if self.targets.ndim == 1:
            order = order[np.isin(self.targets[order], self._classes)]
            by_class = self.targets[order].argsort(kind="stable")
            codes, turns = self.targets[order[by_class]], np.empty_like(order)
            turns[by_class] = np.arange(len(order)) - codes.searchsorted(codes)
            order = order[turns.argsort(kind="stable")]
        return order[:_SAMPLE_SIZE]

    @cached_property
    def _classes(self) -> np.ndarray:
        return np.argsort(-np.bincount(self.targets), kind="stable")[:_MAX_CLASSES]

    def _encoded(self, values: np.ndarray) -> np.ndarray:
        """Return some targets as a matrix, centred on the mean of all."""
        if self.targets.ndim == 1:
            shares = np.bincount(self.targets)[self._classes] / len(self.targets)
            return (values[:, None] == self._classes) - shares
        n_known = np.count_nonzero(~np.isnan(self.targets), axis=0).clip(1)
        return np.nan_to_num(values - np.nansum(self.targets, 0) / n_known)

    @cached_property
    def _y(self) -> Tensor:
        y = self._encoded(self.targets[self._sample])
        y -= y.mean(axis=0)
        return torch.from_numpy(y / (np.linalg.norm(y) or 1) * len(y) ** 0.5).float()

    @cached_property
    def _own(self) -> Ridge:
        return Ridge.on(_narrow(self.features_of(self.rows)))

    @cached_property
    def _aggregated(self) -> Ridge:
        sampler, parts = NeighborSampler(self.operator()), []
        n_read = min(len(self.rows) * (1 + _FANOUT) ** self.n_hops, sampler.n_nodes)
        n_parts = 1 + n_read * self.features_of(self.rows[:1]).size // _HELD_VALUES
        for rows in np.array_split(self.rows, min(n_parts, len(self.rows))):
            nodes, hops = sampler.sample(rows, [_FANOUT] * self.n_hops)
            values = self.features_of(nodes)
            for hop in hops:
                values = hop @ values
            parts.append(_narrow(values))
        return Ridge.on(np.vstack(parts))


def advantage(errors: np.ndarray, others: np.ndarray) -> float:
    """Return by how many standard errors the first errors are the smaller ones."""
    gains = others - errors
    return float(gains.mean() / (gains.std() / len(gains) ** 0.5 + 1e-4))


def _narrow(values: Matrix) -> np.ndarray:
    if not sparse.issparse(values):
        return values
    entries = sparse.coo_array(values)
    if values.shape[1] > _MAX_COLUMNS:
        signs = 1 - 2 * (pd.util.hash_array(entries.col.astype(np.int64)) % 2 == 1)
        places = entries.row, entries.col % _MAX_COLUMNS
        shape = values.shape[0], _MAX_COLUMNS
        entries = sparse.coo_array((entries.data * signs, places), shape)
    return entries.toarray()
