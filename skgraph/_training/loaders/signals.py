"""The loader for signals on one graph."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from skgraph._gpu.transfer import upload
from skgraph._training.loaders.batches import Batches, Sampling, Step
from skgraph._validation.targets import Targets
from skgraph.nn._ops.coarsening import Level
from skgraph.nn.models.inputs import SignalBatch

_AUTO_STEPS = 1000


@dataclass(eq=False)
class SignalLoader:
    """Makes the batches of scaled signals with known classes."""

    signals: np.ndarray
    levels: list[Level]
    sampling: Sampling

    def training(self, targets: Targets) -> Batches:
        return self.validation(targets, self.signals)

    def validation(self, targets: Targets, signals: np.ndarray) -> Batches:
        rows, y, weights = targets.arrays
        shares = (weights / weights.sum()).astype(np.float32)
        data = _Labelled(
            SignalBatch(signals, self.levels), rows, y, shares, self.sampling
        )
        n_steps = self.sampling.n_steps(len(y))
        epochs = min(max(_AUTO_STEPS // n_steps, 10), 100)
        return Batches(data.take, data.place(y), len(y), data.plan, n_steps, epochs)


@dataclass(eq=False)
class _Labelled:
    """A class and no closures, since a checkpoint may pickle the validation set."""

    given: SignalBatch
    rows: np.ndarray
    y: np.ndarray
    shares: np.ndarray
    sampling: Sampling

    def place(self, values: np.ndarray) -> Tensor:
        return upload(values, self.given.levels[0].clusters.device)

    def take(self, part: Any = slice(None), factor: int = 1) -> SignalBatch:
        signals, shares = self.given.signals[self.rows[part]], self.shares[part]
        return SignalBatch(signals, self.given.levels, self.place(shares * factor))

    def plan(self, epoch: int) -> list[Step]:
        parts = self.sampling.shuffle(len(self.y), epoch)
        return [partial(self._step, part, len(parts)) for part, _ in parts]

    def _step(self, part: np.ndarray, n_steps: int) -> tuple[SignalBatch, Tensor]:
        # The mean of the steps' losses is then the weighted mean over all rows.
        return self.take(part, n_steps), self.place(self.y[part])
