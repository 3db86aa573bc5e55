"""The passes of attention over nodes, before and after those over edges."""

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import kernel

# What one entry costs here, in multiply-adds of a dense product.
COST = 32


@kernel
def project_heads(x: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
    """Set ``out`` to the dot product of each head's columns with its vector."""
    (n_heads, width), zero = vectors.shape, simd.zeros(x, 16)
    for row in range(len(out)):
        for head in range(n_heads):
            total = x.dtype.type(0)
            for i in range(0, width, 16):
                part = simd.load(x, row, head * width + i, width - i, zero)
                total += simd.dot(part, simd.load(vectors, head, i, width - i, zero))
            out[row, head] = total


@kernel
def projection_gradient(
    x: np.ndarray, vectors: np.ndarray, grad_out: np.ndarray, grad_x: np.ndarray
) -> np.ndarray:
    """Add the gradient of `project_heads` to ``grad_x``; return that of the vectors."""
    flat, width = vectors.ravel(), vectors.shape[1]
    grad, wide = np.zeros_like(flat), np.empty((16, len(flat)), x.dtype)
    # With each term repeated for its head's columns, the main loop is one long pass.
    for start in range(0, len(grad_out), 16):
        count = min(16, len(grad_out) - start)
        for row in range(count):
            for head in range(len(vectors)):
                for i in range(width):
                    wide[row, head * width + i] = grad_out[start + row, head]
        for row in range(count):
            for column in range(len(flat)):
                term = wide[row, column]
                grad_x[start + row, column] += term * flat[column]
                grad[column] += term * x[start + row, column]
    return grad.reshape(vectors.shape)


@kernel
def unit_gradient(
    units: np.ndarray,
    factors: np.ndarray,
    grad_out: np.ndarray,
    along: np.ndarray,
    grad_x: np.ndarray,
) -> None:
    """Add ``factors`` times the part of ``grad_out`` not ``along`` the units."""
    for row in range(len(grad_out)):
        factor, shift = factors[row], along[row]
        for i in range(grad_out.shape[1]):
            grad_x[row, i] += factor * (grad_out[row, i] - shift * units[row, i])
