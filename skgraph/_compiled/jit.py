"""Compiling loops, and preparing the arrays that they read and write."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import DTypeLike

from skgraph._compat.numba import cache_if_possible

_CACHE_LINE = 64


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial loop that releases the GIL, keeping the result on disk."""
    options: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cache_if_possible(numba.njit(**options)(function))


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper that only kernels call, without wrappers for other callers."""
    return register_jitable(forceinline=True, error_model="numpy")(function)


def frozen(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """Return a contiguous read-only view, so that all inputs share one compilation."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Allocate an array that starts on a cache line.

    NumPy asks for huge pages, which makes a large fresh array much cheaper to fill
    than one of torch's, and its blocks leave fewer holes in the heap.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _CACHE_LINE, dtype=np.uint8)
    offset = -memory.__array_interface__["data"][0] % _CACHE_LINE
    return np.ndarray(shape, dtype, memory, offset)
