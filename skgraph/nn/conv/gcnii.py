"""The layer of GCNII, for deep networks."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch
from scipy import sparse
from torch import Tensor
from torch.autograd.function import once_differentiable

from skgraph._compiled.linalg.product import COST
from skgraph._compiled.nn.dropout import gate
from skgraph.graph import Graph
from skgraph.graph._operators import gcn_operator
from skgraph.nn._ops import device as _device
from skgraph.nn._ops.blockwise import over_blocks
from skgraph.nn._ops.dropout import Activation, activated
from skgraph.nn._ops.linear import new_weight
from skgraph.nn._ops.sparse import check_operand, head, propagate
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.linear import SquareConv


class GCNIIConv(SquareConv):
    """``M ((1 - β) I + β W)`` with ``M = (1 - alpha) Â X + alpha X_0``.

    This is GCNII (Chen et al., 2020), with the Â of `GCNConv` and
    ``β = log(1 + theta / depth)``. Call it as ``layer(x, block, initial)``, where
    ``initial`` is X_0, the input of the first such layer.

    Parameters
    ----------
    n_inputs, n_outputs : int
        The width of a node's row, which the layer does not change.
    alpha : float, default=0.1
        The share of X_0 that the layer puts back.
    theta : float, default=0.5
        How far the weights may take the layer from the identity.
    depth : int, default=1
        The layer's place in the network, from 1.
    self_loops : bool, default=True
        Whether nodes without a loop get one of weight 1.
    generator : torch.Generator, optional
        The source of the first weights.

    Examples
    --------
    >>> import torch
    >>> from skgraph import Graph
    >>> from skgraph.nn import GCNIIConv
    >>> layer = GCNIIConv(4, 4, depth=2)
    >>> block = layer.block(Graph.from_edges([(0, 1), (1, 2)]))
    >>> layer(torch.ones(3, 4), block, torch.ones(3, 4)).shape
    torch.Size([3, 4])
    """

    reads_once = reads_initial = True

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        *,
        alpha: float = 0.1,
        theta: float = 0.5,
        depth: int = 1,
        self_loops: bool = True,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_inputs, n_outputs)
        self.alpha, self.beta = float(alpha), math.log1p(theta / depth)
        self.self_loops = self_loops
        self.weight = new_weight(n_inputs, n_outputs, generator)

    @classmethod
    def between_maps(cls, widths: Sequence[int], **options: Any) -> list[Conv]:
        depths = range(1, len(widths))
        return [cls(widths[0], widths[0], depth=depth, **options) for depth in depths]

    def operator(self, graph: Graph, direction: str) -> sparse.csr_array:
        return gcn_operator(graph, direction, self.self_loops)

    def forward(self, x: Tensor | Activation, block: Block, initial: Tensor) -> Tensor:
        hop, alpha, beta = block.hops[0], self.alpha, self.beta
        if not _device.uses_numba(self.device):
            restart = alpha * head(initial, block.n_targets)
            mixed = propagate(hop, activated(x), factor=1 - alpha, plus=restart)
            return torch.addmm(mixed, mixed, self.weight, beta=1 - beta, alpha=beta)
        if isinstance(x, Activation) and x.x.is_contiguous():
            rows, pending = x.x, x
        else:
            rows, pending = activated(x).contiguous(), None
        check_operand(hop, rows)
        widths = {rows.shape[1], initial.shape[-1], self.n_inputs}
        if len(widths) > 1 or len(initial) < block.n_targets:
            raise ValueError(
                f"x and initial must have {self.n_inputs} columns, and a row for each "
                f"node; got the shapes {tuple(rows.shape)} and {tuple(initial.shape)}."
            )
        job = hop.csr, alpha, beta, pending
        return _Fused.apply(rows, initial.contiguous(), self.weight, job)


class _Fused(torch.autograd.Function):
    """The layer on blocks of rows. As in `blockwise_linear`, it uses up its input."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, initial: Tensor, weight: Tensor, job: Any) -> Any:
        hop, alpha, beta, pending = job
        if pending is not None:
            pending.in_place()
        mapping = beta * weight
        mapping.diagonal().add_(1 - beta)
        mixed, out = (_device.new_rows(x, hop.shape[0], len(weight)) for _ in range(2))
        sources = x.numpy(force=True)

        def task(start: int, stop: int) -> None:
            rows = torch.mul(initial[start:stop], alpha, out=mixed[start:stop])
            hop.fill_rows(sources, 1 - alpha, rows.numpy(), rows.numpy(), start)
            torch.mm(rows, mapping, out=out[start:stop])

        work = COST * (hop.matrix.nnz + 4 * len(out)) * len(weight)
        over_blocks(task, len(out), weight, work)
        ctx.save_for_backward(x, mixed, mapping)
        ctx.job = hop, alpha, beta, pending and pending.rate, len(initial)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, mixed, mapping = ctx.saved_tensors
        hop, alpha, beta, rate, n_initial = ctx.job
        grad = grad.contiguous()
        grad_initial = _device.new_rows(x, n_initial, len(mapping))
        slopes = grad_initial[: len(grad)]
        grad_initial[len(grad) :] = 0

        def task(start: int, stop: int) -> Tensor:
            torch.mm(grad[start:stop], mapping.T, out=slopes[start:stop])
            return mixed[start:stop].T @ grad[start:stop]

        parts = over_blocks(task, len(grad), mapping, len(grad) * mapping.numel())
        grad_x = hop.transposed.multiply(slopes, 1 - alpha, None, 0.0, 0)
        if rate is not None:
            gate(x.numpy(force=True), grad_x.numpy(), rate)
            torch.autograd.graph.increment_version(x)  # makes a second pass an error
            grad_x = x.detach()
        slopes *= alpha
        return grad_x, grad_initial, reduce(Tensor.add_, parts).mul_(beta), None
