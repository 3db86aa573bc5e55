"""The attention-based propagation of Thekumparampil and others."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph._compiled.attention import dot_scores
from skgraph.graph import Graph
from skgraph.graph._operators import mean_operator
from skgraph.nn._arcs import Arcs, Rows
from skgraph.nn._attention import attend
from skgraph.nn._block import Block
from skgraph.nn._dense import SquareConv


class AGNNConv(SquareConv):
    """``Σ_j a_ij x_j`` with ``a_ij ∝ w_ij exp(β cos(x_i, x_j))``.

    This is AGNN (Thekumparampil et al., 2018). It learns only β, which starts at 1.

    Parameters
    ----------
    n_inputs, n_outputs : int
        The width of a node's row, which the layer does not change.
    self_loops : bool, default=True
        Whether nodes without a loop get one of weight 1.
    generator : torch.Generator, optional
        Not used.

    Examples
    --------
    >>> import torch
    >>> from skgraph import Graph
    >>> from skgraph.nn import AGNNConv
    >>> layer = AGNNConv(4, 4)
    >>> block = layer.block(Graph.from_edges([(0, 1), (1, 2)]))
    >>> layer(torch.ones(3, 4), block).shape
    torch.Size([3, 4])
    """

    attends = True
    floats_per_arc = 6

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        *,
        self_loops: bool = True,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_inputs, n_outputs)
        self.self_loops = self_loops
        self.beta = torch.nn.Parameter(torch.ones(1))

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return mean_operator(graph, direction, self.self_loops)

    def forward(self, x: Tensor, block: Block) -> Tensor:
        keys = torch.nn.functional.normalize(x), self.beta
        return attend(x, block, _Cosine(), keys)


class _Cosine:
    """The `Scorer` whose keys are rows of length 1, and β."""

    n_heads = 1

    def on_device(self, targets: Tensor, sources: Tensor, *keys: Tensor) -> Tensor:
        units, beta = keys
        return beta * (units[targets] * units[sources]).sum(dim=1, keepdim=True)

    def fill(self, part: Rows, out: np.ndarray, *keys: np.ndarray) -> None:
        units, beta = keys
        dot_scores(part.bounds, part.columns, units[part.rows], units, out)
        out *= beta

    def gradients(self, arcs: Arcs, slopes: np.ndarray, *keys: np.ndarray) -> Any:
        units, beta = keys
        own = arcs.multiply(slopes, units)
        grad = arcs.multiply(slopes, units, transposed=True)
        grad[: len(own)] += own
        grad *= beta
        return grad, np.einsum("ij,ij->", own, units[: len(own)]).reshape(1)
