"""Batch normalisation, ReLU and the sum over each graph's rows, and their gradient.

``factors`` has four rows: the columns' mean, gain, offset and inverse deviation.
"""

import numpy as np

from skgraph._compiled.jit import kernel
from skgraph._compiled.nn.columns import column_sums


@kernel
def moments(
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    running_mean: np.ndarray,
    running_variance: np.ndarray,
    momentum: float,
    eps: float,
) -> np.ndarray:
    """Return the factors for two or more rows, and update the running moments."""
    n_rows, origin = len(x), x[0]  # squares about any of the rows do not cancel
    totals = column_sums(x, origin, x, origin)
    factors = np.empty((4, x.shape[1]), x.dtype)
    for i in range(x.shape[1]):
        excess = totals[0, i] / n_rows
        mean, variance = origin[i] + excess, max(totals[1, i] / n_rows - excess**2, 0)
        running_mean[i] += momentum * (mean - running_mean[i])
        unbiased = variance * n_rows / (n_rows - 1)
        running_variance[i] += momentum * (unbiased - running_variance[i])
        scale = 1 / np.sqrt(variance + eps)
        factors[0, i], factors[1, i] = mean, weight[i] * scale
        factors[2, i], factors[3, i] = bias[i], scale
    return factors


@kernel
def rectify_and_sum(
    x: np.ndarray,
    factors: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Set ``out`` to the activated rows, and ``sums`` to their totals by graph."""
    mean, gain, offset, zero = factors[0], factors[1], factors[2], x.dtype.type(0)
    for graph in range(len(sums)):
        total = sums[graph]
        total[:] = 0
        for row in range(np.uint64(bounds[graph]), np.uint64(bounds[graph + 1])):
            for i in range(x.shape[1]):
                value = (x[row, i] - mean[i]) * gain[i] + offset[i]
                value = zero if value < zero else value  # NaN stays in sight
                out[row, i] = value
                total[i] += value


@kernel
def rectify_gradient(
    x: np.ndarray,
    factors: np.ndarray,
    bounds: np.ndarray,
    grad: np.ndarray,
    grad_sums: np.ndarray,
    out: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Set ``out`` to the gradient for ``x``; return those for the weight and the bias.

    ``grad`` has no rows if only the sums were used.
    """
    mean, gain, offset, scale = factors[0], factors[1], factors[2], factors[3]
    zero, nothing = x.dtype.type(0), np.zeros(x.shape[1], x.dtype)
    for graph in range(len(grad_sums)):
        shared = grad_sums[graph]
        for row in range(np.uint64(bounds[graph]), np.uint64(bounds[graph + 1])):
            own = grad[row] if len(grad) else nothing
            for i in range(x.shape[1]):
                slope = own[i] + shared[i]
                is_active = (x[row, i] - mean[i]) * gain[i] + offset[i] > zero
                out[row, i] = slope if is_active else zero
    totals = column_sums(out, nothing, x, mean)
    grad_weight, grad_bias, level, tilt = [np.empty_like(mean) for _ in range(4)]
    for i in range(x.shape[1]):
        grad_weight[i], grad_bias[i] = totals[1, i] * scale[i], totals[0, i]
        level[i], tilt[i] = grad_bias[i] / len(x), grad_weight[i] * scale[i] / len(x)
    for row in range(len(x)):
        for i in range(x.shape[1]):
            common = level[i] + (x[row, i] - mean[i]) * tilt[i]
            out[row, i] = (out[row, i] - common) * gain[i]
    return grad_weight, grad_bias
