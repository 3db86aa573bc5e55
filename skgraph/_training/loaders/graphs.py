"""The loader for graph-level tasks: batches cut from the operator of the union."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from torch import Tensor

from skgraph._encoding.features import NodeInputs
from skgraph._gpu.transfer import upload
from skgraph._memory import require_memory
from skgraph._training.loaders.batcher import Batcher
from skgraph._training.loaders.batches import Batches, Sampling, Step
from skgraph._validation.targets import Targets
from skgraph.graph._union import components
from skgraph.nn.models.graph import ReadoutNetwork
from skgraph.nn.models.inputs import Batch, GraphBatch, Segments

# Prediction takes about so many nodes at a time, whose rows then stay in the cache.
_PART_SIZE = {"cpu": 2**12}
_PART_SIZE_ELSEWHERE = 2**17
# Up to so many columns for each stored value, dense rows are quicker to cut and read.
_DENSE_RATIO = 64
_AUTO_MIN_STEPS = 300


@dataclass(eq=False)
class GraphLoader:
    """Makes the batches of graphs with known outputs."""

    network: ReadoutNetwork
    inputs: NodeInputs
    sampling: Sampling
    auto_epochs: int
    """The default, unless they would make few steps."""

    def training(self, targets: Targets) -> Batches:
        bounds = targets.samples.bounds
        sizes = np.diff(bounds)[targets.samples.rows]
        self.network.calibrate(sizes, self.sampling.n_steps(len(sizes)))
        self._collator = Collator.of(self.network, self.inputs, bounds, training=True)
        n_others = min(self.sampling.batch_size, len(sizes)) - 1  # than the largest
        self._require_memory(min(sizes.max() + n_others * sizes.mean(), sizes.sum()))
        return self._collator.labelled(*targets.arrays, self.sampling, self.auto_epochs)

    def validation(self, targets: Targets, inputs: NodeInputs) -> Batches:
        collator = self._collator
        if inputs is not self.inputs:
            collator = Collator.of(self.network, inputs, targets.samples.bounds)
        return collator.labelled(*targets.arrays)

    def _require_memory(self, n_nodes: float) -> None:
        batcher = self._collator.batcher
        degree = batcher.operator.nnz / batcher.operator.shape[0]
        convs = [layer.conv for layer in batcher.layers]
        floats = sum(c.floats_per_node + degree * c.floats_per_arc for c in convs)
        require_memory(
            4 * n_nodes * floats,
            f"A batch of about {n_nodes:,.0f} nodes",
            "Lower batch_size, hidden_units or n_layers.",
        )


@dataclass(eq=False)
class Collator:
    """Makes batches of the graphs that lie between ``bounds`` in a batcher's graph."""

    batcher: Batcher
    bounds: np.ndarray

    @classmethod
    def of(
        cls,
        network: ReadoutNetwork,
        inputs: NodeInputs,
        bounds: np.ndarray,
        **options: Any,
    ) -> Self:
        source = inputs.graph, inputs.direction, inputs.rows
        batcher = Batcher.of(
            network, *source, n_layers=network.n_graph_layers, **options
        )
        return cls(batcher, bounds)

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
        auto_epochs: int = 0,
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

        epochs = max(auto_epochs, _AUTO_MIN_STEPS // n_steps)
        return Batches(whole, place(y), len(graphs), plan, n_steps, epochs)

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
        nodes, hop, entries = components(batcher.operator, starts, stops)
        segments = Segments(np.append(0, np.cumsum(stops - starts)), batcher.device)
        rows = table[nodes] if sparse.issparse(table) else table.take(nodes, axis=0)
        batch = batcher.closed(nodes, hop, entries, rows)
        if (subgraph := batch.blocks[0].subgraph) is not None:
            vars(subgraph)["batch"] = segments.owners
        return batch, segments
