"""The loader for nodes: one exact batch, or a sample of neighbours at every step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from torch import Tensor

from skgraph._encoding.inputs import NodeInputs
from skgraph._gpu.memory import memory_of
from skgraph._gpu.transfer import can_stay, upload
from skgraph._io.mapped import is_mapped
from skgraph._training.distributed import Ranks
from skgraph._training.loaders.batcher import Batcher
from skgraph._training.loaders.batches import Batches, Sampling, Share, Step
from skgraph._training.loaders.sizes import (
    auto_batch_size,
    fits_in_one_batch,
    read_fanout,
)
from skgraph._training.run import Run
from skgraph._validation.targets import Targets
from skgraph.graph._cache import digest, kept_for
from skgraph.nn._ops import backend
from skgraph.nn.models.inputs import Batch
from skgraph.nn.models.node import Network

_FULL_BATCH_EPOCHS = 200
_SAMPLED_STEPS = 2000


def node_batcher(network: Network, inputs: NodeInputs, **options: Any) -> Batcher:
    """Return a batcher that leaves mapped data on disk, and others on a GPU."""
    features, graph = inputs.features, inputs.graph
    batcher = Batcher.of(network, graph, inputs.direction, inputs.rows, **options)
    batcher.keeps_table = not is_mapped(features)
    batcher.mapped = next(filter(is_mapped, (features, graph.adjacency)), None)
    if sparse.issparse(features):
        batcher.floats_per_input = 8 * features.size // features.shape[0]
    if backend.uses_numba(batcher.device):
        return batcher
    n_bytes = (32 if sparse.issparse(features) else 4) * features.size
    batcher.keeps_table &= n_bytes <= memory_of(batcher.device) / 2
    is_plain = inputs.is_plain and batcher.mapped is None
    if (
        is_plain
        and not batcher.layers[0].is_custom
        and can_stay(n_bytes, batcher.device)
    ):
        identity = kept_for(graph).setdefault("identity", object())
        key = identity, inputs.direction, digest(inputs.scaling)
        batcher.resident_as = key, n_bytes
    return batcher


@dataclass(eq=False)
class NodeLoader:
    """Makes the batches of nodes with known outputs."""

    network: Network
    inputs: NodeInputs
    run: Run
    batch_size: Any
    fanout: Any
    with_others: bool = False
    """Whether a training batch has further rows: all nodes, or as many random ones."""
    residuals: Callable[[Targets, NodeInputs], Targets] | None = None
    """Returns what is left of the targets for the network to learn."""
    sampling: Sampling | None = field(default=None, init=False)

    def training(self, targets: Targets) -> Batches:
        """Each process takes a share of a step's rows; their mean loss is right."""
        batcher, ranks = self._training_batcher(), self.run.ranks
        rows, y, shares = self._arrays(targets, self.inputs)
        # Batch normalisation takes its statistics from all nodes.
        prune, others = not self.network.mixes_rows, self.with_others
        needed = rows if prune and not others else None
        self._choose_sampling(batcher, needed, n_views=1 + others)
        data, n_nodes = _exact(batcher, rows, y, shares), batcher.operator.shape[0]
        if (sampling := self.sampling) is None:
            own, n_shares = ranks.own(np.arange(len(rows))), ranks.n_shares(len(rows))
            wanted = np.concatenate([rows[own], np.arange(n_nodes * others)])
            batch = batcher.exact(wanted, prune=prune, reused=True)
            _weigh(batch, shares[own] * n_shares, batcher)
            if others or n_shares > 1:
                data.only_step = batch, upload(y[own], batcher.device)
            else:
                data.X, data.only_step = batch, (batch, data.y)
            data.auto_epochs = _FULL_BATCH_EPOCHS
            data.levels_off = not others  # the consistency loss rises at first
            return data

        def step(part: np.ndarray, seed: int) -> tuple[Batch, Tensor]:
            extra = np.random.default_rng(seed).integers(
                n_nodes, size=len(part) * others
            )
            part, n_shares = ranks.own(part), ranks.n_shares(len(part))
            wanted = np.concatenate([rows[part], ranks.own(extra)])
            batch = batcher.sampled(wanted, sampling.fanout, seed)
            # The mean of the steps' losses is then the weighted mean over all rows.
            _weigh(batch, shares[part] * (data.n_steps * n_shares), batcher)
            return batch, upload(y[part], batcher.device)

        def plan(epoch: int) -> list[Step]:
            return [partial(step, *part) for part in sampling.shuffle(len(rows), epoch)]

        data.plan, data.n_steps = plan, sampling.n_steps(len(rows))
        data.auto_epochs = min(
            max(_SAMPLED_STEPS // data.n_steps, 3), _FULL_BATCH_EPOCHS
        )
        return data

    def validation(self, targets: Targets, inputs: NodeInputs) -> Batches:
        """The batch is exact. It is kept only if training fits into one batch too."""
        batcher = node_batcher(self.network, inputs)
        rows, y, shares = self._arrays(targets, inputs)
        data = _exact(batcher, rows, y, shares)
        if self.sampling is None and not batcher.exceeds_device(rows):
            data.X = _weigh(batcher.exact(rows, reused=True), shares, batcher)
            return data

        def share(ranks: Ranks) -> tuple[Share, Any]:
            own = batcher.exact_or_deferred(ranks.own(rows))
            return Share(own, upload(shares, batcher.device, np.float32)), data.y

        data.share = share
        return data

    def _training_batcher(self) -> Batcher:
        return node_batcher(self.network, self.inputs, training=True)

    def _choose_sampling(
        self,
        batcher: Batcher,
        rows: np.ndarray | None,
        n_views: int,
        is_small: bool = True,
    ) -> None:
        """Under ``"auto"``, take one batch if all processes have room for it."""
        size, fanout = self.batch_size, read_fanout(self.fanout)
        if size == "auto":
            features = self.inputs.features
            fits = is_small and fits_in_one_batch(batcher, features, rows, n_views)
            size = None
            if not all(self.run.ranks.of_all(fits)):
                size = auto_batch_size(self.inputs.graph, self.network, fanout)
        self.sampling = size and Sampling(int(size), fanout, self.run.seed)

    def _arrays(self, targets: Targets, inputs: NodeInputs) -> tuple[np.ndarray, ...]:
        if self.residuals:
            targets = self.residuals(targets, inputs)
        rows, y, weights = targets.arrays
        return rows, y, weights / weights.sum()


def _exact(batcher: Batcher, rows: np.ndarray, y: np.ndarray, shares: Any) -> Batches:
    def batch() -> Batch:
        return _weigh(batcher.exact_or_deferred(rows), shares, batcher)

    return Batches(batch, upload(y, batcher.device), len(rows))


def _weigh(batch: Batch, shares: np.ndarray, batcher: Batcher) -> Batch:
    batch.weights = upload(shares, batcher.device, np.float32)
    return batch
