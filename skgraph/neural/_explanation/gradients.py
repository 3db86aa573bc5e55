"""Integrated gradients of one output of a network, over one batch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph.neural._explanation.effects import adding_up
from skgraph.nn._ops.sparse import SparseMatrix
from skgraph.nn.conv.block import Block
from skgraph.nn.models.inputs import Batch
from skgraph.nn.models.layer import threads_for
from skgraph.nn.models.node import Network

_N_STEPS = 12, 36, 108  # the midpoints of each grid are among those of the next
_TOLERANCE = 0.02  # of the effects' total size

Usual = dict[int, float]
"""The usual values of some features of the edges, by their numbers."""


@dataclass(frozen=True, eq=False)
class Output:
    """One output for the first row of a batch, as a function of the input."""

    network: Network
    batch: Batch
    read: Callable[[Tensor], Tensor]

    def effects(self, groups: list[Usual]) -> tuple[float, Any, Any, np.ndarray]:
        """Share out how far the output is from its value under the usual input, 0.

        Return the output, and shares for the rows of the nodes' input, for its columns,
        and for some groups of edge features. Layers take the latter as constants, so
        they are switched off one by one: before the nodes' input, and after it in
        reverse order. The two orders are averaged.
        """
        self.network.eval()
        with threads_for(self.network):
            value, (by_row, by_column) = self._value(1.0), self._integrate()
            if not groups:
                return value, by_row, by_column, np.zeros(0)
            ends = range(len(groups) + 1)
            before = [self._without(groups[:end])._value(1.0) for end in ends]
            after = [self._without(groups[end:])._value(0.0) for end in ends]
            rows, columns = self._without(groups)._integrate()
        by_group = (np.diff(after) - np.diff(before)) / 2
        return value, (by_row + rows) / 2, (by_column + columns) / 2, by_group

    def _integrate(self) -> list[np.ndarray]:
        """Take the gradients of a multiplier on each row and column: none is dense."""
        factors = [factor.requires_grad_() for factor in self._ones()]
        totals = [torch.zeros_like(factor) for factor in factors]
        change = self._value(1.0) - self._value(0.0)
        for n_steps in _N_STEPS:
            steps = np.arange(n_steps)
            is_new = (steps % 3 != 1) | (n_steps == _N_STEPS[0])
            for share in (steps[is_new] + 0.5) / n_steps:
                gradients = torch.autograd.grad(self._at(share, *factors), factors)
                for total, gradient in zip(totals, gradients, strict=True):
                    total += gradient / share
            effects = [t.numpy(force=True)[:, 0] / np.float64(n_steps) for t in totals]
            if abs(change - effects[1].sum()) <= _TOLERANCE * abs(effects[1]).sum():
                break
        return [adding_up(part, change) for part in effects]

    def _at(self, share: float, rows: Tensor, columns: Tensor) -> Tensor:
        inputs: Any = self.batch.features
        if isinstance(inputs, SparseMatrix):
            inputs = replace(inputs, factors=(share * rows, columns))
        else:
            inputs = share * rows * inputs * columns.T
        return self.read(self.network(replace(self.batch, features=inputs))[0])

    @torch.no_grad()
    def _value(self, share: float) -> float:
        return float(self._at(share, *self._ones()))

    def _ones(self) -> list[Tensor]:
        inputs: Any = self.batch.features
        device = self.network.layers[0].conv.device
        return [
            torch.ones(n, 1, dtype=torch.float32, device=device) for n in inputs.shape
        ]

    def _without(self, groups: list[Usual]) -> Self:
        usual = {column: value for group in groups for column, value in group.items()}
        blocks = [_reset(block, usual) for block in self.batch.blocks]
        return replace(self, batch=replace(self.batch, blocks=blocks))


def _reset(holder: Any, usual: Usual) -> Any:
    """Return a `Block` or its subgraph, with usual values in some edge features."""
    if isinstance(holder, Block) and holder.subgraph is not None:
        return replace(holder, subgraph=_reset(holder.subgraph, usual))
    if holder.edges is None:
        return holder
    values = holder.edges.features.toarray()
    values[:, list(usual)] = list(usual.values())
    features = sparse.csr_array(values)
    return replace(holder, edges=replace(holder.edges, features=features, kept={}))
