"""A CSR matrix on a device, and its product: by numba on the CPU, else by torch."""

from abc import ABC, abstractmethod
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph._compiled.jit import frozen
from skgraph._compiled.linalg.product import COST, sparse_product
from skgraph._compiled.nn.dropout import drop_stored
from skgraph._compiled.threads import map_blocks
from skgraph._gpu.product import Bags
from skgraph._gpu.transfer import upload
from skgraph.graph._samplers.neighbors import first_rows
from skgraph.nn._ops import backend
from skgraph.nn._ops.dropout import random_scales
from skgraph.nn._ops.edgewise import Edges
from skgraph.nn._ops.index import Index


class DeviceCSR(ABC):
    """A float32 matrix that remembers its transpose and its first rows.

    ``keys`` name the stored entries, so that dropout hits the same ones in all three.
    """

    def __init__(
        self, matrix: sparse.csr_array, device: torch.device, keys: Any
    ) -> None:
        self.shape: tuple[int, int] = matrix.shape
        self.matrix, self.device, self.keys = matrix, device, keys
        self._heads: dict[int, DeviceCSR] = {}

    @cached_property
    def transposed(self) -> "DeviceCSR":
        matrix = self.matrix
        if self.keys is None:
            return self._derive(matrix.T.tocsr(), None)
        entries = np.arange(matrix.nnz), matrix.indices, matrix.indptr
        moved = sparse.csr_array(entries, shape=self.shape).T.tocsr()
        order, moved.data = moved.data, matrix.data[moved.data]
        return self._derive(moved, self.keys[order])

    @cached_property
    def entries(self) -> tuple[Index, Index, Tensor]:
        """The rows, columns and values on the device, in their stored order."""
        coo = self.matrix.tocoo()
        rows, columns = map(partial(Index, device=self.device), coo.coords, self.shape)
        return rows, columns, upload(coo.data, self.device, np.float32)

    def head(self, n_rows: int) -> "DeviceCSR":
        if n_rows == self.shape[0]:
            return self
        if n_rows not in self._heads:
            rows = first_rows(self.matrix, (n_rows, self.shape[1]))
            keys = None if self.keys is None else self.keys[: rows.nnz]
            self._heads[n_rows] = self._derive(rows, keys)
        return self._heads[n_rows]

    def _derive(self, matrix: sparse.csr_array, keys: np.ndarray | None) -> "DeviceCSR":
        return type(self)(matrix, self.device, keys)

    def noise(self, rate: float, seed: int) -> Any:
        """Return what tells `multiply` which entries to drop, here or in a view."""
        return seed

    def prepare(self, *, backward: bool) -> None:
        """Do now, on this thread, what the first product would have to."""
        self._arrays  # noqa: B018
        if backward:
            self.transposed.prepare(backward=False)

    @cached_property
    @abstractmethod
    def _arrays(self) -> Any:
        """The entries, in the form that `multiply` reads."""

    @abstractmethod
    def multiply(
        self, x: Tensor, factor: float, plus: Tensor | None, rate: float, noise: Any
    ) -> Tensor:
        """Return ``factor * dropout(matrix, rate) @ x + plus``, outside autograd."""


class CompiledCSR(DeviceCSR):
    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return (
            frozen(self.matrix.indptr, np.int64),
            frozen(self.matrix.indices, np.int32),
            frozen(self.matrix.data, np.float32),
        )

    @cached_property
    def edges(self) -> Edges:
        return Edges(self.matrix)

    def multiply(
        self, x: Tensor, factor: float, plus: Tensor | None, rate: float, noise: Any
    ) -> Tensor:
        indptr, indices, values = self._arrays
        dense = x.contiguous().numpy(force=True)
        base = dense[:0] if plus is None else plus.contiguous().numpy(force=True)
        base = base if base.ndim == 2 else base[None]
        n_rows, width = self.shape[0], dense.shape[1]
        out = backend.new_rows(x, n_rows, width)
        operands = dense, factor, base, out.numpy()
        kept = np.empty_like(values) if rate else values
        entries = indptr, indices, frozen(kept) if rate else values

        def fill(start: int, stop: int) -> None:
            if rate:
                own = slice(indptr[start], indptr[stop])
                drop_stored(values[own], self.keys[own], rate, noise, kept[own])
            sparse_product(*entries, *operands, start, stop)

        map_blocks(fill, n_rows, (len(values) + n_rows) * max(width, 16) * COST)
        return out

    def multiply_rows(self, x: Tensor, start: int, stop: int) -> Tensor:
        """Return ``matrix[start:stop] @ x`` for a contiguous ``x``, on this thread."""
        dense, out = x.numpy(force=True), backend.new_rows(x, stop - start, x.shape[1])
        self.fill_rows(dense, 1.0, dense[:0], out.numpy(), start)
        return out

    def fill_rows(
        self, x: np.ndarray, factor: float, plus: Any, out: np.ndarray, start: int
    ) -> None:
        """Set ``out`` to ``factor * matrix[start:][: len(out)] @ x + plus``."""
        indptr, *entries = self._arrays
        sparse_product(indptr[start:], *entries, x, factor, plus, out, 0, len(out))


class TorchCSR(DeviceCSR):
    """Its ``keys`` number the entries of the matrix from which it was derived."""

    @cached_property
    def _arrays(self) -> tuple[Bags, Tensor]:
        values = upload(self.matrix.data, self.device, np.float32)
        return Bags(self.matrix, self.device), values

    @cached_property
    def _keys(self) -> Tensor:
        return upload(self.keys, self.device)

    def noise(self, rate: float, seed: int) -> Tensor:
        return random_scales(self._arrays[1], rate, seed)

    def multiply(
        self, x: Tensor, factor: float, plus: Tensor | None, rate: float, noise: Any
    ) -> Tensor:
        bags, values = self._arrays
        if rate:
            values = values * noise.index_select(0, self._keys)
        out = bags.multiply(values, x)
        if factor != 1:
            out *= factor
        return out if plus is None else out.add_(plus)


def to_device(
    matrix: sparse.csr_array, target: torch.device, nodes: np.ndarray | None
) -> DeviceCSR:
    """Wrap a matrix. Naming the ``nodes`` of its sorted rows makes dropout possible."""
    if not backend.uses_numba(target):
        return TorchCSR(
            matrix, target, None if nodes is None else np.arange(matrix.nnz)
        )
    if nodes is None:
        return CompiledCSR(matrix, target, None)
    keys = np.repeat(nodes * matrix.shape[1], np.diff(matrix.indptr)) + matrix.indices
    return CompiledCSR(matrix, target, keys.astype(np.uint32))
