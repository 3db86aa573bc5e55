"""The Muon optimizer (Jordan et al., 2024), with Adam for what it does not suit."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from skgraph._training.optimizer import Adam

# A narrower matrix has few directions to even out, and a wider one takes too long.
_LEAST_SIDE, _MOST_SIDE = 16, 4096
_MOST_UNITS = 256  # the time of a step grows with the cube
_STEP = 0.5  # times the rate: about the root mean square of a step of Adam
_COEFFICIENTS = 3.4445, -4.775, 2.0315
_N_ITERATIONS = 5


class Muon(Adam):
    """Moves a matrix along its Nesterov momentum, with the singular values evened out.

    A few directions dominate the gradient of a graph layer; this way the others are
    learnt as soon. ``torch.optim.Muon`` takes only matrices, one at a time, and always
    in bfloat16.
    """

    @torch.no_grad()
    def _update(self, parameters: list[Any], group: dict[str, Any]) -> None:
        by_shape: dict[Any, list[Tensor]] = {}
        for parameter in parameters:
            by_shape.setdefault(_shape_as_matrix(parameter), []).append(parameter)
        super()._update(by_shape.pop(None, []), group)
        for shape, alike in by_shape.items():
            directions = [self._momentum(one, group).view(shape) for one in alike]
            steps = orthogonalized(torch.stack(directions))
            size = _STEP * group["lr"] * math.sqrt(max(shape))
            for parameter, step in zip(alike, steps, strict=True):
                parameter.view(shape).sub_(step, alpha=size)

    def _momentum(self, parameter: Any, group: dict[str, Any]) -> Tensor:
        mean, beta = self.state[parameter]["exp_avg"], group["betas"][0]
        grad = parameter.grad.add(parameter, alpha=group["weight_decay"])
        return grad.lerp_(mean.lerp_(grad, 1 - beta), beta)


def suits_muon(widths: Sequence[int]) -> bool:
    """Tell whether Muon would take all matrices between these widths, and quickly."""
    is_quick = widths[0] <= _MOST_SIDE and max(widths[1:]) <= _MOST_UNITS
    return is_quick and min(widths) >= _LEAST_SIDE


def orthogonalized(x: Tensor) -> Tensor:
    """Move the singular values of a stack of matrices near 1, by Newton-Schulz."""
    if x.shape[1] < x.shape[2]:
        return orthogonalized(x.mT).mT
    a, b, c = _COEFFICIENTS
    x = x / torch.linalg.matrix_norm(x, keepdim=True).clamp_(min=1e-12)
    if x.is_cuda or x.shape[1] <= 1.5 * x.shape[2]:
        for _ in range(_N_ITERATIONS):
            gram = x.mT @ x
            x = torch.baddbmm(x, x, gram.baddbmm(gram, gram, beta=b, alpha=c), beta=a)
        return x
    # A tall matrix takes part only twice, if the iteration runs on its Gram matrix.
    # That needs all the digits of float32, which a GPU may be set to drop.
    gram, factors = x.mT @ x, []
    for n_left in reversed(range(_N_ITERATIONS)):
        factor = gram.baddbmm(gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        factors.append(factor)
        if n_left:
            gram = factor @ gram @ factor
    return x @ reduce(torch.matmul, factors)


def _shape_as_matrix(parameter: Tensor) -> tuple[int, int] | None:
    """Return how Muon sees a parameter, or None if it is left to Adam."""
    if parameter.ndim < 2:
        return None
    shape = math.prod(parameter.shape[:-1]), parameter.shape[-1]
    return shape if min(shape) >= _LEAST_SIDE and max(shape) <= _MOST_SIDE else None
