"""Exact outputs layer by layer and in parts, for a mapped graph or a full GPU.

A layer's output waits for the next layer on the host: for a mapped graph in a temporary
file, so that memory holds one part and a few numbers for each node.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from torch import Tensor

from skgraph._gpu.devices import CPU
from skgraph._gpu.transfer import upload
from skgraph._io.mapped import empty_beside
from skgraph._memory import require_memory
from skgraph._training.loaders import batcher as batching
from skgraph._training.loaders.batcher import Batcher, Deferred
from skgraph.graph._blocks import cut
from skgraph.graph._samplers.neighbors import k_hop_mask

# With fewer targets in a part, parts would mostly repeat each other's work.
_LEAST_TARGETS = 32


class _Rows:
    """A float32 row for each of some sorted nodes, in a file if they are many."""

    def __init__(self, batcher: Batcher, nodes: np.ndarray, width: int) -> None:
        is_large = 4 * len(nodes) * width > batching.PART_BYTES // 4
        shape, beside = (len(nodes), width), batcher.mapped if is_large else None
        self.values = empty_beside(beside, shape, np.float32)
        self._places = np.zeros(batcher.operator.shape[0], np.int32)
        self._places[nodes] = np.arange(len(nodes), dtype=np.int32)

    def __call__(self, nodes: np.ndarray) -> np.ndarray:
        return self.values.take(self._places[nodes], axis=0)


def run_in_parts(batch: Deferred, seeds: Sequence[int]) -> Tensor:
    """Do what `Network.forward` does in evaluation; it has a layer for each seed."""
    batcher, operator = batch.batcher, batch.batcher.operator
    wanted = [np.unique(batch.nodes)]  # what each layer reads, and the last returns
    for layer in reversed(batcher.layers):
        sources = wanted[0]
        if len(sources) < operator.shape[0]:
            sources = np.flatnonzero(k_hop_mask(operator, sources, layer.conv.n_hops))
        wanted.insert(0, sources)

    inputs: Any = _first_inputs(batcher, *wanted[:2])
    for depth, layer in enumerate(batcher.layers):
        one = replace(batcher, layers=[layer], features_of=inputs)
        if depth:  # hidden rows are dense, whatever the features
            one.floats_per_input = None
        targets = wanted[depth + 1]
        outputs = _Rows(batcher, targets, layer.conv.n_outputs)
        if not depth:
            first = outputs
        for start, stop in _parts(one, targets, len(wanted[depth])):
            batcher.check_files()
            part = replace(one, mapped=None).exact(targets[start:stop])
            (block,), initial = part.blocks, None
            block.seed, block.nodes = seeds[depth], part.nodes
            if layer.reads_initial:
                own = first(part.nodes[: block.n_targets])
                initial = upload(own, batcher.device)
            out = layer(part.features, block, initial)
            out = out if part.rows is None else out.index_select(0, part.rows)
            out = out.relu() if depth + 1 < len(seeds) else out
            outputs.values[start:stop] = out.numpy(force=True)
            del part, block
            if batch.advance:
                batch.advance((stop - start) / len(targets))
        inputs = outputs
    # A prediction is wanted on the host, and a validation beside its targets.
    return upload(inputs(batch.nodes), CPU if batch.is_disposable else batcher.device)


def _first_inputs(
    batcher: Batcher, sources: np.ndarray, targets: np.ndarray
) -> Callable[[np.ndarray], Any]:
    """Scale the features ahead if parts would scale each row again and again."""
    conv, read = batcher.layers[0].conv, batcher.features_of
    n_reads = np.diff(batcher.operator.indptr)[targets].sum() * conv.n_hops
    if n_reads < 3 * len(sources) or sparse.issparse(read(sources[:1])):
        return read
    rows = _Rows(batcher, sources, conv.n_inputs)
    step = max(batching.PART_BYTES // (16 * conv.n_inputs), 1)
    for start in range(0, len(sources), step):
        rows.values[start : start + step] = read(sources[start : start + step])
    return rows


def _parts(one: Batcher, targets: np.ndarray, n_sources: int) -> list[tuple[int, int]]:
    """Cut one layer's targets into runs that read about `part_bytes` each."""
    n_hops, limit = one.n_hops, one.part_bytes / one.bytes_per_node
    counts = np.diff(one.operator.indptr)
    reads = 1.0 + counts[targets] * min(n_hops, 1)
    if n_hops > 1:
        # A neighbour has more neighbours than the average node.
        growth = 1 + np.square(counts, dtype=float).sum() / max(one.operator.nnz, 1)
        reads *= np.exp(min((n_hops - 1) * np.log(growth), np.log(n_sources)))
        if reads.mean() * _LEAST_TARGETS > limit:
            require_memory(
                2 * n_sources * one.bytes_per_node + 8 * one.operator.nnz,
                f"A layer that takes {n_hops} hops at once, over {n_sources:,} nodes,",
                "Use layers of one hop, such as conv='sage', which run from disk.",
            )
            return [(0, len(targets))]
    return cut(np.concatenate([[0], reads.cumsum()]), limit)
