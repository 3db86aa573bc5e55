"""The largest and the smallest value among each node's neighbours."""

from typing import Any

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import kernel
from skgraph._compiled.linalg.product import look_ahead

# What both comparisons cost here, in multiply-adds of a dense product.
COST = 12

_WIDTH = 32


@simd.intrinsic(prefer_literal=True)
def _better(typing: Any, sign: Any, new: Any, best: Any) -> Any:
    """Take the items of ``new`` that are ``">"`` or ``"<"``, which no NaN is."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_better = builder.fcmp_ordered(sign.literal_value, args[1], args[2])
        return builder.select(is_better, args[1], args[2])

    return new(sign, new, best), generate


@kernel
def extremes(
    indptr: np.ndarray,
    indices: np.ndarray,
    x: np.ndarray,
    largest: np.ndarray,
    smallest: np.ndarray,
) -> None:
    """Fill a row of both results for each row of the pattern; NaN is skipped."""
    width, zero = x.shape[1], simd.zeros(x, _WIDTH)
    bounds = np.full((2, _WIDTH), np.inf, x.dtype)
    bounds[0] = -np.inf
    last, n_ahead = np.uint64(len(indices) - 1), np.uint64(look_ahead(x, len(x)))
    for row in range(len(largest)):
        for column in range(0, width, _WIDTH):
            count = min(width - column, _WIDTH)
            high = simd.load(bounds, 0, 0, _WIDTH, zero)
            low = simd.load(bounds, 1, 0, _WIDTH, zero)
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                if n_ahead:
                    simd.prefetch(x, indices[min(entry + n_ahead, last)], column, zero)
                new = simd.load(x, indices[entry], column, count, zero)
                high, low = _better(">", new, high), _better("<", new, low)
            simd.store(largest, row, column, count, high)
            simd.store(smallest, row, column, count, low)
    highs, lows = largest.reshape(-1), smallest.reshape(-1)
    for i in range(len(highs)):
        if highs[i] < lows[i]:
            highs[i] = lows[i] = np.nan
