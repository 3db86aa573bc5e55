"""Compiling loops, and preparing the arrays that they read and write."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy.typing import DTypeLike

_CACHE_LINE = 64


class _OptionalCache(FunctionCache):
    """numba's cache, except that a failure to write, as on a full disk, is no error."""

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            # The index is written first, and may now name a file of an older source.
            with suppress(OSError):
                os.remove(self._cache_file._index_path)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial loop that releases the GIL, keeping the result on disk."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _OptionalCache(function)  # as cache=True does with its own
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper that only kernels call."""
    return numba.njit(forceinline=True, error_model="numpy")(function)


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
