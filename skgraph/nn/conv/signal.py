"""Filtering a batch of signals, held in the shape (n_nodes, n_signals, n_channels)."""

import torch
from torch import Tensor

from skgraph._compiled.linalg.product import COST
from skgraph._linalg.recurrence import chebyshev_terms, with_signs
from skgraph.nn._ops.coarsening import Arrays, Level
from skgraph.nn._ops.linear import new_weight
from skgraph.nn._ops.matmul import matmul
from skgraph.nn._ops.sparse import propagate

_MAX_BASIS = 1024  # nodes; beyond, finding the eigenvectors would delay a short fit
_WIDE = 16  # channels, from which one term alone makes an efficient product


class SignalConv(torch.nn.Module):
    """``Σ_k T_k(L - I) X W_k + b``, then max pooling and ReLU.

    If ``is_free``, each of the ``n_terms`` matrices W belongs to one eigenvector.
    """

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        n_terms: int,
        is_free: bool,
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        self.is_free = is_free
        weight = new_weight(n_terms * n_inputs, n_outputs, generator).detach()
        if is_free:  # the terms do not add up, so each needs the full scale
            weight *= ((n_terms * n_inputs + n_outputs) / (n_inputs + n_outputs)) ** 0.5
        self.weight = torch.nn.Parameter(weight.view(n_terms, n_inputs, n_outputs))
        self.bias = torch.nn.Parameter(torch.zeros(n_outputs))

    def forward(self, x: Tensor, level: Level) -> Tensor:
        convolve = self._by_recurrence if level.basis is None else self._in_basis
        pooled = level.pool(convolve(x, level).view(len(x), -1))
        # Both commute with the maximum, and there are fewer rows after it.
        return (pooled.view(len(pooled), x.shape[1], -1) + self.bias).relu_()

    def floats_per_signal(self, level: Level) -> int:
        """Return the floats that one signal takes in the widest array of a pass."""
        n_terms, n_inputs, n_outputs = self.weight.shape
        n_stacked = n_terms if level.basis is None and n_inputs < _WIDE else 1
        return len(level.members) * max(n_stacked * n_inputs, n_outputs)

    def _in_basis(self, x: Tensor, level: Level) -> Tensor:
        """Mix the channels once for each frequency, whatever the order."""
        responses: Tensor = self.weight
        if not self.is_free:
            responses = level.polynomials(len(responses)) @ responses.flatten(1)
            responses = responses.view(len(x), *self.weight.shape[1:])
        spectra = matmul(level.basis.T, x.flatten(1)).view(x.shape)
        return matmul(level.basis, torch.bmm(spectra, responses).flatten(1))

    def _by_recurrence(self, x: Tensor, level: Level) -> Tensor:
        n_terms, n_inputs, _ = self.weight.shape
        weights, hops = with_signs(self.weight), [level.operator] * (n_terms - 1)
        terms = (
            t.view(-1, n_inputs) for t in chebyshev_terms(propagate, hops, x.flatten(1))
        )
        if n_inputs < _WIDE:
            stacked = torch.cat([term.T for term in terms])
            return matmul(stacked.T, torch.cat(weights))
        out = matmul(next(terms), weights[0])
        for term, weight in zip(terms, weights[1:], strict=True):
            out += matmul(term, weight)
        return out


def is_cheaper_in_basis(
    level: Arrays, n_inputs: int, n_outputs: int, n_terms: int
) -> bool:
    """Compare what a signal costs, forwards and backwards, by the two routes."""
    n_nodes, mixing = len(level["clusters"]), 3 * n_inputs * n_outputs
    hop = 2 * COST * (len(level["data"]) / n_nodes + 1) * n_inputs
    in_basis = 2 * n_nodes * (n_inputs + n_outputs) + 2 * mixing
    return n_nodes <= _MAX_BASIS and in_basis < n_terms * (mixing + hop) - hop
