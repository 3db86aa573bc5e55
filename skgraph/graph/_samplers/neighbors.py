"""The receptive field of some nodes within some hops: all of it, or a sample."""

import threading
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from skgraph._compiled.graph.sampling import mark_new, renumber, sample_rows, thin_rows
from skgraph._compiled.jit import frozen
from skgraph.graph._samplers.k_hop import k_hop
from skgraph.graph._types.edge_list import EdgeList
from skgraph.graph._union import ranges

ALL = -1
"""The fan-out that takes every neighbour."""

_Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # values, columns, bounds
_NO_FLAGS = np.zeros(0, dtype=bool)
_spare = threading.local()


class NeighborSampler:
    """Cuts a float32 operator down to what some targets need. It serves one thread.

    With ``keeps_sums``, a row's sample is scaled to the sum of the whole row.
    """

    entries: np.ndarray | None = None
    """The operator's entry for each of the last sample's, if the sampler tells."""

    def __init__(self, operator: sparse.csr_array, keeps_sums: bool = True) -> None:
        self.n_nodes, self._keeps_sums = operator.shape[0], keeps_sums
        indptr, indices = frozen(operator.indptr), frozen(operator.indices)
        self._arrays = indptr, indices, frozen(operator.data)

    def sample(
        self,
        targets: np.ndarray,
        fanouts: Sequence[int],
        seed: int = 0,
        *,
        edge_dropout: float = 0.0,
        from_all: bool = False,
    ) -> tuple[np.ndarray, list[sparse.csr_array]]:
        """Go outwards from the distinct ``targets``, one hop for each fan-out.

        A node's neighbours are drawn once, when it is first reached. Under `ALL`,
        entries keep their order within a row, so sums round as on the whole graph.
        With ``from_all``, the first product reads a row for each node of the graph,
        and the outermost ring is not listed: its features then need no gathering.

        Returns
        -------
        nodes : ndarray
            The ``targets`` as given, then the nodes one hop away, and so on.
        hops : list of csr_array
            The operators, first product first. Each maps a prefix of ``nodes`` to a
            prefix that is no longer; the last one ends on the targets.
        """
        # Each node's place in the list, from 1. It is wiped and kept for the thread's
        # next call, which then costs what its nodes do, not what the graph does.
        numbers = vars(_spare).pop("numbers", ())
        if len(numbers) < self.n_nodes:
            numbers = np.zeros(self.n_nodes, dtype=np.int32)
        rings, parts = [targets], []
        sizes = [len(targets)]
        numbers[targets] = np.arange(1, len(targets) + 1)
        for fanout in fanouts[:-1] if from_all else fanouts:
            parts.append(self._sample(rings[-1], fanout, seed, edge_dropout))
            rings.append(np.sort(mark_new(parts[-1][1], numbers)))
            sizes.append(sizes[-1] + len(rings[-1]))
            numbers[rings[-1]] = np.arange(sizes[-2] + 1, sizes[-1] + 1)
        nodes, hops = np.concatenate(rings, dtype=np.int64), []
        if from_all:
            outermost = self._sample(rings[-1], fanouts[-1], seed, edge_dropout)
            hops.append(_stack([*parts, outermost], self.n_nodes))
        if parts:
            rows = _stack(parts, len(nodes))
            renumber(rows.indices, numbers)
            shapes = list(pairwise(sizes))
            by_shape = {shape: first_rows(rows, shape) for shape in set(shapes)}
            hops += [by_shape[shape] for shape in reversed(shapes)]
        numbers[nodes] = 0
        _spare.numbers = numbers
        return nodes, hops

    @cached_property
    def _is_even(self) -> np.ndarray:
        return np.zeros(len(self._arrays[0]) - 1, dtype=bool)

    def _sample(
        self,
        rows: np.ndarray,
        fanout: int,
        seed: int,
        rate: float,
        by_entry: bool = False,
    ) -> _Rows:
        most, sums = len(self._arrays[1]), self._keeps_sums
        fanout, rows = (
            most if fanout == ALL else min(int(fanout), most),
            frozen(rows, np.int64),
        )
        is_even = self._is_even if fanout < most else _NO_FLAGS
        part = sample_rows(*self._arrays, is_even, rows, fanout, seed, sums, by_entry)
        end = thin_rows(*part, rows, float(rate), seed, sums) if rate else None
        return part[0][:end], part[1][:end], part[2]


class EdgeSampler(NeighborSampler):
    """Draws ``fanout`` edges of each relation and direction, and tells which."""

    def __init__(self, edges: EdgeList) -> None:
        super().__init__(edges.matrix)
        self._first_runs, starts = edges.runs
        self._arrays = frozen(starts), *self._arrays[1:]

    def sample(
        self, *args: Any, **kwargs: Any
    ) -> tuple[np.ndarray, list[sparse.csr_array]]:
        self._drawn = [np.empty(0, np.int32)]
        found = super().sample(*args, **kwargs)
        self.entries = np.concatenate(self._drawn)
        return found

    def _sample(
        self,
        rows: np.ndarray,
        fanout: int,
        seed: int,
        rate: float,
        by_entry: bool = True,
    ) -> _Rows:
        first, last = self._first_runs[rows], self._first_runs[rows + 1]
        runs, _ = ranges(first, last)
        values, entries, bounds = super()._sample(runs, fanout, seed, rate, by_entry)
        self._drawn.append(entries)
        columns = self._arrays[1][entries].astype(np.int32, copy=False)
        return values, columns, bounds[np.append(0, np.cumsum(last - first))]


def k_hop_mask(
    operator: sparse.csr_array, targets: np.ndarray, n_hops: int
) -> np.ndarray:
    """Mark the nodes of the whole receptive field of ``targets``."""
    return k_hop(operator, targets, n_hops).numbers > 0


def receptive_field_exceeds(
    operator: sparse.csr_array, targets: np.ndarray, n_hops: int, limit: float
) -> bool:
    """Tell whether the receptive field may have over ``limit`` nodes and edges."""
    nodes, indptr = k_hop(operator, targets, n_hops - 1, limit).nodes, operator.indptr
    if not len(nodes):
        return len(targets) > 0  # the search gave up
    return len(nodes) + (indptr[nodes + 1] - indptr[nodes]).sum() > limit


def first_rows(matrix: sparse.csr_array, shape: tuple[int, int]) -> sparse.csr_array:
    """Cut off the last rows, and any columns that only those use, without a copy."""
    indptr = matrix.indptr[: shape[0] + 1]
    parts = matrix.data[: indptr[-1]], matrix.indices[: indptr[-1]], indptr
    return sparse.csr_array(parts, shape=shape)


def _stack(parts: list[_Rows], width: int) -> sparse.csr_array:
    values, columns, bounds = zip(*parts, strict=True)
    counts = np.concatenate([[0], *map(np.diff, bounds)])
    # SciPy would widen the columns to the type of the bounds.
    indptr = np.cumsum(counts, dtype=sparse.get_index_dtype(maxval=counts.sum()))
    arrays = np.concatenate(values), np.concatenate(columns), indptr
    return sparse.csr_array(arrays, shape=(len(indptr) - 1, width))
