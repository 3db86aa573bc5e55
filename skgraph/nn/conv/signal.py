"""Filtering a batch of signals, held in the shape (n_nodes, n_signals, n_channels)."""

from collections.abc import Iterator

import torch
from torch import Tensor

from skgraph._compiled.linalg.product import COST
from skgraph._gpu.transfer import upload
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

    def width(self, level: Level) -> int:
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
        signs = upload([(-1) ** (k // 2) for k in range(n_terms)], x.device, "float32")
        weights = self.weight * signs[:, None, None]
        terms = (t.view(-1, n_inputs) for t in _terms(x.flatten(1), level, n_terms))
        if n_inputs < _WIDE:
            stacked = torch.cat([term.T for term in terms])
            return matmul(stacked.T, weights.flatten(0, 1))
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


def _terms(x: Tensor, level: Level, n_terms: int) -> Iterator[Tensor]:
    """Yield ``T_k x`` with signs + + - -, under which the recurrence only adds."""
    older = None
    yield x
    for k in range(1, n_terms):
        factor = 1 if k == 1 else 2 if k % 2 else -2
        older, x = x, propagate(level.operator, x, factor=factor, plus=older)
        yield x
