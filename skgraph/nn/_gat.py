"""The graph attention layer of Veličković and others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph._compiled import attention as loops
from skgraph.graph import Graph
from skgraph.graph._operators import mean_operator
from skgraph.nn._arcs import Arcs, Rows
from skgraph.nn._attention import attend
from skgraph.nn._block import Block
from skgraph.nn._conv import Conv
from skgraph.nn._linear import Features, linear, new_weight
from skgraph.nn._sparse import head


class GATConv(Conv):
    """``Σ_j a_ij z_j + b`` for each head, with ``Z = X W`` (Veličković et al., 2018).

    A node's attention sums to 1, and ``a_ij ∝ w_ij exp(LeakyReLU(u·z_i + v·z_j))``.

    Parameters
    ----------
    n_inputs, n_outputs : int
        The width of a node's row before and after the layer.
    n_heads : int, default=1
        The number of heads, which share the ``n_outputs`` columns equally.
    attention_dropout : float, default=0.0
        The share of the ``a_ij`` that training drops.
    self_loops : bool, default=True
        Whether nodes without a loop get one of weight 1.
    generator : torch.Generator, optional
        The source of the first weights.

    Examples
    --------
    >>> import torch
    >>> from skgraph import Graph
    >>> from skgraph.nn import GATConv
    >>> layer = GATConv(4, 6, n_heads=2)
    >>> block = layer.block(Graph.from_edges([(0, 1), (1, 2)]))
    >>> layer(torch.ones(3, 4), block).shape
    torch.Size([3, 6])
    """

    reads_once = attends = True

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        *,
        n_heads: int = 1,
        attention_dropout: float = 0.0,
        self_loops: bool = True,
        generator: torch.Generator | None = None,
    ) -> None:
        if n_outputs % n_heads:
            raise ValueError(
                f"{n_heads} heads cannot share {n_outputs} columns equally. Make "
                "n_outputs a multiple of n_heads."
            )
        super().__init__(n_inputs, n_outputs)
        self.n_heads, self.self_loops = n_heads, self_loops
        self.attention_dropout = float(attention_dropout)
        self.floats_per_node += 2 * n_outputs
        self.floats_per_arc = 3 * n_heads + 2
        self.weight = new_weight(n_inputs, n_outputs, generator)
        self.own_vectors = new_weight(n_heads, n_outputs // n_heads, generator)
        self.heard_vectors = new_weight(n_heads, n_outputs // n_heads, generator)
        self.heads: Tensor  # which head each column belongs to
        heads = torch.eye(n_heads).repeat_interleave(n_outputs // n_heads, dim=0)
        self.register_buffer("heads", heads, persistent=False)

    @classmethod
    def stack(cls, widths: Sequence[int], **options: Any) -> list[Conv]:
        most = options.pop("n_heads", 1)
        n_heads = max(n for n in range(1, most + 1) if widths[1] % n == 0)
        hidden = super().stack(widths[:-1], n_heads=n_heads, **options)
        return [*hidden, cls(*widths[-2:], **options)]

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return mean_operator(graph, direction, self.self_loops)

    def forward(self, x: Features, block: Block) -> Tensor:
        z = linear(x, self.weight)
        keys = (
            linear(head(z, block.n_targets), self.own_vectors.view(-1, 1) * self.heads),
            linear(z, self.heard_vectors.view(-1, 1) * self.heads),
        )
        rate = self.attention_dropout if self.training else 0.0
        return attend(z, block, _Additive(self.n_heads), keys, rate).add_(self.bias)


@dataclass
class _Additive:
    """The `Scorer` whose keys are each head's number for a target and for a source."""

    n_heads: int

    def on_device(self, targets: Tensor, sources: Tensor, *keys: Tensor) -> Tensor:
        totals = keys[0][targets] + keys[1][sources]
        return torch.nn.functional.leaky_relu(totals, loops.NEGATIVE_SLOPE)

    def fill(self, part: Rows, out: np.ndarray, *keys: np.ndarray) -> None:
        own, heard = keys
        loops.additive_scores(part.bounds, part.columns, own[part.rows], heard, out)

    def gradients(self, arcs: Arcs, slopes: np.ndarray, *keys: np.ndarray) -> Any:
        grads = [np.zeros_like(key) for key in keys]
        loops.additive_gradient(arcs.indptr, arcs.indices, *keys, slopes, *grads)
        return grads
