"""``Σ_r A_r X W_r`` for many sparse operators, at the cost of the rows they touch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph._sorting import pair_order, run_starts
from skgraph.nn._ops import backend
from skgraph.nn._ops.index import Index
from skgraph.nn._ops.linear import linear
from skgraph.nn._ops.sparse import SparseMatrix, on_device, propagate

# Many small operators share one batched product, on tiles of so many rows.
_TILE = 64
_MIN_TILED_OPERATORS, _MAX_TILED_ENTRIES, _MAX_TILE_WEIGHTS = 16, 2048, 64 * 64


@dataclass(eq=False)
class Operators:
    """The entries of all ``A_r``, ordered by their rows. They may repeat."""

    shape: tuple[int, int, int]
    """The numbers of operators, targets and sources."""
    device: torch.device
    targets: np.ndarray
    sources: np.ndarray
    numbers: np.ndarray
    """The r of each entry."""
    values: np.ndarray

    def apply(self, x: Tensor | SparseMatrix, weights: Tensor, plus: Tensor) -> Tensor:
        """Return ``Σ_r A_r x weights[r] + plus``."""
        n_operators, n_inputs, n_outputs = weights.shape
        if n_operators * n_outputs <= n_inputs:  # all products take no more room than x
            products = linear(x, weights.transpose(0, 1).flatten(1))
            return propagate(
                self._side_by_side, products.view(-1, n_outputs), plus=plus
            )
        if self._suits_tiles and n_inputs * n_outputs <= _MAX_TILE_WEIGHTS:
            before, numbers, after = self._tiles
            tiles = propagate(before, as_dense(x)).view(-1, _TILE, n_inputs)
            copies = numbers.gather(weights.flatten(1)).view(-1, n_inputs, n_outputs)
            products = backend.widened(torch.bmm(tiles, copies))
            return propagate(after, products.flatten(0, 1), plus=plus)
        before, sizes, after = self._runs
        rows = propagate(before, as_dense(x)).split(sizes)
        pairs = zip(rows, weights.unbind(), strict=True)
        parts = [linear(a, b) for r, (a, b) in enumerate(pairs) if len(a) or not r]
        return propagate(after, torch.cat(parts), plus=plus)

    @cached_property
    def _side_by_side(self) -> SparseMatrix:
        """Has a column for each pair of a source and an operator."""
        n_operators, n_targets, n_sources = self.shape
        columns = self.sources.astype(np.int64) * n_operators + self.numbers
        shape = n_targets, n_sources * n_operators
        return self._placed(self.targets, columns, self.values, shape)

    @property
    def _suits_tiles(self) -> bool:
        """Whether a call for each operator would cost more than its arithmetic."""
        n_operators = self.shape[0]
        is_small = 0 < len(self.values) <= _MAX_TILED_ENTRIES * n_operators
        return is_small and n_operators >= _MIN_TILED_OPERATORS

    @cached_property
    def _tiles(self) -> tuple[SparseMatrix, Index, SparseMatrix]:
        """The factors in tiles of equal height, and the operator of each tile."""
        before, sizes, after = self._factors(_TILE)
        numbers = np.repeat(np.arange(len(sizes)), np.array(sizes) // _TILE)
        return before, Index(numbers, len(sizes), self.device), after

    @cached_property
    def _runs(self) -> tuple[SparseMatrix, list[int], SparseMatrix]:
        return self._factors(1)

    def _factors(self, multiple: int) -> tuple[SparseMatrix, list[int], SparseMatrix]:
        """Split the operators into a product before the weights, and one after them.

        Between the two, an operator has a row for each target that it reaches, or for
        each source that it reads if those are fewer. Empty rows fill them up to a
        multiple. The list counts the rows.
        """
        _, n_targets, n_sources = self.shape
        counts = (
            self._count(self.targets, n_targets),
            self._count(self.sources, n_sources),
        )
        by_target = (counts[0] <= counts[1])[self.numbers]
        nodes = np.where(by_target, self.targets, self.sources)
        order = pair_order(self.numbers, nodes)
        numbers, sizes = self.numbers[order], np.minimum(*counts)
        is_first, empty = run_starts(numbers, nodes[order]), -sizes % multiple
        rows = is_first.cumsum() + (empty.cumsum() - empty - 1)[numbers]
        sizes, values, factors = sizes + empty, self.values[order], []
        for ends, width, sums in (
            (self.sources, n_sources, by_target[order]),
            (self.targets, n_targets, ~by_target[order]),
        ):
            kept = np.flatnonzero(sums | is_first)
            entries = rows[kept], ends[order[kept]], np.where(sums, values, 1)[kept]
            factors.append(self._placed(*entries, (int(sizes.sum()), width)))
        return factors[0], sizes.tolist(), factors[1].T

    def _count(self, nodes: np.ndarray, n_nodes: int) -> np.ndarray:
        """Return how many distinct nodes each operator has among these ends."""
        key_type = sparse.get_index_dtype(maxval=self.shape[0] * n_nodes)
        starts = np.arange(self.shape[0] + 1, dtype=key_type) * n_nodes
        keys = np.sort(starts[self.numbers] + nodes)
        return np.diff(keys[run_starts(keys)].searchsorted(starts))

    def _placed(
        self,
        rows: np.ndarray,
        columns: np.ndarray,
        values: np.ndarray,
        shape: tuple[int, int],
    ) -> SparseMatrix:
        index_type = sparse.get_index_dtype(maxval=max(len(rows), *shape))
        indptr = np.zeros(shape[0] + 1, index_type)
        np.cumsum(np.bincount(rows, minlength=shape[0]), out=indptr[1:])
        arrays = values, columns.astype(index_type, copy=False), indptr
        return on_device(sparse.csr_array(arrays, shape=shape), self.device)


def as_dense(x: Tensor | SparseMatrix) -> Tensor:
    """Return narrow features as a tensor, with any dropout and gradients of theirs."""
    if isinstance(x, Tensor):
        return x
    return propagate(x, torch.eye(x.shape[1], dtype=torch.float32, device=x.csr.device))
