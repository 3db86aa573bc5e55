"""What the networks take: batches of nodes, of pairs, of graphs and of signals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skgraph.nn._ops.coarsening import Level
from skgraph.nn._ops.index import Index
from skgraph.nn._ops.sparse import SparseMatrix
from skgraph.nn.conv.block import Block
from skgraph.nn.models.layer import Aggregated


@dataclass(eq=False)
class Batch:
    """The input of a network, on its device."""

    features: Tensor | SparseMatrix | Aggregated
    blocks: list[Block]
    """One for each layer to be run."""
    nodes: np.ndarray
    """The graph's position for each row of features; later layers use a prefix."""
    picks: Index | None
    """Which of the last layer's rows are wanted, unless it is all in their order."""
    weights: Tensor | None = None
    """Each wanted row's share of the loss."""
    is_disposable: bool = False
    """Whether the network may free the features once it has read them."""
    advance: Callable[[float], Any] | None = None
    """Is told of each layer, or share of one, that is done."""

    @property
    def rows(self) -> Tensor | None:
        return None if self.picks is None else self.picks.tensor

    def take_features(self) -> Any:
        features = self.features
        if self.is_disposable:
            del self.features
        return features

    def __len__(self) -> int:
        return self.blocks[-1].n_targets if self.rows is None else len(self.rows)


@dataclass(eq=False)
class PairBatch:
    """Some pairs, and the graph that gives their ends vectors."""

    nodes: Batch
    pairs: np.ndarray
    pair_features: np.ndarray
    weights: Tensor
    """Each pair's share of the loss."""

    def __len__(self) -> int:
        return len(self.pairs)


@dataclass(eq=False)
class Segments:
    """Which rows of a batch belong to which graph."""

    bounds: np.ndarray
    device: torch.device

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.bounds)

    @cached_property
    def index(self) -> Index:
        """The number of each row's graph."""
        numbers = np.repeat(np.arange(len(self.sizes)), self.sizes)
        return Index(numbers, len(self.sizes), self.device)

    @property
    def owners(self) -> Tensor:
        return self.index.tensor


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
class SignalBatch:
    """The input of a `SignalNetwork`."""

    signals: np.ndarray
    """Float32, of shape (n_signals, n_nodes, n_channels)."""
    levels: list[Level]
    weights: Tensor | None = None
    """Each signal's share of the loss."""

    def __len__(self) -> int:
        return len(self.signals)
