"""Preparing what some layers need in order to compute the rows of some nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from skgraph._compiled.product import COST
from skgraph.graph._hops import receptive_field
from skgraph.nn._block import Block
from skgraph.nn._layer import Layer, Spread
from skgraph.nn._sparse import SparseMatrix, on_device


@dataclass(eq=False)
class Batch:
    """The input of a network, on its device."""

    features: Tensor | SparseMatrix | Spread
    blocks: list[Block]
    """One for each layer to be run."""
    nodes: np.ndarray
    """The graph's position for each row of features; later layers use a prefix."""
    rows: Tensor | None
    """Which of the last layer's rows are wanted, unless it is all in their order."""
    weights: Tensor | None = None
    """Each wanted row's share of the loss."""

    def __len__(self) -> int:
        return self.blocks[-1].n_targets if self.rows is None else len(self.rows)


def exact_batch(
    layers: Sequence[Layer],
    operator: sparse.csr_array,
    rows: np.ndarray,
    features_of: Callable[[np.ndarray], np.ndarray | sparse.csr_array],
    *,
    prune: bool,
    is_constant: bool,
) -> Batch:
    """Return the batch that gives ``rows`` the outputs they have on the whole graph.

    With ``prune``, only the nodes that those can hear take part. ``is_constant`` says
    that the first layer will get the same features again and again.
    """
    device = layers[0].conv.bias.device
    picks, targets = (
        pd.factorize(rows) if prune else (rows, np.arange(operator.shape[0]))
    )
    n_hops = [layer.conv.n_hops for layer in layers]
    nodes, matrices = receptive_field(operator, targets, sum(n_hops))

    # Once the field has stopped growing, hops are equal and share one matrix.
    distinct = {matrix.shape: matrix for matrix in matrices}
    placed = {shape: on_device(matrix, device) for shape, matrix in distinct.items()}
    remaining = (placed[matrix.shape] for matrix in matrices)
    by_layer = [[next(remaining) for _ in range(count)] for count in n_hops]
    blocks = [Block(h, h[-1].shape[0] if h else len(targets)) for h in by_layer]

    values: Any = features_of(nodes)
    if is_constant and sparse.issparse(values) and _is_cheaper_dense(values, blocks[0]):
        values = values.toarray()
    features: Tensor | SparseMatrix | Spread
    if sparse.issparse(values):
        features = on_device(values, device, None if is_constant else nodes)
    else:
        features = torch.from_numpy(values).to(device)
        features = layers[0].spread(features, blocks[0]) if is_constant else features
    is_all = np.array_equal(picks, np.arange(len(targets)))
    wanted = None if is_all else torch.tensor(picks, device=device)
    return Batch(features, blocks, nodes.astype(np.int64), wanted)


def _is_cheaper_dense(features: sparse.csr_array, block: Block) -> bool:
    """Tell whether sparse features, made dense and spread once, give quicker steps."""
    n_sources, width = features.shape
    is_affordable = n_sources * width <= 16 * features.nnz
    return is_affordable and block.n_targets * width <= COST * features.nnz
