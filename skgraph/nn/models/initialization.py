"""The "looks linear" initialisation of Balduzzi et al. (2017).

Hidden units come in pairs of opposite sign, and ``relu(h) - relu(-h)`` is ``h``. With
orthogonal matrices after a first layer near 0, the first steps fit a linear model at
full speed, where random weights would first have to be unlearned.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from skgraph.nn.models.layer import Layer
from skgraph.nn.models.node import Network

_FIRST_GAIN, _LAST_GAIN = 0.1, 2.0


def initialize(network: Network, is_scaled: bool = True) -> None:
    """Give a network that predicts targets the weights that learn soonest."""
    if network.is_linear:  # convex: a random start only delays
        for parameter in network.parameters():
            torch.nn.init.zeros_(parameter)
    elif is_scaled and len(network.layers) > 1:  # the gains assume the scale
        look_linear(network.layers)


@torch.no_grad()
def look_linear(layers: Sequence[Layer]) -> None:
    """Rearrange the random weights of built-in layers, unless some are not linear."""
    matrices: list[Any] = [layer.conv.linear_weights() for layer in layers]
    if None in matrices or any(layer.is_custom or layer.norm for layer in layers):
        return
    last = len(layers) - 1
    for depth, layer in enumerate(layers):
        gain = _FIRST_GAIN if not depth else _LAST_GAIN if depth == last else 1.0
        for matrix in *matrices[depth], layer.own_weight:
            if matrix is not None:
                _mirror(matrix.mul_(gain), rows=depth > 0, columns=depth < last)


def _mirror(matrix: Tensor, rows: bool, columns: bool) -> None:
    """Make the second half of the rows, or of the columns, the negative of the first.

    A stack of matrices is taken one by one. A unit without a partner stays as it is.
    """
    n, m = matrix.shape[-2] // (1 + rows), matrix.shape[-1] // (1 + columns)
    if rows and n and m:
        matrix[..., :n, :m] = _orthogonal(matrix[..., :n, :m])
        matrix[..., n : 2 * n, :] = -matrix[..., :n, :]
    if columns:
        matrix[..., m : 2 * m] = -matrix[..., :m]


def _orthogonal(matrix: Tensor) -> Tensor:
    """Return a matrix of the same norm whose rows or columns are orthogonal."""
    if matrix.shape[-2] < matrix.shape[-1]:
        return _orthogonal(matrix.mT).mT
    q, r = torch.linalg.qr(matrix)
    signs = r.diagonal(dim1=-2, dim2=-1).sign().unsqueeze(-2)
    return q * signs * (matrix.norm() / q.norm())
