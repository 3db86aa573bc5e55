"""The loader for links: the links to be found are hidden from message passing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from skgraph._encoding.features import FeatureEncoder
from skgraph._encoding.scaling import Matrix
from skgraph._gpu.transfer import upload
from skgraph._training.loaders.batcher import Batcher
from skgraph._training.loaders.batches import Batches
from skgraph._validation.samples import Samples
from skgraph._validation.targets import Targets
from skgraph.graph import Graph
from skgraph.graph._negative_sampling import pair_keys
from skgraph.link._links import Links
from skgraph.link._pair_features import PairFeatures
from skgraph.nn._ops.sparse import SparseMatrix
from skgraph.nn.models.inputs import Batch, PairBatch
from skgraph.nn.models.link import PairNetwork

# Random non-edges are described once, and then take turns: so many for each link.
_POOL_FACTOR = 8
_MAX_POOL = 2**21
_REVERSED_WEIGHT = 0.1
_AUTO_EPOCHS = 100


@dataclass(frozen=True)
class Examples:
    """Pairs of positions, each with an answer, a weight and its pair features."""

    pairs: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    pair_features: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> "Examples":
        return Examples(*(part[rows] for part in vars(self).values()))

    def __add__(self, other: "Examples") -> "Examples":
        parts = zip(vars(self).values(), vars(other).values(), strict=True)
        return Examples(*map(np.concatenate, parts))

    def step(self, nodes: Batch, device: torch.device) -> tuple[PairBatch, Tensor]:
        """Return a net's input and target. Links and others weigh the same in all."""
        links = self.weights * self.y
        sides = [side for side in (links, self.weights - links) if side.any()]
        shares = sum(side / (len(sides) * side.sum()) for side in sides)
        place = partial(upload, device=device, dtype=np.float32)
        return PairBatch(nodes, self.pairs, self.pair_features, place(shares)), place(
            self.y
        )


@dataclass(eq=False)
class LinkInputs:
    """The known graph, with all that is derived from it for scoring pairs."""

    graph: Graph
    """The given one, with the links among the fitted pairs."""
    direction: str
    encoder: FeatureEncoder
    directed: bool
    unit: float
    """The mean edge weight at fit."""
    features: Matrix | None = None
    """The scaled input, once it is known."""

    @cached_property
    def pair_features(self) -> PairFeatures:
        features = None if self.graph.features is None else self._scaled(self.graph)
        graph = self.encoder.weighted(self.graph)
        return PairFeatures(graph, features, self.directed, self.unit)

    def batch(
        self, network: PairNetwork, graph: Graph, training: bool = False
    ) -> Batch:
        """Return the input that gives all nodes their vectors on these edges."""
        features, weighted = self._scaled(graph), self.encoder.weighted(graph)
        batcher = Batcher.of(
            network, weighted, self.direction, lambda _: features, training=training
        )
        return batcher.exact(np.arange(graph.n_nodes), prune=False, reused=training)

    def _scaled(self, graph: Graph) -> Matrix:
        # Stand-ins for features are made of edges, so hidden ones must leave them too.
        if graph.features is not None and self.features is not None:
            return self.features
        nodes = Samples(graph, np.arange(graph.n_nodes), self.direction)
        self.features = self.encoder.transform(nodes).rows(nodes.rows)
        return self.features


@dataclass(eq=False)
class LinkLoader:
    """Makes the batches of pairs."""

    network: PairNetwork
    inputs: LinkInputs
    n_folds: int
    seed: int
    _shared: dict[str, SparseMatrix] = field(default_factory=dict)

    def training(self, targets: Targets) -> Batches:
        return hidden_link_steps(
            Links(self.inputs.graph),
            self._examples(targets),
            self.inputs.pair_features,
            self._training_batch,
            n_folds=self.n_folds,
            directed=self.inputs.directed,
            seed=self.seed,
            device=self.network.layers[0].conv.device,
        )

    def validation(self, targets: Targets, _: object) -> Batches:
        whole = self.inputs.batch(self.network, self.inputs.graph)
        device = self.network.layers[0].conv.device
        return Batches(*self._examples(targets).step(whole, device))

    def _examples(self, targets: Targets) -> Examples:
        return Examples(
            *targets.arrays, self.inputs.pair_features.of(targets.samples.rows)
        )

    def _training_batch(self, graph: Graph) -> Batch:
        batch = self.inputs.batch(self.network, graph, training=True)
        if graph.features is not None and isinstance(batch.features, SparseMatrix):
            csr = batch.features.csr
            batch.features = self._shared.setdefault("features", SparseMatrix(csr))
        return batch


def hidden_link_steps(
    links: Links,
    given: Examples,
    pair_features: PairFeatures,
    batch_of: Callable[[Graph], Batch],
    *,
    n_folds: int,
    directed: bool,
    seed: int,
    device: torch.device,
) -> Batches:
    """Deal the links into folds. An epoch hides one, and tells it from non-edges.

    The links among the ``given`` pairs are in ``links`` already, and bring only their
    weights. The others join the random non-edges.
    """
    rng, n_folds = np.random.default_rng(seed), min(n_folds, len(links))
    fold_of_link = rng.permutation(len(links)) % n_folds
    weights, is_link = np.ones(len(links)), given.y == 1
    numbers = links.keys.searchsorted(pair_keys(given.pairs[is_link]))
    weights[numbers] = given.weights[is_link]

    def describe(pairs: np.ndarray, y: int, weights: np.ndarray) -> Examples:
        return Examples(pairs, np.full(len(pairs), y), weights, pair_features.of(pairs))

    is_target = directed | (links.edges[:, 0] < links.edges[:, 1])
    numbers = links.link_of_edge[is_target]
    targets = describe(links.edges[is_target].astype(np.int64), 1, weights[numbers])
    if directed:  # random non-edges are too unlike edges to teach which way those run
        is_one_way = np.bincount(numbers)[numbers] == 1
        edges = targets[is_one_way]
        targets += describe(edges.pairs[:, ::-1], 0, _REVERSED_WEIGHT * edges.weights)
        numbers = np.concatenate([numbers, numbers[is_one_way]])
    size = min(_POOL_FACTOR * len(links), _MAX_POOL, links.n_non_edges)
    pool = describe(links.sample_non_edges(size, rng), 0, np.ones(size))
    negatives = given[rng.permutation(np.flatnonzero(~is_link))]

    def prepare(fold: int) -> tuple[PairBatch, Tensor, int]:
        """Return a step whose first rows are non-edges from the pool, and how many."""
        hidden = targets[fold_of_link[numbers] == fold]
        count = min(int(hidden.y.sum()), size)
        examples = pool[:count] + hidden + negatives[fold::n_folds]
        nodes = batch_of(links.without(fold_of_link == fold))
        return *examples.step(nodes, device), count

    folds = [prepare(fold) for fold in range(n_folds)]

    def step(epoch: int) -> tuple[PairBatch, Tensor]:
        batch, y, count = folds[epoch % n_folds]
        start = epoch * count % (size - count + 1)
        batch.pairs[:count] = pool.pairs[start : start + count]
        batch.pair_features[:count] = pool.pair_features[start : start + count]
        return batch, y

    return Batches(
        None, None, len(links), lambda epoch: [partial(step, epoch)], 1, _AUTO_EPOCHS
    )
