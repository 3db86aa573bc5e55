"""The loader for links: the links to be found are hidden from message passing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skgraph._encoding.inputs import NodeInputs
from skgraph._gpu.transfer import upload
from skgraph._memory import require_memory, total_memory
from skgraph._training.loaders.batches import Batches, Sampling, Step
from skgraph._validation.targets import Targets
from skgraph.graph import Graph
from skgraph.link._inputs import LinkInputs
from skgraph.link._low_pass import low_pass_columns
from skgraph.link._negatives import sample_negatives
from skgraph.nn._ops.sparse import SparseMatrix
from skgraph.nn.models.inputs import Batch, PairBatch
from skgraph.nn.models.link import PairNetwork, pretrain_head

# Random non-edges are described once, and then take turns: so many for each link.
_POOL_FACTOR = 8
_MAX_POOL = 2**21
_REVERSED_WEIGHT = 0.1
_AUTO_STEPS = 100
_AUTO_BATCH_SIZE = 8192
_MEMORY_SHARE = 0.25


@dataclass(frozen=True)
class Examples:
    """Pairs of positions, each with an answer, a weight and its pair features."""

    pairs: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    pair_features: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray | slice) -> "Examples":
        return Examples(*(part[rows] for part in vars(self).values()))

    def __add__(self, other: "Examples") -> "Examples":
        parts = zip(vars(self).values(), vars(other).values(), strict=True)
        return Examples(*map(np.concatenate, parts))

    @property
    def shares(self) -> np.ndarray:
        """Each pair's share of the loss. Links and others weigh the same in all."""
        links = self.weights * self.y
        sides = [side for side in (links, self.weights - links) if side.any()]
        return np.mean([side / side.sum() for side in sides], axis=0)

    def with_low_pass(self, factors: np.ndarray | None) -> "Examples":
        """Append the scores of a filter that has seen none of the pairs as an edge."""
        if factors is None:
            return self
        columns = self.pair_features, low_pass_columns(factors, self.pairs)
        return replace(self, pair_features=np.hstack(columns))

    def step(self, nodes: Batch, device: torch.device) -> tuple[PairBatch, Tensor]:
        """Return a net's input and target."""
        shares, y = (upload(x, device, dtype=np.float32) for x in (self.shares, self.y))
        return PairBatch(nodes, self.pairs, self.pair_features, shares), y


class Folds:
    """The links, dealt into folds, and a pool of non-edges to tell them from.

    Pairs ``given`` to ``fit`` that are among the links bring only their weights. The
    others are dealt into the folds too.
    """

    def __init__(
        self,
        inputs: LinkInputs,
        given: Examples,
        n_folds: int,
        directed: bool,
        seed: int,
    ) -> None:
        self.inputs, links, rng = inputs, inputs.links, np.random.default_rng(seed)
        self.n_folds = min(n_folds, len(links))
        self._fold_of_link = rng.permutation(len(links)) % self.n_folds
        weights, numbers = np.ones(len(links)), links.numbers(given.pairs)
        weights[numbers[numbers >= 0]] = given.weights[numbers >= 0]
        self._given = given[rng.permutation(np.flatnonzero(numbers < 0))]

        is_target = links.relation.directed | np.less(*links.edges.T)
        pairs, numbers = links.edges[is_target], links.link_of_edge[is_target]
        y, weights = np.ones(len(pairs)), weights[numbers]
        if directed:  # random non-edges are too unlike edges to teach their direction
            one_way = np.flatnonzero(np.bincount(numbers)[numbers] == 1)
            pairs = np.concatenate([pairs, pairs[one_way, ::-1]])
            y = np.concatenate([y, np.zeros(len(one_way))])
            weights = np.concatenate([weights, _REVERSED_WEIGHT * weights[one_way]])
            numbers = np.concatenate([numbers, numbers[one_way]])
        self._targets, self._fold_of_target = (
            (pairs.astype(np.int64), y, weights),
            self._fold_of_link[numbers],
        )

        size = min(_POOL_FACTOR * len(links), _MAX_POOL, links.n_non_edges)
        is_hard = inputs.pair_encoder.relies_on_paths
        pairs, noise = sample_negatives(links, inputs.weights, size, is_hard, rng)
        zeros = np.zeros(len(pairs), np.float32)
        self.pool = Examples(pairs, zeros, zeros + 1, inputs.describe(pairs))
        n_given = self._given.weights @ (1 - self._given.y) / len(links)
        noise[0] += n_given  # the user's non-edges are taken for uniform ones
        self.noise = noise / (1 + n_given) if is_hard else None

    def __getitem__(self, fold: int) -> tuple[Graph, Examples, np.ndarray | None]:
        """Return the graph without a fold, the fold's pairs, and the graph's filter."""
        graph = self.inputs.links.without(self._fold_of_link == fold)
        pairs, y, weights = (x[self._fold_of_target == fold] for x in self._targets)
        examples = Examples(pairs, y, weights, self.inputs.describe(pairs))
        examples += self._given[fold :: self.n_folds]
        factors = self.inputs.factors(graph)
        return graph, examples.with_low_pass(factors), factors

    def n_negatives(self, examples: Examples) -> int:
        """Return how many non-edges from the pool go with a fold's pairs."""
        return min(int(examples.y.sum()), len(self.pool))

    def turn(self, epoch: int, count: int) -> slice:
        """Return the rows of the pool whose turn it is."""
        start = epoch * count % (len(self.pool) - count + 1)
        return slice(start, start + count)


