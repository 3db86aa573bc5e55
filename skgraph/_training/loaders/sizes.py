"""Choosing between one batch and many, and how long to train."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from skgraph._gpu.memory import memory_of
from skgraph._io.mapped import is_mapped
from skgraph._memory import require_memory, total_memory
from skgraph._training.loaders.batcher import Batcher
from skgraph.graph import Graph
from skgraph.graph._samplers.neighbors import ALL, k_hop_mask
from skgraph.nn.models.node import Network

_AUTO_BATCH_SIZES = 512, 256, 128, 64, 32
# The rest is for the graph itself, and for the other fits of a parallel search.
_MEMORY_SHARE = 0.25
# Whoever maps a graph does not want it in memory, even if there is room.
_MAPPED_BATCH_BYTES = 2**29


def read_fanout(fanout: Any) -> list[int]:
    """Return a count for each hop, as far as given."""
    counts = list(fanout) if isinstance(fanout, Sequence | np.ndarray) else [fanout]
    counts = [ALL if count is None else count for count in counts]
    if not counts or not all(
        isinstance(count, int | np.integer) and (count >= 1 or count == ALL)
        for count in counts
    ):
        raise ValueError(
            "fanout must be a number of neighbours of at least 1, or -1 for all, or a "
            f"list with one for each hop, such as (25, 10); got {fanout!r}."
        )
    return [int(count) for count in counts]


def fits_in_one_batch(
    batcher: Batcher, features: Any, rows: np.ndarray | None, n_views: int = 1
) -> bool:
    """Tell whether exact training on these rows, or on all, has memory to spare."""
    convs, operator = [layer.conv for layer in batcher.layers], batcher.operator
    n_nodes, width = features.shape
    stored = 4 * features.nnz / n_nodes if sparse.issparse(features) else 3 * width
    per_node = 4 * n_views * (stored + sum(conv.floats_per_node for conv in convs))
    per_edge = 4 * n_views * (6 + sum(one.floats_per_edge for one in batcher.layers))
    limit = _MEMORY_SHARE * min(memory_of(batcher.device), total_memory())
    if batcher.mapped is not None:
        limit = min(limit, _MAPPED_BATCH_BYTES)
    if (
        n_bytes := n_nodes * per_node + operator.nnz * per_edge
    ) <= limit or rows is None:
        return n_bytes <= limit
    is_reached = k_hop_mask(operator, rows, batcher.n_hops)
    n_edges = np.diff(operator.indptr)[is_reached].sum()
    return bool(is_reached.sum() * per_node + n_edges * per_edge <= limit)


def auto_batch_size(graph: Graph, network: Network, fanout: list[int]) -> int:
    """Return the usual size, or less if a step would read too much of a file."""
    features: Any = graph.features
    if not is_mapped(features):
        return _AUTO_BATCH_SIZES[0]
    convs, n_nodes = [layer.conv for layer in network.layers], graph.n_nodes
    degree = graph.adjacency.nnz / n_nodes * (1 + graph.directed)
    hops = range(sum(conv.n_hops for conv in convs))
    counts = [fanout[min(hop, len(fanout) - 1)] for hop in hops]
    reach = math.prod(1 + (degree if n == ALL else min(n, degree)) for n in counts)
    # Rows that are not propagated at once are held for two steps, and copied.
    is_spread = network.layers[0].can_aggregate and convs[0].n_hops == 1
    is_spread &= not network.input_dropout
    row_bytes = (6 if is_spread else 24) * features.size / n_nodes
    for size in _AUTO_BATCH_SIZES:
        if min(size * reach, n_nodes) * row_bytes <= _MAPPED_BATCH_BYTES:
            break
    return size


def check_batching(graph: Any, batch_size: Any, fanout: Any) -> None:
    """Refuse a bad fan-out, or one batch of a mapped graph that cannot fit, at once."""
    read_fanout(fanout)
    if batch_size is not None or not isinstance(graph, Graph):
        return
    adjacency, features = graph.adjacency, graph.features
    if is_mapped(adjacency) or is_mapped(features):
        require_memory(
            16 * adjacency.nnz + (0 if features is None else 8 * features.size),
            "Training on this mapped graph in one batch",
            "Pass batch_size='auto' or a number, to train from disk.",
        )
