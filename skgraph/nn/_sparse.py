"""The propagation primitive: a fixed sparse matrix times a tensor, with autograd."""

import copy
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.autograd.function import once_differentiable

from skgraph._compiled import product
from skgraph._compiled.dropout import drop_stored
from skgraph._compiled.jit import frozen
from skgraph._compiled.threads import map_blocks
from skgraph.graph._adjacency import checked_copy
from skgraph.nn import _device
from skgraph.nn._dropout import random_scales


class SparseMatrix(ABC):
    """A constant float32 matrix on a device: a graph operator, or sparse features.

    Build one with `SparseMatrix.from_scipy`, and apply it with `propagate`.
    """

    def __init__(self, matrix: sparse.csr_array, keys: np.ndarray | None) -> None:
        self.shape: tuple[int, int] = matrix.shape
        self._matrix, self._keys = matrix, keys
        self._make_transpose: Callable[[], Self] | None = None

    @staticmethod
    def from_scipy(matrix: Any, device: str | torch.device = "cpu") -> "SparseMatrix":
        """Copy a SciPy sparse matrix to a device."""
        matrix = sparse.csr_array(checked_copy(matrix, "matrix"))
        return on_device(matrix, torch.device(device))

    @cached_property
    def T(self) -> Self:
        """The transpose, made when a gradient first needs it."""
        if self._make_transpose is not None:
            return self._make_transpose()
        matrix = self._matrix
        if self._keys is None:
            return self._like(matrix.T.tocsr(), None)
        entries = np.arange(matrix.nnz), matrix.indices, matrix.indptr
        moved = sparse.csr_array(entries, shape=self.shape).T.tocsr()
        order, moved.data = moved.data, matrix.data[moved.data]
        return self._like(moved, self._keys[order])

    def dropout(self, rate: float, seed: int) -> Self:
        """Return the matrix with dropout on its stored entries."""
        dropped = copy.copy(self)
        dropped._drop_entries(rate, seed)
        vars(dropped).pop("T", None)
        dropped._make_transpose = lambda: self.T.dropout(rate, seed)
        return dropped

    @abstractmethod
    def multiply(self, x: Tensor, factor: float, plus: Tensor | None) -> Tensor:
        """Return ``factor * self @ x + plus``, outside autograd."""

    @abstractmethod
    def _like(self, matrix: sparse.csr_array, keys: np.ndarray | None) -> Self:
        """Put another matrix on the same device."""

    @abstractmethod
    def _drop_entries(self, rate: float, seed: int) -> None:
        """Replace the values. An entry's fate depends on the seed and on its key."""


class _CompiledMatrix(SparseMatrix):
    def __init__(self, matrix: sparse.csr_array, keys: np.ndarray | None) -> None:
        super().__init__(matrix, keys)
        self._indptr = frozen(matrix.indptr, np.int64)
        self._indices = frozen(matrix.indices, np.int32)
        self._values = frozen(matrix.data, np.float32)

    def multiply(self, x: Tensor, factor: float, plus: Tensor | None) -> Tensor:
        n_rows, width = self.shape[0], x.shape[1]
        out = _device.new_rows(x, n_rows, width)
        dense = x.contiguous().numpy(force=True)
        base = dense[:0] if plus is None else plus.contiguous().numpy(force=True)
        arguments = self._indptr, self._indices, self._values, dense, factor
        arguments += np.atleast_2d(base), out.numpy()  # type: ignore[assignment]
        map_blocks(
            lambda start, stop: product.sparse_product(*arguments, start, stop),
            n_rows,
            work=(len(self._values) + n_rows) * max(width, 16) * product.COST,
        )
        return out

    def _like(self, matrix: sparse.csr_array, keys: np.ndarray | None) -> Self:
        return type(self)(matrix, keys)

    def _drop_entries(self, rate: float, seed: int) -> None:
        values = np.empty_like(self._values)
        drop_stored(self._values, self._keys, rate, seed, values)
        self._values = frozen(values)


