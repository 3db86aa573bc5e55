"""The graphs that a signal passes through as it is pooled, and the pooling itself."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph._compiled.graph import clusters as compiled
from skgraph._compiled.jit import empty
from skgraph._compiled.threads import limit_blas, map_blocks
from skgraph._gpu.transfer import upload
from skgraph.graph import Graph
from skgraph.graph._coarsening import coarsen
from skgraph.graph._operators import chebyshev_operator
from skgraph.nn._ops import backend
from skgraph.nn._ops.sparse import on_device

Arrays = dict[str, np.ndarray]


def pyramid(graph: Graph, pool_sizes: Sequence[int | None], seed: int) -> list[Arrays]:
    """Return, for each layer, its graph's ``L - I`` and the clusters that it pools.

    A size of None is 4, or 1 where so few nodes would be left that places blur.
    """
    levels, rng = [], np.random.RandomState(seed)
    for given in pool_sizes:
        size = given or (4 if graph.n_nodes >= 16 else 1)
        operator = chebyshev_operator(graph, "both")
        graph, clusters = coarsen(graph, size.bit_length() - 1, random_state=rng)
        parts = {
            name: getattr(operator, name) for name in ("data", "indices", "indptr")
        }
        levels.append(parts | {"clusters": clusters})
    return levels


def with_spectrum(level: Arrays) -> Arrays:
    """Add the eigenvalues and eigenvectors of a level's operator."""
    # Where eigenvalues repeat, each number of threads would give another basis.
    with limit_blas(1):
        values, basis = np.linalg.eigh(_operator(level).toarray().astype(np.float64))
    return level | {"eigenvalues": values, "basis": basis.astype(np.float32)}


class Level:
    """One level of a `pyramid`, on a device."""

    def __init__(self, arrays: Arrays, device: torch.device) -> None:
        clusters = arrays["clusters"]
        self.operator = on_device(_operator(arrays), device)
        self.clusters = upload(clusters, device)
        self.members = np.argsort(clusters, kind="stable").astype(np.int32)
        self.bounds = np.concatenate([[0], np.bincount(clusters).cumsum()])
        self.basis: Any = None
        if "basis" in arrays:
            self.basis = upload(arrays["basis"], device)
            self._angles = np.arccos(arrays["eigenvalues"].clip(-1, 1))

    def polynomials(self, n_terms: int) -> Tensor:
        """Return the Chebyshev polynomials at the eigenvalues, one in each column."""
        values = np.cos(self._angles[:, None] * np.arange(n_terms))
        return upload(values, self.basis.device, np.float32)

    def pool(self, x: Tensor) -> Tensor:
        """Return the maximum over the rows of each cluster."""
        n_clusters = len(self.bounds) - 1
        if n_clusters == len(x):
            return x
        if backend.uses_numba(x.device):
            return _Pool.apply(x, self)
        out = x.new_full((n_clusters, x.shape[1]), -torch.inf)
        return out.scatter_reduce(0, self.clusters[:, None].expand_as(x), x, "amax")


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, level: Level) -> Tensor:
        shape = len(level.bounds) - 1, x.shape[1]
        ctx.level, ctx.winners = level, empty(shape, np.int32)
        return _Pool._run(ctx, compiled.pool, x, shape[0])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _Pool._run(ctx, compiled.unpool, grad, len(ctx.level.members)), None

    @staticmethod
    def _run(ctx: Any, kernel: Any, x: Tensor, n_rows: int) -> Tensor:
        level, out = ctx.level, backend.new_rows(x, n_rows, x.shape[1])
        arrays = x.contiguous().numpy(force=True), out.numpy(), ctx.winners
        task = partial(kernel, level.bounds, level.members, *arrays)
        work = len(level.members) * x.shape[1] * compiled.COST
        map_blocks(task, len(ctx.winners), work)
        return out


def _operator(level: Arrays) -> sparse.csr_array:
    parts = level["data"], level["indices"], level["indptr"]
    return sparse.csr_array(parts, shape=(len(level["clusters"]),) * 2)
