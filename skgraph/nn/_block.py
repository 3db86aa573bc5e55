"""The part of a graph that one layer works on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from skgraph.nn._sparse import SparseMatrix


@dataclass(eq=False)
class Block:
    """The sparse products that take a layer from its sources to its targets.

    The targets are the first ``n_targets`` of the sources, so a node's own row is
    found by slicing. `Conv.block` makes the block for a whole graph.
    """

    hops: list[SparseMatrix]
    """The layer's operator for each hop, first hop first."""
    n_targets: int
    """The number of rows that the layer returns."""
    constant: Tensor | None = None
    """An input that is the same at every step, if there is one."""
    _spread: Tensor | None = field(default=None, init=False, repr=False)

    def spread(self, x: Any, how: Callable[[Tensor], Tensor]) -> Tensor:
        """Return ``how(x)``, which is computed only once for the constant."""
        if x is not self.constant:
            return how(x)
        if self._spread is None:
            self._spread = how(x)
        return self._spread
