"""The loader for an embedding: in an epoch, each node is an anchor once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from skgraph._gpu.transfer import upload
from skgraph._training.loaders.batcher import Batcher
from skgraph._training.loaders.batches import Batches, Sampling, Step
from skgraph._training.loaders.nodes import NodeLoader
from skgraph._training.objectives import DecorrelationObjective, WalkObjective
from skgraph._validation.targets import Targets
from skgraph.graph._samplers.neighbors import ALL
from skgraph.nn._ops.index import Index
from skgraph.nn.models.inputs import Batch

# Training takes few steps, so beyond this size steps on all nodes only cost time.
_FULL_BATCH_NODES = 8192
_FULL_BATCH_EPOCHS = 30
_SAMPLED_STEPS = 60


@dataclass(eq=False, kw_only=True)
class EmbeddingLoader(NodeLoader):
    """Makes a batch for each view of the objective, with any labelled nodes first."""

    objective: WalkObjective | DecorrelationObjective

    def training(self, targets: Targets) -> Batches:
        n_nodes = self.inputs.graph.n_nodes
        self._choose_sampling(self.batcher, None, 3, n_nodes <= _FULL_BATCH_NODES)
        sampling = self.sampling or Sampling(n_nodes, [ALL], self.run.seed)

        def plan(epoch: int) -> Sequence[Step]:
            parts = sampling.shuffle(n_nodes, epoch)
            return [partial(self._step, targets, sampling.fanout, *p) for p in parts]

        n_steps = sampling.n_steps(n_nodes)
        epochs = min(-(-_SAMPLED_STEPS // n_steps), _FULL_BATCH_EPOCHS)
        return Batches(lambda: self._whole, None, n_nodes, plan, n_steps, epochs)

    @cached_property
    def batcher(self) -> Batcher:
        return self._training_batcher()

    @cached_property
    def _whole(self) -> Batch:
        return self.batcher.exact(np.arange(self.inputs.graph.n_nodes), reused=True)

    def _step(
        self, targets: Targets, fanout: Sequence[int], anchors: np.ndarray, seed: int
    ) -> Any:
        batcher, objective, ranks = self.batcher, self.objective, self.run.ranks
        rng = np.random.default_rng(seed)
        if self.sampling is not None and len(targets.values) > len(anchors):
            targets = targets[
                rng.choice(len(targets.values), len(anchors), replace=False)
            ]
        rows = np.concatenate([targets.samples.rows, objective.rows(anchors, rng)])
        completed = partial(ranks.all_rows, n_rows=len(rows))
        rows = ranks.own(rows)
        if self.sampling is None and not objective.edge_dropout:
            wanted = Index(rows, len(self._whole), batcher.device)
            views = [replace(self._whole, picks=wanted)] * objective.n_views
        else:
            seeds = rng.integers(2**63, size=objective.n_views).tolist()
            rate = objective.edge_dropout
            views = [batcher.sampled(rows, fanout, seed, rate) for seed in seeds]
        return views, (objective, upload(targets.values, batcher.device), completed)
