"""A narrow perceptron with one hidden layer, on runs of rows that stay in the cache.

Widths after the input are multiples of `WIDTH`. Four such rows of sums fill half of
the registers of AVX-512; with fewer registers than that, BLAS is the better choice.
"""

import numpy as np
from llvmlite.binding import get_host_cpu_features

from skgraph._compiled import simd
from skgraph._compiled.jit import inline, kernel

WIDTH = 64
SUITS_PROCESSOR = bool(get_host_cpu_features().get("avx512f"))

_RUN = 48


@kernel
def perceptron(
    x: np.ndarray,
    first: np.ndarray,
    bias: np.ndarray,
    second: np.ndarray,
    hidden: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set ``hidden`` to ``relu(x @ first + bias)``, ``out`` to that ``@ second``."""
    zero = x.dtype.type(0)
    for start in range(0, len(x), _RUN):
        units = hidden[start : start + _RUN]
        _product(x[start : start + _RUN], first, units, False)
        for row in range(len(units)):
            for i in range(len(bias)):
                value = units[row, i] + bias[i]
                units[row, i] = zero if value < zero else value  # NaN stays in sight
        _product(units, second, out[start : start + _RUN], False)


@kernel
def perceptron_gradient(
    x: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    hidden: np.ndarray,
    grad: np.ndarray,
    grad_x: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fill any rows that ``grad_x`` has; return the gradients for the three weights."""
    grad_first, grad_second = (
        _zeros(len(first), len(second)),
        _zeros(len(second), grad.shape[1]),
    )
    grad_bias, buffer = _zeros(1, len(second))[0], _zeros(_RUN, len(second))
    first_back, second_back, zero = _turned(first), _turned(second), x.dtype.type(0)
    for start in range(0, len(x), _RUN):
        run = slice(start, start + _RUN)
        units = hidden[run]
        grad_units = buffer[: len(units)]
        _product(units.T, grad[run], grad_second, True)
        _product(grad[run], second_back, grad_units, False)
        for row in range(len(units)):
            for i in range(len(grad_bias)):
                term = grad_units[row, i]
                term = term if units[row, i] > zero else zero
                grad_units[row, i] = term
                grad_bias[i] += term
        _product(x[run].T, grad_units, grad_first, True)
        if len(grad_x):
            _product(grad_units, first_back, grad_x[run], False)
    return grad_first, grad_bias, grad_second


@kernel
def add_transposed_product(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add ``matrix.T @ x`` to ``out``, for a matrix too short-lived to transpose."""
    zero = simd.zeros(x, 64)
    for row in range(len(x)):
        for column in range(0, x.shape[1], WIDTH):
            message = simd.load(x, row, column, WIDTH, zero)
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                total = simd.load(out, indices[entry], column, WIDTH, zero)
                total = simd.multiply_add(values[entry], message, total)
                simd.store(out, indices[entry], column, WIDTH, total)


@inline
def _product(a: np.ndarray, b: np.ndarray, out: np.ndarray, adds: bool) -> None:
    """Set ``out`` to ``a @ b``, or add that to it."""
    zero, last = simd.zeros(b, 64), len(a) - 1
    for column in range(0, b.shape[1], WIDTH):
        for row in range(0, len(a), 4):
            # Past the end, the last row is computed several times over.
            r0, r1 = np.uint64(row), np.uint64(min(row + 1, last))
            r2, r3 = np.uint64(min(row + 2, last)), np.uint64(min(row + 3, last))
            t0 = t1 = t2 = t3 = zero
            if adds:
                t0 = simd.load(out, r0, column, WIDTH, zero)
                t1 = simd.load(out, r1, column, WIDTH, zero)
                t2 = simd.load(out, r2, column, WIDTH, zero)
                t3 = simd.load(out, r3, column, WIDTH, zero)
            for k in range(np.uint64(len(b))):
                weights = simd.load(b, k, column, WIDTH, zero)
                t0 = simd.multiply_add(a[r0, k], weights, t0)
                t1 = simd.multiply_add(a[r1, k], weights, t1)
                t2 = simd.multiply_add(a[r2, k], weights, t2)
                t3 = simd.multiply_add(a[r3, k], weights, t3)
            simd.store(out, r0, column, WIDTH, t0)
            simd.store(out, r1, column, WIDTH, t1)
            simd.store(out, r2, column, WIDTH, t2)
            simd.store(out, r3, column, WIDTH, t3)


@inline
def _zeros(n_rows: int, width: int) -> np.ndarray:
    """Allocate on a cache line, since a load across two takes twice as long."""
    memory = np.zeros(n_rows * width + 16, np.float32)
    offset = (64 - np.int64(memory.ctypes.data) % 64) % 64 // 4
    return memory[offset : offset + n_rows * width].reshape(n_rows, width)


@inline
def _turned(matrix: np.ndarray) -> np.ndarray:
    out = _zeros(matrix.shape[1], matrix.shape[0])
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[row, column] = matrix[column, row]
    return out
