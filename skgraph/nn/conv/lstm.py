"""An LSTM that reads each node's neighbours."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph._gpu.transfer import upload
from skgraph.nn._ops.index import Index
from skgraph.nn._ops.linear import Features, linear, new_weight
from skgraph.nn.conv.block import Block

# Nodes are read in groups with about this many neighbours, which bounds inference.
_GROUP_EDGES = 2**16


class NeighborLSTM(torch.nn.Module):
    """Returns the last state after reading the neighbours, scaled by their weights.

    The order is random in training, and otherwise that of the graph's nodes.
    """

    def __init__(
        self, n_inputs: int, n_units: int, generator: torch.Generator | None
    ) -> None:
        super().__init__()
        self.input_weight = new_weight(n_inputs, 4 * n_units, generator)
        self.state_weight = new_weight(n_units, 4 * n_units, generator)
        self.bias = torch.nn.Parameter(torch.zeros(4 * n_units))

    def forward(self, x: Features, block: Block) -> Tensor:
        hop = block.hops[0].csr.matrix
        gates = linear(x, self.input_weight)
        order = np.argsort(-np.diff(hop.indptr), kind="stable")
        n_edges = np.cumsum(np.diff(hop.indptr)[order])
        cuts = np.flatnonzero(np.diff(n_edges // _GROUP_EDGES)) + 1
        rng = np.random.default_rng(block.draw_seed()) if self.training else None
        states = [self._read(gates, hop[rows], rng) for rows in np.split(order, cuts)]
        return torch.cat(states)[upload(np.argsort(order), gates.device)]

    def _read(
        self, gates: Tensor, hop: sparse.csr_array, rng: np.random.Generator | None
    ) -> Tensor:
        """Read rows that come longest first, so that each step serves a prefix."""
        owners = np.repeat(np.arange(hop.shape[0]), np.diff(hop.indptr))
        steps = np.arange(hop.nnz) - hop.indptr[owners]
        entries = np.argsort(steps, kind="stable")
        if rng is not None:
            entries = np.argsort(owners + rng.random(hop.nnz))[entries]
        sources = Index(hop.indices[entries], len(gates), gates.device)
        scales = upload(hop.data[entries], gates.device).to(gates.dtype)[:, None]
        inputs = torch.addcmul(self.bias, sources.gather(gates), scales)

        state = memory = gates.new_zeros(hop.shape[0], len(self.state_weight))
        finished = []
        for step in inputs.split(np.bincount(steps, minlength=1).tolist()):
            state, done = state.split([len(step), len(state) - len(step)])
            finished.append(done.clone())  # a view would keep all of the state alive
            values = torch.addmm(step, state, self.state_weight)
            write, keep, new, show = values.chunk(4, dim=1)
            memory = keep.sigmoid() * memory[: len(step)] + write.sigmoid() * new.tanh()
            state = show.sigmoid() * memory.tanh()
        return torch.cat([state, *reversed(finished)])
