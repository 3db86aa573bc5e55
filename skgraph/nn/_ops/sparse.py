"""The propagation primitive: a fixed sparse matrix times a tensor, with autograd."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph._convert.adjacency import checked_copy
from skgraph.nn._ops.backend import FLOATS
from skgraph.nn._ops.csr import DeviceCSR, to_device


@dataclass(slots=True)
class SparseMatrix:
    """A constant float32 matrix on a device: a graph operator, or sparse features.

    Build one with `SparseMatrix.from_scipy`, and apply it with `propagate`.
    """

    csr: DeviceCSR
    rate: float = 0.0
    """The share of stored entries that dropout removes."""
    noise: Any = 0
    """What decides which ones."""
    factors: tuple[Tensor, Tensor] | None = None
    """A column of multipliers for the rows and one for the columns, with gradients."""

    @staticmethod
    def from_scipy(
        matrix: sparse.sparray | sparse.spmatrix, device: str | torch.device = "cpu"
    ) -> "SparseMatrix":
        """Copy a SciPy sparse matrix to a device."""
        matrix = sparse.csr_array(checked_copy(matrix, "matrix"))
        return on_device(matrix, torch.device(device))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self.csr.shape

    @property
    def T(self) -> "SparseMatrix":
        """The transpose."""
        factors = self.factors and self.factors[::-1]
        return SparseMatrix(self.csr.transposed, self.rate, self.noise, factors)

    def head(self, n_rows: int) -> "SparseMatrix":
        """Return the first rows."""
        factors = self.factors and (self.factors[0][:n_rows], self.factors[1])
        return SparseMatrix(self.csr.head(n_rows), self.rate, self.noise, factors)

    def _dropped(self, rate: float, seed: int) -> "SparseMatrix":
        return SparseMatrix(self.csr, rate, self.csr.noise(rate, seed))


def on_device(
    matrix: sparse.csr_array, device: torch.device, nodes: np.ndarray | None = None
) -> SparseMatrix:
    """Wrap a trusted matrix, as it is."""
    return SparseMatrix(to_device(matrix, device, nodes))


def head(x: Any, n_rows: int) -> Any:
    """Return the first rows; unlike a slice, it is free if those are all."""
    if x.shape[0] == n_rows:
        return x
    return x.head(n_rows) if isinstance(x, SparseMatrix) else x[:n_rows]


def propagate(
    matrix: SparseMatrix, x: Tensor, *, factor: float = 1.0, plus: Tensor | None = None
) -> Tensor:
    """Return ``factor * matrix @ x + plus``, differentiable in ``x`` and ``plus``.

    Parameters
    ----------
    matrix : SparseMatrix of shape (n_targets, n_sources)
    x : float32 or float64 tensor of shape (n_sources, n_features)
    factor : float, default=1.0
    plus : tensor of shape (n_targets, n_features) or (n_features,), optional

    Examples
    --------
    >>> import torch
    >>> from scipy import sparse
    >>> from skgraph.nn import SparseMatrix, propagate
    >>> swap = SparseMatrix.from_scipy(sparse.csr_array([[0, 1], [1, 0]]))
    >>> propagate(swap, torch.tensor([[1.0], [2.0]])).tolist()
    [[2.0], [1.0]]
    """
    check_operand(matrix, x)
    if plus is not None:
        shapes = (matrix.shape[0], x.shape[1]), (x.shape[1],)
        if plus.shape not in shapes or plus.dtype != x.dtype:
            raise ValueError(
                f"plus must be {x.dtype} of shape {shapes[0]} or {shapes[1]}; got "
                f"{plus.dtype} of shape {tuple(plus.shape)}."
            )
    if matrix.factors:
        rows, columns = matrix.factors
        out = rows * propagate(
            replace(matrix, factors=None), columns * x, factor=factor
        )
        return out if plus is None else out + plus
    return _Propagate.apply(x, plus, matrix, float(factor))


def check_operand(matrix: SparseMatrix, x: Tensor) -> None:
    """Refuse a wrong shape, since the compiled loop checks no bounds."""
    n_sources = matrix.shape[1]
    if x.ndim != 2 or x.shape[0] != n_sources or x.dtype not in FLOATS:
        raise ValueError(
            f"x must be float32 or float64 of shape ({n_sources}, n_features), with a "
            f"row for each column of the matrix; got {x.dtype} of shape "
            f"{tuple(x.shape)}."
        )


class _Propagate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, plus: Tensor | None, matrix: SparseMatrix, factor: float
    ) -> Tensor:
        ctx.matrix, ctx.factor = matrix, factor
        return matrix.csr.multiply(x, factor, plus, matrix.rate, matrix.noise)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        needs_x, needs_plus = ctx.needs_input_grad[:2]
        grad_x = None
        if needs_x and torch.is_grad_enabled():  # a second derivative is wanted
            grad_x = propagate(ctx.matrix.T, grad, factor=ctx.factor)
        elif needs_x:
            back = ctx.matrix.T
            grad_x = back.csr.multiply(grad, ctx.factor, None, back.rate, back.noise)
        # Autograd sums over the rows if plus was a single one.
        return grad_x, grad if needs_plus else None, None, None