@dataclass(eq=False)
class LinkLoader:
    """Makes the batches of pairs. An epoch hides one fold, and learns to find it."""

    network: PairNetwork
    inputs: LinkInputs
    n_folds: int
    seed: int
    sampling: Sampling | None
    _shared: dict[str, SparseMatrix] = field(default_factory=dict)

    def training(self, targets: Targets) -> Batches:
        given = Examples(*targets.arrays, self.inputs.describe(targets.samples.rows))
        directed = self.network.directed
        folds = Folds(self.inputs, given, self.n_folds, directed, self.seed)
        self.inputs.pair_encoder.noise = folds.noise
        if self.sampling is None:
            return self._in_one_batch(folds)
        return self._in_mini_batches(folds, self.sampling)

    def validation(self, targets: Targets, _: object) -> Batches:
        whole = self.inputs.batch(self.network, self.inputs.graph)
        pair_features = self.inputs.for_scoring(targets.samples.rows)
        return Batches(
            *Examples(*targets.arrays, pair_features).step(whole, self._device)
        )

    @property
    def _device(self) -> torch.device:
        return self.network.layers[0].conv.device

    def _in_one_batch(self, folds: Folds) -> Batches:
        prepared, seen = [], []
        for fold in range(folds.n_folds):
            graph, own, factors = folds[fold]
            pool, count = folds.pool.with_low_pass(factors), folds.n_negatives(own)
            examples = pool[folds.turn(fold, count)] + own
            step = examples.step(self._whole_batch(graph), self._device)
            prepared.append((*step, pool, count))
            seen.append(examples)
        self._pretrain(sum(seen[1:], seen[0]))

        def next_step(epoch: int) -> tuple[PairBatch, Tensor]:
            batch, y, pool, count = prepared[epoch % folds.n_folds]
            rows = folds.turn(epoch, count)
            batch.pairs[:count] = pool.pairs[rows]
            batch.pair_features[:count] = pool.pair_features[rows]
            return batch, y

        def plan(epoch: int) -> Sequence[Step]:
            return [partial(next_step, epoch)]

        return Batches(None, None, len(self.inputs.links), plan, 1, _AUTO_STEPS)

    def _in_mini_batches(self, folds: Folds, sampling: Sampling) -> Batches:
        """Hold one fold at a time, and sample the neighbours of each step's nodes."""

        def prepare(epoch: int) -> tuple[Any, Examples]:
            graph, own, factors = folds[epoch % folds.n_folds]
            others = folds.pool[folds.turn(epoch, folds.n_negatives(own))]
            batcher = self.inputs.batcher(self.network, graph, training=True)
            return batcher, others.with_low_pass(factors) + own

        def step(batcher: Any, examples: Examples, rows: np.ndarray, seed: int) -> Any:
            ends = examples.pairs[rows]
            nodes = batcher.sampled(ends.ravel(), sampling.fanout, seed)
            places = np.arange(ends.size).reshape(-1, 2)
            return replace(examples[rows], pairs=places).step(nodes, self._device)

        def plan(epoch: int) -> Sequence[Step]:
            batcher, examples = ready.pop(epoch) if epoch in ready else prepare(epoch)
            parts = sampling.shuffle(len(examples), epoch)
            return [partial(step, batcher, examples, *part) for part in parts]

        ready = {0: prepare(0)}
        self._pretrain(ready[0][1])
        n_steps = sampling.n_steps(len(ready[0][1]))
        n_epochs = folds.n_folds * math.ceil(_AUTO_STEPS / (folds.n_folds * n_steps))
        return Batches(None, None, len(self.inputs.links), plan, n_steps, n_epochs)

    def _pretrain(self, examples: Examples) -> None:
        if self.inputs.pair_encoder.relies_on_paths and not self.network.step:
            arrays = examples.pair_features, examples.y, examples.shares
            pretrain_head(self.network, *arrays)

    def _whole_batch(self, graph: Graph) -> Batch:
        batch = self.inputs.batch(self.network, graph, training=True)
        if not self.inputs.encoder.reads_edges and isinstance(
            batch.features, SparseMatrix
        ):
            csr = batch.features.csr
            batch.features = self._shared.setdefault("features", SparseMatrix(csr))
        return batch


def choose_batch_size(
    size: Any, inputs: NodeInputs, widths: list[int], n_folds: int
) -> int | None:
    """Return None for one batch, and refuse a graph too large for either way."""
    graph = inputs.graph
    per_fold = 32 * graph.adjacency.nnz + 4 * inputs.features.size
    per_step = 16 * (graph.n_nodes * sum(widths[1:]) + widths[0] * widths[1])
    at_once = n_folds * per_fold + per_step
    if isinstance(size, str):
        fits = at_once + 150 * graph.adjacency.nnz <= _MEMORY_SHARE * total_memory()
        size = None if fits else _AUTO_BATCH_SIZE
    require_memory(
        (per_fold + per_step // 2 if size else at_once) + 150 * graph.adjacency.nnz,
        f"Training on all of {graph}",
        ("Lower" if size else "Pass batch_size='auto'; or lower")
        + " hidden_units or n_components; or fit on graph.subgraph(ids), and move "
        "the model with with_graph(model, graph).",
    )
    return size