class _TorchMatrix(SparseMatrix):
    def __init__(
        self, matrix: sparse.csr_array, keys: np.ndarray | None, device: torch.device
    ) -> None:
        super().__init__(matrix, keys)
        index_type = torch.int32 if matrix.nnz < 2**31 else torch.int64
        self._indptr = torch.tensor(matrix.indptr, dtype=index_type, device=device)
        self._indices = torch.tensor(matrix.indices, dtype=index_type, device=device)
        self._set_values(torch.tensor(matrix.data, dtype=torch.float32, device=device))
        if keys is not None:
            self._order = torch.tensor(keys, device=device)

    def multiply(self, x: Tensor, factor: float, plus: Tensor | None) -> Tensor:
        out = self._tensor.to(x.dtype) @ x
        if factor != 1:
            out *= factor
        return out if plus is None else out.add_(plus)

    def _like(self, matrix: sparse.csr_array, keys: np.ndarray | None) -> Self:
        return type(self)(matrix, keys, self._tensor.device)

    def _drop_entries(self, rate: float, seed: int) -> None:
        values = self._tensor.values()
        self._set_values(values * random_scales(values, rate, seed)[self._order])

    def _set_values(self, values: Tensor) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            self._tensor = torch.sparse_csr_tensor(
                self._indptr, self._indices, values, self.shape, check_invariants=False
            )


def on_device(
    matrix: sparse.csr_array, device: torch.device, nodes: np.ndarray | None = None
) -> SparseMatrix:
    """Wrap a trusted matrix. Naming the ``nodes`` of its rows makes dropout possible."""
    if not _device.uses_numba(device):
        keys = None if nodes is None else np.arange(matrix.nnz)
        return _TorchMatrix(matrix.sorted_indices(), keys, device)
    if nodes is None:
        return _CompiledMatrix(matrix, None)
    keys = np.repeat(nodes * matrix.shape[1], np.diff(matrix.indptr)) + matrix.indices
    return _CompiledMatrix(matrix, keys.astype(np.uint32))


def propagate(
    matrix: SparseMatrix, x: Tensor, *, factor: float = 1.0, plus: Tensor | None = None
) -> Tensor:
    """Return ``factor * matrix @ x + plus``, differentiable in ``x`` and ``plus``.

    Parameters
    ----------
    matrix : SparseMatrix of shape (n_targets, n_sources)
    x : float32 or float64 tensor of shape (n_sources, width)
    factor : float, default=1.0
    plus : tensor of shape (n_targets, width) or (width,), optional

    Examples
    --------
    >>> import torch
    >>> from scipy import sparse
    >>> from skgraph.nn import SparseMatrix, propagate
    >>> swap = SparseMatrix.from_scipy(sparse.csr_array([[0, 1], [1, 0]]))
    >>> propagate(swap, torch.tensor([[1.0], [2.0]])).tolist()
    [[2.0], [1.0]]
    """
    # The compiled loop checks no bounds.
    n_targets, n_sources = matrix.shape
    if x.ndim != 2 or x.shape[0] != n_sources or not x.is_floating_point():
        raise ValueError(
            f"x must be a float tensor of shape ({n_sources}, width), with a row for "
            f"each column of the matrix; got {x.dtype} of shape {tuple(x.shape)}."
        )
    if plus is not None:
        shapes = (n_targets, x.shape[1]), (x.shape[1],)
        if plus.shape not in shapes or plus.dtype != x.dtype:
            raise ValueError(
                f"plus must be {x.dtype} of shape {shapes[0]} or {shapes[1]}; got "
                f"{plus.dtype} of shape {tuple(plus.shape)}."
            )
    return _Propagate.apply(x, plus, matrix, float(factor))


class _Propagate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, plus: Tensor | None, matrix: SparseMatrix, factor: float
    ) -> Tensor:
        ctx.matrix, ctx.factor = matrix, factor
        return matrix.multiply(x, factor, plus)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        needs_x, needs_plus = ctx.needs_input_grad[:2]
        grad_x = ctx.matrix.T.multiply(grad, ctx.factor, None) if needs_x else None
        # Autograd sums over the rows if plus was a single one.
        return grad_x, grad if needs_plus else None, None, None
