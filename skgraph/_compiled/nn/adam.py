"""One step of Adam."""

import numpy as np

from skgraph._compiled.jit import kernel

# What one weight costs here, in multiply-adds of a dense product.
COST = 32


@kernel
def adam_step(
    weights: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    settings: tuple[float, float, float, float, float, float],
    start: int,
    stop: int,
) -> None:
    """Update a range of flat float32 weights and of their two running moments."""
    lr, beta1, beta2, eps, decay, step = settings
    real = np.float32
    rate1, rate2, floor, pull = real(1 - beta1), real(1 - beta2), real(eps), real(decay)
    size, unbias = real(lr / (1 - beta1**step)), real(1 / (1 - beta2**step))
    for i in range(np.uint64(start), np.uint64(stop)):
        grad = gradient[i] + pull * weights[i]
        first = mean[i] + rate1 * (grad - mean[i])
        second = square[i] + rate2 * (grad * grad - square[i])
        mean[i], square[i] = first, second
        weights[i] -= size * first / (np.sqrt(second * unbias) + floor)
