"""The graph attention layer of Veličković and others."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph._compiled.nn import attention as loops
from skgraph._compiled.nn.heads import COST, project_heads, projection_gradient
from skgraph._compiled.threads import map_blocks
from skgraph.graph import Graph
from skgraph.graph._operators import mean_operator
from skgraph.nn._ops.attention import attend
from skgraph.nn._ops.edgewise import Edges, Rows
from skgraph.nn._ops.index import Index
from skgraph.nn._ops.linear import Features, linear, new_weight
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block


class _Additive:
    """The `Scorer` that adds a number for the target and one for the source."""

    def __init__(self, z: np.ndarray, n_targets: int, *vectors: np.ndarray) -> None:
        self.z, self.vectors, self.n_heads = z, vectors, len(vectors[0])
        self.own, self.neighbor = map(self._project, vectors, (n_targets, len(z)))

    def _project(self, vectors: np.ndarray, n_rows: int) -> np.ndarray:
        z, out = self.z, np.empty((n_rows, self.n_heads), self.z.dtype)
        work = n_rows * vectors.size * COST
        map_blocks(lambda a, b: project_heads(z[a:b], vectors, out[a:b]), n_rows, work)
        return out

    def fill(self, part: Rows, out: np.ndarray) -> None:
        own = self.own[part.rows]
        loops.additive_scores(part.bounds, part.columns, own, self.neighbor, out)

    def backward(
        self, edges: Edges, grad_scores: np.ndarray, grad: np.ndarray
    ) -> list[Any]:
        keys = self.own, self.neighbor
        by_node = [np.zeros_like(key) for key in keys]
        loops.additive_gradient(
            edges.indptr, edges.indices, *keys, grad_scores, *by_node
        )

        def project_back(vectors: np.ndarray, part: np.ndarray) -> Any:
            def task(a: int, b: int) -> np.ndarray:
                return projection_gradient(self.z[a:b], vectors, part[a:b], grad[a:b])

            return sum(map_blocks(task, len(part), len(part) * vectors.size * COST))

        return list(map(project_back, self.vectors, by_node))

    @staticmethod
    def by_torch(z: Tensor, *vectors: Tensor) -> Callable[[Index, Index], Tensor]:
        own, neighbor = ((z.unflatten(1, v.shape) * v).sum(dim=2) for v in vectors)
        return lambda targets, sources: torch.nn.functional.leaky_relu(
            targets.gather(own) + sources.gather(neighbor),
            loops.NEGATIVE_SLOPE,
        )


class GATConv(Conv):
    """``Σ_j a_ij z_j + b`` for each head, with ``Z = X W`` (Veličković et al., 2018).

    A node's attention sums to 1, and ``a_ij ∝ w_ij exp(LeakyReLU(u·z_i + v·z_j))``.

    Parameters
    ----------
    n_inputs, n_outputs : int
        The number of features of a node before and after the layer.
    n_heads : int, default=1
        The number of heads, which share the ``n_outputs`` columns equally.
    attention_dropout : float, default=0.0
        The share of the ``a_ij`` that training drops.
    self_loops : bool, default=True
        Whether nodes without a loop get one, with the mean weight of their edges.
    generator : torch.Generator, optional
        The random generator for the initialisation.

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

    scorer = _Additive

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
        self.gpu_floats_per_edge = 2 * n_outputs + 3 * n_heads
        self.weight = new_weight(n_inputs, n_outputs, generator)
        # The u and v of the formula, under the names that stored models have.
        self.own_vectors = new_weight(n_heads, n_outputs // n_heads, generator)
        self.heard_vectors = new_weight(n_heads, n_outputs // n_heads, generator)

    @classmethod
    def stack(cls, widths: Sequence[int], **options: Any) -> list[Conv]:
        most = min(options.pop("n_heads", 1), widths[1])
        n_heads = max(n for n in range(1, most + 1) if widths[1] % n == 0)
        hidden = super().stack(widths[:-1], n_heads=n_heads, **options)
        return [*hidden, cls(*widths[-2:], **options)]

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return mean_operator(graph, direction, self.self_loops)

    def linear_weights(self) -> list[Tensor]:
        return [self.weight]

    def forward(self, x: Features, block: Block) -> Tensor:
        z, vectors = linear(x, self.weight), (self.own_vectors, self.heard_vectors)
        rate = self.attention_dropout if self.training else 0.0
        return attend(z, block, self.scorer, vectors, rate).add_(self.bias)
