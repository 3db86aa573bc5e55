"""Batches of whole graphs, cut from the operator of their union."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph._gpu.transfer import upload
from skgraph._training.loaders.batcher import Batch, Batcher
from skgraph._training.loaders.batches import Batches, Sampling, Step
from skgraph.graph._union import components

# Prediction takes about so many nodes at a time, whose rows then stay in the cache.
_PART_SIZE = {"cpu": 2**12}
_PART_SIZE_ELSEWHERE = 2**17
# Up to so many columns for each stored value, dense rows are quicker to cut and read.
_DENSE_RATIO = 64


@dataclass(eq=False)
class Segments:
    """Which rows of a batch belong to which graph."""

    bounds: np.ndarray
    device: torch.device

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.bounds)

    @cached_property
    def owners(self) -> Tensor:
        """The number of each row's graph."""
        numbers = np.repeat(np.arange(len(self.sizes)), self.sizes)
        return upload(numbers, self.device)


@dataclass(eq=False)
class GraphBatch:
    """The input of a `ReadoutNetwork`: graphs in parts that it runs one by one."""

    parts: Any
    """Pairs of a `Batch` and its `Segments`."""
    n_graphs: int
    weights: Tensor | None = None
    """Each graph's share of the loss."""

    def __len__(self) -> int:
        return self.n_graphs


@dataclass(eq=False)
class Collator:
    """Makes batches of the graphs that lie between ``bounds`` in a batcher's graph."""

    batcher: Batcher
    bounds: np.ndarray

    def parts(self, graphs: np.ndarray) -> Iterator[tuple[Batch, Segments]]:
        """Yield the graphs in their order, in parts of a bounded size."""
        limit = _PART_SIZE.get(self.batcher.device.type, _PART_SIZE_ELSEWHERE)
        filled = np.cumsum(np.diff(self.bounds)[graphs]) // limit
        for some in np.split(graphs, np.flatnonzero(np.diff(filled)) + 1):
            yield self._part(some)

    def labelled(
        self,
        graphs: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        sampling: Sampling | None = None,
    ) -> Batches:
        """Return a data set for training, or without ``sampling`` for validation."""
        place = partial(upload, device=self.batcher.device)
        shares = (weights / weights.sum()).astype(np.float32)

        def whole() -> GraphBatch:
            return GraphBatch(list(self.parts(graphs)), len(graphs), place(shares))

        if sampling is None:
            return Batches(whole(), place(y))
        n_steps = sampling.n_steps(len(graphs))

        def step(rows: np.ndarray) -> tuple[GraphBatch, Tensor]:
            parts = [self._part(graphs[rows])]
            # The mean of the steps' losses is then the weighted mean over all graphs.
            batch = GraphBatch(parts, len(rows), place(shares[rows] * n_steps))
            return batch, place(y[rows])

        def plan(epoch: int) -> list[Step]:
            return [partial(step, r) for r, _ in sampling.shuffle(len(graphs), epoch)]

        return Batches(whole, place(y), len(graphs), plan, n_steps)

    @cached_property
    def _features(self) -> Any:
        values: Any = self.batcher.features_of(np.arange(self.bounds[-1]))
        is_narrow = sparse.issparse(values) and (
            values.shape[0] * values.shape[1] <= _DENSE_RATIO * values.nnz
        )
        return values.toarray() if is_narrow else values

    def _part(self, graphs: np.ndarray) -> tuple[Batch, Segments]:
        batcher, table = self.batcher, self._features
        starts, stops = self.bounds[graphs], self.bounds[graphs + 1]
        nodes, hop = components(batcher.operator, starts, stops)
        segments = Segments(np.append(0, np.cumsum(stops - starts)), batcher.device)
        rows = table[nodes] if sparse.issparse(table) else table.take(nodes, axis=0)
        batch = batcher.closed(nodes, hop, rows)
        if (subgraph := batch.blocks[0].subgraph) is not None:
            vars(subgraph)["batch"] = segments.owners
        return batch, segments
