"""The loader for timed rows, each of which has the subgraph of its own past."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from torch import Tensor

from skgraph._encoding.features import FeatureEncoder
from skgraph._gpu.memory import memory_of
from skgraph._gpu.transfer import upload
from skgraph._memory import total_memory
from skgraph._training.loaders.batches import Batches, Parts, Sampling, Step
from skgraph._training.loaders.nodes import NodeLoader, node_batcher
from skgraph._validation.targets import Targets
from skgraph.nn.models.inputs import Batch

BATCH_SIZE = 512
_STEPS, _MAX_EPOCHS = 1000, 200
# Batches are kept for later epochs up to this size, and this share of the memory.
_KEPT_BYTES, _KEPT_SHARE = 2**31, 0.125


def parts_of(n_rows: int) -> list[np.ndarray]:
    """Cut timed rows into as many as are read at once."""
    return np.array_split(np.arange(n_rows), max(-(-n_rows // BATCH_SIZE), 1))


@dataclass(eq=False, kw_only=True)
class TimedLoader(NodeLoader):
    """Deals the rows into batches once; only their order changes between epochs."""

    encoder: FeatureEncoder
    _kept: dict[Any, tuple[Batch, Tensor]] = field(default_factory=dict)
    _n_bytes: int = 0

    def training(self, targets: Targets) -> Batches:
        self._device = self._training_batcher().device  # also calibrates the layers
        targets = self._left_to_learn(targets)
        n_rows, ranks = len(targets.values), self.run.ranks
        size = BATCH_SIZE if self.batch_size == "auto" else self.batch_size or n_rows
        self.sampling = sampling = Sampling(int(size), (), self.run.seed)
        n_steps, total, steps = sampling.n_steps(n_rows), targets.weights.sum(), []
        for number, (part, _) in enumerate(sampling.shuffle(n_rows, 0)):
            factor = n_steps * ranks.n_shares(len(part)) / total
            own = targets[ranks.own(part)]
            steps.append(partial(self._step, (True, number), own, factor))

        def plan(epoch: int) -> list[Step]:
            order = np.random.default_rng([sampling.seed, epoch]).permutation(n_steps)
            return [steps[number] for number in order]

        epochs = min(max(_STEPS // n_steps, 3), _MAX_EPOCHS)
        data = self._in_parts(targets, "training")
        return replace(data, plan=plan, n_steps=n_steps, auto_epochs=epochs)

    def validation(self, targets: Targets, inputs: Any) -> Batches:
        return self._in_parts(self._left_to_learn(targets), "validation")

    def _in_parts(self, targets: Targets, name: str) -> Batches:
        makers: list[Callable[[], Any]] = [
            partial(self._step, (False, name, number), targets[part], 1.0)
            for number, part in enumerate(parts_of(len(targets.values)))
        ]
        shares = targets.weights / targets.weights.sum()
        parts = Parts(makers, upload(shares, self._device, np.float32))
        return Batches(parts, upload(targets.values, self._device))

    def _left_to_learn(self, targets: Targets) -> Targets:
        if self.residuals is None:
            return targets
        values = []
        for rows in parts_of(len(targets.values)):
            part = targets[rows]
            inputs = self.encoder.transform(part.samples)
            values.append(
                self.residuals(replace(part, samples=inputs.roots), inputs).values
            )
        return replace(targets, values=np.concatenate(values))

    def _step(self, key: tuple[Any, ...], targets: Targets, factor: float) -> Any:
        """Return a batch and its target. The key begins with whether it trains."""
        if key in self._kept:
            return self._kept[key]
        inputs = self.encoder.transform(targets.samples)
        batcher = node_batcher(self.network, inputs)
        batcher.drops_input = key[0] and self.network.input_dropout > 0
        # No other row is sure to lie in the past, so consistency is of the same ones.
        roots = np.tile(inputs.roots.rows, 1 + (key[0] and self.with_others))
        batch = batcher.exact(roots, reused=True)
        batch.weights = upload(targets.weights * factor, self._device, np.float32)
        step = batch, upload(targets.values, self._device)
        per_value = 24 if sparse.issparse(inputs.features) else 4
        self._n_bytes += per_value * inputs.features.size + 24 * batcher.operator.nnz
        memory = min(memory_of(self._device), total_memory())
        if self._n_bytes <= min(_KEPT_BYTES, _KEPT_SHARE * memory):
            self._kept[key] = step
        return step
