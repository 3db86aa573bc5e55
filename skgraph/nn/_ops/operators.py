"""``Σ_r A_r X W_r`` for many sparse operators, at the cost of the rows they touch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph._types.relations import pair_order, run_starts
from skgraph.nn._ops.linear import linear
from skgraph.nn._ops.sparse import SparseMatrix, on_device, propagate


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
        before, sizes, after = self._factors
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

    @cached_property
    def _factors(self) -> tuple[SparseMatrix, list[int], SparseMatrix]:
        """Split the operators into a product before the weights, and one after them.

        Between the two, an operator has a row for each target that it reaches, or for
        each source that it reads if those are fewer. The list counts these rows.
        """
        _, n_targets, n_sources = self.shape
        counts = [self._rows(nodes)[2] for nodes in (self.targets, self.sources)]
        by_target = (counts[0] <= counts[1])[self.numbers]
        nodes = np.where(by_target, self.targets, self.sources)
        order, is_first, sizes = self._rows(nodes)
        rows, values, factors = is_first.cumsum() - 1, self.values[order], []
        for ends, width, sums in (
            (self.sources, n_sources, by_target[order]),
            (self.targets, n_targets, ~by_target[order]),
        ):
            kept = np.flatnonzero(sums | is_first)
            entries = rows[kept], ends[order[kept]], np.where(sums, values, 1)[kept]
            factors.append(self._placed(*entries, (int(sizes.sum()), width)))
        return factors[0], sizes.tolist(), factors[1].T

    def _rows(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sort by operator and node; mark each pair's first entry, and count those."""
        order = pair_order(self.numbers, nodes)
        numbers = self.numbers[order]
        is_first = run_starts(numbers, nodes[order])
        return order, is_first, np.bincount(numbers[is_first], minlength=self.shape[0])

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
