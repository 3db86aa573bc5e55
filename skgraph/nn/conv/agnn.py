"""The attention-based propagation of Thekumparampil and others."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph._compiled.jit import empty
from skgraph._compiled.nn.attention import dot_scores
from skgraph._compiled.nn.heads import unit_gradient
from skgraph.graph import Graph
from skgraph.graph._operators import mean_operator
from skgraph.nn._ops.attention import attend
from skgraph.nn._ops.dropout import Activation, activated
from skgraph.nn._ops.edgewise import Edges, Rows
from skgraph.nn._ops.index import Index
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.linear import SquareConv


class _Cosine:
    """The `Scorer` that multiplies cosines by β."""

    n_heads = 1

    def __init__(self, x: np.ndarray, n_targets: int, *beta: np.ndarray) -> None:
        lengths = np.sqrt(np.einsum("ij,ij->i", x, x))
        self.factors = 1 / np.maximum(lengths, 1e-12)  # as torch's normalize has it
        self.units, self.beta = empty(x.shape, x.dtype), beta[0]
        np.multiply(x, self.factors[:, None], out=self.units)

    def fill(self, part: Rows, out: np.ndarray) -> None:
        dot_scores(part.bounds, part.columns, self.units[part.rows], self.units, out)
        out *= self.beta

    def backward(
        self, edges: Edges, grad_scores: np.ndarray, grad: np.ndarray
    ) -> list[Any]:
        units, factors = self.units, self.beta * self.factors
        for transposed in False, True:  # the targets' side, then the sources'
            pulls = edges.multiply(grad_scores, units, transposed=transposed)
            along = np.einsum("ij,ij->i", pulls, units[: len(pulls)])
            unit_gradient(units, factors, pulls, along, grad)
        return [along.sum(keepdims=True)]  # from either side, Σ gradient * cosine

    @staticmethod
    def by_torch(x: Tensor, *beta: Tensor) -> Callable[[Index, Index], Tensor]:
        units = torch.nn.functional.normalize(x)
        return lambda i, j: beta[0] * (i.gather(units) * j.gather(units)).sum(1, True)


class AGNNConv(SquareConv):
    """``Σ_j a_ij x_j`` with ``a_ij ∝ w_ij exp(β cos(x_i, x_j))``.

    This is AGNN (Thekumparampil et al., 2018). It learns only β, which starts at 1.

    Parameters
    ----------
    n_inputs, n_outputs : int
        The number of features of a node, which the layer does not change.
    self_loops : bool, default=True
        Whether nodes without a loop get one, with the mean weight of their edges.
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

    scorer = _Cosine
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
        self.gpu_floats_per_edge = 4 * n_inputs
        self.self_loops = self_loops
        self.beta = torch.nn.Parameter(torch.ones(1))

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return mean_operator(graph, direction, self.self_loops)

    def linear_weights(self) -> list[Tensor]:
        return []

    def forward(self, x: Tensor | Activation, block: Block) -> Tensor:
        return attend(activated(x), block, self.scorer, (self.beta,))
