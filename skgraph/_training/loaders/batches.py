"""The data sets that a net trains on: one batch, or a fresh sample at every step."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from skorch.dataset import Dataset
from torch import Tensor

from skgraph._compiled.threads import limit_threads, n_threads
from skgraph._training.distributed import Ranks
from skgraph.nn._ops.backend import keep_torch_serial
from skgraph.nn.models.inputs import Batch

Step: TypeAlias = Callable[[], tuple[Any, Any]]
"""Prepares the input and the target of one step."""


@dataclass(eq=False)
class Share:
    """Stands for an exact batch of which each process computes some rows."""

    own: Batch
    weights: Tensor
    """Those of all rows."""

    def __len__(self) -> int:
        return len(self.weights)


@dataclass(eq=False)
class Parts:
    """Stands for a batch whose rows are made and run a part at a time."""

    steps: Sequence[Step]
    weights: Tensor
    """Those of all rows."""

    def __len__(self) -> int:
        return len(self.weights)


@dataclass(eq=False)
class Batches(Dataset):
    """What skorch iterates over; its own data set would be fetched row by row."""

    X: Any
    """The exact `Batch`, or a function that makes it if it is too large to keep."""
    y: Tensor | None = None
    n_rows: int | None = None
    plan: Callable[[int], Sequence[Step]] | None = None
    """Returns the steps of an epoch, if training does not use the exact batch."""
    n_steps: int = 1
    auto_epochs: int = 1
    """What ``max_epochs="auto"`` comes to."""
    levels_off: bool = False
    """Whether ``"auto"`` ends sooner if the training loss has stopped falling."""
    only_step: tuple[Batch, Any] | None = None
    """The input and the target of training, if they are the same in every epoch."""
    share: Callable[[Ranks], tuple[Share, Tensor]] | None = None
    """Returns the input and the target of a validation that processes share."""

    def __len__(self) -> int:
        return self.n_rows or len(self.X)

    def epoch(self, number: int, training: bool) -> Iterator[tuple[Any, Any]]:
        """Yield the input and the target of each step."""
        if training and self.only_step is not None:
            yield self.only_step
        elif training and self.plan is not None:
            yield from _prepared_ahead(self.plan(number))
        else:
            yield self.X() if callable(self.X) else self.X, self.y


@dataclass(frozen=True)
class Sampling:
    """How an epoch is cut into steps."""

    batch_size: int
    fanout: Sequence[int]
    seed: int

    def n_steps(self, n_rows: int) -> int:
        return -(-n_rows // self.batch_size)

    def shuffle(self, n_rows: int, epoch: int) -> list[tuple[np.ndarray, int]]:
        """Return the rows and a seed for each step; steps are of about equal size."""
        rng = np.random.default_rng([self.seed, epoch])
        parts = np.array_split(rng.permutation(n_rows), self.n_steps(n_rows))
        return [(part, int(rng.integers(2**63))) for part in parts]


class Lookahead:
    """Goes through steps, and can prepare the next before it is asked for."""

    def __init__(self, steps: Iterator[tuple[Any, Any]]) -> None:
        self._steps = steps
        self._ready: list[tuple[Any, Any]] = []

    def prepare(self) -> None:
        self._ready = self._ready or [*islice(self._steps, 1)]

    def __iter__(self) -> "Lookahead":
        return self

    def __next__(self) -> tuple[Any, Any]:
        return self._ready.pop() if self._ready else next(self._steps)


def _prepared_ahead(steps: Sequence[Step]) -> Iterator[tuple[Any, Any]]:
    """Prepare each step in a second thread, while the one before it trains."""
    if len(steps) == 1 or n_threads() == 1:
        yield from (step() for step in steps)
        return

    def prepare(step: Step) -> tuple[Any, Any]:
        keep_torch_serial()
        with limit_threads(spare):
            return step()

    spare = n_threads() // 2
    with ThreadPoolExecutor(1, thread_name_prefix="skgraph") as pool:
        coming = pool.submit(prepare, steps[0])
        for step in steps[1:]:
            ready, coming = coming.result(), pool.submit(prepare, step)
            yield ready
        yield coming.result()
